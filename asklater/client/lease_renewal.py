"""Keeping a lease while the agent's function runs."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import redis

from asklater.client.address import RedisAddress
from asklater.client.steps import RunFunction

_RETRY_SECONDS = 0.1


@contextmanager
def renewing_lease(address: RedisAddress, call: RunFunction) -> Iterator[None]:
    """On a thread and a connection of its own, so neither a blocked event loop nor a full pool stops it."""
    over = threading.Event()

    def renew() -> None:
        pause = call.every
        with address.connect(None) as connection:
            while not over.wait(pause):
                try:
                    connection.execute_command(*call.renewal.words)
                    pause = call.every
                except redis.RedisError:
                    pause = min(call.every, _RETRY_SECONDS)

    threading.Thread(target=renew, name="asklater-lease", daemon=True).start()
    try:
        yield
    finally:
        over.set()
