"""What reviewers see of actions and dead letters, and what a bad `effect` message gets."""

import pytest

from asklater.service.effects.ledgers import redeliver
from tests.support.packets import payment


def step(office, name, **more):
    return office.send({"id": "p-1", "holder": "w", "step": name} | more, "effect")


@pytest.fixture
def office(office):
    office.push(payment())
    office.digest()
    office.click("1 ·")
    return office


@pytest.mark.parametrize(
    ("steps", "shown"),
    [
        ([], "Running"),
        (["commit"], "Done"),
        (["fail"], "Failed. <!here>"),
        (["unclear", "unknown"], "Unresolved"),
    ],
)
def test_the_card_shows_what_became_of_the_action(office, steps, shown):
    step(office, "claim")
    for name in steps * 2:
        step(office, name, run=1, reason="<!here>")
    office.settle()
    assert shown in office.posted()


def test_a_lost_lease_and_the_question_about_it_reach_the_digest_even_for_a_cancelled_task(office):
    step(office, "claim")
    office.pass_time(minutes=2)
    assert step(office, "claim", holder="second")["turn"] == "reconcile"
    question = step(office, "unknown", holder="second", run=1)["effect"]["question_id"]
    office.send({"task_id": "T-1", "status": "cancelled"}, "task")
    assert office.status(question)["status"] == "pending"
    office.digest()
    assert "pay was interrupted (p-1). ❓ Unresolved" in office.posted()
    assert "Did pay take place?" in office.posted()
    office.click("run it again", question)
    assert step(office, "claim")["effect"]["reason"] == "The task was cancelled."


def test_a_runner_that_is_alive_overrules_a_reconciler(office):
    step(office, "claim")
    office.pass_time(minutes=2)
    step(office, "claim", holder="second")
    step(office, "renew", run=1)
    receipt = step(office, "absent", holder="second", run=1)
    assert (receipt["effect"]["state"], receipt["turn"]) == ("executing", None)


def test_a_dead_letter_is_reported_once_and_can_be_delivered_again(office):
    revision = office.status()["revision"]
    for _ in range(2):
        step(office, "gave_up", run=5, reason="KeyError: 'plan'")
    office.digest()
    assert office.posted().count("couldn't resume after p-1: KeyError: 'plan'") == 1
    redeliver(office.context, "p-1")
    assert office.status()["revision"] == revision + 1


@pytest.mark.parametrize(
    ("change", "field"), [({"step": "explode"}, "step"), ({"lease": -1}, "lease"), ({"id": "p-404"}, "id")]
)
def test_a_bad_message_names_its_fault_and_changes_nothing(office, change, field):
    receipt = office.send({"id": "p-1", "holder": "w", "step": "claim"} | change, "effect")
    assert [error["field"] for error in receipt["errors"]] == [field]
    assert step(office, "claim", holder="second")["turn"] == "run"
