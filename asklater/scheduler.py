"""Recurring work: jobs, which APScheduler runs by the wall clock, and loops on a monotonic one."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.cron import CronTrigger
from apscheduler.triggers.interval import IntervalTrigger

from asklater.storage.database import cause_of

log = logging.getLogger(__name__)

_PAUSE_AFTER_FAULT = 0.5
_BEAT = datetime.fromtimestamp((time.time() - time.monotonic()) % 60, UTC)  # that of the loops too


def at_most(seconds: float, *waits: Callable[[], object]) -> None:
    """Run functions side by side, and leave behind any that outlasts the time."""
    deadline = time.monotonic() + seconds
    threads = [threading.Thread(target=wait, name="stopping", daemon=True) for wait in waits]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))


class Task:
    """A step that is tried again and again, and outlives any fault. It returns True if there is more to do.

    Deadlines and digest slots are rows, so a late try loses nothing.
    """

    def __init__(self, name: str, step: Callable[[], object]) -> None:
        self.name, self._step, self._stopping = name, step, threading.Event()
        self.fault: str | None = None

    def try_once(self) -> bool:
        """Run the step. A fault is logged when it begins and ends, and not on every try."""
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

    def work_off(self) -> None:
        while not self._stopping.is_set() and self.try_once():
            pass

    def stop(self) -> None:
        self._stopping.set()


class Loop(Task):
    """A task on its own thread. It rests until it is woken, or up to `rest` seconds have passed."""

    def __init__(self, name: str, step: Callable[[], object], rest: float | Callable[[], float]) -> None:
        super().__init__(name, step)
        self._rest, self._woken = rest if callable(rest) else lambda: rest, threading.Event()
        self.thread = threading.Thread(target=self._run, name=name, daemon=True)

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        super().stop()
        self.wake()

    def _run(self) -> None:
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


class Jobs:
    """Runs tasks by their triggers, and each once at the start. Every replica has its own, in memory."""

    def __init__(self, table: Sequence[tuple[str, Callable[[], object], BaseTrigger]]) -> None:
        self.tasks = [Task(name, step) for name, step, _ in table]
        self._triggers = [_SkippingMissedRuns(trigger) for *_, trigger in table]
        quiet = logging.getLogger("apscheduler")  # a task logs its own faults, and a skipped run is none
        quiet.setLevel(logging.ERROR)
        self._scheduler = BackgroundScheduler(
            timezone=UTC,
            executors={"default": ThreadPoolExecutor(len(table))},
            job_defaults={"misfire_grace_time": None},  # or a run that is a second late would be dropped
        )
        self._lead = _wall_clocks_lead()

    def start(self) -> threading.Thread:
        for task, trigger in zip(self.tasks, self._triggers, strict=True):
            self._scheduler.add_job(task.work_off, trigger, name=task.name, next_run_time=datetime.now(UTC))
        self._scheduler.start()
        thread: threading.Thread = self._scheduler._thread
        return thread

    def follow_the_clock(self) -> None:
        """Run every job now if the wall clock was set back, since each would wait for it to catch up."""
        before, self._lead = self._lead, _wall_clocks_lead()
        for job in self._scheduler.get_jobs() if self._lead < before - 1 else ():
            job.modify(next_run_time=datetime.now(UTC))

    def finish(self) -> None:
        """Start no more, and wait for those that are running."""
        for task in self.tasks:
            task.stop()
        self._scheduler.shutdown()


def every(seconds: int) -> BaseTrigger:
    """A trigger for an interval. All start from one moment, and so wake the processor together."""
    return IntervalTrigger(seconds=seconds, start_date=_BEAT, timezone=UTC)


def on_the_minute() -> BaseTrigger:
    """The calendar's trigger. Local times are left to the rows, since cron fires twice in a repeated hour."""
    return CronTrigger(second=0, timezone=UTC)


class _SkippingMissedRuns(BaseTrigger):  # type: ignore[misc]
    """A trigger that skips missed runs. APScheduler would list each, which can be millions after a jump."""

    def __init__(self, trigger: BaseTrigger) -> None:
        self._trigger = trigger

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> Any:
        return self._trigger.get_next_fire_time(None, now + timedelta(milliseconds=1))


def _wall_clocks_lead() -> float:
    return time.time() - time.monotonic()
