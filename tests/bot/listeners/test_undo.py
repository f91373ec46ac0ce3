"""A choice in Slack can be taken back until its window closes, and its agent hears nothing before."""

from contextlib import suppress
from datetime import timedelta

import pytest

from asklater.domain.answers import Choose, Person, Verdict
from asklater.sandbox import NoAck, text_of
from asklater.service.review import decisions
from tests.bot.listeners.test_lost_clicks import failing_writes
from tests.support.configs import NO_BUDGET, REVERSIBLE_TAG, TWO_APPROVALS
from tests.support.forms import DRAFT, calling, fill_in
from tests.support.office import REVIEWER, SECOND, STRANGER
from tests.support.packets import packet

CONFIG = {"review": {"undo": "PT1M"}, "escalation_policy": {"budget": "unlimited"}}


@pytest.fixture
def office(closed_office):
    routes = [{"category": "security_boundary", "approvals": 2}]
    return closed_office.open(**CONFIG, routes=routes, tools={"send_email": {"reversible": True}})


def shown(office, *packets):
    office.push(*packets)
    return office.digest()[0]


def announced(office):
    office.status()
    return office.redis.xlen(office.keys.decisions)


def test_the_agent_hears_only_when_the_window_closes_even_across_a_restart(office):
    shown(office, packet())
    before = office.status()
    office.click("2 ·")
    assert "✅ Stay on the primary — Should the export" in office.posted()
    office.restart()
    office.pass_time(seconds=50)
    assert (office.status(), announced(office)) == (before, 0)
    held = office.card()[0]

    office.pass_time(seconds=10)
    assert [office.status()[name] for name in ("option_key", "source")] == ["b", "human"]
    assert "Undo" not in office.posted()
    office.press("Undo", held)
    assert "too late to undo" in office.told()
    assert [event.event for event in office.history()][-2:] == ["chosen", "resolved"]


def test_only_its_maker_takes_it_back_and_nobody_chooses_over_it(office):
    digest = shown(office, packet())
    office.click("1 ·")
    for user, words in ((SECOND, "Only whoever made a choice"), (STRANGER, "aren't a reviewer")):
        office.click("Undo", user=user)
        assert words in office.told(user)
    office.click("2 ·", user=SECOND, surface=digest)
    assert f"already answered by <@{REVIEWER}>" in office.told(SECOND)

    office.click("Undo")
    office.click("2 ·", user=SECOND)
    office.pass_time(minutes=1)
    assert [office.status()[name] for name in ("option_key", "decided_by")] == ["b", [SECOND]]


def test_after_an_undo_silence_gives_the_safe_outcome_and_the_card_says_so(office):
    assert "it goes ahead with option 1" in text_of(shown(office, packet()))
    office.click("1 ·")
    office.click("Undo")
    assert "it takes the safe option, 2" in office.posted()
    office.pass_time(days=2)
    assert [office.status()[name] for name in ("outcome", "source")] == ["safe_option", "timeout"]


@pytest.mark.parametrize(("undoes", "outcome"), [(False, "option"), (True, "safe_option")])
def test_a_choice_outlives_a_deadline_in_its_window(office, undoes, outcome):
    shown(office, packet(timeout="PT30S"))
    office.click("1 ·")
    office.pass_time(seconds=40)
    assert office.status()["status"] == "pending"
    if undoes:
        office.click("Undo")
    else:
        office.pass_time(minutes=1)
    assert (office.status()["outcome"], office.status()["source"]) == (
        outcome,
        "timeout" if undoes else "human",
    )


@pytest.mark.parametrize(
    ("control", "values"),
    [
        ("Edit…", {"subject": "Other terms"}),
        ("Reject…", {"Why?": "Wrong target"}),
        ("Other…", {"Your answer": "Phone them"}),
        ("Ask the agent…", {"Your question": "Who is this?"}),
    ],
)
def test_what_a_form_chose_leaves_no_trace_once_undone(office, control, values):
    shown(office, calling(), calling(id="twin"))
    office.click(control)
    fill_in(office, values)
    office.click("Undo")
    office.pass_time(minutes=2)
    assert (announced(office), office.push(calling(id="later"))["status"]) == (0, "pending")
    office.click("1 ·")
    office.pass_time(minutes=1)
    assert [office.status()[name] for name in ("approved", "params", "edited")] == [True, DRAFT, False]


