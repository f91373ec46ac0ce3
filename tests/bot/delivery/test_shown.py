"""A card counts as shown only where a reviewer could have seen it."""

import pytest

from asklater.bot.people import refresh_members
from asklater.sandbox import text_of
from asklater.storage import records
from tests.support.forms import calling, fill_in, pick
from tests.support.office import CHANNEL, REVIEWER, SECOND, STRANGER, THIRD
from tests.support.packets import packet

HOT = packet("hot", urgent=True, urgent_reason="On fire")


def shown(office, *ids):
    with office.context.database.read() as db:
        found = records.by_id(db, ids)
    return [found[each].review.shown_at is not None for each in ids]


def numbered(count, **changes):
    return [packet(f"p-{n}", task_id=f"T-{n}", question=f"Question {n}", **changes) for n in range(count)]


def test_only_the_card_on_a_page_counts_as_shown_and_not_those_that_it_lists(office):
    office.push(*numbered(2))
    assert "▫️ Question 1" in text_of(office.command())
    assert shown(office, "p-0", "p-1") == [True, False]


def test_a_late_form_keeps_more_typing_than_an_acknowledgement_holds(office):
    office.push(calling())
    pick(office, "Edit…")
    office.click("2 ·", user=SECOND)
    errors = fill_in(office, {"subject": "長" * 2000, "body": "長" * 3000})
    assert errors == {"to": "This was already settled, so nothing changed."}
    assert "長" * 3000 in office.slack.modal(REVIEWER).typed.values()


def test_more_errors_than_an_acknowledgement_holds_come_in_turns(closed_office):
    names = [f"p{n}" for n in range(40)]
    limit = {"enum": ["ok", *(f"{'長' * 60}{n}" for n in range(8))]}
    office = closed_office.open(tools={"send_email": {"limits": dict.fromkeys(names, limit)}})
    office.push(calling(dict.fromkeys(names, "ok")))
    pick(office, "Edit…")
    assert 0 < len(fill_in(office, dict.fromkeys(names, "no"))) < len(names)


@pytest.mark.parametrize("fault", ["500", "drop"])
def test_a_reply_takes_the_next_way_and_counts_only_when_one_works(office, fault):
    slack = office.slack
    office.push(packet())
    for method in ("response_url", "chat.postEphemeral", "chat.postMessage"):
        slack.fail(method, fault)
    slack.command(REVIEWER)
    office.settle()
    assert shown(office, "p-1") == [False]

    slack.fail("response_url", fault, times=None)
    assert "1 decision is waiting" in office.command().text
    assert shown(office, "p-1") == [True]

    slack.add_channel("C0WITHOUT1", "without-the-bot", member=False)
    slack.command(REVIEWER, channel="C0WITHOUT1")
    office.settle()
    office.click("2 ·", surface=slack.direct_messages(REVIEWER)[0])
    assert office.status()["option_key"] == "b"


def test_an_urgent_card_alerts_the_channel_where_anyone_may_decide(closed_office):
    office = closed_office.open(slack={"channel": CHANNEL, "reviewers": "anyone"})
    office.slack.away.update(office.slack.users)
    office.push(HOT)
    assert REVIEWER in office.slack.notified(office.slack.messages()[0])
    assert shown(office, "hot") == [True]


@pytest.mark.parametrize("direct_messages", [True, False])
def test_a_channel_without_reviewers_shows_nothing_so_an_urgent_card_goes_to_each(
    closed_office, caplog, direct_messages
):
    slack = closed_office.slack
    slack.messages_tab, slack.page_size = direct_messages, 2
    slack.leave(CHANNEL, REVIEWER, SECOND)
    office = closed_office.open()
    office.push(HOT, packet())
    office.digest()
    assert f"don't reach {REVIEWER}, {SECOND}" in caplog.text
    assert set().union(*map(slack.notified, slack.messages())) == (
        {REVIEWER, SECOND} if direct_messages else set()
    )
    assert shown(office, "hot", "p-1") == [direct_messages, False]

    slack.join(CHANNEL, SECOND)
    refresh_members(office.context, office.service.bot.client)
    office.digest()
    assert shown(office, "hot", "p-1") == [True, True]


def test_cards_in_a_quiet_thread_wait_to_be_shown(office):
    for name in ("first", "reply"):
        office.push(packet(name, reversible=False, timeout="PT30M"))
    office.push(*numbered(22, urgent=True, urgent_reason="Now"))
    assert "Question 21" in office.posted()
    assert shown(office, "first", "reply", "p-3", "p-4", "p-21") == [True, False, True, False, False]


