"""/escalations away and back. The office's clock starts on Monday 2 March at 08:00 UTC."""

import pytest

from asklater.bot.people import refresh_groups
from asklater.domain.answers import Person, Reject
from asklater.sandbox import text_of, web_api
from asklater.service.review import decisions
from asklater.storage import tables
from tests.support.forms import fill_in, pick
from tests.support.office import CHANNEL, REVIEWER, SECOND, STRANGER, THIRD
from tests.support.packets import packet

HOT = packet("hot", urgent=True, urgent_reason="On fire", question="Put out the fire?")
BACKUP = {"after": "PT4H", "reviewers": THIRD}


@pytest.fixture(params=[CHANNEL, "direct"])
def alone(closed_office, request):
    """One reviewer, with a backup."""
    return closed_office.open(slack={"channel": request.param, "reviewers": REVIEWER, "backup": BACKUP})


def notified(office, messages=None):
    return set().union(*map(office.slack.notified, office.slack.messages() if messages is None else messages))


def sent_to(office, user):
    return "\n".join(map(text_of, office.slack.direct_messages(user)))


@pytest.mark.parametrize("channel", [CHANNEL, "direct"])
@pytest.mark.parametrize("reviewers", [[REVIEWER, SECOND], ["S0TEAM"], [REVIEWER, "S0TEAM"]])
def test_only_the_others_are_notified_until_the_day_begins(closed_office, channel, reviewers):
    closed_office.slack.set_group("S0TEAM", [REVIEWER, SECOND])
    office = closed_office.open(slack={"channel": channel, "reviewers": reviewers})
    reply = text_of(office.command("away tomorrow"))
    assert "Tuesday 3 March 2026 at 00:00* (UTC)" in reply and f"Covering for you: <@{SECOND}>." in reply
    office.push(HOT, packet())
    office.pass_time(hours=15, minutes=59)
    assert notified(office) == {SECOND}
    assert office.record().review.shown_at
    office.pass_time(minutes=1)
    assert notified(office, office.digest()) == {REVIEWER, SECOND}


def test_the_day_is_the_reviewers_own(office, monkeypatch):
    def in_honolulu(space, params):
        return {"user": {"id": params["user"], "tz": "Pacific/Honolulu"}}

    monkeypatch.setitem(web_api.METHODS, "users.info", (in_honolulu, "users:read"))
    assert "Monday 2 March 2026 at 00:00* (Pacific/Honolulu)" in office.command("away tomorrow").text
    office.push(packet())
    assert notified(office, office.digest()) == {SECOND}
    office.pass_time(hours=2)
    assert notified(office, office.digest()) == {REVIEWER, SECOND}


def test_an_app_that_cant_read_profiles_uses_the_digests_zone(closed_office):
    closed_office.slack.use_first_manifest()
    office = closed_office.open(digest={"timezone": "Asia/Tokyo"})
    assert "(Asia/Tokyo)" in office.command("away friday").text


def test_only_a_change_is_audited(office):
    for text, user, said in [
        ("away", REVIEWER, "Until when?"),
        ("away 4/5", REVIEWER, "ambiguous"),
        ("away 1 March", REVIEWER, "in the past"),
        ("away friday", STRANGER, "Only reviewers"),
        ("back", REVIEWER, "weren't away"),
        ("AWAY Friday", REVIEWER, "Friday 6 March"),
        ("back monday", REVIEWER, "Nothing changed"),
        ("back", REVIEWER, "Welcome back"),
    ]:
        assert said in office.command(text, user).text
    assert [(row.event, row.actor, row.detail) for row in office.rows(tables.audit)] == [
        ("away", REVIEWER, {"until": "2026-03-06T00:00:00+00:00"}),
        ("back", REVIEWER, None),
    ]


def test_a_hand_over_to_someone_away_is_refused_with_the_reason(office):
    office.command("away friday", SECOND)
    office.push(packet())
    pick(office, "Hand over…")
    [error] = fill_in(office, {"Who should decide?": SECOND}).values()
    assert "away until Friday 6 March" in error
    assert office.record().review.assignee is None

    office.command("back", SECOND)
    assert not fill_in(office, {"Who should decide?": SECOND, "Anything they should know?": "Yours"})
    assert office.record().review.referral == (REVIEWER, "Yours")


