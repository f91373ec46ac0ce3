"""What a Temporal worker needs for asklater: activities, sandbox rules, and a relay for decisions."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from datetime import timedelta
from functools import partial

import temporalio.client
import temporalio.worker
from temporalio.plugin import SimplePlugin
from temporalio.service import RPCError, RPCStatusCode
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner

from asklater.adapters.temporal_activities import Activities, pipeline_of
from asklater.client.asynchronous import AsyncClient
from asklater.client.errors import Unreachable
from asklater.client.perform import Reconcile, Run, StillValid
from asklater.client.worker import Worker
from asklater.domain.effects import LONGEST_LEASE
from asklater.domain.status import Status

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
    """Give it to the worker of each task queue whose workflows ask. The mappings go by tool name."""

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
    """The sandbox would load these afresh for each workflow, and it forbids what redis does on import."""
    runner = runner or SandboxedWorkflowRunner()
    if not isinstance(runner, SandboxedWorkflowRunner):
        return runner
    return replace(
        runner, restrictions=runner.restrictions.with_passthrough_modules("asklater", "pydantic_core")
    )
