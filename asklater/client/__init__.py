"""The agent's side."""
