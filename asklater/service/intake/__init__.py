"""Admitting packets, and answering agents' other messages."""