def test_silence_never_proceeds_while_all_are_away(alone):
    alone.push(packet("seen", task_id="T-2"))
    alone.digest()
    alone.command("away friday")
    alone.restart()
    alone.pass_time(minutes=1)
    alone.push(packet("unseen"))
    alone.enqueue(packet("brief", task_id="T-3", timeout="PT1M"))
    alone.drain()
    alone.jump("PT2M")  # over before any chore has looked at it
    alone.digest()
    assert [alone.record(each).review.shown_at for each in ("seen", "unseen")] == [None, None]
    alone.pass_time(days=3)
    assert {alone.status(each)["outcome"] for each in ("seen", "unseen", "brief")} == {"safe_option"}


def test_the_backup_hears_once_and_gets_only_what_a_backup_may_decide(alone):
    alone.push(packet("plain", question="An ordinary one?"))
    assert f"<@{THIRD}>" in text_of(alone.command("away friday"))
    alone.push(HOT, packet("risky", reversible=False, question="Drop the table?"))
    assert "Put out the fire?" in sent_to(alone, THIRD) and "Drop the table?" not in sent_to(alone, THIRD)
    alone.pass_time(hours=1)
    alone.pass_time(hours=8)
    assert len(alone.slack.direct_messages(THIRD)) == 3 and notified(alone) == {THIRD}
    assert "Drop the table?" in sent_to(alone, THIRD)
    assert "An ordinary one?" not in sent_to(alone, THIRD) + text_of(alone.command(user=THIRD))

    alone.click("2 ·", "risky", THIRD)
    alone.click("2 ·", "plain", surface=alone.command("show plain"))
    assert [alone.status(each)["decided_by"] for each in ("risky", "plain")] == [[THIRD], [REVIEWER]]


def test_a_last_call_goes_to_the_backup_at_once(alone):
    alone.command("away friday")
    alone.push(packet(reversible=False, timeout="PT30M", question="Drop the table?"))
    assert "Drop the table?" in sent_to(alone, THIRD)


def test_a_backup_who_is_away_too_isnt_told(alone):
    alone.command("away friday", THIRD)
    assert "No backup reviewer is there" in text_of(alone.command("away friday"))
    alone.push(HOT)
    assert notified(alone) == set()


def test_coming_back_early_shows_the_cards_again(alone):
    alone.push(packet())
    alone.digest()
    alone.command("away friday")
    alone.pass_time(hours=2)
    before = len(alone.slack.messages())
    alone.command("back")
    assert notified(alone, alone.slack.messages()[before:]) == {REVIEWER}
    alone.pass_time(days=2)
    assert alone.status()["outcome"] == "option"


def test_a_card_left_behind_counts_again_only_from_the_next_digest(alone):
    timeouts = {"night": "PT20H", "noon": "PT28H", "clicked": "P2D"}
    alone.push(*(packet(name, task_id=name, timeout=timeout) for name, timeout in timeouts.items()))
    first = alone.digest()[0]
    alone.command("away tomorrow")
    for hours in (9, 8):
        alone.pass_time(hours=hours)
    alone.click("2 ·", "clicked", surface=first)  # at 01:00, which redraws the others
    for hours in (8, 4):
        alone.pass_time(hours=hours)
    assert [alone.status(each)["outcome"] for each in ("night", "noon")] == ["safe_option", "option"]


def test_a_group_that_loses_its_last_present_member_calls_the_backup(closed_office):
    closed_office.slack.set_group("S0TEAM", [REVIEWER, SECOND])
    office = closed_office.open(slack={"channel": CHANNEL, "reviewers": "S0TEAM", "backup": BACKUP})
    office.command("away friday")
    office.push(HOT)
    assert notified(office) == {SECOND}
    office.slack.set_group("S0TEAM", [REVIEWER])
    refresh_groups(office.context, office.service.bot.client)
    office.settle()
    assert "Put out the fire?" in sent_to(office, THIRD)


def test_where_anyone_reviews_nobodys_absence_stops_a_route(closed_office):
    office = closed_office.open(slack={"channel": CHANNEL, "reviewers": [REVIEWER, "anyone"]})
    assert "whole channel" in text_of(office.command("away friday"))
    office.push(packet())
    assert notified(office, office.digest()) == set()
    assert office.record().review.shown_at


@pytest.mark.parametrize("changes", [{}, {"urgent": True, "urgent_reason": "Now"}])
def test_the_answer_to_an_absent_reviewers_question_goes_to_the_others(office, changes):
    office.push(packet())
    decisions.decide(office.context, "p-1", Person(REVIEWER), Reject("needs_information", "How stale?"))
    office.command("away friday")
    office.push(packet("p-2", follows="p-1", **changes))
    assert notified(office) == {SECOND}
    assert notified(office, office.digest()) == {SECOND} and office.card("p-2")[1]
