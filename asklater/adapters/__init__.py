"""Adapters for agent frameworks, with one module and one install extra for each."""
