"""Review all: one modal, one whole card at a time."""

import json
import re

import pytest

from asklater.domain.answers import Choose, Person
from asklater.sandbox import controls, text_of
from asklater.service.review import decisions
from tests.support.configs import NO_BUDGET, REVERSIBLE_TAG, TWO_APPROVALS
from tests.support.forms import calling, fill_in
from tests.support.office import REVIEWER, SECOND, STRANGER
from tests.support.packets import packet


@pytest.fixture
def office(closed_office):
    return closed_office.open(**NO_BUDGET, review={"undo": "PT5M"})


def numbered(count, **changes):
    return [packet(f"p-{n}", question=f"Question {n}", **changes) for n in range(1, count + 1)]


def start(office, *packets):
    office.push(*packets)
    office.press("Review all", office.digest()[0])
    return text_of(office.modal())


def place(office):
    """The title, and the question on the card."""
    lines = text_of(office.modal()).splitlines()
    return lines[0], next((line for line in reversed(lines) if line.startswith("Question ")), None)


def test_one_tap_for_each_card_and_it_ends_with_what_was_decided(office):
    first = start(office, *numbered(3))
    assert "The nightly export holds a connection" in first and "Tried:" in first
    assert place(office) == ("1 of 3", "Question 1")
    assert "✅ Use the replica — Question 1" in office.tap("1 ·")
    assert place(office) == ("2 of 3", "Question 2")
    office.tap("Skip")
    end = office.tap("2 ·")
    assert "You answered 2 questions.* 1 that you skipped is still waiting" in end
    assert "✅ Use the replica — Question 1\n✅ Stay on the primary — Question 3" in end
    office.tap("Review the rest")
    assert place(office) == ("1 of 1", "Question 2")
    assert "Nothing else is waiting" in office.tap("1 ·")
    office.pass_time(minutes=5)
    assert [office.status(f"p-{n}")["option_key"] for n in (1, 2, 3)] == ["a", "a", "b"]


def test_undo_and_back_return_to_the_card(office):
    start(office, *numbered(3))
    office.tap("1 ·")
    assert "Taken back" in office.tap("Undo")
    assert place(office) == ("1 of 3", "Question 1")
    office.tap("2 ·")
    office.tap("Skip")
    office.tap("Back")
    assert place(office) == ("2 of 3", "Question 2")
    assert "✅ Stay on the primary — Question 1" in office.tap("Back")
    office.tap("Next")
    assert place(office) == ("2 of 3", "Question 2")


def test_it_keeps_its_place_when_a_colleague_decides_and_new_packets_come(office):
    start(office, *numbered(5))
    office.tap("Skip")
    for packet_id in ("p-1", "p-2", "p-3"):
        office.click("2 ·", packet_id, SECOND)
    office.push(packet("late", question="Question 0", reversible=False))
    assert f"already answered by <@{SECOND}>" in office.tap("1 ·")
    assert place(office) == ("4 of 5", "Question 4")
    office.tap("1 ·")
    end = office.tap("1 ·")
    assert "You answered 2 questions.* More are waiting" in end
    assert office.record("p-2").review.held.decision.by == (SECOND,)


@pytest.mark.parametrize(
    ("control", "values"),
    [
        ("Edit…", {"subject": "Other terms"}),
        ("Reject…", {"Why?": "Not now"}),
        ("Other…", {"Your answer": "Phone them"}),
        ("Ask the agent…", {"Your question": "Who is this?"}),
        ("Hand over…", {"Who should decide?": SECOND}),
    ],
)
def test_a_form_opens_on_top_and_leads_to_the_next_card(office, control, values):
    start(office, calling(question="Question 1"), packet("p-2", question="Question 2"))
    office.tap(control)
    office.slack.close_modal(REVIEWER)
    assert place(office) == ("1 of 2", "Question 1")
    office.pass_time(seconds=1)
    office.tap(control)
    assert fill_in(office, values) == {}
    assert (place(office), len(office.slack.stacks[REVIEWER])) == (("2 of 2", "Question 2"), 1)
    assert (
        "0 questions and handed over 1" if control == "Hand over…" else "You answered 1 question"
    ) in office.tap("Skip")


