"""Telling a worker that its handler parked without the service's word, so that nothing may wake it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Not an exception, because a handler may catch `Parked`, and `perform` returns a state.
_unheard: ContextVar[list[str]] = ContextVar("asklater_unheard")


@contextmanager
def collecting() -> Iterator[list[str]]:
    """The ids noted in this block, and in the asyncio tasks that it starts."""
    token = _unheard.set([])
    try:
        yield _unheard.get()
    finally:
        _unheard.reset(token)


def note(packet_id: str) -> None:
    _unheard.get([]).append(packet_id)
