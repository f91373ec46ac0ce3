"""Fixtures that run the whole service against the local Slack."""
