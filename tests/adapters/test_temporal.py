"""Workflows that ask, on Temporal's dev server and in its default sandbox."""

import asyncio
import subprocess
import sys
import uuid
from contextlib import asynccontextmanager
from datetime import timedelta
from pathlib import Path
from unittest.mock import Mock

import pytest
from temporalio import activity
from temporalio.client import Client, WorkflowFailureError
from temporalio.exceptions import CancelledError
from temporalio.service import RPCError, RPCStatusCode
from temporalio.worker import ActivityInboundInterceptor, Interceptor, Replayer, Worker

import asklater
from asklater.adapters.temporal import AsklaterPlugin
from asklater.adapters.temporal_plugin import ASK, SIGNAL, _signal
from asklater.storage import records
from tests.adapters.temporal_shop import Order
from tests.support.packets import packet
from tests.support.rig import LiveRig
from tests.support.temporal import dev_server
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with dev_server(tmp_path_factory.mktemp("temporal")) as address:
        yield address


class Shop:
    def __init__(self, address, live_rig, agent):
        self.address, self.live_rig, self.agent, self.queue = address, live_rig, agent, uuid.uuid4().hex

    def play(self, story):
        async def connected():
            self.temporal = await Client.connect(self.address)
            async with asyncio.timeout(90):
                await story()

        asyncio.run(connected())

    @asynccontextmanager
    async def worker(self, plugin, *interceptors):
        async with Worker(
            self.temporal,
            task_queue=self.queue,
            workflows=[Order],
            plugins=[plugin],
            interceptors=interceptors,
        ):
            yield

    async def order(self, *rounds):
        return await self.temporal.start_workflow(
            Order.run, rounds, id=uuid.uuid4().hex, task_queue=self.queue, task_timeout=timedelta(seconds=3)
        )

    def record(self, packet_id):
        with self.live_rig.context.database.read() as db:
            return records.by_id(db, [packet_id]).get(packet_id)

    async def until(self, predicate):
        return await asyncio.to_thread(eventually, predicate, 60)

    async def pending(self, packet_id):
        await self.until(lambda: (status := self.agent.status(packet_id)) and status.status == "pending")


@pytest.fixture
def shop(address, redis_url, sqlite_url, monkeypatch):
    monkeypatch.setenv("ASKLATER_REDIS_URL", redis_url)
    with LiveRig(sqlite_url, redis_url) as live_rig, asklater.Client() as agent:
        yield Shop(address, live_rig, agent)


def payment(id, cents, **changes):
    action = {"tool": "pay", "params": {"cents": cents}, "option_key": "a"}
    return packet(id, reversible=False, action=action, **changes)


async def events(handle, kind):
    history = await handle.fetch_history()
    return sum(event.HasField(f"{kind}_event_attributes") for event in history.events)


def test_a_parked_workflow_outlives_its_worker(shop, tmp_path):
    ledger, workers = tmp_path / "ledger", []

    def start_worker():
        program = [sys.executable, "-m", "tests.adapters.temporal_shop", shop.address, shop.queue, ledger]
        workers.append(subprocess.Popen(program, cwd=Path(__file__).parents[2]))

    async def story():
        start_worker()
        order = await shop.order([payment("yes", 5), payment("no", 7), payment("late", 9, timeout="PT1S")])
        await shop.until(lambda: (record := shop.record("late")) and record.resumed)
        while await events(order, "activity_task_completed") < 3:
            await asyncio.sleep(0.05)
        while (await order.describe()).raw_description.HasField("pending_workflow_task"):
            await asyncio.sleep(0.05)
        workers[0].kill()
        workers[0].wait()
        shop.live_rig.reject("no")
        shop.live_rig.choose("yes", "a")
        start_worker()
        assert await order.result() == [
            {"decision": "option", "source": "human", "effect": "committed", "result": 5},
            {"decision": "rejected", "source": "human", "effect": "not_approved", "result": None},
            {"decision": "abort_branch", "source": "timeout", "effect": "not_approved", "result": None},
        ]
        assert await events(order, "timer_started") == 0
        await Replayer(workflows=[Order], plugins=[AsklaterPlugin()]).replay_workflow(
            await order.fetch_history()
        )

    try:
        shop.play(story)
    finally:
        for worker in workers:
            worker.kill()
            worker.wait()
    assert ledger.read_text() == "5\n"


