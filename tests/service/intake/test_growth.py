"""Backlogs, several processes on one inbox, and what is let go."""

from datetime import timedelta
from functools import partial

import pytest
import sqlalchemy as sa

from asklater.bot.slack import at_most_every
from asklater.service.intake import batches
from asklater.wire.queue import BATCH, RETENTION
from tests.support.packets import packet
from tests.support.rig import pick


def test_a_backlog_of_several_batches_gets_one_receipt_each_in_order(each_database):
    rig = each_database
    rig.drain()
    entries = [rig.enqueue(packet(f"p-{n}", task_id=f"T-{n // 3}")) for n in range(3 * BATCH + 5)]
    rig.drain()
    assert [rig.receipt(entry)["status"] for entry in entries] == [
        "resolved" if n % 3 == 2 else "pending" for n in range(len(entries))
    ]
    assert not rig.redis.keys(rig.keys.receipt("*")) and rig.redis.xlen(rig.keys.inbox) == 0


def test_a_failed_commit_in_a_backlog_gives_no_entry_the_receipt_of_another(each_database, monkeypatch):
    rig = each_database
    rig.drain()
    entries = [rig.enqueue(packet(f"p-{n}", task_id=f"T-{n}")) for n in range(4 * BATCH)]
    rig.inbox.step()

    def fail(_connection):
        raise sa.exc.OperationalError("COMMIT", None, OSError("disk full"))

    with monkeypatch.context() as patch, pytest.raises(sa.exc.OperationalError):
        patch.setattr(rig.database.engine.dialect, "do_commit", fail)
        rig.inbox.step()
    rig.drain()
    assert [pick(rig.receipt(entry), "id", "budget_remaining") for entry in entries] == [
        (f"p-{n}", 1) for n in range(len(entries))
    ]


def test_an_entry_that_breaks_the_parser_deep_in_a_backlog_fails_alone(rig, monkeypatch):
    def parse(model, raw, name, usual=batches.parse):
        if b"unforeseen" in raw:
            raise MemoryError
        return usual(model, raw, name)

    monkeypatch.setattr(batches, "parse", parse)
    batch = [packet(f"p-{n}", task_id=f"T-{n}") for n in range(4 * BATCH)]
    batch[3 * BATCH] = packet("unforeseen")
    states = [receipt["status"] for receipt in rig.send_all(batch)]
    assert states == ["invalid" if n == 3 * BATCH else "pending" for n in range(len(batch))]


def test_ids_that_look_like_json_or_lie_beyond_ascii_are_found_again(each_database):
    names = ["1", "1.0", "null", '["a"]', 'a"b', "a\\u0062", "a\nb", "é", "e\u0301", "🦉"]
    batch = [packet(name, task_id=name) for name in names]
    for _ in range(2):
        receipts = each_database.send_all(batch)
        assert [pick(receipt, "id", "status") for receipt in receipts] == [(n, "pending") for n in names]
    assert [each_database.budget(name) for name in names] == [1] * len(names)


def test_a_withdrawal_finds_a_packet_that_another_process_still_holds(postgres_url, redis_url, start_rig):
    first, second = start_rig(postgres_url, redis_url), start_rig(postgres_url, redis_url)
    second.drain()
    first.enqueue(packet())
    assert len(first.queue.read(None)) == 1
    assert second.send({"id": "p-1"}, "withdraw")["outcome"] == "withdrawn"


def test_decisions_are_trimmed_only_when_old_and_acknowledged_by_every_group(rig):
    stream = rig.keys.decisions
    ages = [timedelta(days=days) for days in (10, 9, 8, 1)]
    ids = [
        rig.redis.xadd(stream, {"decision": "{}"}, id=f"{(rig.now - age).timestamp():.0f}000-0")
        for age in ages
    ]

    def kept():
        rig.queue.trim_decisions(rig.now - RETENTION)
        return [entry_id for entry_id, _ in rig.redis.xrange(stream)]

    for group in ("quick", "slow"):
        rig.redis.xgroup_create(stream, group, id="0")
    rig.redis.xreadgroup("quick", "w", {stream: ">"})
    rig.redis.xack(stream, "quick", *ids)
    assert kept() == ids
    rig.redis.xreadgroup("slow", "w", {stream: ">"})
    rig.redis.xack(stream, "slow", ids[0], *ids[2:])
    assert kept() == [ids[1], ids[3]]  # one that waits for ever holds back no other
    rig.redis.xack(stream, "slow", ids[1])
    assert kept() == ids[3:]


def test_processes_take_turns_at_a_chore(postgres_url, redis_url, start_rig):
    rigs = [start_rig(postgres_url, redis_url) for _ in range(2)]
    calls = []
    for number, rig in enumerate(rigs):
        at_most_every(60, "members", rig.context, partial(calls.append, number))
    assert calls == [0]
    rigs[1].jump("PT1M")
    at_most_every(60, "members", rigs[1].context, partial(calls.append, 1))
    assert calls == [0, 1]
