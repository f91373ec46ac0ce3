"""Backlogs, several processes on one inbox, and what is let go."""

from datetime import timedelta

from asklater.service.outbox import take_turn
from asklater.service.transport import trim_decisions
from asklater.wire.queue import BATCH
from tests.support.packets import packet


def test_a_backlog_of_several_batches_gets_one_receipt_each_in_order(each_database):
    rig = each_database
    rig.drain()
    entries = [rig.push(packet(f"p-{n}", task_id=f"T-{n // 3}")) for n in range(3 * BATCH + 5)]
    rig.drain()
    assert [rig.receipt(entry)["status"] for entry in entries] == [
        "resolved" if n % 3 == 2 else "pending" for n in range(len(entries))
    ]
    assert not rig.redis.keys(rig.keys.receipt("*")) and rig.redis.xlen(rig.keys.inbox) == 0


def test_a_withdrawal_finds_a_packet_that_another_process_still_holds(postgres_url, redis_url, start):
    first, second = start(postgres_url, redis_url), start(postgres_url, redis_url)
    second.drain()
    first.push(packet())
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
        trim_decisions(rig.context, rig.queue)
        return [entry_id for entry_id, _ in rig.redis.xrange(stream)]

    for group in ("quick", "slow"):
        rig.redis.xgroup_create(stream, group, id="0")
    rig.redis.xreadgroup("quick", "w", {stream: ">"})
    rig.redis.xack(stream, "quick", *ids)
    assert kept() == ids
    rig.redis.xreadgroup("slow", "w", {stream: ">"})
    rig.redis.xack(stream, "slow", ids[0], *ids[2:])
    assert kept() == ids[1:]
    rig.redis.xack(stream, "slow", ids[1])
    assert kept() == ids[3:]


def test_processes_take_turns_at_a_chore(postgres_url, redis_url, start):
    rigs = [start(postgres_url, redis_url) for _ in range(2)]
    assert [take_turn(rig.context, "chore", timedelta(minutes=1)) for rig in rigs] == [True, False]
    rigs[1].jump("PT1M")
    assert take_turn(rigs[1].context, "chore", timedelta(minutes=1))