@pytest.mark.parametrize(
    ("enterprise", "first_manifest", "decides"),
    [("E0OURS", False, True), ("E0THEIRS", False, False), (None, False, False), ("E0OURS", True, False)],
)
def test_a_colleague_from_another_workspace_of_the_grid_decides(
    closed_office, enterprise, first_manifest, decides
):
    slack = closed_office.slack
    slack.enterprise_id = "E0OURS"
    slack.add_user(STRANGER, "Elsewhere", "T0ELSEWHERE", enterprise)
    if first_manifest:
        slack.use_first_manifest()
    office = closed_office.open(slack={"channel": CHANNEL, "reviewers": "anyone"})
    office.push(HOT)
    office.click("1 ·", "hot", STRANGER)
    assert (office.status("hot")["status"] == "resolved") == decides


def test_a_click_that_names_the_grid_as_its_team_needs_no_lookup(closed_office):
    closed_office.slack.enterprise_id = "E0OURS"
    closed_office.slack.add_user(STRANGER, "Elsewhere", "E0OURS")
    closed_office.slack.use_first_manifest()
    office = closed_office.open(slack={"channel": CHANNEL, "reviewers": "anyone"})
    assert "Nothing is waiting" in office.command(user=STRANGER).text


def test_an_app_made_from_the_first_manifest_hands_over_and_calls_backups_in_the_channel(closed_office):
    slack = closed_office.slack
    slack.use_first_manifest()
    backup = {"after": "PT10M", "reviewers": THIRD}
    office = closed_office.open(slack={"channel": CHANNEL, "reviewers": [REVIEWER, SECOND], "backup": backup})
    office.push(HOT)
    pick(office, "Hand over…", "hot")
    fill_in(office, {"Who should decide?": SECOND})
    office.pass_time(minutes=10)
    office.pass_time(minutes=10)

    urgent, handed, called = slack.messages()
    assert (handed.thread_ts, slack.notified(handed), slack.notified(called)) == (
        urgent.ts,
        {SECOND},
        {THIRD},
    )
    assert shown(office, "hot") == [True]
    assert [call.error for call in slack.calls if call.error] == ["messages_tab_disabled"] * 2


def formatted(surface):
    """The questions that are in rich text."""
    lines = text_of([block for block in surface.blocks if block["type"] == "rich_text"]).splitlines()
    return [line for line in lines if line.startswith("Question ")]


def test_a_refused_block_costs_one_card_its_formatting_wherever_it_is_drawn(office, caplog):
    first, odd, last = numbered(3)
    office.slack.refuse_block("Odd")
    office.push(
        first,
        odd
        | {
            "recommendation": odd["recommendation"]
            | {"reason": "```Odd one\n1 · A line that poses as an option```"}
        },
        last,
    )
    [digest] = office.digest()
    office.slack.open_home(REVIEWER)
    office.press("Next", office.command())
    office.press("Next", office.slack.home(REVIEWER))
    assert formatted(digest) == ["Question 0", "Question 2"]
    for surface in (digest, office.slack.ephemerals(REVIEWER)[-1], office.slack.home(REVIEWER)):
        assert "Question 1" in text_of(surface) and "Question 1" not in formatted(surface)
        assert "│ Odd one\n│ 1 · A line that poses as an option\n" in text_of(surface)
    assert "failed to match all allowed schemas" in caplog.text

    office.click("1 ·", "p-0")
    assert [call.error for call in office.slack.calls if call.method == "chat.update"] == [None]
    office.click("2 ·", "p-1")
    assert office.status("p-1")["option_key"] == "b"


def test_a_card_that_slack_refuses_in_any_form_is_neither_shown_nor_accepted(office):
    office.slack.refuse_block("Question 1", kind=None)
    office.push(*numbered(3))
    [digest] = office.digest()
    assert formatted(digest) == ["Question 0", "Question 2"] and "Slack refused" in text_of(digest)
    assert "routine ones" not in text_of(digest)
    assert office.card("p-1") == (None, [])
    assert shown(office, "p-0", "p-1", "p-2") == [True, False, True]


def test_a_refusal_that_names_no_block_costs_the_message_its_formatting(office):
    office.push(*numbered(2))
    office.slack.fail("chat.postMessage", "invalid_blocks")
    [digest] = office.digest()
    assert formatted(digest) == [] and shown(office, "p-0", "p-1") == [True, True]