@pytest.mark.parametrize(
    ("control", "words"), [("More time", "deadline has moved"), ("Needed another tab", "Noted")]
)
def test_a_control_that_decides_nothing_stays_on_the_card(office, control, words):
    start(office, calling(question="Question 1"), packet("p-2"))
    assert words in office.tap(control)
    assert place(office) == ("1 of 2", "Question 1")


def test_parameters_that_a_card_cuts_are_whole_here_or_opened_first(office):
    long, longer = (calling({"body": "word " * n + "END"}, f"p-{n}") for n in (1500, 9000))
    assert "END" in start(office, long, longer)
    assert "END" not in office.tap("1 ·").partition("Chosen by")[2]
    assert "END" in office.tap("1 ·")
    assert office.record("p-9000").waiting
    office.tap("1 ·")
    office.slack.close_modal(REVIEWER)
    assert "You answered 2 questions" in text_of(office.modal())


def test_it_starts_from_the_digests_menu_home_or_the_command_and_only_for_reviewers(office):
    office.push(*numbered(12))
    digest = office.digest()[0]
    office.press("Question 9", digest)
    assert place(office) == ("9 of 12", "Question 9")
    office.slack.open_home(REVIEWER)
    for surface in (office.command(), office.slack.home(REVIEWER)):
        office.press("Review all", surface)
        assert place(office) == ("1 of 12", "Question 1")
    for label in ("Review all", "Question 9"):
        office.press(label, digest, STRANGER)
        assert "Question" not in text_of(office.modal(STRANGER))


def test_it_shows_nothing_of_another_route_and_starts_only_the_timeouts_that_it_shows(closed_office):
    office = closed_office.open(**NO_BUDGET, routes=[{"agent": "other", "reviewers": [SECOND]}])
    office.push(packet("theirs", raised_by="other", question="Question 0"))
    office.push(*numbered(7, timeout_starts="shown"))
    page = office.command()
    button = controls(page)[0]
    button |= {"action_id": "review:from", "value": str(office.record("theirs").seq)}
    office.slack.click(REVIEWER, page, button)
    office.settle()
    assert "Question 0" not in text_of(office.modal())
    assert [bool(office.record(f"p-{n}").review.shown_at) for n in (6, 7)] == [False, False]
    for _ in range(5):
        office.tap("Skip")
    assert [bool(office.record(f"p-{n}").review.shown_at) for n in (6, 7)] == [True, False]


def test_a_thousand_packets_come_in_rounds_within_slacks_limits(closed_office):
    office = closed_office.open(**NO_BUDGET, digest={"max_cards": 30})
    office.send_all(numbered(1000))
    digest = office.digest()[0]
    assert digest.text.startswith("1,000 decisions are waiting")
    office.press("Review all", digest)
    assert place(office) == ("1 of 100", "Question 1")
    view = office.modal()
    skip = next(each for each in controls(view) if each["action_id"] == "review:skip")
    skip["value"] = "99"
    office.press("Skip", view)
    office.tap("Review the rest")
    assert place(office) == ("1 of 100", "Question 101")
    assert len(json.dumps(office.modal().raw["private_metadata"])) < 1500
    assert [call for call in office.slack.calls if call.error] == []


def test_a_card_that_slack_refuses_can_be_skipped(closed_office):
    office = closed_office.open(**NO_BUDGET)
    office.push(packet(question="POISON?", reversible=False), packet("p-2"), packet("p-3"))
    office.slack.refuse_block("POISON", kind=None)
    office.press("Review all", office.command())
    assert [c for c in controls(office.modal()) if "Skip" in text_of(c)]


