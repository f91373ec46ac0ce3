"""Loops that outlive any fault. They time by the monotonic clock, so setting the clock back stalls none."""

import logging
import threading
import time
from collections.abc import Callable

from asklater.storage.database import cause_of

log = logging.getLogger(__name__)

_PAUSE_AFTER_FAULT = 0.5


def at_most(seconds: float, *waits: Callable[[], object]) -> None:
    """Run these side by side, and leave behind any that outlasts the time."""
    deadline = time.monotonic() + seconds
    threads = [threading.Thread(target=wait, name="stopping", daemon=True) for wait in waits]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))


class Loop(threading.Thread):
    """Repeats a step while it returns True, then rests until it is woken or up to `rest` seconds have passed.

    Deadlines and digest slots are rows, so a late turn loses nothing.
    """

    def __init__(self, name: str, step: Callable[[], object], rest: float | Callable[[], float]) -> None:
        super().__init__(name=name, daemon=True)
        self._step, self._rest = step, rest if callable(rest) else lambda: rest
        self._woken, self._stopping = threading.Event(), threading.Event()
        self.fault: str | None = None

    def run(self) -> None:
        while not self._stopping.is_set():
            self._woken.clear()
            if self.try_once():
                continue
            if self.fault:
                self._stopping.wait(max(self._rest() / 2, _PAUSE_AFTER_FAULT))
            elif not self._stopping.is_set():
                # Loops wake on the same beat, since waking a cold core costs more than their queries do.
                rest = self._rest()
                self._woken.wait(rest and rest - time.monotonic() % rest)

    def try_once(self) -> bool:
        """A fault is logged when it begins and ends, and not on every try."""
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

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        self._stopping.set()
        self._woken.set()
