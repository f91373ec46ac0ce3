"""Block Kit, as pure functions from rows to blocks."""
