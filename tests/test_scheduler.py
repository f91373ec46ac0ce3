"""Jobs go on whatever the wall clock does."""

from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from asklater import scheduler
from asklater.scheduler import Jobs, every, on_the_minute
from tests.support.waiting import eventually


@contextmanager
def started(step, trigger):
    jobs = Jobs([("A job", step, trigger)])
    jobs.start()
    try:
        yield jobs
    finally:
        jobs.finish()


def test_a_clock_that_is_set_back_stalls_no_job(monkeypatch):
    runs, lead = [], scheduler._wall_clocks_lead()
    with started(lambda: runs.append(1), every(86_400)) as jobs:
        eventually(lambda: runs and not any(jobs._scheduler._executors["default"]._instances.values()))
        monkeypatch.setattr(scheduler, "_wall_clocks_lead", lambda: lead - 3600)
        jobs.follow_the_clock()
        eventually(lambda: len(runs) == 2)


def test_after_a_jump_ahead_a_job_runs_once_and_not_for_each_missed_time():
    with started(lambda: None, on_the_minute()) as jobs:
        [job], now = jobs._scheduler.get_jobs(), datetime.now(UTC)
        year_ago = now - timedelta(days=365)
        assert now < job.trigger.get_next_fire_time(year_ago, now) <= now + timedelta(seconds=61)


def test_a_job_that_fails_says_so_and_is_tried_again():
    answers = [None, True, 1 / 2]

    def step():
        if answers.pop() == 1 / 2:
            raise OSError("The disk is full")
        return bool(answers)

    with started(step, every(1)) as jobs:
        eventually(lambda: not answers and jobs.tasks[0].fault is None)
