"""A caller that is told to park is woken, and a call that is still going keeps its lease."""

import asyncio
import threading

import pytest

from asklater import AsyncClient, Unreachable, Worker
from asklater.domain.ledger import EffectStep
from asklater.domain.times import utc_now
from tests.support.packets import payment
from tests.support.waiting import eventually


def step(office, holder, name, run=0):
    return office.send({"id": "p-1", "holder": holder, "step": name, "run": run}, "effect")


@pytest.mark.parametrize("is_awaited", [True, False])
@pytest.mark.parametrize(("ending", "run"), [("commit", 1), ("fail", 1), ("stale", 0), ("release", 0)])
def test_the_end_of_a_run_wakes_a_caller_that_was_turned_away(office, ending, run, is_awaited):
    office.push(payment())
    office.digest()
    office.click("1 ·")
    revision = office.status()["revision"]
    step(office, "first", "claim")
    if is_awaited:
        assert step(office, "second", "claim")["turn"] is None
    for _ in range(2):
        step(office, "first", ending, run)
    office.settle()
    assert office.status()["revision"] == revision + is_awaited


def test_a_cancelled_perform_keeps_its_lease_while_its_thread_runs(approved, live_rig, client):
    began, go = threading.Event(), threading.Event()

    def pay(params, key):
        began.set()
        go.wait(30)

    async def cancel_in_mid_call():
        async with AsyncClient() as async_client:
            task = asyncio.create_task(async_client.perform("p-1", pay, lease=1))
            await asyncio.to_thread(began.wait, 10)
            task.cancel()
            await asyncio.wait([task])
            end = live_rig.record().ledger.lease_until
            try:
                eventually(lambda: utc_now() > end)
                return client.perform("p-1", lambda *_: "again", reconcile=lambda key: False)
            finally:
                go.set()

    effect = asyncio.run(cancel_in_mid_call())
    assert (effect.state, effect.result) == ("executing", None)


def test_a_reconciler_takes_a_run_that_was_handed_back(approved, live_rig, client):
    def send(name, lease):
        message = {"id": "p-1", "holder": "slow", "step": name, "lease": lease}
        client._driver.run(client._operations.send("effect", EffectStep, message))

    send("claim", 0.001)
    eventually(lambda: live_rig.record().ledger.state == "reconciling")
    effect = client.perform("p-1", lambda *_: "paid", reconcile=lambda key: send("release", 1) or False)
    assert (effect.state, effect.result) == ("committed", "paid")


def test_a_worker_comes_back_for_an_outcome_whose_delivery_was_in_doubt(approved, client, monkeypatch):
    send, states = client._operations.send, []

    def lose_the_reply(field, model, message):
        receipt = yield from send(field, model, message)
        if message["step"] == "commit":
            raise Unreachable("Redis timed out.")
        return receipt

    def handler(decision):
        states.append(client.perform("p-1", lambda *_: None, lease=0.5).state)

    client.wait("p-1", 10)
    monkeypatch.setattr(client._operations, "send", lose_the_reply)
    worker = Worker(handler, backoff=0)
    eventually(worker.drain)
    assert states == ["reconciling", "committed"]


def test_a_late_release_does_not_overrule_the_person_who_said_to_leave_it(office):
    office.push(payment())
    office.digest()
    office.click("1 ·")
    step(office, "first", "claim")
    office.pass_time(minutes=2)
    step(office, "second", "claim")
    question = step(office, "second", "unknown", 1)["effect"]["question_id"]
    office.digest()
    office.click("Leave it", question)
    step(office, "first", "release")
    assert step(office, "third", "claim")["effect"]["state"] == "escalated"
