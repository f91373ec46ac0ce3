"""The timers that wake the service. Deadlines and digest slots are rows, so a missed tick loses nothing."""

import threading
from collections.abc import Callable


class Job(threading.Thread):
    """Runs, then waits. A scheduler that plans by the calendar would stall when the clock is set back."""

    def __init__(self, seconds: float, name: str, task: Callable[[], object]) -> None:
        super().__init__(name=name, daemon=True)
        self._seconds, self._task = seconds, task
        self._stopping = threading.Event()

    def run(self) -> None:
        while not self._stopping.wait(self._seconds):
            self._task()

    def stop(self) -> None:
        self._stopping.set()
