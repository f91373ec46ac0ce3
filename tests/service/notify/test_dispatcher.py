"""What any destination gets from the dispatcher, shown on a made-up one."""

from datetime import timedelta

import pytest

from asklater.service.notify.dispatcher import Dispatcher, Retry, Sender, Sent
from asklater.storage import outbox, tables


class Fax(Sender):
    destination, activity, lease = "fax", "Faxing", timedelta(seconds=30)

    def __init__(self):
        self.sent, self.answers, self.unwanted = [], [], set()

    def prepare(self, tx, owed):
        return None if owed[0].subject in self.unwanted else owed[0].subject

    def send(self, payload, claim):
        self.sent.append(payload)
        answer = self.answers.pop(0) if self.answers else Sent()
        if isinstance(answer, Exception):
            raise answer
        return answer


@pytest.fixture
def rig(each_database):
    return each_database


@pytest.fixture
def fax():
    return Fax()


@pytest.fixture
def dispatcher(rig, fax):
    return Dispatcher(rig.context, fax)


def owe(rig, *subjects):
    with rig.context.transaction() as tx:
        outbox.add(tx.db, Fax.destination, subjects, tx.now)


def owed(rig):
    return [(row.subject, row.failures, row.error) for row in rig.rows(tables.outbox)]


def test_each_wanted_subject_is_sent_once_in_order(rig, fax, dispatcher):
    owe(rig, 3, 1, 2)
    owe(rig, 3)
    fax.unwanted = {1}
    dispatcher.drain()
    assert (fax.sent, owed(rig)) == ([3, 2], [])


def test_a_refused_subject_waits_out_its_pause_and_holds_up_no_other(rig, fax, dispatcher):
    owe(rig, 1, 2)
    fax.answers = [Retry(timedelta(minutes=5), "busy")]
    dispatcher.drain()
    rig.jump("PT4M59S")
    dispatcher.drain()
    assert (fax.sent, owed(rig)) == ([1, 2], [(1, 1, "busy")])
    rig.jump("PT1S")
    dispatcher.drain()
    assert (fax.sent, owed(rig)) == ([1, 2, 1], [])


def test_after_an_exception_it_is_sent_again_when_the_lease_ends(rig, fax, dispatcher):
    owe(rig, 1)
    fax.answers = [OSError()]
    with pytest.raises(OSError):
        dispatcher.step()
    rig.jump("PT29S")
    assert not dispatcher.step()
    rig.jump("PT1S")
    dispatcher.drain()
    assert (fax.sent, owed(rig)) == ([1, 1], [])


def test_a_change_during_a_send_is_sent_too(rig, fax, dispatcher):
    owe(rig, 1)
    _, claim = dispatcher.claim_next()
    owe(rig, 1)
    assert dispatcher.claim_next() is None
    dispatcher.record(Sent(), claim)
    dispatcher.drain()
    assert (fax.sent, owed(rig)) == ([1], [])


def test_a_send_that_outlasted_its_lease_is_repeated_since_it_may_have_overwritten_a_newer(
    rig, fax, dispatcher
):
    owe(rig, 1)
    _, stale = dispatcher.claim_next()
    rig.jump("PT30S")
    Dispatcher(rig.context, fax).drain()
    assert (fax.sent, owed(rig)) == ([1], [])
    dispatcher.record(Sent(), stale)
    dispatcher.drain()
    assert (fax.sent, owed(rig)) == ([1, 1], [])


def test_a_refusal_that_outlasted_its_lease_leaves_the_new_holder_alone(rig, dispatcher):
    owe(rig, 1)
    _, stale = dispatcher.claim_next()
    rig.jump("PT30S")
    _, current = dispatcher.claim_next()
    before, followed = rig.rows(tables.outbox), []
    dispatcher.record(Retry(timedelta(hours=1), "busy", followed.append), stale)
    assert (rig.rows(tables.outbox), followed) == (before, [])
    dispatcher.record(Sent(), current)
    assert owed(rig) == []
