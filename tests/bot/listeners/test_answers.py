"""Reject…, Other…, Hand over…, Needed another tab, and several approvers."""

import pytest

from asklater.sandbox import text_of
from asklater.storage import records
from tests.support.forms import calling, fill_in, pick
from tests.support.office import CHANNEL, REVIEWER, SECOND, SECURITY, STRANGER, THIRD
from tests.support.packets import packet

INSTEAD = "What should the agent do instead?"


@pytest.mark.parametrize(
    ("label", "reason_class", "again"),
    [("Wrong target", "wrong_target", "resolved"), ("Not now", "not_now", "pending")],
)
def test_a_rejected_draft_is_not_asked_about_twice(office, label, reason_class, again):
    office.push(calling())
    pick(office, "Reject…")
    fill_in(office, {"Why?": label, INSTEAD: "Ask <!channel> first"})
    status = office.status()
    assert (status["outcome"], status["reason_class"], status["approved"]) == (
        "rejected",
        reason_class,
        False,
    )
    assert f"{label}: Ask <!channel> first" in office.posted()

    second = office.push(calling(id="p-2"))
    assert second["status"] == again
    if again == "resolved":
        assert (second["source"], second["note"]) == ("precedent", "Ask <!channel> first")
    assert office.push(calling(id="p-3", plan_version=2))["status"] == "pending"


def test_one_of_three_namesakes_is_chosen_and_then_the_deletion_is_approved(office):
    teams = {"101": "operations", "102": "front end", "103": "testing"}
    options = [
        {
            "key": key,
            "description": f"The user with that first name in {team}",
            "consequence": f"Account {key}",
        }
        for key, team in teams.items()
    ]
    advice = {"option_key": "101", "confidence": "low", "reason": "Has the largest archive"}
    office.push(packet("who", options=options, recommendation=advice, safe_option_key=None))
    pick(office, "front end", "who")
    chosen = office.status("who")
    assert (chosen["option_key"], chosen.get("approved")) == ("102", None)

    office.push(calling({"user_id": chosen["option_key"]}, "delete", "delete_archive"))
    office.digest()
    assert "confirm" in office.card("delete")[1][0]
    office.click("1 ·", "delete")
    assert (office.status("delete")["approved"], office.status("delete")["params"]) == (
        True,
        {"user_id": "102"},
    )


def test_a_written_answer_approves_nothing(office):
    office.push(calling())
    pick(office, "Other…")
    assert fill_in(office, {"Your answer": "  "}) == {"Your answer": "Write an answer, or cancel."}
    fill_in(office, {"Your answer": "Yes, send it"})
    status = office.status()
    assert (status["outcome"], status["note"], status["approved"]) == ("write_in", "Yes, send it", False)


def test_a_packet_is_handed_only_to_someone_who_may_decide_it(office):
    office.push(packet(), packet("p-2", question="Question to hand over"))
    office.digest()
    office.slack.leave(CHANNEL, SECOND)
    pick(office, "Hand over…", "p-2")
    assert "Choose someone else" in fill_in(office, {"Who should decide?": STRANGER})["Who should decide?"]
    fill_in(office, {"Who should decide?": SECOND, "Anything they should know?": "Yours, @here"})
    office.settle()

    [handed] = office.slack.direct_messages(SECOND)
    assert office.slack.notified(handed) == {SECOND}
    assert f"<@{REVIEWER}> handed this to you" in handed.text and "Yours, @here" in text_of(handed)
    queue = text_of(office.command(user=SECOND))
    assert queue.index("Question to hand over") < queue.index(packet()["question"])
    office.click("2 ·", "p-2", SECOND, handed)
    assert office.status("p-2")["decided_by"] == [SECOND]
    assert f"Decided by <@{SECOND}>" in text_of(office.slack.direct_messages(SECOND)[0])


def test_the_people_picker_hands_nothing_to_another_company(closed_office):
    closed_office.slack.add_user("W0PARTNER", "Partner", team_id="T0ELSEWHERE")
    office = closed_office.open(slack={"channel": CHANNEL, "reviewers": "anyone"})
    office.push(packet())
    pick(office, "Hand over…")
    assert "Choose someone else" in fill_in(office, {"Who should decide?": "W0PARTNER"})["Who should decide?"]
    assert fill_in(office, {"Who should decide?": THIRD}) == {}
    assert [message.channel for message in office.slack.messages()] == [CHANNEL, f"D{THIRD}"]


def test_another_tab_can_be_flagged_before_or_after_the_decision(office):
    office.push(packet(), packet("p-2"))
    pick(office, "Needed another tab", user=STRANGER)
    assert "aren't a reviewer" in office.told(STRANGER)
    pick(office, "Needed another tab")
    office.click("1 ·", "p-2")
    pick(office, "Needed another tab", "p-2")
    with office.context.database.read() as db:
        found = records.by_id(db, ["p-1", "p-2"])
    assert [(each.review.other_tab, each.pending) for each in found.values()] == [(True, True), (True, False)]


@pytest.fixture
def two_people(closed_office):
    route = {"task": "T-*", "channel": SECURITY, "reviewers": [REVIEWER, SECOND, THIRD], "approvals": 2}
    office = closed_office.open(routes=[route | {"digest": {"times": "08:30"}}])
    third = {"key": "c", "description": "Use a snapshot", "consequence": "Slower"}
    office.push(packet(options=[*packet()["options"], third]))
    office.pass_time(minutes=30)
    return office


def test_two_different_people_must_choose_the_same_option(two_people):
    office = two_people
    office.click("1 ·")
    office.click("1 ·")
    office.click("3 ·", user=SECOND)
    assert "They disagree" in office.posted(SECURITY) and office.status()["status"] == "pending"
    assert "Other…" not in str(office.card()[1])
    office.click("3 ·", user=THIRD)
    assert (office.status()["option_key"], office.status()["decided_by"]) == ("c", [SECOND, THIRD])


@pytest.mark.parametrize("outcome", ["option", "rejected"])
def test_one_person_can_stop_it(two_people, outcome):
    office = two_people
    office.click("1 ·", user=SECOND)
    office.click("2 ·" if outcome == "option" else "Reject…")
    if outcome == "rejected":
        fill_in(office, {"Why?": "Against policy"})
    assert (office.status()["outcome"], office.status()["decided_by"]) == (outcome, [REVIEWER])
