import json

import pytest
import redis
import sqlalchemy as sa

from asklater.domain.answers import Verdict
from asklater.service.intake.redis_inbox import replies_to
from asklater.storage import tables
from tests.support.packets import packet
from tests.support.rig import pick


def test_a_decision_made_while_redis_is_down_arrives_when_it_returns(sqlite_url, redis_server, start_rig):
    rig = start_rig(sqlite_url, redis_server.url)
    rig.send(packet())
    redis_server.kill()
    assert rig.click() == Verdict.DECIDED
    for worker in (rig.statuses, rig.inbox):
        with pytest.raises(redis.ConnectionError):
            worker.step()
    redis_server.start()
    assert [pick(d, "id", "source") for d in rig.decisions()] == [("p-1", "human")]
    assert rig.send(packet("p-2"))["status"] == "pending"


def test_a_crash_between_expiry_and_publishing_loses_nothing(database_url, redis_url, start_rig):
    crashed = start_rig(database_url, redis_url)
    crashed.send(packet(timeout="PT1M"))
    crashed.tick("PT1M")
    assert not crashed.redis.exists(crashed.keys.decisions)
    rig = start_rig(database_url, redis_url, now=crashed.now)
    assert [d["source"] for d in rig.decisions()] == ["timeout"]
    assert rig.rows(tables.outbox) == []


@pytest.mark.parametrize("committed", [False, True])
@pytest.mark.parametrize("restarted", [False, True])
def test_entries_of_a_process_that_died_are_answered_and_charged_once(rig, committed, restarted):
    rig.drain()
    entry_id = rig.enqueue(packet())
    entries = rig.queue.read(None)
    if committed:
        replies_to(rig.context, entries)
    if restarted:
        rig.restart()
    else:
        rig.redis.xclaim(rig.keys.inbox, "asklater", "service", 0, [entry_id], idle=60_000)
        rig.jump("PT1M")
    rig.drain()
    assert pick(rig.receipt(entry_id), "status", "budget_remaining") == ("pending", 1)
    assert (rig.budget(), rig.redis.xpending(rig.keys.inbox, "asklater")["pending"]) == (1, 0)


def test_entries_outlast_a_database_failure_in_their_order(each_database):
    rig = each_database
    rig.drain()
    rig.enqueue(packet())
    with rig.database.write() as db:
        db.exec_driver_sql("ALTER TABLE budgets RENAME TO away")
    with pytest.raises(sa.exc.DBAPIError):
        rig.inbox.step()
    assert rig.redis.xlen(rig.keys.inbox) == 1
    with rig.database.write() as db:
        db.exec_driver_sql("ALTER TABLE away RENAME TO budgets")
    assert rig.send({"id": "p-1"}, "withdraw")["outcome"] == "withdrawn"


def test_redis_is_rebuilt_after_losing_its_data(each_database):
    rig = each_database
    rig.send(packet("old", category="test_structure"))
    rig.jump("P8D")
    rig.send_all([packet("waiting"), packet("decided"), packet("invalid", timeout="")])
    rig.click("decided")
    before = {name: rig.status(name) for name in ("waiting", "decided", "invalid")}
    rig.redis.flushall()
    assert rig.send(packet("new", task_id="T-2"))["status"] == "pending"
    assert {name: rig.status(name) for name in before} == before
    assert sorted(d["id"] for d in rig.decisions()) == ["decided", "invalid"]
    assert rig.send(packet("old", category="test_structure"))["revision"] == 1
    assert rig.budget() == 0


def test_a_slow_process_cannot_put_back_an_earlier_status(rig):
    rig.drain()
    rig.enqueue(packet())
    slow_replies = replies_to(rig.context, rig.queue.read(None))
    rig.click()
    rig.statuses.step()
    rig.queue.send(slow_replies)
    assert rig.status()["status"] == "resolved"


def test_a_key_of_the_wrong_type_fails_nobody(rig):
    rig.redis.rpush(rig.keys.status("p-1"), "junk")
    assert rig.send(packet()) == rig.status()


def test_a_change_is_published_and_only_waiting_statuses_stay_for_good(rig):
    rig.send(packet("waiting"))
    entry_id = rig.enqueue(packet())
    rig.drain()
    with rig.redis.pubsub() as listener:
        listener.subscribe(rig.keys.status("p-1"))
        listener.get_message(timeout=10)
        rig.click()
        assert rig.status() == json.loads(listener.get_message(timeout=10)["data"])
    lasting = {key.decode() for key in rig.redis.scan_iter() if rig.redis.ttl(key) == -1}
    assert lasting == {rig.keys.inbox, rig.keys.decisions, rig.keys.status("waiting")}
    assert rig.redis.exists(rig.keys.receipt(entry_id))
