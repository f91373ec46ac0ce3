"""What a transport must do, and the listener through which its waiters share one connection."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from pydantic import ValidationError

from asklater.client.steps import Exchange, Steps
from asklater.domain.errors import AsklaterError
from asklater.domain.status import Status

Wake = Callable[[], object]

_RECONNECT_SECONDS = 0.25


class Listener(ABC):
    """A thread that wakes waiters, and runs while there are any. It only says when to read the status."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiters: dict[str, set[Wake]] = {}
        self._thread: threading.Thread | None = None
        self.closed = threading.Event()

    @contextmanager
    def watching(self, packet_id: str, wake: Wake) -> Iterator[None]:
        """Call `wake` when this packet may have news. It runs on the listener's thread, and mustn't block."""
        with self._lock:
            self._waiters.setdefault(packet_id, set()).add(wake)
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._run, name="asklater-listener", daemon=True)
                self._thread.start()
        try:
            yield
        finally:
            with self._lock:
                self._waiters[packet_id].discard(wake)
                if not self._waiters[packet_id]:
                    del self._waiters[packet_id]

    def close(self) -> None:
        self.closed.set()
        self._wake(self._wanted())

    @abstractmethod
    def _listen(self) -> bool:
        """Listen for the life of one connection. False after a fault, which the waiters' polls report."""

    def _run(self) -> None:
        while True:
            with self._lock:
                if not self._waiters or self.closed.is_set():
                    self._thread = None
                    return
            if not self._listen():
                self.closed.wait(_RECONNECT_SECONDS)

    def _wanted(self) -> set[str]:
        with self._lock:
            return set(self._waiters)

    def _wake(self, packet_ids: Iterable[str]) -> None:
        with self._lock:
            for packet_id in packet_ids:
                for wake in self._waiters.get(packet_id, ()):
                    wake()


class Connections(Protocol):
    """A transport's open connections. For asyncio, both methods return awaitables."""

    def execute(self, exchange: Any) -> Any: ...

    def close(self) -> Any: ...


class Transport(ABC):
    key_name: str | None = None
    polls_less: float = 1  # by what factor a wait may trust its listener

    @abstractmethod
    def connect(self) -> Connections: ...

    @abstractmethod
    def connect_async(self) -> Connections: ...

    @abstractmethod
    def listener(self) -> Listener:
        """Return a listener, which is watched by packet id."""

    @abstractmethod
    def exchange_for(self, kind: str, message: bytes) -> Exchange:
        """The step that hands over a message, for a sender who needs no receipt."""

    @abstractmethod
    def make(self, exchange: Exchange) -> Steps[Any]:
        """Carry out an exchange, raising Unreachable or SetupError in place of the transport's errors."""

    @abstractmethod
    def receipt(self, made: Any, seconds: float) -> Steps[Status | None]:
        """Return the receipt for a result of `make`, or None if the service hasn't answered in time."""

    @abstractmethod
    def status(self, packet_id: str) -> Steps[Status | None]: ...

    def release(self) -> None:  # noqa: B027
        """Close any connections that the transport itself keeps."""

    @property
    def scope(self) -> list[str]:
        """The key's name, if any, for ids that the client makes. Two keys may share a task, never an id."""
        return [self.key_name] if self.key_name else []

    def signed(self, message: object) -> object:
        """Return the message with a `raised_by` that this transport may claim."""
        return message


def read_status(raw: bytes | str, advice: str) -> Status:
    try:
        return Status.model_validate_json(raw)
    except ValidationError:
        raise AsklaterError(advice) from None
