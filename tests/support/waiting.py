"""Polling, so that no test has to guess how long something takes."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def eventually(predicate: Callable[[], T | None], timeout: float = 15) -> T:
    """Return the first truthy result of `predicate`, or fail after `timeout` seconds."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while not (result := predicate()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Still {result!r} after {timeout} s")
        time.sleep(0.02)
    return result
