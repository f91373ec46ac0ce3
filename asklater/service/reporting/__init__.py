"""Metrics, learning, replay and export."""
