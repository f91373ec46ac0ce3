"""The clock that wakes the service. Deadlines and digest slots are rows, so a missed tick loses nothing."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler


@dataclass(frozen=True)
class Job:
    seconds: float
    run: Callable[[], object]


def schedule(jobs: Sequence[Job]) -> BackgroundScheduler:
    """Intervals in UTC, since APScheduler's cron fires twice or never around a change of the clocks."""
    # It would log every run, and every run skipped because the last is still going.
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    scheduler = BackgroundScheduler(
        timezone=UTC,
        # A thread for each, so that a job that waits for Slack delays no other.
        executors={"default": ThreadPoolExecutor(len(jobs) + 1)},
        job_defaults={"misfire_grace_time": None, "coalesce": True, "max_instances": 1},
    )
    for job in jobs:
        scheduler.add_job(job.run, "interval", seconds=job.seconds)
    return scheduler
