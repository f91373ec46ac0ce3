"""Loops that outlive any fault."""

import logging
import threading
import time
from collections.abc import Callable

from asklater.storage.database import cause_of

log = logging.getLogger(__name__)

_PAUSE_AFTER_FAULT = 0.5


class Guarded:
    """A step whose faults are logged when they begin and end, and not on every try."""

    def __init__(self, name: str, step: Callable[[], object]) -> None:
        self.name, self._step = name, step
        self.fault: str | None = None

    def __call__(self) -> bool:
        try:
            busy = bool(self._step())
        except Exception as error:
            if (cause := cause_of(error)) != self.fault:
                log.error("%s is failing, and keeps trying: %s", self.name, cause)
            else:
                log.debug("%s failed again: %s", self.name, cause)
            self.fault = cause
            return False
        if self.fault:
            log.info("%s works again.", self.name)
            self.fault = None
        return busy


def at_most(seconds: float, *waits: Callable[[], object]) -> None:
    """Run these side by side, and leave behind any that outlasts the time."""
    deadline = time.monotonic() + seconds
    threads = [threading.Thread(target=wait, name="stopping", daemon=True) for wait in waits]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))


class Loop(threading.Thread):
    """Repeats a step while it finds work, then rests until it is woken or `rest` seconds have passed.

    Once woken it waits `lag` seconds more, for work that others should finish first.
    """

    def __init__(self, step: Guarded, rest: float, lag: float = 0) -> None:
        super().__init__(name=step.name, daemon=True)
        self.step, self._rest, self._lag = step, rest, lag
        self._woken, self._stopping = threading.Event(), threading.Event()

    def run(self) -> None:
        while not self._stopping.is_set():
            self._woken.clear()
            if self.step():
                continue
            if self.step.fault:
                self._stopping.wait(_PAUSE_AFTER_FAULT)
            elif not self._stopping.is_set() and self._woken.wait(self._rest) and self._lag:
                self._stopping.wait(self._lag)

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        self._stopping.set()
        self._woken.set()
