"""Faults that do harm only together, each pinned to its instant on a clock that the test moves."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta

from asklater.service.notify.digests import open_due_digests
from tests.support.office import CHANNEL
from tests.support.packets import packet

URGENT = {"urgent": True, "urgent_reason": "On fire"}


@contextmanager
def stalled_post(office):
    office.slack.fail("chat.postMessage", "stall")
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(office.send_one)
        office.slack.wait_for(lambda: office.slack.stalled)
        try:
            yield
        finally:
            office.slack.heal()
        sending.result()


def test_a_stalled_post_is_not_repeated_when_the_database_was_down_for_its_renewals(office):
    office.send(packet(**URGENT))
    with stalled_post(office):
        office.now += timedelta(seconds=9)
        office.step()
    assert len(office.slack.messages()) == 1


def test_a_post_that_arrives_after_the_deadline_is_not_consent(office):
    office.send(packet(timeout="PT2S", **URGENT))
    with stalled_post(office):
        office.now += timedelta(seconds=3)
    office.step()
    assert office.status()["outcome"] == "safe_option"


def test_a_page_whose_thread_is_deleted_and_whose_reply_is_lost_is_posted_once(closed_office):
    office = closed_office.open(escalation_policy={"budget": "unlimited"})
    office.push(*(packet(f"p-{n}") for n in range(10)))
    office.now += timedelta(hours=1)
    open_due_digests(office.context)
    office.send_one()
    office.slack.delete_message(CHANNEL, office.slack.messages()[0].ts)
    office.slack.fail("chat.postMessage", "lose_reply")
    office.send_one()
    office.pass_time(minutes=1)
    tokens = [message.metadata["event_payload"]["token"] for message in office.slack.messages()]
    assert len(tokens) == len(set(tokens)) > 0


def test_redis_is_rebuilt_again_if_it_loses_its_data_during_the_rebuild(office, monkeypatch):
    office.push(packet())
    office.redis.flushall()
    queue = office.service.queue

    def publish_then_lose_it_all(replies):
        monkeypatch.setattr(queue, "send", send)
        assert office.status()["status"] == "pending"
        office.redis.flushall()

    send = queue.send
    monkeypatch.setattr(queue, "send", publish_then_lose_it_all)
    while office.service.inbox.step():
        pass
    office.service.inbox.reconciler.run()
    assert office.status()["status"] == "pending"