def test_submits_and_signals_can_repeat_and_overtake(shop):
    paid, receipts = [], []

    class Unlucky(Interceptor):
        """Loses the first valid submit's result, and holds the second until two signals are in."""

        def intercept_activity(self, next):
            class Inbound(ActivityInboundInterceptor):
                async def execute_activity(self, input):
                    result, info = await next.execute_activity(input), activity.info()
                    if info.activity_type == ASK and result["status"] == "pending":
                        receipts.append(result)
                        if info.attempt == 1:
                            raise ConnectionError("lost")
                        order = shop.temporal.get_workflow_handle(info.workflow_id)
                        await order.signal(SIGNAL, {"not": "a decision"})
                        shop.live_rig.choose("p", "a")
                        await shop.until(lambda: shop.agent.status("p").approved)
                        shop.agent.ask(
                            input.args[0] | {"pipeline": result["pipeline"], "resume": result["resume"]}
                        )
                        await _signal(shop.temporal, shop.agent.status("p"))
                        while await events(order, "workflow_execution_signaled") < 4:
                            await asyncio.sleep(0.05)
                    return result

            return Inbound(next)

    async def story():
        async with shop.worker(AsklaterPlugin({"pay": lambda params, key: paid.append(params)}), Unlucky()):
            # The first try's `invalid` is signalled too, and mustn't pass for the correction's answer.
            order = await shop.order([payment("p", 5, timeout="soon")], [payment("p", 5)])
            assert (await order.result())[0]["effect"] == "committed"
        assert (paid, len(receipts)) == ([{"cents": 5}], 2)

    shop.play(story)


def test_workflows_that_need_no_answer(shop):
    async def story():
        shop.agent.ask(packet("taken"))
        async with shop.worker(AsklaterPlugin()):
            prompt = await shop.order([packet("style", category="naming_and_style"), packet("taken")])
            assert [(each["decision"], each["source"]) for each in await prompt.result()] == [
                ("option", "never_escalate"),
                ("invalid", None),
            ]
            cancelled = await shop.order([payment("dropped", 1)])
            ended = await shop.order([payment("orphan", 2)])
            await shop.pending("dropped")
            await shop.pending("orphan")
            await cancelled.cancel()
            with pytest.raises(WorkflowFailureError) as failure:
                await cancelled.result()
            assert isinstance(failure.value.cause, CancelledError)
            assert shop.agent.status("dropped").outcome == "withdrawn"
            await ended.terminate()
            shop.live_rig.choose("orphan", "a")
            assert await shop.until(lambda: shop.record("orphan").resumed) == "ok"
            assert shop.record("orphan").effect is None

    shop.play(story)


def test_an_unclear_action_waits_for_a_person(shop):
    calls = []

    def pay(params, key):
        calls.append(params["cents"])
        raise TimeoutError

    async def story():
        async with shop.worker(AsklaterPlugin({"pay": pay})):
            order = await shop.order([payment("done", 1), payment("left", 2)])
            for id in ("done", "left"):
                await shop.pending(id)
                shop.live_rig.choose(id, "a")
            for id, answer in [("done", "it_ran"), ("left", "leave")]:
                question = await shop.until(lambda id=id: shop.record(id).ledger.question_id)
                shop.live_rig.choose(question, answer)
            assert [each["effect"] for each in await order.result()] == ["committed", "escalated"]
        assert sorted(calls) == [1, 2]

    shop.play(story)


@pytest.mark.parametrize(
    ("code", "raised"), [("UNAVAILABLE", asklater.Unreachable), ("PERMISSION_DENIED", RPCError)]
)
def test_only_an_outage_is_waited_out(code, raised):
    temporal = Mock()
    temporal.get_workflow_handle().signal.side_effect = RPCError("no", RPCStatusCode[code], b"")
    with pytest.raises(raised):
        asyncio.run(_signal(temporal, asklater.Status(status="resolved", resume={"branch": "order"})))
