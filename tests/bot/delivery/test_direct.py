"""`channel: direct`: what a route would post in a channel goes to each reviewer."""

import json

import pytest

from asklater.bot.people import refresh_groups
from asklater.domain.config import Config
from asklater.domain.errors import SetupError
from asklater.runtime.config_file import parse_config
from asklater.sandbox import chat, text_of
from asklater.sandbox.model import ApiError
from asklater.service.notify import digests
from asklater.service.reporting.metrics import close_sprint
from tests.cli.kit import run
from tests.support.forms import fill_in, pick
from tests.support.office import CHANNEL, REVIEWER, SECOND, THIRD
from tests.support.packets import packet

BOTH = [REVIEWER, SECOND]
DIRECT = {"channel": "direct", "reviewers": BOTH}
URGENT = {"urgent": True, "urgent_reason": "Now"}
SETTLED = packet("auto", task_id="T-auto", category="naming_and_style", question="Tabs or spaces?")


@pytest.fixture
def office(closed_office):
    return closed_office.open(slack=DIRECT)


@pytest.fixture
def refusing(monkeypatch):
    """The people for whom Slack takes no message."""
    people, real = set(), chat.destination

    def destination(space, params):
        if params.get("channel") in people:
            raise ApiError("user_disabled")
        return real(space, params)

    monkeypatch.setattr(chat, "destination", destination)
    return people


def numbered(count, **changes):
    return [packet(f"p-{n}", task_id=f"T-{n}", question=f"Question {n}?", **changes) for n in range(count)]


def sent_to(office, user):
    return "\n".join(map(text_of, office.slack.direct_messages(user)))


def copies(office, packet_id, user=None):
    posted = office.slack.direct_messages(user) if user else office.slack.messages()
    return sum(bool(office.card(packet_id, message)[1]) for message in posted)


def roots(office, user):
    return [message for message in office.slack.direct_messages(user) if not message.thread_ts]


def test_each_member_gets_a_digest_with_its_pages_and_one_click_settles_every_copy(closed_office):
    closed_office.slack.set_group("S0TEAM", BOTH)
    office = closed_office.open(slack={"channel": "Direct", "reviewers": [REVIEWER, "S0TEAM"]})
    office.push(*numbered(25))
    office.digest()
    for user in BOTH:
        assert len(roots(office, user)) == 1 < len(office.slack.direct_messages(user))
        assert all(copies(office, f"p-{n}", user) == 1 for n in range(25))
    assert {message.channel for message in office.slack.messages()} == {f"D{user}" for user in BOTH}
    assert office.record("p-24").review.shown_at

    office.click("2 ·", "p-0", SECOND, roots(office, SECOND)[0])
    assert office.status("p-0")["decided_by"] == [SECOND]
    left = [control for user in BOTH for control in office.card("p-0", roots(office, user)[0])[1]]
    assert "Stay on the primary" not in str(left)


def test_routes_keep_their_cards_to_their_own_reviewers(closed_office):
    office = closed_office.open(
        slack=DIRECT,
        routes=[{"agent": "billing-*", "reviewers": THIRD}, {"agent": "ops", "channel": CHANNEL}],
    )
    agents = ["coder", "billing-1", "ops"]
    late = {"reversible": False, "timeout": "PT30M"}
    office.push(*(packet(each, raised_by=each, question=f"From {each}?", **late) for each in agents))
    places = [sent_to(office, REVIEWER), sent_to(office, THIRD), office.posted(CHANNEL)]
    assert [[each for each in agents if f"From {each}?" in text] for text in places] == [[a] for a in agents]


def test_last_calls_and_a_flood_share_a_thread_for_each_reader(office):
    for name in ("first", "reply"):
        office.push(packet(name, reversible=False, timeout="PT30M"))
    flood = numbered(13, **URGENT)
    office.push(*flood[:12])
    office.push(flood[12])
    for user in BOTH:
        assert len(roots(office, user)) == 1 + 4 + 1
        assert all(f"Question {n}?" in sent_to(office, user) for n in range(13))
    shown = [bool(office.record(each).review.shown_at) for each in ("first", "reply", "p-3", "p-12")]
    assert shown == [True, False, True, False]
    assert "A flood of questions from coder (15)" in text_of(office.digest()[0])


@pytest.mark.parametrize(("channel", "in_channel"), [(None, 0), (CHANNEL, 1)])
def test_a_backup_gets_one_direct_message(closed_office, channel, in_channel):
    backup = {"after": "PT10M", "reviewers": THIRD, "channel": channel}
    office = closed_office.open(slack=DIRECT | {"backup": backup})
    office.push(packet(**URGENT))
    office.pass_time(minutes=10)
    assert [len(office.slack.direct_messages(user)) for user in (REVIEWER, THIRD)] == [1, 1]
    assert len(office.slack.messages(CHANNEL)) == in_channel


def test_a_sprints_end_reaches_each(office):
    office.push(SETTLED)
    office.pass_time(days=14)
    close_sprint(office.context)
    office.settle()
    assert all("sprint" in office.slack.direct_messages(user)[-1].text for user in BOTH)


