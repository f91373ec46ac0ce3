"""Bolt listeners, and delivery from the outbox to Slack."""