def test_a_rejection_settles_its_twins_and_an_edit_arrives_when_the_window_closes(office):
    shown(office, calling(), calling(id="twin"), calling(id="edited", task_id="T-2"))
    office.click("Reject…")
    fill_in(office, {"Why?": "Wrong target"})
    office.click("Edit…", "edited")
    fill_in(office, {"subject": "Other terms"})
    assert announced(office) == 0
    office.pass_time(minutes=1)
    assert office.status("twin")["source"] == "precedent"
    assert office.status("edited")["params"] == DRAFT | {"subject": "Other terms"}


def test_a_bulk_acceptance_is_undone_together(office):
    digest = shown(office, *(packet(f"p-{n}") for n in range(3)))
    office.press("Accept 3 routine", digest)
    assert "Accepted 3 routine ones" in office.posted() and "Accept 3 routine" not in office.posted()
    office.press("Undo all 3", office.slack.messages()[0])
    assert "Accepted" not in office.posted() and not office.slack.ephemerals(REVIEWER)
    office.pass_time(minutes=2)
    assert announced(office) == 0
    assert office.slack.messages()[0].text.startswith("3 decisions are waiting")


@pytest.mark.parametrize("surface", ["queue", "show", "home", "read all"])
def test_every_view_that_can_choose_can_undo(office, surface):
    shown(office, packet())
    if surface == "home":
        office.slack.open_home(REVIEWER)
    elif surface == "read all":
        office.click("Read all…")
    else:
        office.command("show p-1" * (surface == "show"))
    office.settle()

    def view():
        return office.modal() or office.slack.home(REVIEWER) or office.slack.ephemerals(REVIEWER)[0]

    office.press("1 ·", view())
    assert office.record().review.held
    office.press("Undo", view())
    office.pass_time(minutes=2)
    assert (office.record().waiting, len(office.slack.ephemerals(REVIEWER)) <= 1) == (True, True)


@pytest.mark.parametrize("undoer", [REVIEWER, SECOND])
def test_either_of_two_approvers_can_take_back_their_own_part(office, undoer):
    shown(office, packet(category="security_boundary"))
    office.click("1 ·")
    office.click("1 ·", user=SECOND)
    office.click("Undo", user=undoer)
    office.pass_time(minutes=2)
    [other] = {REVIEWER, SECOND} - {undoer}
    assert (office.record().review.votes, announced(office)) == ({other: "a"}, 0)
    office.click("Undo", user=other)
    assert office.record().review.votes is None


@pytest.mark.parametrize(("label", "stands"), [("1 ·", False), ("2 ·", True)])
def test_an_undo_that_could_not_be_written_stops_a_choice_that_goes_ahead(office, label, stands):
    shown(office, packet())
    office.click(label)
    office.slack.ack_timeout = 0.5
    with failing_writes(office, "packets"), suppress(NoAck):
        office.click("Undo")
    office.pass_time(minutes=2)
    assert (office.status()["status"] == "resolved") == stands


def test_a_withdrawal_in_the_window_wins_and_the_command_line_has_none(office):
    shown(office, packet(), packet("p-2"), packet("p-3"))
    for packet_id in ("p-1", "p-3"):
        office.click("1 ·", packet_id)
    assert office.send({"id": "p-1"}, "withdraw")["outcome"] == "withdrawn"

    def decide(packet_id, user):
        return decisions.decide(
            office.context, packet_id, Person(user), Choose(1), "the command line"
        ).verdict

    assert decide("p-3", SECOND) is Verdict.ALREADY_CHOSEN
    assert [decide("p-2", SECOND), decide("p-3", REVIEWER)] == [Verdict.DECIDED] * 2
    assert [office.status(each)["option_key"] for each in ("p-2", "p-3")] == ["b", "b"]


def test_a_vote_changed_from_the_command_line_ends_the_held_approval(closed_office):
    office = closed_office.open(**NO_BUDGET, **TWO_APPROVALS, review={"undo": "PT1M"})
    options = [*packet()["options"], {"key": "c", "description": "Third way", "consequence": "x"}]
    office.push(calling(category="security_boundary", options=options))
    office.digest()
    office.click("1 ·")
    office.click("1 ·", user=SECOND)
    decisions.decide(office.context, "p-1", Person(REVIEWER), Choose(2), "the command line")
    office.pass_time(minutes=2)
    assert not office.status()["approved"], office.status()


