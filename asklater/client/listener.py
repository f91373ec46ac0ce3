"""One subscription connection for all of a client's waiters."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import redis

from asklater.client.address import RedisAddress

Wake = Callable[[], object]

# The longest that a new waiter goes unsubscribed. A message is passed on as it arrives.
_TICK_SECONDS = 0.02
_RECONNECT_SECONDS = 0.25
_MAX_UNWATCHED = 1000


class Listener:
    """A thread that runs while anyone waits. It only says when to look: the status key holds the answer."""

    def __init__(self, address: RedisAddress) -> None:
        self._redis = address.connect(None)
        self._lock = threading.Lock()
        self._waiters: dict[bytes, set[Wake]] = {}
        self._thread: threading.Thread | None = None
        self.closed = threading.Event()

    @contextmanager
    def watching(self, channel: str, wake: Wake) -> Iterator[None]:
        """`wake` is called on the listener's thread, and must not block."""
        name = channel.encode()
        with self._lock:
            self._waiters.setdefault(name, set()).add(wake)
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._run, name="asklater-listener", daemon=True)
                self._thread.start()
        try:
            yield
        finally:
            with self._lock:
                self._waiters[name].discard(wake)
                if not self._waiters[name]:
                    del self._waiters[name]

    def close(self) -> None:
        self.closed.set()
        with self._lock:
            for name in self._waiters:
                self._wake(name)

    def _run(self) -> None:
        while True:
            with self._lock:
                if not self._waiters or self.closed.is_set():
                    self._thread = None
                    return
            try:
                self._listen()
            except redis.RedisError:
                # Waiters poll meanwhile, and report the fault themselves.
                self.closed.wait(_RECONNECT_SECONDS)

    def _listen(self) -> None:
        """For the life of one connection. Ending it sheds old channels where an ACL forbids UNSUBSCRIBE."""
        subscribed: set[bytes] = set()
        with self._redis.pubsub() as connection:
            while not self.closed.is_set():
                with self._lock:
                    wanted = set(self._waiters)
                if not wanted or len(subscribed) > len(wanted) + _MAX_UNWATCHED:
                    return
                if new := wanted - subscribed:
                    connection.subscribe(*new)
                    subscribed |= new
                # A confirmation wakes too, since a change may have come before the subscription did.
                if message := connection.get_message(timeout=_TICK_SECONDS):
                    with self._lock:
                        self._wake(message["channel"])

    def _wake(self, name: bytes) -> None:
        for wake in self._waiters.get(name, ()):
            wake()
