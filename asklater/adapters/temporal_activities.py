"""The activities behind a workflow's `ask` and `perform`. Temporal may repeat any of them."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError

from asklater.client.asynchronous import AsyncClient
from asklater.client.errors import Unreachable
from asklater.client.perform import Reconcile, Run, StillValid
from asklater.domain.effects import UNDER_WAY, Effect, EffectState
from asklater.domain.status import State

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
            awaits_a_person = effect.state == EffectState.ESCALATED
            if awaits_a_person:
                question = await client.status(str(effect.question_id))
                if question and question.status == State.RESOLVED:
                    # Either the answer came just now, or it left the action unresolved for good.
                    effect = await self._attempt(client, request)
                    awaits_a_person = (
                        effect.state == EffectState.ESCALATED and effect.question_id != question.id
                    )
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
