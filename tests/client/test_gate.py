"""The gate for callers with no call ids, whose model just makes the same call again."""

import json
from datetime import timedelta

import pytest

from asklater import Client, NotPerformed, Parked
from asklater.client.call import Call
from asklater.client.clients import operations_of
from asklater.client.gate import Gate


class Model:
    def __init__(self, client, rig):
        self.client, self.rig, self.runs = client, rig, []

    def call(self, **more):
        gate = Gate(self.client, Call("push", {"to": "main"}, {"task_id": "T-1"}, **more))
        return gate.drive(
            gate.run_next(gate.identify(gate.call.params), lambda params, key: self.runs.append(params))
        )

    def parks(self, **more):
        with pytest.raises(Parked, match="very same call again") as parked:
            self.call(**more)
        return self.rig.record(parked.value.id)

    def hears(self, answer, record, *words):
        answer(record.id, *words)
        self.client.wait(record.id, 15)


@pytest.fixture
def model(live_rig):
    with Client() as client:
        yield Model(client, live_rig)


def test_one_approval_is_one_run_and_the_next_card_says_that_it_ran(model, live_rig):
    first = model.parks()
    assert (model.parks().id, first.packet.context) == (first.id, None)
    model.hears(live_rig.choose, first, "run")
    assert not model.call().is_replay
    second = model.parks()
    assert second.id != first.id and "ran before" in second.packet.question and len(model.runs) == 1


def test_a_run_whose_caller_died_is_reported_once(model, live_rig):
    model.hears(live_rig.choose, first := model.parks(), "run")
    model.client.perform(first.id, lambda *_: None)
    ran = model.call()
    assert ran.is_replay and "already run" in ran.notice and not model.runs
    assert model.parks().id != first.id


def test_a_refusal_stands_for_a_while(model, live_rig, monkeypatch):
    model.hears(live_rig.choose, first := model.parks(), "skip")
    for _ in range(3):
        with pytest.raises(NotPerformed, match="chose not to"):
            model.call()
    monkeypatch.setattr("asklater.client.gate.REFUSAL_STANDS", timedelta())
    again = model.parks()
    assert again.id != first.id and again.packet.context is None


def test_the_call_after_a_reviewers_question_answers_it(model, live_rig):
    model.hears(live_rig.reject, first := model.parks(), "needs_information", "Why main?")
    with pytest.raises(NotPerformed, match="Why main"):
        model.call()
    follower = model.parks(answer="It is a hotfix.").packet
    assert (follower.follows, follower.context) == (first.id, "It is a hotfix.")


def test_a_repeat_costs_the_same_however_often_it_ran_and_wakes_no_old_decision(model, live_rig, monkeypatch):
    for _ in range(6):
        model.hears(live_rig.choose, last := model.parks(), "run")
        model.call()
    live_rig.redis.delete(*live_rig.redis.keys("asklater:status:*"))
    transport, looked_up = operations_of(model.client).transport, []
    monkeypatch.setattr(
        transport, "status", lambda id, real=transport.status: looked_up.append(id) or real(id)
    )
    assert model.parks().id == f"{last.question.identity}-7" and len(model.runs) == 6
    assert {id.rpartition("-")[2] for id in looked_up} == {"6", "7"}


def test_a_call_that_ran_often_delivers_nothing_old_once_redis_has_forgotten_it(model, live_rig):
    for _ in range(5):
        model.hears(live_rig.choose, record := model.parks(), "run")
        model.call()
    delivered = live_rig.redis.xlen(live_rig.keys.decisions)
    live_rig.redis.delete(*live_rig.redis.keys(live_rig.keys.status("*")))
    assert model.parks().id != record.id and len(model.runs) == 5
    again = [
        json.loads(f[b"decision"]) for _, f in live_rig.redis.xrange(live_rig.keys.decisions)[delivered:]
    ]
    assert {each["id"] for each in again} <= {record.id}
