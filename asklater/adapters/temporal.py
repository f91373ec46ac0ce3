"""Asking from a Temporal workflow: an activity submits the packet, and a signal brings the decision."""

import asyncio
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError, is_cancelled_exception

from asklater.adapters.temporal_plugin import (
    ASK,
    HEARTBEAT_TIMEOUT,
    PERFORM,
    SIGNAL,
    WITHDRAW,
    AsklaterPlugin,
)
from asklater.domain.ledger import Effect
from asklater.domain.packet import Packet
from asklater.domain.status import State, Status

__all__ = ["AsklaterPlugin", "ask", "perform"]

_UNTIL_IT_WORKS = RetryPolicy(maximum_interval=timedelta(seconds=30))
_MESSAGE_TIMEOUT = timedelta(seconds=30)
# Heartbeats find a dead worker, so this needn't limit a slow action.
_ACTION_TIMEOUT = timedelta(days=7)


async def ask(packet: Packet | Mapping[str, Any]) -> Status:
    """Ask, and return the decision or the `invalid` status. The packet has the deadline, so no timer runs."""
    fields = packet.model_dump(exclude_unset=True) if isinstance(packet, Packet) else dict(packet)
    if any(fields.get(name) is not None for name in ("resume", "pipeline")):
        raise ApplicationError("Leave out `resume` and `pipeline`: they lead the decision to this workflow.")
    mailbox = _Mailbox.of_this_workflow()
    try:
        receipt = Status.model_validate(await _send(ASK, fields))
        if receipt.status != State.PENDING:
            return receipt
        return await mailbox.later_than(str(receipt.id), receipt.revision)
    except (asyncio.CancelledError, ActivityError) as error:
        if is_cancelled_exception(error):
            await _send(WITHDRAW, fields.get("id"))
        raise


async def perform(decision: Status, *, plan_version: str | int | float | None = None) -> Effect:
    """Run the decision's action once, in an activity. If nobody can tell how it ended, wait for a person."""
    if not decision.approved:
        return Effect(id=decision.id or "", state="not_approved", reason="The decision approves no action.")
    mailbox, packet_id = _Mailbox.of_this_workflow(), str(decision.id)
    while True:
        # Read before the activity starts, since the person's answer can overtake its result.
        revision = max(decision.revision, mailbox.revision_of(packet_id))
        reply = await workflow.execute_activity(
            PERFORM,
            {"id": packet_id, "tool": decision.tool, "plan_version": plan_version},
            start_to_close_timeout=_ACTION_TIMEOUT,
            heartbeat_timeout=HEARTBEAT_TIMEOUT,
            retry_policy=_UNTIL_IT_WORKS,
        )
        if not reply["awaits_a_person"]:
            return Effect.model_validate(reply["effect"])
        await mailbox.later_than(packet_id, revision)


async def _send(activity: str, message: object) -> Any:
    return await workflow.execute_activity(
        activity, message, start_to_close_timeout=_MESSAGE_TIMEOUT, retry_policy=_UNTIL_IT_WORKS
    )


class _Mailbox:
    """The newest decision on each packet, so that signals can come early, twice or out of order."""

    def __init__(self) -> None:
        self._newest: dict[str | None, Status] = {}

    @classmethod
    def of_this_workflow(cls) -> "_Mailbox":
        """Return this workflow's mailbox, kept in its signal handler since workflows share this module."""
        mailbox = getattr(workflow.get_signal_handler(SIGNAL), "__self__", None)
        if not isinstance(mailbox, cls):
            mailbox = cls()
            workflow.set_signal_handler(SIGNAL, mailbox.receive)
        return mailbox

    def receive(self, decision: dict[str, Any]) -> None:
        try:
            status = Status.model_validate(decision)
        except ValueError:
            # Raising would fail every later task of this workflow.
            workflow.logger.warning("Ignored a %s signal that holds no decision.", SIGNAL)
            return
        if status.revision > self.revision_of(status.id):
            self._newest[status.id] = status

    def revision_of(self, packet_id: str | None) -> int:
        return self._newest[packet_id].revision if packet_id in self._newest else 0

    async def later_than(self, packet_id: str, revision: int) -> Status:
        await workflow.wait_condition(lambda: self.revision_of(packet_id) > revision)
        return self._newest[packet_id]
