"""The first valid click wins, and any other is explained privately."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import sqlalchemy as sa

from asklater.bot.people import refresh_groups
from asklater.sandbox import NoAck, text_of
from tests.support.office import CHANNEL, REVIEWER, SECOND, STRANGER, option_buttons
from tests.support.packets import packet


@pytest.fixture
def card(office):
    office.push(packet())
    return office.digest()[0]


def test_a_click_reaches_the_agent_and_shrinks_the_card(office, card):
    office.click("2 ·")

    status = office.status()
    assert (status["option_key"], status["source"], status["decided_by"]) == ("b", "human", [REVIEWER])
    [digest] = office.slack.messages()
    assert option_buttons(digest) == []
    assert "✅ Stay on the primary — Should the export read" in text_of(digest)
    assert f"Decided by <@{REVIEWER}>" in text_of(digest)
    assert digest.text.startswith("Nothing is left")
    assert office.slack.ephemerals(REVIEWER) == []


def test_a_crowd_of_clicks_on_a_long_message_is_read_whole(office):
    office.push(*(packet(f"p-{n}", task_id=f"t-{n}", context="Long. " * 190) for n in range(6)))
    page = office.digest()[0]
    office.slack.ack_timeout = 30

    acks = office.slack.prepare_clicks(REVIEWER, [(page, option_buttons(page)[0])] * 120)()

    assert len(acks) == 120
    assert office.status("p-0")["source"] == "human"


def test_of_two_clicks_at_once_one_wins_and_the_other_is_told_who_chose_what(office, card):
    clicks = dict(zip((REVIEWER, SECOND), option_buttons(card), strict=True))
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda user: office.slack.click(user, card, clicks[user]), clicks))
    office.settle()

    [winner] = office.status()["decided_by"]
    [loser] = clicks.keys() - {winner}
    assert office.status()["revision"] == 2
    assert f"<@{winner}>" in office.told(loser)
    assert clicks[winner]["text"]["text"][4:] in office.told(loser)


def test_a_late_click_loses_although_no_sweep_has_run(office, card):
    office.now += timedelta(days=2)
    office.slack.click(REVIEWER, card, option_buttons(card)[1])
    office.service.bot.background.finish(10)

    assert (office.status()["source"], office.status()["option_key"]) == ("timeout", "a")
    assert "The deadline had passed" in office.told()


def test_someone_who_is_no_reviewer_changes_nothing(office, card):
    office.click("1 ·", user=STRANGER)
    assert office.status()["status"] == "pending"
    assert "You aren't a reviewer" in office.told(STRANGER)


@pytest.mark.parametrize(
    ("reviewers", "team", "decides"),
    [
        (["S0ONCALL01"], None, True),
        (["S0OTHERS01"], None, False),
        ("anyone", None, True),
        ("anyone", "T0ELSEWHERE", False),
        ([STRANGER], "T0ELSEWHERE", True),
    ],
)
def test_who_counts_as_a_reviewer(closed_office, reviewers, team, decides):
    closed_office.slack.set_group("S0ONCALL01", [STRANGER])
    closed_office.slack.set_group("S0OTHERS01", [SECOND])
    closed_office.slack.add_user(STRANGER, "visitor", team)
    office = closed_office.open(slack={"channel": CHANNEL, "reviewers": reviewers})
    office.push(packet())
    office.digest()
    office.click("1 ·", user=STRANGER)
    assert (office.status()["status"] == "resolved") == decides


def test_a_group_is_kept_through_an_outage_and_follows_changes(closed_office):
    closed_office.slack.set_group("S0ONCALL01", [REVIEWER])
    office = closed_office.open(slack={"channel": CHANNEL, "reviewers": "S0ONCALL01"})
    office.slack.set_group("S0ONCALL01", [SECOND])
    office.slack.fail("usergroups.users.list", "500")
    for member in (REVIEWER, SECOND):
        refresh_groups(office.context, office.service.bot.client)
        allowed = [user for user in (REVIEWER, SECOND) if "Only" not in office.command(user=user).text]
        assert allowed == [member]


def test_a_card_posted_before_a_restart_still_works(office, card):
    office.restart()
    office.click("1 ·", surface=card)
    assert office.status()["decided_by"] == [REVIEWER]


def test_only_the_clicked_packet_changes(office):
    office.push(packet("one"), packet("two"))
    office.digest()
    office.click("2 ·", "two")
    assert [office.status(name)["status"] for name in ("one", "two")] == ["pending", "resolved"]


@pytest.mark.parametrize("ending", ["click", "timeout", "withdraw", "cancel"])
def test_every_copy_loses_its_buttons(office, card, ending):
    office.pass_time(hours=1)
    assert [len(option_buttons(message)) for message in office.slack.messages()] == [2, 2]
    {
        "click": lambda: office.click("1 ·"),
        "timeout": lambda: office.pass_time(days=2),
        "withdraw": lambda: office.send({"id": "p-1"}, "withdraw"),
        "cancel": lambda: office.send({"task_id": "T-1", "status": "cancelled"}, "task"),
    }[ending]()
    office.settle()
    assert not any(option_buttons(message) for message in office.slack.messages())


def test_a_click_is_acknowledged_and_kept_while_slacks_api_stalls(office, card):
    office.slack.fail("*", "stall", times=None)
    for user in (STRANGER, REVIEWER):
        office.slack.click(user, card, option_buttons(card)[0])
    assert office.status()["decided_by"] == [REVIEWER]
    office.slack.heal()


def test_a_failed_write_is_admitted_but_not_acknowledged_and_the_card_stays_open(office, card):
    with office.context.database.write() as db:
        db.execute(
            sa.text("CREATE TRIGGER full BEFORE INSERT ON outbox BEGIN SELECT RAISE(ABORT, 'full'); END")
        )
    office.slack.ack_timeout = 0.3
    with pytest.raises(NoAck):
        office.click("1 ·")
    office.slack.wait_for(lambda: office.slack.ephemerals(REVIEWER))
    assert "try again" in office.told()
    assert office.status()["status"] == "pending"


def test_an_action_is_approved_only_where_all_its_parameters_show(office):
    params = {"body": "word " * 2000, "bcc": "archive@example.com"}
    office.push(packet(action={"tool": "send_email", "params": params, "option_key": "a"}))
    [digest] = office.digest()
    assert "archive@example.com" not in text_of(digest)

    office.click("1 ·")
    assert office.status()["status"] == "pending"
    whole = office.slack.modal(REVIEWER)
    assert "bcc: archive@example.com" in text_of(whole)
    assert text_of(whole).replace("\n", "").count("word ") == 2000

    office.click("1 ·", surface=whole)
    assert (office.status()["approved"], office.status()["params"]) == (True, params)
    assert "Done" in text_of(office.slack.modal(REVIEWER))


def test_cut_text_opens_whole_for_reviewers_only(office):
    office.push(packet(already_tried=[f"attempt {n}" for n in range(900)]))
    assert "attempt 899" not in text_of(office.digest()[0])
    for user in (REVIEWER, STRANGER):
        office.click("Read all", user=user)
    assert "attempt 899" in text_of(office.slack.modal(REVIEWER))
    assert office.slack.modal(STRANGER) is None
