"""A verdict is asked for again whenever it is about to be acted on."""

import json

import pytest

from asklater.domain.answers import Person, Ref, Verdict
from asklater.domain.config import Config
from asklater.domain.pauses import Target
from asklater.sandbox import text_of
from asklater.service.admin import pausing
from asklater.service.admin.configuring import replace_config
from asklater.service.admin.keys import add_key, revoke_key
from asklater.service.intake.batches import Incoming, take_in
from asklater.service.reporting import learning
from asklater.service.review.deferring import hand_over
from tests.support.actions import step
from tests.support.configs import at_once
from tests.support.forms import calling, fill_in
from tests.support.histories import answer_often, ask
from tests.support.office import CHANNEL, REVIEWER, SECOND, SECURITY, THIRD
from tests.support.packets import packet
from tests.support.rig import SLACK, TOOLS, action, pick

UNDO = {"review": {"undo": "PT10S"}}
GOES_AHEAD, TAKES_SAFE = "it goes ahead with option 1", "it takes the safe option, 2"


def reload(harness, **sections):
    slack = harness.context.config.slack.model_dump(exclude_unset=True)
    replace_config(
        harness.context, Config.model_validate(at_once({"slack": slack, "tools": TOOLS} | sections))
    )


def test_with_nothing_configured_a_choice_can_be_undone_and_alike_cards_group():
    review = Config.model_validate({"slack": SLACK}).review
    assert (review.undo, review.group_alike, review.command_line) == ("PT10S", True, True)


@pytest.mark.parametrize(
    "stricter",
    [
        {"routes": [{"task": "T-1", "approvals": 2}]},
        {"tools": {"pay": {"limits": {"cents": {"maximum": 100}}}}},
        {"slack": SLACK | {"reviewers": ["U2"]}},
    ],
)
def test_the_config_in_force_when_a_choice_becomes_final_decides(rig, stricter):
    rig.restart(**UNDO)
    rig.send(packet(action=action("pay", cents=500)))
    assert rig.click() is Verdict.DECIDED
    reload(rig, **UNDO | stricter)
    rig.tick("PT11S")
    assert (rig.status()["status"], rig.record().waiting) == ("pending", True)


def test_a_choice_that_now_needs_a_second_counts_as_the_first(rig):
    rig.restart(**UNDO)
    rig.send(packet())
    rig.click()
    reload(rig, **UNDO, routes=[{"task": "T-1", "approvals": 2}])
    rig.tick("PT11S")
    rig.click(by="U2")
    rig.tick("PT11S")
    assert rig.status()["decided_by"] == ["U1", "U2"]


def test_a_vote_counts_again_when_its_voter_is_restored(rig):
    def voters(*people):
        reload(rig, routes=[{"name": "two", "task": "T-1", "approvals": 2, "reviewers": people}])

    voters("U1", "U2")
    rig.send(packet())
    rig.click()
    voters("U2", "U3")
    assert rig.click(by="U2") is Verdict.COUNTED
    voters("U1", "U2")
    assert pick(rig.status(), "status", "decided_by") == ("resolved", ["U1", "U2"])


@pytest.mark.parametrize("is_paused", [True, False])
def test_a_packet_that_moves_stays_paused_and_gets_a_card_on_its_new_route(office, is_paused):
    other = {"name": "other", "agent": "nobody", "channel": SECURITY, "reviewers": [THIRD]}
    office.open(tools=TOOLS, routes=[other])
    office.push(packet(action=action("edit_file", path="a"), timeout="PT30M"))
    office.digest()
    if is_paused:
        office.command("pause tool edit_file odd")
    reload(office, routes=[other | {"agent": "coder"}])
    assert office.record().review.shown_at is None
    office.settle()
    assert "went to other reviewers" in office.posted(CHANNEL) and "edit_file" not in office.posted(CHANNEL)
    assert (TAKES_SAFE if is_paused else GOES_AHEAD) in office.posted(SECURITY)
    office.pass_time(minutes=31)
    assert office.status()["approved"] is not is_paused


def test_a_new_routes_backup_waits_from_the_move(office):
    backup = {"after": "PT10M", "reviewers": [SECOND]}
    other = {"name": "other", "agent": "nobody", "channel": SECURITY, "reviewers": [THIRD], "backup": backup}
    office.open(routes=[other])
    office.push(packet(urgent=True, urgent_reason="Now"))
    office.pass_time(minutes=30)
    reload(office, routes=[other | {"agent": "coder"}])
    office.pass_time(minutes=5)
    assert office.record().review.backup_at is None
    office.pass_time(minutes=6)
    assert office.record().review.backup_at


def test_a_pause_on_a_renamed_route_holds_what_was_approved_under_its_old_name(office):
    route = {"name": "payments", "tool": "pay", "reviewers": [THIRD]}
    office.open(routes=[route])
    office.push(packet(action=action("pay")))
    office.digest()
    office.click("1 ·", user=THIRD)
    reload(office, routes=[route | {"name": "money"}])
    office.command("pause odd", THIRD)
    assert step(office, "p-1", "claim")["effect"]["state"] == "pending"


def test_a_yes_does_not_outlive_the_standing_answer_that_gave_it(office):
    office.open(tools=TOOLS)
    call = {"action": action("edit_file", path="a")}
    answer_often(office, option=0, **call)
    office.press("Accept", office.command("suggestions"))
    settled = ask(office, **call)
    assert settled["approved"]
    office.command("pause odd")
    learning.revoke(office.context, 1, None)
    office.command("unpause")
    assert step(office, settled["id"], "claim")["effect"]["state"] == "stale"


@pytest.mark.parametrize("is_replaced", [False, True])
def test_silence_approves_nothing_that_a_revoked_key_sent(office, is_replaced):
    add_key(office.context, "coder")
    take_in(office.context, [Incoming("packet", json.dumps(packet()).encode(), sender="coder")])
    office.digest()
    assert GOES_AHEAD in office.posted()
    office.pass_time(minutes=1)
    revoke_key(office.context, "coder")
    if is_replaced:
        add_key(office.context, "coder")
    office.settle()
    assert TAKES_SAFE in office.posted()
    office.pass_time(days=3)
    assert office.record().outcome == "safe_option"


def test_a_card_says_what_silence_gives_now(office):
    office.push(packet())
    office.digest()
    for change, line in [
        (lambda: pausing.pause(office.context, Target("coder"), "Odd", "operator"), TAKES_SAFE),
        (lambda: pausing.unpause(office.context, Target(), "operator"), GOES_AHEAD),
        (lambda: [office.command("away 2 weeks", person) for person in (REVIEWER, SECOND)], TAKES_SAFE),
    ]:
        change()
        office.settle()
        assert line in text_of(office.card()[0])


def test_a_copy_shows_nothing_more_once_its_reader_is_removed(office):
    office.push(calling({"to": "first@example.com"}))
    office.digest()
    hand_over(office.context, Ref.of(office.record()), Person(REVIEWER), Person(SECOND), "", office.now)
    office.settle()
    assert "first@" in text_of(office.slack.direct_messages(SECOND)[0])
    reload(office, slack={"channel": CHANNEL, "reviewers": [REVIEWER]})
    office.click("Edit…", surface=office.slack.messages(CHANNEL)[0])
    fill_in(office, {"to": "second@example.com"})
    assert "@example" not in text_of(office.slack.direct_messages(SECOND)[0])
    assert "second@" in office.posted(CHANNEL)