def test_one_of_two_approvers_can_confirm_from_the_command_line(closed_office):
    office = closed_office.open(**NO_BUDGET, **TWO_APPROVALS, review={"undo": "PT1M"})
    office.push(calling(category="security_boundary"))
    office.digest()
    office.click("1 ·")
    office.click("1 ·", user=SECOND)
    result = decisions.decide(office.context, "p-1", Person(REVIEWER), Choose(0), "the command line")
    assert result.verdict is Verdict.DECIDED


@pytest.mark.parametrize("undo", ["PT0S", "PT1M"])
@pytest.mark.parametrize("how", ["deadline", "new"])
def test_no_default_approves_the_twin_of_a_held_rejection(closed_office, undo, how):
    policy = {"budget": {"per_task": 2 if how == "deadline" else 1}}
    office = closed_office.open(escalation_policy=policy, **REVERSIBLE_TAG, review={"undo": undo})
    office.push(calling({"x": 1}, "p-1", "tag"))
    if how == "deadline":
        office.push(calling({"x": 1}, "p-2", "tag", timeout="PT10M"))
    office.digest()
    office.pass_time(minutes=9, seconds=30)
    office.click("Reject…")
    office.submit({"reason": "against_policy"})
    if how == "new":
        office.push(calling({"x": 1}, "p-2", "tag"))
    office.pass_time(seconds=40)
    office.pass_time(minutes=2)
    assert office.status("p-1")["outcome"] == "rejected"
    assert not office.status("p-2")["approved"], office.status("p-2")


def test_an_undo_past_the_deadline_does_not_say_that_it_waits_again(closed_office):
    office = closed_office.open(**NO_BUDGET, review={"undo": "PT5M"})
    office.push(packet(timeout="PT10M"))
    office.press("Review all", office.digest()[0])
    office.pass_time(minutes=8)
    office.tap("1 ·")
    office.pass_time(minutes=3)
    said = office.tap("Undo")
    assert office.status()["status"] == "resolved"
    assert "waits again" not in said, said


def test_an_undone_rejection_leaves_a_colleagues_steps_to_redo(closed_office):
    office = closed_office.open(**NO_BUDGET, **TWO_APPROVALS, review={"undo": "PT1M"})
    office.push(calling(category="security_boundary", dependent_steps=["draft"]))
    office.digest()
    office.click("Edit…")
    assert fill_in(office, {"subject": "Other", "Steps that the agent should redo": ["draft"]}) == {}
    assert office.record().review.edit.invalidated_steps == ("draft",)
    office.click("Reject…", user=SECOND)
    office.submit({"reason": "not_now"}, SECOND)
    office.click("Undo", user=SECOND)
    office.click("1 ·", user=SECOND)
    office.pass_time(minutes=2)
    assert office.status()["approved"]
    assert office.status().get("invalidated_steps") == ["draft"]


@pytest.mark.parametrize("people", [20])
def test_among_many_direct_digests_the_choosers_is_redrawn_first(closed_office, people):
    names = [REVIEWER, *(f"U0PERSON{n:02}" for n in range(people - 1))]
    for name in names[1:]:
        closed_office.slack.add_user(name, name)
    routes = [{"agent": "coder", "channel": "direct", "reviewers": names}]
    office = closed_office.open(**NO_BUDGET, routes=routes, review={"undo": "PT10S"})
    office.push(*(packet(f"p-{n}", question=f"Q{n}") for n in range(2)))
    office.digest()
    office.pass_time(minutes=5)

    def own():
        return office.slack.messages()[0]

    button = next(c for c in office.card("p-0", own())[1] if "1 ·" in text_of(c))
    office.slack.click(REVIEWER, own(), button)
    start = office.now
    while office.record("p-0").pending and "Undo" not in text_of(own()):
        office.now += timedelta(seconds=0.25)
        office.step()
    assert "Undo" in text_of(own()) and office.now - start < timedelta(seconds=3), (
        office.now - start,
        office.record("p-0").pending,
    )


def test_the_window_is_no_part_of_the_time_to_decide(closed_office):
    office = closed_office.open(**NO_BUDGET, review={"undo": "PT5M"})
    office.push(packet())
    office.digest()
    office.click("1 ·")
    office.pass_time(minutes=5)
    assert office.record().decision.seconds_to_decide < 60


def test_the_queue_does_not_count_a_held_choice_as_waiting(closed_office):
    office = closed_office.open(**NO_BUDGET, review={"undo": "PT5M"})
    office.push(packet(), packet("p-2"))
    office.digest()
    office.click("1 ·")
    assert "1 decision is waiting" in text_of(office.command())
