"""Whatever Slack or a crash does, each page is posted once."""

from dataclasses import replace
from datetime import timedelta

import pytest

from asklater.bot.slack_sender import SlackSender
from asklater.sandbox import text_of
from asklater.service.notify import slack_messages
from asklater.service.notify.digests import open_due_digests
from asklater.storage import messages
from tests.support.office import CHANNEL, REVIEWER, SECURITY
from tests.support.packets import packet
from tests.support.waiting import eventually

CARDS = 20
SECURITY_ROUTE = {"category": "security_boundary", "channel": SECURITY}


@pytest.fixture
def office(closed_office):
    """With a digest of several pages due this instant."""
    office = closed_office.open(escalation_policy={"budget": "unlimited"}, routes=[SECURITY_ROUTE])
    office.push(*(packet(f"p-{n}", question=f"Question {n}") for n in range(CARDS)))
    office.now += timedelta(hours=1)
    open_due_digests(office.context)
    return office


def assert_posted_once_in_order(office):
    for _ in range(3):
        office.pass_time(minutes=1)
    lines = office.posted(CHANNEL).splitlines()
    assert [line for line in lines if line.startswith("Question ")] == [f"Question {n}" for n in range(CARDS)]
    assert sum(message.thread_ts is None for message in office.slack.messages(CHANNEL)) == 1


@pytest.mark.parametrize("pages_before", [0, 1])
@pytest.mark.parametrize("fault", ["lose_reply", "drop", "500", "429", "fatal_error", "not_in_channel"])
def test_a_failed_post_is_neither_repeated_nor_dropped(office, fault, pages_before):
    for _ in range(pages_before):
        office.send_one()
    office.slack.fail("chat.postMessage", fault)
    assert_posted_once_in_order(office)


def test_a_lost_reply_is_found_behind_other_messages_and_a_failing_search(office):
    office.slack.page_size = 2
    office.slack.fail("chat.postMessage", "lose_reply")
    office.slack.fail("conversations.history", "429")
    office.send_one()
    with office.slack.changing():
        for _ in range(5):
            office.slack.post(CHANNEL, text="chatter")
    office.pass_time(minutes=1)
    assert office.posted().splitlines().count("Question 0") == 1
    office.click("1 ·", "p-0")
    assert "✅ Use the replica — Question 0" in office.posted()


@pytest.mark.parametrize(
    ("owner", "step"),
    [(messages, "plain_cards"), (SlackSender, "_still_holds"), (slack_messages, "record_sent")],
)
def test_a_crash_at_any_step_of_posting_is_made_good(office, monkeypatch, owner, step):
    def die(*args, **kwargs):
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(owner, step, die)
        office.send_one()
    office.restart()
    assert_posted_once_in_order(office)


def test_pages_are_split_further_when_slack_finds_them_too_long(office):
    office.slack.max_message_text = 2500
    assert_posted_once_in_order(office)


def test_retry_after_is_honoured(office):
    office.slack.fail("chat.postMessage", "429")
    office.step()
    office.now += timedelta(seconds=0.9)
    office.step()
    assert office.slack.messages() == []
    office.now += timedelta(seconds=0.1)
    office.step()
    assert office.slack.messages() != []


def test_an_urgent_post_passes_the_rest_of_a_digest(office):
    office.send_one()
    office.push(packet("hot", urgent=True, urgent_reason="On fire"))
    assert "On fire" in text_of(office.slack.messages()[1])


def test_a_broken_channel_holds_up_no_other_and_gets_one_digest_when_mended(office, caplog):
    office.slack.archive(CHANNEL)
    office.push(packet("keys", category="security_boundary"))
    office.pass_time(hours=8)
    assert [message.channel for message in office.slack.messages()] == [SECURITY]
    assert "Unarchive the channel" in caplog.text

    office.slack.unarchive(CHANNEL)
    assert_posted_once_in_order(office)


def test_a_revoked_token_is_logged_with_its_fix(office, caplog):
    office.slack.revoke(office.slack.bot_token)
    office.send_one()
    assert "token_revoked. Copy the Bot User OAuth Token" in caplog.text


