"""What a Temporal worker needs: the activities behind `ask` and `perform`, and the signals."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from typing import Any

import temporalio.client
import temporalio.worker
from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.plugin import SimplePlugin
from temporalio.service import RPCError, RPCStatusCode
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner

from asklater.client.clients import AsyncClient
from asklater.client.errors import Unreachable
from asklater.client.perform import Reconcile, Run, StillValid
from asklater.client.worker import Worker
from asklater.domain.ledger import LONGEST_LEASE, Effect
from asklater.domain.phases import UNDER_WAY, Phase
from asklater.domain.status import State, Status

# Workflows' histories hold these names, so they can't change.
ASK, WITHDRAW, PERFORM = "asklater.ask", "asklater.withdraw", "asklater.perform"
HEARTBEAT_TIMEOUT = timedelta(seconds=10)


def pipeline_of(namespace: str, task_queue: str) -> str:
    return f"temporal/{namespace}/{task_queue}"


@dataclass(frozen=True)
class Activities:
    connect: Callable[[], AsyncClient]
    actions: Mapping[str, Run]
    reconcile: Mapping[str, Reconcile]
    still_valid: Mapping[str, StillValid]
    lease: float

    @activity.defn(name=ASK)
    async def ask(self, packet: dict[str, Any]) -> dict[str, Any]:
        info = activity.info()
        # No run id: after a retry, a reset or continue-as-new, the packet must still be the same one.
        way_back = {
            "pipeline": pipeline_of(str(info.workflow_namespace), info.task_queue),
            "resume": {"branch": info.workflow_id},
        }
        async with self.connect() as client:
            receipt = await client.ask(packet | way_back)
        if receipt.status == State.QUEUED:
            # Only the receipt can say that the id is taken, and then no decision would ever come.
            raise Unreachable("The asklater service hasn't answered. Check that `asklater serve` runs.")
        return receipt.model_dump(mode="json", exclude_unset=True)

    @activity.defn(name=WITHDRAW)
    async def withdraw(self, packet_id: Any) -> None:
        async with self.connect() as client:
            status = await client.status(packet_id)
            # The id may have been taken by another's packet.
            if status is None or status.resume == {"branch": activity.info().workflow_id}:
                await client.withdraw(packet_id)

    @activity.defn(name=PERFORM)
    async def perform(self, request: dict[str, Any]) -> dict[str, Any]:
        work = asyncio.create_task(self._settle(request))
        while not work.done():
            activity.heartbeat()
            # A cancelled attempt keeps its lease until the call ends, or the next might find no effect yet.
            with suppress(asyncio.CancelledError):
                await asyncio.wait([work], timeout=1)
        return work.result()

    async def _settle(self, request: dict[str, Any]) -> dict[str, Any]:
        async with self.connect() as client:
            effect = await self._attempt(client, request)
            awaits_a_person = effect.state == Phase.ESCALATED
            if awaits_a_person:
                question = await client.status(str(effect.question_id))
                if question and question.status == State.RESOLVED:
                    # Either the answer came just now, or it left the action unresolved for good.
                    effect = await self._attempt(client, request)
                    awaits_a_person = effect.state == Phase.ESCALATED and effect.question_id != question.id
        return {"effect": effect.model_dump(mode="json"), "awaits_a_person": awaits_a_person}

    async def _attempt(self, client: AsyncClient, request: dict[str, Any]) -> Effect:
        tool = request["tool"]
        if tool not in self.actions:
            raise ApplicationError(f"Add {tool!r} to AsklaterPlugin's `actions`, and restart the worker.")
        effect = await client.perform(
            request["id"],
            self.actions[tool],
            reconcile=self.reconcile.get(tool),
            still_valid=self.still_valid.get(tool),
            lease=self.lease,
            tool=tool,
            plan_version=request["plan_version"],
        )
        if effect.state in UNDER_WAY:
            # If an earlier attempt finishes the call, no signal says so. Temporal's retry finds out.
            raise ApplicationError(f"The action is still {effect.state}.")
        return effect


log = logging.getLogger(__name__)

SIGNAL = "asklater.decision"
_SIGNAL_TIMEOUT = timedelta(seconds=10)
_OUTAGES = (
    RPCStatusCode.UNAVAILABLE,
    RPCStatusCode.DEADLINE_EXCEEDED,
    RPCStatusCode.CANCELLED,
    RPCStatusCode.RESOURCE_EXHAUSTED,
)


class AsklaterPlugin(SimplePlugin):
    """The plugin for the worker of each task queue whose workflows ask. The mappings go by tool name."""

    def __init__(
        self,
        actions: Mapping[str, Run] | None = None,
        *,
        reconcile: Mapping[str, Reconcile] | None = None,
        still_valid: Mapping[str, StillValid] | None = None,
        lease: float = 60,
        redis_url: str | None = None,
        prefix: str | None = None,
    ) -> None:
        actions, reconcile, still_valid = actions or {}, reconcile or {}, still_valid or {}
        if strays := sorted({*reconcile, *still_valid} - set(actions)):
            raise ValueError(f"`reconcile` and `still_valid` name tools that aren't in `actions`: {strays}")
        if not 0 < lease <= LONGEST_LEASE:
            raise ValueError(f"lease must be above 0 and at most {LONGEST_LEASE} seconds")
        self._relay = partial(Worker, redis_url=redis_url, prefix=prefix)
        own = Activities(
            partial(AsyncClient, redis_url, prefix=prefix), actions, reconcile, still_valid, lease
        )
        super().__init__(
            "asklater", activities=[own.ask, own.withdraw, own.perform], workflow_runner=_let_through
        )

    async def run_worker(
        self, worker: temporalio.worker.Worker, next: Callable[[temporalio.worker.Worker], Awaitable[None]]
    ) -> None:
        pipeline = pipeline_of(worker.client.namespace, worker.task_queue)
        relay = self._relay(partial(_signal, worker.client), pipeline=pipeline)
        relaying = asyncio.create_task(asyncio.to_thread(relay.run))
        working = asyncio.ensure_future(next(worker))
        try:
            # Without the relay no workflow would wake, so its failure ends the worker too.
            await asyncio.wait([relaying, working], return_when=asyncio.FIRST_COMPLETED)
        finally:
            relay.stop()
            if not working.done():
                working.cancel()
            await asyncio.wait([relaying, working])
        relaying.result()
        working.result()


async def _signal(client: temporalio.client.Client, decision: Status) -> None:
    workflow_id = decision.resume["branch"]
    try:
        await client.get_workflow_handle(workflow_id).signal(
            SIGNAL, decision.model_dump(mode="json", exclude_unset=True), rpc_timeout=_SIGNAL_TIMEOUT
        )
    except RPCError as error:
        if error.status in _OUTAGES:
            # The resume worker waits this out, however long it lasts, and makes no dead letter.
            raise Unreachable(f"Temporal can't be reached ({error.message}).") from error
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
        log.info("Workflow %r has ended, so it isn't told about %r.", workflow_id, decision.id)


def _let_through(runner: temporalio.worker.WorkflowRunner | None) -> temporalio.worker.WorkflowRunner:
    """Pass asklater's modules through the workflow sandbox.

    It would load them afresh for each workflow, and it forbids what redis does on import.
    """
    runner = runner or SandboxedWorkflowRunner()
    if not isinstance(runner, SandboxedWorkflowRunner):
        return runner
    return replace(
        runner, restrictions=runner.restrictions.with_passthrough_modules("asklater", "pydantic_core")
    )
