"""Two installations on one app token, and doctor's other warnings about Slack."""

from datetime import timedelta

import pytest

from asklater.bot.connection import SocketConnection, warning
from asklater.runtime import doctor_slack
from asklater.runtime.doctor_slack import check_slack
from asklater.storage import uptimes
from tests.support.office import CHANNEL, SECOND
from tests.support.packets import packet
from tests.support.waiting import eventually


def warnings(office):
    found = check_slack(office.settings, office.context.config, {})
    return {each.check: each.message for each in found if each.state != "ok"}


@pytest.mark.parametrize(("replicas", "warned"), [(2, False), (1, True)])
def test_a_socket_that_is_no_replicas_is_warned_of(office, caplog, monkeypatch, replicas, warned):
    monkeypatch.setattr(doctor_slack, "utc_now", lambda: office.now)
    second = SocketConnection(office.service.bot, office.slack.app_token)
    try:
        second.connect()
        eventually(lambda: second._token_watch._unchecked)
        office.now += timedelta(seconds=4)
        with office.context.database.write() as db:
            for replica in range(replicas):
                uptimes.begin(db, str(replica), office.now)
        second.report_changes()
        said = (caplog.text, warnings(office).get("app token", ""))
    finally:
        office.slack.stop()
        second.close()
    assert ["another installation shares" in text for text in said] == [warned, warned]


def test_doctor_names_absent_reviewers_and_only_warns_of_the_first_manifest(office):
    office.slack.leave(CHANNEL, SECOND)
    assert SECOND in warnings(office)[f"channel {CHANNEL}"]
    office.slack.use_first_manifest()
    found = {each.check: each for each in check_slack(office.settings, office.context.config, {})}
    assert (found["scopes"].state, found[f"channel {CHANNEL}"].state) == ("warning", "ok")
    assert "users:read" in found["scopes"].message


def test_slacks_limit_on_sockets_is_warned_of_whoever_holds_them():
    assert (warning(9, 9), "Slack allows 10" in warning(10, 10)) == (None, True)


def test_a_private_channel_that_is_given_by_name_is_explained(closed_office, caplog):
    closed_office.slack.add_channel("G0PRIVATE1", "secrets")
    office = closed_office.open(slack={"channel": "#secrets", "reviewers": [SECOND]})
    office.push(packet(urgent=True, urgent_reason="Now"))
    assert "give its id, not its name" in caplog.text
