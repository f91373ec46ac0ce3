"""What each of the clients' methods does, as steps for a driver to run."""

import math
import time
from typing import Any

from pydantic import BaseModel

from asklater.client.asking import prompt
from asklater.client.encoding import encode
from asklater.client.errors import Unreachable, WaitTimeout
from asklater.client.steps import Pause, Steps, Watch
from asklater.client.transports import Transport
from asklater.domain.effects import EffectState
from asklater.domain.packet import BudgetQuery, Note, Packet, StatusQuery, TaskUpdate, Withdrawal
from asklater.domain.precedents import Precedent, PrecedentQuery, Precedents
from asklater.domain.status import State, Status
from asklater.domain.text import fingerprint
from asklater.domain.validation import MAX_READ_BYTES, Parsed, quote

RECEIPT_SECONDS = 3.0
# Only a safety net: a change is normally announced to the listener.
POLL_SECONDS = 2.0


class Operations:
    def __init__(self, transport: Transport) -> None:
        self.transport = transport

    def ask(self, packet: object) -> Steps[Status]:
        return self.send("packet", Packet, packet)

    def status(self, packet_id: str) -> Steps[Status | None]:
        return self.transport.status(packet_id)

    def stored_status(self, packet_id: str) -> Steps[Status | None]:
        """From the database, which knows a packet for longer than Redis does."""
        receipt = yield from self._about(packet_id)
        return None if receipt.errors else receipt

    def has_run(self, packet_id: str) -> Steps[bool]:
        return getattr((yield from self._about(packet_id)), "effect_state", None) == EffectState.COMMITTED

    def pause_on(self, packet_id: str) -> Steps[str | None]:
        """Who has paused this decided packet, and why."""
        return getattr((yield from self._about(packet_id)), "paused", None)

    def must_ask(self, task_id: str, raised_by: str, tool: str, category: str | None) -> Steps[bool]:
        """Whether the operator's config insists on a review. Without an answer, it may."""
        query = {"task_id": task_id, "raised_by": raised_by, "tool": tool, "category": category}
        return bool(getattr((yield from self._look_up("budget", BudgetQuery, query)), "must_ask", True))

    def tell(self, packet_id: str) -> Steps[bool]:
        """Record that the model is being told how its call ended. True if it was told before."""
        return bool(getattr((yield from self._about(packet_id, telling=True)), "was_told", False))

    def wait(self, packet_id: str, timeout: float | None, after_revision: int = -1) -> Steps[Status]:
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        if timeout != 0:
            yield Watch(packet_id)
        while True:
            try:
                status = yield from self.status(packet_id)
            except Unreachable as outage:
                why = str(outage)
            else:
                if (
                    status
                    and status.status in (State.RESOLVED, State.INVALID)
                    and status.revision > after_revision
                ):
                    return status
                why = (
                    "It is still pending." if status else "The service hasn't taken in a packet with that id."
                )
            if (left := deadline - time.monotonic()) <= 0:
                raise WaitTimeout(f"No decision on {quote(packet_id)} within {timeout:g} s. {why}")
            yield Pause(min(left, POLL_SECONDS * self.transport.polls_less))

    def withdraw(self, packet_id: str) -> Steps[Status]:
        return self.send("withdraw", Withdrawal, {"id": packet_id})

    def end_task(self, task_id: str, status: str, sprint: str | int | None = None) -> Steps[Status]:
        return self.send("task", TaskUpdate, {"task_id": task_id, "status": status, "sprint": sprint})

    def note(self, task_id: str, decision: str, reason: str, raised_by: str, id: str | None) -> Steps[Status]:
        note = {"task_id": task_id, "raised_by": raised_by, "decision": decision, "reason": reason}
        # An id made from the content lets a replayed step send its note again harmlessly.
        note["id"] = f"note-{fingerprint(ascii(note).encode())}" if id is None else id
        return self.send("note", Note, note)

    def budget(self, task_id: str, run_id: str | None) -> Steps[int | None]:
        receipt = yield from self.policy(task_id, run_id)
        if receipt is None:
            raise _unanswered("the budget")
        return receipt.budget_remaining

    def prompt(self, task_id: str, run_id: str | None) -> Steps[str]:
        return prompt.advice(prompt.describe_policy((yield from self.policy(task_id, run_id))))

    def precedents(
        self, category: str | None, tool: str | None, task_id: str | None, limit: int
    ) -> Steps[Precedents]:
        query = {"category": category, "tool": tool, "task_id": task_id, "limit": limit}
        receipt = yield from self._look_up("precedents", PrecedentQuery, query)
        if receipt is None:
            raise _unanswered("precedents")
        reply = receipt.model_dump()
        return Precedents(map(Precedent.model_validate, reply["precedents"]), reply["text"])

    def send(self, field: str, model: type[BaseModel], message: object) -> Steps[Status]:
        """Hand over a message and return its receipt, or the best that is known without one."""
        raw, parsed = encode(model, self.transport.signed(message), field)
        if raw is None or len(raw) > MAX_READ_BYTES or (parsed.errors and model is not Packet):
            return _own_receipt(parsed)
        # An invalid packet is sent too, so that a branch parked on its id wakes.
        try:
            made = yield from self.transport.make(self.transport.exchange_for(field, raw))
        except Unreachable:
            if not parsed.errors:
                raise
            return _own_receipt(parsed)
        receipt = (yield from self.transport.receipt(made, RECEIPT_SECONDS)) or _own_receipt(parsed)
        # The service can't warn of evidence that was left out here.
        missed = [each for each in parsed.warnings if each not in receipt.warnings]
        return receipt.model_copy(update={"warnings": missed + receipt.warnings}) if missed else receipt

    def policy(self, task_id: str, run_id: str | None, raised_by: str | None = None) -> Steps[Status | None]:
        """The budget, the categories and the next digest, or None if the service doesn't answer."""
        query = {"task_id": task_id, "run_id": run_id} | ({"raised_by": raised_by} if raised_by else {})
        return self._look_up("budget", BudgetQuery, query)

    def _about(self, packet_id: str, telling: bool = False) -> Steps[Status]:
        receipt = yield from self.send("status", StatusQuery, {"id": packet_id, "telling": telling})
        if receipt.status == State.QUEUED:
            raise _unanswered(f"the status of {quote(packet_id)}")
        return receipt

    def _look_up(self, field: str, model: type[BaseModel], query: object) -> Steps[Status | None]:
        receipt = yield from self.send(field, model, query)
        if receipt.errors:
            raise ValueError("; ".join(map(str, receipt.errors)))
        return receipt if receipt.status == State.ACCEPTED else None


def _unanswered(what: str) -> Unreachable:
    return Unreachable(
        f"The service didn't report {what} within {RECEIPT_SECONDS:g} s. "
        "Check that `asklater serve` runs, with the same Redis and prefix."
    )


def _own_receipt(parsed: Parsed[Any]) -> Status:
    return Status(
        status=(State.INVALID if parsed.errors else State.QUEUED).value,
        id=parsed.readable("id"),
        task_id=parsed.readable("task_id"),
        errors=parsed.errors,
        warnings=parsed.warnings,
    )
