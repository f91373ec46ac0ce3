"""Signed webhooks, through the outbox."""

import json
import threading

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from asklater.domain.times import utc_now
from asklater.runtime.doctor import examine
from asklater.runtime.settings import Settings
from asklater.service.admin.keys import add_key, revoke_key
from asklater.service.intake.batches import Incoming, take_in
from asklater.service.notify.dispatcher import Dispatcher
from asklater.service.notify.webhooks import WebhookSender
from asklater.storage import keys
from tests.support.packets import packet
from tests.support.receiver import receiver
from tests.support.waiting import eventually


def decide(rig, name, *ids):
    for id in ids:
        take_in(
            rig.context,
            [Incoming("packet", json.dumps(packet(id, raised_by=name, task_id=id)).encode(), sender=name)],
        )
        rig.click(id)


def send(rig, after=None):
    """As a process that has just started."""
    if after:
        rig.jump(after)
    dispatcher = Dispatcher(rig.context, WebhookSender())
    while dispatcher.send_next():
        pass


def got(server):
    return [json.loads(body)["data"]["id"] for body, _ in server.requests]


def receivers(rig):
    with rig.database.read() as db:
        return keys.receivers(db)


def test_a_decision_is_signed_and_retried_under_one_id(each_database):
    rig = each_database
    rig.now = utc_now()
    with receiver(lambda body: (500, {})) as server:
        secret = add_key(rig.context, "ann", server.url)["webhook_secret"]
        decide(rig, "ann", "p-1")
        send(rig)
        send(rig, "PT2S")
        assert (len(server.requests), receivers(rig)) == (1, [("ann", 1, "It answered 500.")])
        server.answer = lambda body: (200, {})
        send(rig, "PT5S")
        send(rig, "PT1H")
    (_, first), (body, headers) = server.requests
    event = Webhook(secret).verify(body, headers)
    assert (event["type"], event["data"]["option_key"], receivers(rig)) == (
        "packet.resolved",
        "a",
        [("ann", 0, None)],
    )
    assert (
        first["Webhook-Id"] == headers["Webhook-Id"]
        and first["Webhook-Timestamp"] != headers["Webhook-Timestamp"]
    )
    with pytest.raises(WebhookVerificationError):
        Webhook(secret).verify(body + b" ", headers)


def test_a_receiver_that_hangs_delays_no_other(rig):
    released = threading.Event()
    with receiver(lambda body: released.wait(30) and (200, {})) as dead, receiver() as well:
        add_key(rig.context, "ann", dead.url)
        add_key(rig.context, "bob", well.url)
        decide(rig, "ann", "a-1", "a-2")
        decide(rig, "bob", "b-1", "b-2")
        dispatcher = Dispatcher(rig.context, WebhookSender())
        eventually(lambda: not dispatcher.step() and got(well) == ["b-1", "b-2"] and got(dead))
        assert got(dead) == ["a-1"]
        released.set()
        dispatcher.finish(10)


def test_one_message_that_always_fails_keeps_back_no_other_and_is_given_up(rig):
    with receiver(lambda body: (400 if b"p-1" in body else 200, {})) as server:
        add_key(rig.context, "ann", server.url)
        decide(rig, "ann", "p-1", "p-2")
        send(rig)
        send(rig, "PT1S")
        assert got(server) == ["p-1", "p-2"]
        send(rig, "P8D")
        send(rig, "P1D")
        assert (got(server)[2:], receivers(rig)[0].unsent) == (["p-1"], 0)


def test_retry_after_a_redirect_and_gone(rig, sqlite_url):
    with receiver() as elsewhere, receiver(lambda body: (429, {"Retry-After": "600"})) as server:
        add_key(rig.context, "ann", server.url)
        decide(rig, "ann", "p-1", "p-2")
        send(rig)
        server.answer = lambda body: (302, {"Location": elsewhere.url})
        send(rig, "PT9M")
        assert len(server.requests) == 1
        send(rig, "PT2M")
        assert receivers(rig) == [("ann", 2, "It answered 302.")]
        finding = next(each for each in examine(Settings(database_url=sqlite_url)) if each.check == "webhook")
        assert finding.state == "warning" and "2 decisions wait" in finding.message
        server.answer = lambda body: (410, {})
        send(rig, "PT1M")
        decide(rig, "ann", "p-3")
        send(rig, "PT1H")
        assert (len(server.requests), "410 Gone" in receivers(rig)[0].error) == (3, True)


def test_a_revoked_key_gets_nothing_and_its_successor_what_it_missed(rig):
    with receiver() as old, receiver() as new:
        add_key(rig.context, "ann", old.url)
        decide(rig, "ann", "p-1")
        revoke_key(rig.context, "ann")
        send(rig)
        add_key(rig.context, "ann", new.url)
        send(rig)
        assert (got(old), got(new)) == ([], ["p-1"])


def test_a_decision_between_two_keys_of_one_name_reaches_the_second(rig):
    with receiver() as server:
        add_key(rig.context, "ann", server.url)
        revoke_key(rig.context, "ann")
        decide(rig, "ann", "between")
        send(rig)
        assert got(server) == []
        add_key(rig.context, "ann", server.url)
        send(rig)
        assert got(server) == ["between"]
