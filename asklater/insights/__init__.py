"""Metrics and suggestions, computed from rows. No I/O."""