def test_an_outage_is_not_consent(office):
    office.slack.fail("chat.postMessage", "500", times=None)
    office.pass_time(days=2)
    assert (office.status("p-0")["source"], office.status("p-0")["outcome"]) == ("timeout", "safe_option")


def test_a_deleted_message_is_let_go_and_its_cards_return(office):
    office.settle()
    first = office.slack.messages()[0]
    office.slack.delete_message(CHANNEL, first.ts)
    office.click("1 ·", "p-0", surface=first)
    assert office.status("p-0")["status"] == "resolved"
    assert "Question 1\n" in text_of(office.digest()[0])


def test_pages_go_on_when_their_thread_is_deleted(office):
    office.send_one()
    office.slack.fail("chat.postMessage", "thread_not_found")
    office.settle()
    _, heir, *rest = office.slack.messages()
    assert heir.thread_ts is None
    assert {page.thread_ts for page in rest} == {heir.ts}


@pytest.mark.parametrize(
    "refusal",
    [
        "cannot_reply_to_message",
        "restricted_action_thread_locked",
        "restricted_action_non_threadable_channel",
    ],
)
def test_a_refused_reply_goes_to_the_channel_once_and_its_digest_stays_live(office, refusal):
    office.send_one()
    office.slack.fail("chat.postMessage", refusal)
    office.slack.fail("chat.postMessage", "lose_reply")
    for _ in range(2):
        office.pass_time(minutes=1)
    office.click("1 ·", "p-0")

    digest, page, *_ = office.slack.messages()
    assert page.thread_ts is None
    assert f"Decided by <@{REVIEWER}>" in text_of(digest)
    lines = office.posted().splitlines()
    assert [line for line in lines if line.startswith("Question ")] == [
        f"Question {n}" for n in range(1, CARDS)
    ]


def test_a_lost_reply_is_still_looked_for_after_the_bot_is_invited_back(office):
    office.slack.fail("chat.postMessage", "lose_reply")
    office.send_one()
    office.slack.channels[CHANNEL] = replace(office.slack.channels[CHANNEL], member=False)
    office.pass_time(minutes=1)
    office.slack.channels[CHANNEL] = replace(office.slack.channels[CHANNEL], member=True)
    assert_posted_once_in_order(office)


def test_a_new_page_never_notifies_whoever_decided_one_of_its_cards(office):
    office.send_one()
    office.slack.command(REVIEWER, "show p-9")
    office.click("1 ·", "p-9", surface=office.slack.wait_for(lambda: office.slack.ephemerals(REVIEWER))[-1])
    posts = [call.params for call in office.slack.calls if call.method == "chat.postMessage"]
    assert not any(REVIEWER in str(params["blocks"]) for params in posts[1:])
    assert f"Decided by <@{REVIEWER}>" in office.posted()


def test_a_digest_found_after_downtime_does_not_swallow_the_catch_up(office):
    office.slack.fail("chat.postMessage", "lose_reply")
    office.send_one()
    office.pass_time(days=1)
    office.pass_time(minutes=1)
    _, new = (message for message in office.slack.messages(CHANNEL) if message.thread_ts is None)
    assert f"<@{REVIEWER}>" in new.text


def test_an_outage_over_two_slots_costs_one_digest(office):
    office.slack.fail("chat.postMessage", "500")
    office.send_one()
    office.now += timedelta(days=1)
    assert_posted_once_in_order(office)


def test_a_post_in_doubt_follows_its_route_to_a_new_channel(office):
    office.slack.fail("chat.postMessage", "500")
    office.send_one()
    office.slack.fail("conversations.history", "not_in_channel", times=None)
    office.open(slack={"channel": SECURITY, "reviewers": REVIEWER})
    office.pass_time(minutes=1)
    office.pass_time(minutes=1)
    assert {message.channel for message in office.slack.messages()} == {SECURITY}


def test_nothing_is_posted_while_clicks_cannot_arrive(office):
    assert office.service.connection.is_up
    office.slack.drop_sockets(warn=False)
    eventually(lambda: not office.service.connection.is_up)
    assert not office.send_one()
