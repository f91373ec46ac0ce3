"""One module and one install extra for each framework."""
