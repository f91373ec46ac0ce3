"""Clicks that wait for the write lock together are committed together."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import sqlalchemy as sa

from asklater.domain.answers import Verdict
from asklater.storage import tables
from tests.support.packets import packet
from tests.support.waiting import eventually


class Turnstile:
    """Makes each of a rig's batches of clicks wait for the test before it commits."""

    def __init__(self, rig, pool):
        self._rig, self._pool, self._passes = rig, pool, threading.Semaphore(0)
        self.arrivals = 0
        self.together, self._real = rig.context.together, rig.context.transaction
        rig.context.transaction = self._transaction

    def queue_up(self, *calls):
        """Start these while another commit is under way, then let that one end. Returns their futures."""
        ahead = self._pool.submit(self.together, lambda tx: None)
        eventually(lambda: self.arrivals)
        futures = [self._pool.submit(call) for call in calls]
        eventually(lambda: len(self._rig.context.click_batches._waiting.get(None, ())) == len(calls))
        self.let_through(1)
        ahead.result(15)
        return futures

    def let_through(self, commits=100):
        self._passes.release(commits)

    def logging(self, event, fault=None):
        def work(tx):
            tx.log(event, "U1")
            tx.flush()
            if fault:
                raise fault
            return event

        return lambda: self.together(work)

    @contextmanager
    def _transaction(self, at=None):
        with self._real(at) as tx:
            yield tx
            if not threading.current_thread().name.startswith("batches"):
                return
            self.arrivals += 1
            assert self._passes.acquire(timeout=15)


@pytest.fixture
def turnstile(each_database):
    with ThreadPoolExecutor(10) as pool:
        yield (turnstile := Turnstile(each_database, pool))
        turnstile.let_through()


def logged(rig):
    return sorted(row.event for row in rig.rows(tables.audit) if row.actor == "U1")


def test_waiting_clicks_share_one_commit_and_none_returns_before_it(each_database, turnstile):
    rig, ids = each_database, ["a", "b", "c"]
    rig.send_all([packet(id, task_id=id) for id in ids])
    clicks = turnstile.queue_up(*(lambda id=id: rig.click(id) for id in [*ids, "a"]))
    eventually(lambda: turnstile.arrivals == 2)
    assert not any(click.done() for click in clicks)
    assert all(rig.record(id).pending for id in ids)

    turnstile.let_through(1)
    first, b, c, second = (click.result(15) for click in clicks)
    assert ({first, second}, {b, c}) == ({Verdict.DECIDED, Verdict.RECORDED}, {Verdict.DECIDED})
    assert turnstile.arrivals == 2
    assert sorted(decision["id"] for decision in rig.decisions()) == ids


def test_one_clicks_fault_costs_no_other(each_database, turnstile):
    calls = turnstile.logging("one"), turnstile.logging("bad", KeyError()), turnstile.logging("two")
    one, bad, two = turnstile.queue_up(*calls)
    turnstile.let_through()
    assert (one.result(15), type(bad.exception(15)), two.result(15)) == ("one", KeyError, "two")
    assert logged(each_database) == ["one", "two"]


def test_a_failing_database_fails_the_whole_group_and_not_the_next_click(each_database, turnstile):
    gone = sa.exc.OperationalError(None, None, OSError("The disk is full"))
    clicks = turnstile.queue_up(turnstile.logging("one"), turnstile.logging("two", gone))
    turnstile.let_through()
    assert [click.exception(15) for click in clicks] == [gone, gone]
    assert turnstile.logging("next")() == "next"
    assert logged(each_database) == ["next"]