def test_one_refusal_harms_nobody_else(office, refusing):
    refusing.add(REVIEWER)
    office.push(*numbered(25))
    office.digest()
    assert "Question 24?" in sent_to(office, SECOND) and office.record("p-24").review.shown_at
    pick(office, "Hand over…", "p-0", SECOND)
    before = len(office.slack.messages())
    fill_in(office, {"Who should decide?": REVIEWER}, SECOND)
    assert len(office.slack.messages()) == before
    assert [call.error for call in office.slack.calls if call.error] == ["user_disabled"] * 2


def test_what_reached_nobody_isnt_shown_and_its_report_is_kept(office):
    office.slack.use_first_manifest()
    office.push(packet(timeout="PT30M"), SETTLED)
    assert office.digest() == []
    office.pass_time(minutes=31)
    assert office.status()["outcome"] == "safe_option"
    office.slack.messages_tab = True
    office.digest()
    assert "Tabs or spaces?" in sent_to(office, SECOND)


@pytest.mark.parametrize("fault", ["500", "drop", "429"])
def test_digests_that_an_outage_held_up_become_one(office, fault):
    office.push(*numbered(25), SETTLED)
    office.slack.fail("*", fault, times=None)
    for hours in (1, 7):
        office.jump(f"PT{hours}H")
        office.step()
    office.slack.heal()
    office.pass_time(minutes=2)
    for user in BOTH:
        [digest] = roots(office, user)
        assert "Tabs or spaces?" in text_of(digest)
        assert copies(office, "p-24", user) == 1


def test_a_lost_reply_doesnt_repeat_a_digest(office):
    office.push(packet())
    office.digest()
    office.slack.fail("chat.postMessage", "lose_reply")
    office.digest()
    office.pass_time(minutes=1)
    assert [len(roots(office, user)) for user in BOTH] == [2, 2]


@pytest.mark.parametrize(
    ("before", "after", "places"),
    [
        ({"channel": CHANNEL}, {}, [f"D{REVIEWER}", f"D{SECOND}"]),
        ({}, {"channel": CHANNEL}, [CHANNEL]),
        ({}, {"reviewers": SECOND}, [f"D{SECOND}"]),
    ],
)
def test_what_is_unsent_follows_a_change_of_config(closed_office, before, after, places):
    office = closed_office.open(slack=DIRECT | before)
    office.push(*numbered(25))
    office.slack.fail("chat.postMessage", "500", times=None)
    office.digest()
    office.slack.heal()
    office.open(slack=DIRECT | after)
    for _ in range(2):
        office.pass_time(minutes=1)
    assert sorted(message.channel for message in office.slack.messages() if not message.thread_ts) == places
    assert all(copies(office, f"p-{n}") == len(places) for n in range(25))


def test_a_card_waits_until_its_group_can_be_read(closed_office):
    office = closed_office.open(slack={"channel": "direct", "reviewers": "S0TEAM"})
    office.push(packet(**URGENT))
    assert office.record().review.shown_at is None
    office.slack.set_group("S0TEAM", [THIRD])
    refresh_groups(office.context, office.service.bot.client)
    office.pass_time(seconds=10)
    assert len(office.slack.direct_messages(THIRD)) == 1


@pytest.mark.parametrize(
    ("refused", "away", "state", "said"),
    [
        ([], [], "posted", "default (direct): posted 1 card.\n"),
        ([SECOND], [], "posted", f"posted 1 card. It didn't reach {SECOND}: user_disabled."),
        (BOTH, [], "refused", f"{REVIEWER}: user_disabled; {SECOND}: user_disabled). The next digest"),
        ([], BOTH, "away", "every reviewer is away"),
    ],
)
def test_the_command_says_whom_a_digest_missed(office, refusing, monkeypatch, refused, away, state, said):
    def request_and_serve(*arguments):
        slot = real(*arguments)
        office.settle()
        return slot

    real = digests.request_digest
    for user in away:
        office.command("away friday", user)
    refusing.update(refused)
    office.push(packet())
    monkeypatch.setenv("ASKLATER_DATABASE_URL", office.settings.database)
    monkeypatch.setattr(digests, "request_digest", request_and_serve)
    result = run("digest")
    assert said in result.output and result.exit_code == (state == "refused")
    assert [each["state"] for each in json.loads(run("digest", "--json").stdout)] == [state]


@pytest.mark.parametrize(
    ("text", "where"),
    [
        ("slack: {channel: direct, reviewers: anyone}", "gives `slack`"),
        ("slack: {channel: C01, reviewers: anyone}\nroutes: [{agent: a, channel: direct}]", "the route 'a'"),
        ("slack: {channel: direct, reviewers: U01, backup: {after: PT1H, reviewers: anyone}}", "the backup"),
    ],
)
def test_anyone_cant_be_written_to(text, where):
    with pytest.raises(SetupError, match=f"{where}.*`channel: direct` with `reviewers: anyone`"):
        parse_config(text, "asklater.yml")


def test_a_channel_can_be_called_direct(closed_office):
    closed_office.slack.add_channel("C0DIRECT01", "direct")
    office = closed_office.open(
        Config.model_validate({"slack": {"channel": "#direct", "reviewers": "anyone"}})
    )
    office.push(packet())
    assert [message.channel for message in office.digest()] == ["C0DIRECT01"]
