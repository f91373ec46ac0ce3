"""Which decisions reach the handler, and what follows when it fails."""

import asyncio

import pytest

from asklater import Client, Parked, Unreachable, Worker
from asklater.service.effects.ledgers import redeliver
from asklater.storage import records
from tests.client.worker.kit import STREAM
from tests.support.packets import packet
from tests.support.rig import LiveRig
from tests.support.waiting import eventually


def test_each_pipeline_gets_its_own_decisions_once_and_in_order(stream, caplog):
    for fields in ({"decision": b"\xff"}, {"decision": "[1]"}, {"x": "y"}, {"decision": '{"id":"q"}'}):
        stream.raw.xadd(STREAM, fields)
    for id in ("a", "b", "a", *"cdefghijklm"):
        stream.decide(id, pipeline="shop")
    stream.decide("a", pipeline="shop", revision=3)
    stream.decide("question", pipeline="shop", inquiry=True)
    stream.decide("other", pipeline="lab")
    stream.decide("plain", status="invalid", task_id=None, resume=[1])
    shop, plain = [], []
    assert Worker(shop.append, pipeline="shop").drain() == 14
    assert "".join(decision.id for decision in shop) == "abcdefghijklma"
    assert caplog.text.count("Skipped an entry") == 3
    assert Worker(plain.append).drain() == 1
    assert (plain[0].id, plain[0].status) == ("plain", "invalid")
    assert Worker(shop.append, pipeline="shop").drain() == stream.unacknowledged() == 0
    assert len(stream.raw.xinfo_consumers(STREAM, "workers:shop")) == 1


def test_a_dead_letter_is_recorded_and_can_be_delivered_again(stream, redis_url, sqlite_url, caplog):
    # xdist can't pass on a captured log that holds half a surrogate pair.
    caplog.set_level("CRITICAL", "asklater.worker")
    seen = []

    def handler(decision):
        seen.append(decision)
        if len(seen) <= 2:
            raise OSError("disk \0 full \ud800")

    def resumed():
        with live_rig.context.database.read() as db:
            return records.by_id(db, ["p-1"])["p-1"].resumed

    pipeline = "p" * 200
    worker = Worker(handler, pipeline=pipeline, retries=1, backoff=0)
    with LiveRig(sqlite_url, redis_url) as live_rig, Client() as client:
        client.ask(packet(pipeline=pipeline, resume={"step": 4}, plan_version=3))
        live_rig.choose("p-1", "b")
        eventually(lambda: worker.drain() or resumed() == "dead_letter")
        assert (len(seen), stream.unacknowledged()) == (2, 0)
        redeliver(live_rig.context, "p-1")
        eventually(worker.drain)
        assert (seen[2].resume, seen[2].plan_version, seen[2].option_key) == ({"step": 4}, 3, "b")
        eventually(lambda: resumed() == "after_errors")
        client.ask(packet("p-2", question="", pipeline=pipeline, resume={"step": 5}))
        eventually(worker.drain)
        assert (seen[3].status, seen[3].resume) == ("invalid", {"step": 5})


def test_nothing_is_acknowledged_until_its_dead_letter_is_in_redis(stream):
    stream.decide("a")
    stream.raw.set("asklater:inbox", "not a stream")
    worker = Worker(lambda decision: 1 / 0, retries=0, lease=0.1)
    with pytest.raises(Unreachable):
        worker.drain()
    assert stream.unacknowledged() == 1
    stream.raw.delete("asklater:inbox")
    eventually(lambda: worker.drain() or not stream.unacknowledged())
    assert stream.reports() == [("a", "gave_up", 1)]


def test_a_failing_branch_keeps_its_order_and_holds_up_no_other(stream):
    seen = []

    def handler(decision):
        seen.append(decision.id)
        assert decision.id != "bad"

    stream.decide("bad", resume={"branch": {"x": 1, "y": 2}})
    for number in range(300):
        stream.decide(f"behind-{number}", f"T-{number}", resume={"branch": {"y": 2, "x": 1}})
    stream.decide("free")
    worker = Worker(handler, concurrency=1, backoff=300)
    assert (worker.drain(), worker.drain(), seen) == (1, 0, ["bad", "free"])
    keys = stream.raw.keys("asklater:worker:*")
    assert len(keys) == 4 and all(stream.raw.ttl(key) > 0 for key in keys)
    # The pending list is enough to go on with.
    stream.raw.delete(*keys)
    assert Worker(lambda decision: None).drain() == 301


def test_outages_and_parking_cost_no_retries(stream):
    parked = Parked("next")
    errors = [Unreachable("down"), BaseExceptionGroup("", [parked, Unreachable("down")]), parked]

    async def handler(decision):
        raise errors.pop(0)

    stream.decide("a")
    eventually(Worker(handler, retries=0, backoff=0).drain)
    assert (errors, stream.reports()) == ([], [("a", "resumed", 0)])


def test_a_branch_waits_for_all_of_its_questions(stream):
    calls = []
    worker = Worker(lambda decision, siblings: calls.append({id: s.status for id, s in siblings.items()}))
    resume = {"wait_for": ["a", "b", "c"]}
    stream.decide("a", resume=resume)
    stream.decide("unrelated")
    assert (worker.drain(), calls.pop()) == (1, {})
    stream.raw.delete("asklater:status:a")  # as after seven days
    stream.raw.xtrim(STREAM, 0, approximate=False)
    stream.decide("b", resume=resume, status="invalid")
    stream.decide("c", resume=resume)
    assert (worker.drain(), calls) == (1, [{"a": "resolved", "b": "invalid", "c": "resolved"}])

    stream.decide("d", resume={"wait_for": ["elsewhere"]})
    stream.decide("e", resume={"wait_for": "d"})
    assert (worker.drain(), stream.reports()[-1]) == (0, ("e", "gave_up", 0))
    stream.decide("elsewhere", pipeline="lab")
    assert (worker.drain(), calls[-1], stream.unacknowledged()) == (1, {"elsewhere": "resolved"}, 0)


def test_async_handlers_run_on_the_loop_that_made_the_worker_unless_it_is_blocked(stream):
    loops = []

    async def handler(decision):
        loops.append(asyncio.get_running_loop())

    async def main():
        worker = Worker(handler)
        stream.decide("a")
        await asyncio.to_thread(worker.drain)
        for id in "bc":
            stream.decide(id)
            worker.drain()
        assert asyncio.get_running_loop() is loops[0] is not loops[1] is loops[2]

    asyncio.run(main())


@pytest.mark.parametrize("options", [{"pipeline": ""}, {"retries": -1}, {"concurrency": 0}, {"lease": 0}])
def test_senseless_options_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Worker(lambda decision: None, **options)
