"""Sending: the outbox's senders, App Home and private replies."""
