"""Redis keys, messages and streams."""
