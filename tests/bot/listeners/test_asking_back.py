"""Ask the agent, its answer, and More time."""

from datetime import timedelta

import pytest

from asklater.domain.answers import Choose, Person
from asklater.domain.times import iso
from asklater.sandbox import text_of
from asklater.service.reporting.export import replay
from asklater.service.review import decisions
from tests.support.configs import NO_BUDGET, REVERSIBLE_TAG
from tests.support.forms import calling, fill_in
from tests.support.office import MONDAY, REVIEWER, SECOND, SECURITY, STRANGER, THIRD
from tests.support.packets import packet


@pytest.fixture
def office(closed_office):
    routes = [{"category": "security_boundary", "channel": SECURITY, "reviewers": [SECOND]}]
    return closed_office.open(escalation_policy={"budget": {"per_task": 1}}, routes=routes)


@pytest.fixture
def asked(office):
    office.push(packet())
    office.digest()
    office.click("Ask the agent…")
    fill_in(office, {"Your question": "How far behind is <the replica>?"})
    return office


def test_the_question_reaches_the_agent_and_its_answer_comes_back_at_once_for_free(asked):
    status = asked.status()
    assert (status["outcome"], status["reason_class"]) == ("rejected", "needs_information")
    assert (status["note"], status["budget_remaining"]) == ("How far behind is <the replica>?", 0)
    assert "💬 Asked the agent" in asked.posted()

    answer = packet("p-2", follows="p-1", context="Two seconds at most.", category="naming_and_style")
    for receipt in (asked.push(answer), asked.push(answer)):
        assert (receipt["status"], receipt.get("warnings")) == ("pending", None)
    [message] = asked.slack.direct_messages(REVIEWER)
    assert "Asked: How far behind is <the replica>?\nAnswer: Two seconds at most." in text_of(message)
    assert (asked.slack.direct_messages(SECOND), asked.record("p-2").review.charged) == ([], False)
    asked.press("1 ·", message)
    assert asked.status("p-2")["source"] == "human"


def test_without_direct_messages_the_answer_mentions_its_asker_in_the_channel(asked):
    asked.slack.messages_tab = False
    asked.push(packet("p-2", follows="p-1"))
    assert asked.slack.pings(asked.slack.messages()[-1]) == {REVIEWER}


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"follows": "nothing"}, "is no packet of this task"),
        ({"follows": 7}, "is no packet of this task"),
        ({"task_id": "T-2"}, "is no packet of this task"),
        ({"follows": "over"}, "is no packet on which a reviewer asked"),
        ({"category": "security_boundary"}, "doesn't review this packet's route"),
    ],
)
def test_any_other_value_gets_a_warning_and_no_privilege(asked, change, why):
    asked.push(packet("over"))
    receipt = asked.push(packet("p-2", follows="p-1") | change)
    assert why in receipt["warnings"][0]
    assert (asked.slack.direct_messages(REVIEWER), asked.record("p-2").review.assignee) == ([], None)


def test_only_the_first_follower_is_free_even_in_one_batch(asked):
    first, second = asked.push(packet("p-2", follows="p-1"), packet("p-3", follows="p-1"))
    assert (first["status"], second["source"]) == ("pending", "over_budget")
    assert "already followed" in second["warnings"][0]
    assert asked.push(packet("p-4", follows="p-1"))["source"] == "over_budget"


def test_more_time_moves_the_deadline_past_a_digest_three_times(office):
    office.push(packet(timeout="PT30M"))
    [digest] = office.digest()
    office.press("More time", digest, STRANGER)
    moves = []
    for _ in range(4):
        digest = next(each for each in (*office.slack.messages(), digest) if "More time" in text_of(each))
        office.press("More time", digest)
        moves.append((office.status()["expires_at"], office.status()["revision"]))
    # Digests are at 09:00 and 16:00, and it is 08:00.
    hours = [iso(MONDAY + timedelta(hours=each)) for each in (2, 9, 26, 26)]
    assert moves == list(zip(hours, (2, 3, 4, 4), strict=True))
    assert "More time" not in office.posted()
    office.pass_time(hours=25)
    assert office.status()["status"] == "pending"


def test_more_time_never_shortens_and_is_the_agents_to_refuse(office):
    office.push(packet(timeout="P30D"), packet("fixed", task_id="T-2", extendable=False))
    before = office.status()["expires_at"]
    [digest] = office.digest()
    assert text_of(digest).count("More time") == 1
    office.click("More time")
    assert office.status()["expires_at"] > before


def test_a_backup_who_asks_gets_the_answer(closed_office):
    routes = [{"agent": "coder", "reviewers": [REVIEWER], "backup": {"after": "PT5M", "reviewers": [THIRD]}}]
    office = closed_office.open(
        escalation_policy={"budget": {"per_task": 1}}, routes=routes, **REVERSIBLE_TAG
    )
    urgent = {"urgent": True, "urgent_reason": "Now"}
    office.push(calling({"x": 1}, "p-1", "tag", **urgent))
    office.pass_time(minutes=6)
    office.click("Ask the agent", user=THIRD)
    fill_in(office, {"Your question": "Is this prod?"}, THIRD)
    receipt = office.push(calling({"x": 1}, "p-2", "tag", follows="p-1", context="Yes, prod", **urgent))
    assert receipt["status"] == "pending", receipt


def test_replay_knows_that_a_follow_up_is_free(closed_office):
    office = closed_office.open(escalation_policy={"budget": {"per_task": 1}}, **REVERSIBLE_TAG)
    office.push(calling({"x": 1}, "p-1", "tag"))
    office.digest()
    office.click("Ask the agent")
    fill_in(office, {"Your question": "Is this prod?"})
    office.push(calling({"x": 1}, "p-2", "tag", follows="p-1"))
    decisions.decide(office.context, "p-2", Person(REVIEWER), Choose(1))
    seen = replay(office.context.database, office.context.config, 10).comparison
    assert (seen.interrupts_after, seen.unapproved_actions_run) == (seen.interrupts_before, 0), seen


def test_an_absence_does_not_take_more_time_back(closed_office):
    office = closed_office.open(**NO_BUDGET, routes=[{"agent": "coder", "reviewers": [REVIEWER]}])
    office.push(packet(timeout="PT30M", timeout_starts="shown"))
    office.digest()
    office.click("More time")
    office.click("More time")
    extended = office.status()["expires_at"]
    office.command("away friday")
    office.command("back")
    office.pass_time(seconds=10)
    after = office.status()["expires_at"]
    office.pass_time(minutes=35)
    assert after == extended, office.status()


def test_more_time_that_was_asked_in_time_and_came_late_is_no_silence(closed_office):
    office = closed_office.open(**NO_BUDGET)
    office.push(packet(timeout="PT2H"), packet("p-2", timeout="PT2H"))
    digest = office.digest()[0]
    office.now = office.record().review.expires_at - timedelta(seconds=1)
    buttons = [
        next(c for c in office.card(id)[1] if label in text_of(c))
        for id, label in (("p-1", "More time"), ("p-2", "2 ·"))
    ]
    send = office.slack.prepare_clicks(REVIEWER, [(digest, b) for b in buttons[::-1]])
    office.now += timedelta(seconds=2)
    send()
    office.settle()
    assert [office.status(id)["outcome"] for id in ("p-1", "p-2")] == ["safe_option"] * 2


def test_a_last_call_loses_its_heading_with_more_time(closed_office):
    office = closed_office.open(**NO_BUDGET)
    office.push(packet(timeout="PT20M", reversible=False))
    office.click("More time")
    assert "expires before the next digest" not in office.posted()
