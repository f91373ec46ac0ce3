"""The bot's shared state, and the background calls to Slack that follow a person's action."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from datetime import datetime

from asklater.blocks.frame import Frame, MenuItem, Origin
from asklater.bot.people import People
from asklater.bot.slack import FAULTS, Failure, SlackClient
from asklater.domain.answers import STILLNESS
from asklater.service.transaction import Context
from asklater.storage.database import cause_of

log = logging.getLogger(__name__)

_MOST_TRIES = 3


Task = Callable[[], object]


class BackgroundCalls:
    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(16, thread_name_prefix="task")
        self._open: set[Future[None]] = set()
        self._newest: dict[object, Task] = {}
        self._waiting: dict[object, tuple[Task, threading.Timer]] = {}
        self._lock = threading.Lock()

    def run(self, task: Task, view: str | None = None) -> None:
        """Run a task in the background.

        If Slack limits it, it runs again after Retry-After, unless a newer one draws the same `view`.
        """
        key = view or object()
        with self._lock:
            self._newest[key] = task
        self._submit(task, key, 1)

    def run_when_still(self, task: Task, view: str | None = None) -> None:
        """Run a task that may move buttons after a delay.

        A newer one for the same `view` takes its place, and waits anew.
        """
        key = view or object()
        timer = threading.Timer(STILLNESS.total_seconds(), self._release, [key, task])
        timer.daemon = True
        with self._lock:
            self._waiting[key] = (task, timer)
        timer.start()

    def finish(self, seconds: float) -> None:
        """Wait for the running tasks, then run and wait for the delayed ones, for up to `seconds`."""
        deadline = time.monotonic() + seconds
        self.join(seconds)
        while (waiting := self._waiting.copy()) and time.monotonic() < deadline:
            for key, (task, timer) in waiting.items():
                timer.cancel()
                self._release(key, task)
            self.join(deadline - time.monotonic())

    def join(self, seconds: float) -> None:
        """Wait up to `seconds` for the running tasks, and for any that they start."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0 and (
            running := [future for future in self._open.copy() if not future.done()]
        ):
            wait(running, left)

    def close(self) -> None:
        with self._lock:
            self._newest.clear()
            self._waiting.clear()
            self._pool.shutdown(wait=False, cancel_futures=True)

    def _release(self, key: object, task: Task) -> None:
        with self._lock:
            if key in self._waiting and self._waiting[key][0] is task:
                del self._waiting[key]
                self._newest[key] = task
                self._submit(task, key, 1)

    def _submit(self, task: Task, key: object, tries: int) -> None:
        future = self._pool.submit(self._attempt, task, key, tries)
        self._open.add(future)
        future.add_done_callback(self._open.discard)

    def _retry(self, task: Task, key: object, tries: int) -> None:
        with self._lock:
            if self._newest.get(key) is task:
                self._submit(task, key, tries)

    def _attempt(self, task: Task, key: object, tries: int) -> None:
        try:
            task()
        except FAULTS as error:
            failure = Failure.of(error)
            if failure.retry_after and tries < _MOST_TRIES:
                # Sleeping in the pool would keep other people's windows from opening in time.
                timer = threading.Timer(failure.retry_after, self._retry, [task, key, tries + 1])
                timer.daemon = True
                timer.start()
                return
            log.warning("A reply to a reviewer didn't reach Slack: %s", failure, exc_info=True)
        except Exception as error:
            log.error("A reply to a reviewer failed: %s", cause_of(error), exc_info=True)
        with self._lock:
            if self._newest.get(key) is task:
                del self._newest[key]


class Bot:
    def __init__(self, context: Context, client: SlackClient, menu: Sequence[MenuItem]) -> None:
        self.context, self.client, self._menu = context, client, menu
        self.background, self.people = BackgroundCalls(), People(client)
        self._last_taps: dict[str, tuple[object, datetime]] = {}

    def frame(self, origin: Origin) -> Frame:
        return Frame(self.context.config, self.context.clock(), self._menu, origin)

    def repeats(self, user: str, tap: object) -> bool:
        """Note a person's tap, and say whether their last was the same one, a moment ago."""
        now = self.context.clock()
        earlier, at = self._last_taps.get(user, (None, now))
        self._last_taps[user] = (tap, now)
        return earlier == tap and now - at < STILLNESS
