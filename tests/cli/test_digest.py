from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from asklater.service.notify import slack_messages
from asklater.service.notify.digests import open_due_digests
from asklater.service.notify.dispatcher import Retry, Sent
from tests.cli.kit import data, lines, run, service
from tests.support.packets import packet
from tests.support.rig import slack_dispatcher
from tests.support.waiting import eventually


@pytest.fixture
def context(monkeypatch, redis_url, sqlite_url):
    sections = {"digest": {"max_cards": 1}, "routes": [{"category": "keys", "channel": "C0KEYS"}]}
    with service(monkeypatch, redis_url, sqlite_url, **sections) as live_rig:
        run("push", input=lines(packet(), packet("p-2")))
        yield live_rig.context


def digest_while(context, result_of):
    """Run the command, and play the part of the service that talks to Slack."""

    def claim():
        open_due_digests(context)
        return slack_dispatcher(context).claim_next()

    def send(outgoing, claim):
        slack_dispatcher(context).record(result_of(outgoing), claim)

    with ThreadPoolExecutor(1) as pool:
        delivery = pool.submit(lambda: send(*eventually(claim)))
        result = run("digest")
        delivery.result()
    return result


def test_it_says_what_each_route_posted(context):
    result = digest_while(
        context, lambda sent: Sent(lambda tx: slack_messages.record_sent(tx, sent, "C0REVIEW", "1.1", []))
    )
    assert result.exit_code == 0
    assert result.stdout.splitlines() == [
        "keys (C0KEYS): nothing to post.",
        "default (C0REVIEW): posted 1 card; 1 more must wait.",
    ]


def test_it_says_why_slack_refused(context):
    result = digest_while(context, lambda _: Retry(timedelta(minutes=1), "not_in_channel"))
    assert result.exit_code == 1
    assert "default (C0REVIEW): Slack didn't take it (not_in_channel)" in result.stderr


def test_it_says_when_no_service_takes_the_request(context):
    result = run("digest", "--timeout", 0)
    assert result.exit_code == 1
    assert "No service is running" in result.stderr
    assert {each["state"] for each in data("digest", "--timeout", 0)} == {"not_started"}
