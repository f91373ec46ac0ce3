"""Ask the agent, its answer, and More time."""

from datetime import timedelta

import pytest

from asklater.domain.times import iso
from asklater.sandbox import text_of
from tests.support.forms import fill_in
from tests.support.office import MONDAY, REVIEWER, SECOND, SECURITY, STRANGER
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
        office.press("More time", digest)
        moves.append((office.status()["expires_at"], office.status()["revision"]))
    # Digests are at 09:00 and 16:00, and it is 08:00.
    hours = [iso(MONDAY + timedelta(hours=each)) for each in (2, 9, 26, 26)]
    assert moves == list(zip(hours, (2, 3, 4, 4), strict=True))
    assert "3 times at most" in office.told() and "More time" not in office.posted()
    office.pass_time(hours=25)
    assert office.status()["status"] == "pending"


def test_more_time_never_shortens_and_is_the_agents_to_refuse(office):
    office.push(packet(timeout="P30D"), packet("fixed", task_id="T-2", extendable=False))
    before = office.status()["expires_at"]
    [digest] = office.digest()
    assert text_of(digest).count("More time") == 1
    office.click("More time")
    assert office.status()["expires_at"] > before
