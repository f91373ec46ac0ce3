"""Telling a worker that its handler parked without the service's word, so that nothing may wake it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Not an exception, because a handler may catch `Parked`, and `perform` returns a state.
_missed: ContextVar[list[str]] = ContextVar("asklater_missed_receipts")


@contextmanager
def collecting() -> Iterator[list[str]]:
    """The ids noted in this block, and in the asyncio tasks that it starts."""
    token = _missed.set([])
    try:
        yield _missed.get()
    finally:
        _missed.reset(token)


def note(packet_id: str) -> None:
    _missed.get([]).append(packet_id)
