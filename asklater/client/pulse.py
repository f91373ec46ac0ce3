"""Keeping a lease while the agent's function runs."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import redis

from asklater.client.address import Address
from asklater.client.steps import Call
from asklater.wire.keys import CONNECTION_OPTIONS

_RETRY_SECONDS = 0.1


@contextmanager
def pulsing(address: Address, call: Call) -> Iterator[None]:
    """On a thread and a connection of its own, so neither a blocked event loop nor a full pool stops it."""
    over = threading.Event()

    def beat() -> None:
        pause = call.every
        with redis.Redis.from_url(address.url, **CONNECTION_OPTIONS) as connection:
            while not over.wait(pause):
                try:
                    connection.execute_command(*call.pulse.words)
                    pause = call.every
                except redis.RedisError:
                    pause = min(call.every, _RETRY_SECONDS)

    threading.Thread(target=beat, name="asklater-lease", daemon=True).start()
    try:
        yield
    finally:
        over.set()