def test_it_finds_what_waits_behind_hundreds_that_need_only_a_colleague(closed_office):
    office = closed_office.open(**NO_BUDGET, **TWO_APPROVALS)
    office.push(*(packet(f"p-{n}", category="security_boundary") for n in range(205)))
    for n in range(201):
        decisions.decide(office.context, f"p-{n}", Person(REVIEWER), Choose(0))
    office.press("Review all", office.command())
    assert "Nothing else is waiting" not in text_of(office.modal()), text_of(office.modal())


def test_one_of_two_approvals_is_named_and_can_be_undone_from_the_next_card(closed_office):
    office = closed_office.open(**NO_BUDGET, **TWO_APPROVALS, review={"undo": "PT5M"})
    start(office, *numbered(2, category="security_boundary"))
    assert f"<@{REVIEWER}> chose 1" in office.tap("1 ·")
    office.tap("Undo")
    assert (place(office), office.record().review.votes) == (("1 of 2", "Question 1"), None)


def test_what_one_has_handed_over_stays_handed_over(office):
    start(office, *numbered(2))
    office.tap("Hand over…")
    fill_in(office, {"Who should decide?": SECOND})
    assert f"Handed to <@{SECOND}>" in text_of(office.modal())
    office.press("Review all", office.command())
    assert place(office) == ("1 of 1", "Question 2")


def test_a_slow_answer_to_an_earlier_click_does_not_replace_a_newer_view(office):
    office.push(*(packet(f"p-{n}", task_id=f"T-{n}") for n in range(3)))
    office.press("Review all", office.digest()[0])
    first = office.modal()
    office.tap("Skip")
    assert [call.params["hash"] for call in office.slack.calls if call.method == "views.update"] == [
        first.hash
    ]


@pytest.fixture
def six_alike(closed_office):
    office = closed_office.open(**NO_BUDGET, **REVERSIBLE_TAG, review={"group_alike": True})
    office.push(*(calling({"order": f"A-{n}"}, f"p-{n}", "tag", task_id=f"T-{n}") for n in range(6)))
    office.digest()
    return office


def test_the_rest_of_an_opened_group_can_be_answered_together(six_alike):
    office = six_alike
    office.press("Open each", office.slack.messages()[0])
    office.tap("2 ·")
    confirmation = office.tap("All 5: 1")
    assert [f"A-{n}" in confirmation for n in range(6)] == [False] + [True] * 5
    office.tap("Choose 1 for all 5")
    assert [office.status(f"p-{n}")["option_key"] for n in range(6)] == list("baaaaa")


def test_a_decided_group_says_which_member_got_which_answer(six_alike):
    office = six_alike
    for n in range(6):
        decisions.decide(office.context, f"p-{n}", Person(SECOND), Choose(n % 2))
    office.settle()
    office.press("Open each", office.slack.messages()[0])
    for n in range(6):
        assert f"order: A-{n}\n✅ {'Stay on' if n % 2 else 'Use the'}" in text_of(office.modal())


def test_a_visitor_who_opens_a_group_is_refused(six_alike):
    six_alike.press("Open each", six_alike.slack.messages()[0], STRANGER)
    assert text_of(six_alike.modal(STRANGER)).startswith("Nothing to review\nOnly reviewers")


def test_the_rest_starts_where_the_last_round_ended(office, monkeypatch):
    monkeypatch.setattr("asklater.bot.review_all._A_ROUND", 4)
    start(office, *numbered(10))
    seen = []
    for _ in range(3):
        while "Skip" in text_of(office.modal()):
            seen.append(place(office)[1])
            office.tap("Skip")
        office.tap("Review the rest")
    assert seen == [f"Question {n}" for n in range(1, 11)]


def test_undoing_two_names_the_one_that_was_too_late_and_opens_the_other(office):
    start(office, *numbered(2))
    office.tap("1 ·")
    office.pass_time(minutes=4)
    office.tap("1 ·")
    end = office.modal()
    office.pass_time(minutes=2)
    office.press("Undo the last 2", end)
    said = text_of(office.modal())
    assert re.search("Taken back.*\n▫️ Question 2.*\nIt is too late.*\n✅ Use the replica — Question 1", said)
    assert place(office) == ("2 of 2", "Question 2")
