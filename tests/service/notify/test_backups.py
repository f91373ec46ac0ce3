"""Backup reviewers and PagerDuty."""

import pytest

from asklater.domain.errors import SetupError
from asklater.sandbox import text_of
from tests.support.office import CHANNEL, REVIEWER, SECURITY, THIRD
from tests.support.packets import packet
from tests.support.pagerduty import KEY, PagerDuty

BACKUP = {"after": "PT10M", "reviewers": THIRD, "channel": SECURITY, "pagerduty": {"after": "PT20M"}}
SLACK = {"channel": CHANNEL, "reviewers": REVIEWER, "backup": BACKUP}
HOT = packet("hot", urgent=True, urgent_reason="On fire")


@pytest.fixture
def pagerduty():
    server = PagerDuty()
    yield server
    server.close()


@pytest.fixture
def office(closed_office, monkeypatch, pagerduty):
    monkeypatch.setenv("PAGERDUTY_ROUTING_KEY", KEY)

    def wait(minutes):
        closed_office.pass_time(minutes=minutes)
        closed_office.service.dispatchers["pagerduty"].drain()

    closed_office.wait = wait
    closed_office.settings = closed_office.settings.model_copy(update={"pagerduty_url": pagerduty.url})
    return closed_office.open(slack=SLACK)


def test_each_step_happens_once_and_the_alert_ends_with_the_packet(office, pagerduty):
    office.push(HOT, packet("calm"))
    office.wait(9)
    office.click("1 ·", "hot", THIRD)
    assert "aren't a reviewer" in office.told(THIRD)

    office.wait(1)
    [told] = office.slack.messages(SECURITY)
    assert f"<@{THIRD}>" in told.text and pagerduty.events == []
    assert "1 decision is waiting" in text_of(office.command(user=THIRD))
    office.wait(10)
    office.restart()
    office.wait(10)
    assert len(office.slack.messages(SECURITY)) == len(pagerduty.events) == len(pagerduty.open_alerts) == 1

    office.click("1 ·", "hot", THIRD)
    office.wait(1)
    office.wait(1)
    assert office.status("hot")["decided_by"] == [THIRD]
    assert [event["event_action"] for event in pagerduty.events] == ["trigger", "resolve"]
    assert pagerduty.open_alerts == set()


def test_a_backup_outside_the_channel_decides_from_a_direct_message(closed_office):
    slack = closed_office.slack
    slack.set_group("S0ONCALL01", [THIRD])
    slack.leave(CHANNEL, THIRD)
    office = closed_office.open(slack=SLACK | {"backup": {"after": "PT10M", "reviewers": "S0ONCALL01"}})
    office.push(HOT)
    slack.fail("chat.postMessage", "500", times=2)
    office.pass_time(minutes=10)
    office.restart()
    office.pass_time(minutes=1)

    [told] = (message for message in slack.messages() if THIRD in slack.notified(message))
    office.click("2 ·", "hot", THIRD, told)
    assert (told.channel, office.status("hot")["decided_by"]) == (f"D{THIRD}", [THIRD])


def test_a_must_escalate_packet_waits_from_its_digest(office):
    office.push(packet(reversible=False))
    office.wait(60)
    office.wait(9)
    assert office.slack.messages(SECURITY) == []
    office.wait(1)
    assert len(office.slack.messages(SECURITY)) == 1


@pytest.mark.parametrize("fault", [200, 500, "lost"])
def test_a_failed_event_is_sent_again_under_the_same_key(office, pagerduty, fault):
    office.push(HOT)
    pagerduty.faults = [fault]
    office.wait(20)
    office.wait(1)
    assert len(pagerduty.open_alerts) == 1
    pagerduty.faults = [fault]
    office.send({"id": "hot"}, "withdraw")
    office.wait(1)
    office.wait(1)
    assert pagerduty.open_alerts == set()


def test_throttling_pauses_every_alert(office, pagerduty):
    office.open(slack=SLACK, routes=[{"agent": "other", "backup": BACKUP}])
    office.push(HOT, HOT | {"id": "hotter", "raised_by": "other"})
    pagerduty.faults = [429]
    office.wait(20)
    office.wait(1)
    assert pagerduty.requests == 1
    office.wait(1)
    assert len(pagerduty.open_alerts) == 2


def test_a_wrong_key_is_tried_rarely_and_not_for_ever(office, pagerduty, monkeypatch, caplog):
    monkeypatch.setenv("PAGERDUTY_ROUTING_KEY", "mistyped")
    office.push(HOT)
    seen = []
    for minutes in (20, 9, 1, 10, 10, 10):
        office.wait(minutes)
        seen.append(pagerduty.requests)
        if pagerduty.requests == 2:
            office.send({"id": "hot"}, "withdraw")
    assert seen == [1, 1, 2, 3, 3, 3]
    assert "Check PAGERDUTY_ROUTING_KEY" in caplog.text and "mistyped" not in caplog.text


def test_a_missing_key_stops_the_start(closed_office):
    with pytest.raises(SetupError, match="PAGERDUTY_ROUTING_KEY isn't set"):
        closed_office.open(slack=SLACK)


def hot(number, agent="looper"):
    return HOT | {"id": f"{agent}-{number}", "task_id": f"{agent}-{number}", "raised_by": agent}


def test_packets_that_are_due_together_share_an_incident_and_a_later_one_pages_anew(office, pagerduty):
    """The first may have been acknowledged, and then nothing that joins it pages anyone."""
    office.send_all([hot(n) for n in range(3)])
    office.wait(20)
    office.push(hot(3))
    office.wait(20)
    for number, still_open in enumerate([2, 2, 2, 1]):
        assert len(pagerduty.open_alerts) == still_open
        office.send({"id": f"looper-{number}"}, "withdraw")
        office.wait(1)
    assert [event["event_action"] for event in pagerduty.events] == ["trigger"] * 2 + ["resolve"] * 2


def test_a_steady_flood_pages_every_ten_minutes(office, pagerduty):
    for number in range(45):
        office.push(hot(number))
        office.wait(1)
    assert 4 <= len(pagerduty.open_alerts) <= 6


def test_a_flood_calls_the_backup_once_and_leaves_room_for_another_agent(office, pagerduty):
    office.send_all([*(hot(n) for n in range(600)), hot(0, "honest")])
    office.wait(20)
    posts = office.slack.messages(SECURITY)
    assert sum(f"<@{THIRD}>" in post.text for post in posts) == 2
    assert "honest-0" in office.posted(SECURITY)
    assert len(pagerduty.open_alerts) == 1


def test_the_last_call_to_the_backup_is_kept_for_another_agent(office):
    for packet_due_in_turn in [*map(hot, range(6)), hot(0, "honest")]:
        office.push(packet_due_in_turn)
        office.jump("PT30S")
    office.jump("PT6M")
    for _ in range(8):
        office.wait(0.5)
    assert sum(f"<@{THIRD}>" in post.text for post in office.slack.messages(SECURITY)) == 5
    assert "honest-0" in office.posted(SECURITY)
