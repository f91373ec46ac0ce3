"""Asking about a call, and running it once when it is approved."""

import json
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from asklater.client import resuming
from asklater.client.asynchronous import AsyncClient
from asklater.client.blocking import Client
from asklater.client.errors import NotPerformed, Parked, Unreachable, WaitTimeout
from asklater.client.gate import words
from asklater.client.gate.call import Call
from asklater.client.operations import Operations
from asklater.client.perform import Performance, Reconcile, Run, StillValid
from asklater.client.steps import Steps, T
from asklater.domain.effects import NEEDS_A_PERSON, Effect, EffectState
from asklater.domain.status import ErrorCode, Outcome, State, Status
from asklater.domain.text import fingerprint
from asklater.domain.times import utc_now
from asklater.domain.unfinished import id_prefix

# How long a refusal answers the same call made again, so that a model can't wear a reviewer down.
REFUSAL_STANDS = timedelta(days=1)

_NO_EFFECT = (EffectState.NOT_APPROVED, EffectState.STALE, EffectState.FAILED)


@dataclass(frozen=True)
class Ran:
    """In a replay the function ran earlier, not now. `notice` is for the model, and may be empty."""

    status: Status
    effect: Effect
    is_replay: bool
    notice: str


@dataclass(frozen=True)
class Gate:
    """The methods that return steps do nothing until `drive` or `drive_async` gets them."""

    client: Client | AsyncClient
    call: Call
    reconcile: Reconcile | None = None
    still_valid: StillValid | None = None
    lease: float = 60
    # The packet's fields for other parameters, where they depend on those. An edit is assessed by them.
    fields_for: Callable[[dict[str, Any]], Mapping[str, Any]] | None = None
    secrets: Mapping[str, Any] | None = None  # arguments that the packet doesn't show

    def drive(self, steps: Steps[T]) -> T:
        return self.client._driver.run_blocking(steps)

    async def drive_async(self, steps: Steps[T]) -> T:
        return await self.client._driver.run_async(steps)

    def id(self, *identity: object) -> str:
        """Packets in users' databases have these ids. Any change here would ask for their actions again."""
        whole = [
            self.call.fields.get("task_id"),
            self.call.tool,
            *identity,
            *self.client._operations.transport.scope,
        ]
        name = id_prefix(self.call.tool)
        return f"{name}-{fingerprint(json.dumps(whole, sort_keys=True, default=repr).encode())}"

    def ask(self, packet_id: str) -> Steps[Status]:
        return ask_once(self.client._operations, packet_id, lambda: self.call.packet(packet_id))

    def run(self, packet_id: str, body: Run, *, id_covers_params: bool = False) -> Steps[Ran]:
        """Raises Parked or NotPerformed. A call whose parameters have changed since it was asked is stale."""
        return (yield from self._act_on((yield from self.ask(packet_id)), packet_id, body, id_covers_params))

    def run_next(self, body: Run, wait: float = 0, identity: object = None) -> Steps[Ran]:
        """For a caller with no call ids, whose model just makes the call again.

        Identical calls are numbered. The next number starts once the model has been told how this one ended.
        """
        operations, deadline = self.client._operations, time.monotonic() + wait
        stem, number, gate = self.id(self.call.params if identity is None else identity), 1, self
        while (yield from operations.status(f"{stem}-{number + 1}")):
            number += 1
        while True:
            packet_id = f"{stem}-{number}"
            status = yield from gate.ask(packet_id)
            is_outdated = yield from self._drop_if_outdated(status, packet_id)
            if not is_outdated and (ran := (yield from self._await_news(status, packet_id, body, deadline))):
                return ran
            gate = replace(self, call=(yield from self._asked_again(stem, number, status)))
            number += 1

    def perform(self, packet_id: str, body: Run) -> Steps[Effect]:
        """Only the ledger's part, for a framework that parks and refuses in its own way."""
        status = (yield from self.client._operations.stored_status(packet_id)) if self.fields_for else None
        performance = self._performance(packet_id, self.call.params, status)
        return (yield from performance.steps(body, self.reconcile, self.still_valid))

    def abandon(self, packet_id: str) -> Steps[None]:
        """Take the question back, or give up its approval."""
        operations = self.client._operations
        status = yield from operations.status(packet_id)
        if status and status.status == State.PENDING:
            status = yield from operations.withdraw(packet_id)
        if status and status.approved:
            yield from self._performance(packet_id, None).steps(_never, None, _never)

    def _performance(
        self, packet_id: str, params: Mapping[str, Any] | None, status: Status | None = None
    ) -> Performance:
        claim: dict[str, Any] = {} if self.call.needs_review else {"unasked": True}
        if self.fields_for and status and status.edited and status.params is not None:
            fields = self.fields_for(status.params)
            claim |= {name: fields[name] for name in ("category", "reversible") if name in fields}
        operations, tool = self.client._operations, self.call.tool
        return Performance(operations, packet_id, self.lease, tool, params, None, claim, self.secrets)

    def _drop_if_outdated(self, status: Status, packet_id: str) -> Steps[bool]:
        """Whether it was asked under another `plan_version`, and no longer counts. A refusal stands."""
        if status.plan_version in (None, self.call.fields.get("plan_version")):
            return False
        if status.status == State.PENDING:
            status = yield from self.client._operations.withdraw(packet_id)
            if status.outcome == Outcome.WITHDRAWN:
                return True
        if not status.approved:
            return False
        effect = yield from self._performance(packet_id, None).steps(_never, None, _never)
        return effect.state in (EffectState.STALE, EffectState.PENDING)

    def _await_news(self, status: Status, packet_id: str, body: Run, deadline: float) -> Steps[Ran | None]:
        """For a decision, and then for the end of any pause, which gives the decision a new revision."""
        while True:
            try:
                return (yield from self._news_of(status, packet_id, body))
            except Parked as parked:
                if parked.state != EffectState.PENDING:
                    raise
                why = parked.why if parked.revision else words.undecided(status)
                later = words.CallAgainLater(packet_id, why=why, revision=parked.revision)
            try:
                left = max(deadline - time.monotonic(), 0)
                status = yield from self.client._operations.wait(packet_id, left, later.revision or -1)
            except WaitTimeout:
                raise later from None

    def _news_of(self, status: Status, packet_id: str, body: Run) -> Steps[Ran | None]:
        """None if this question is over, and the model knows."""
        tell = self.client._operations.tell
        try:
            ran = yield from self._act_on(status, packet_id, body, id_covers_params=True)
        except NotPerformed as refusal:
            if status.decided_at is None:
                raise
            was_told = yield from tell(packet_id)
            if not was_told and words.is_stale_for(refusal.effect, NEEDS_A_PERSON):
                return None
            if was_told and (refusal.can_ask_again or utc_now() > status.decided_at + REFUSAL_STANDS):
                return None
            raise
        if ran.is_replay:
            notice = f"{words.ALREADY_RAN} {ran.notice}".strip()
            return None if (yield from tell(packet_id)) else replace(ran, notice=notice)
        with suppress(Unreachable):  # the result matters more
            yield from tell(packet_id)
        return ran

    def _asked_again(self, stem: str, number: int, last: Status) -> Steps[Call]:
        call = replace(self.call, follows=last.id if last.reviewer_question else None)
        for earlier in range(number, 0, -1):
            if (yield from self.client._operations.has_run(f"{stem}-{earlier}")):
                return words.as_a_repeat(call)
        return call

    def _act_on(self, status: Status, packet_id: str, body: Run, id_covers_params: bool) -> Steps[Ran]:
        call = self.call
        if status.status in (State.PENDING, State.QUEUED):
            raise Parked(packet_id, why=words.undecided(status) if status.status == State.QUEUED else "")
        if not (status.approved or status.outcome == Outcome.UNASKED):
            effect = Effect(id=packet_id, state=EffectState.NOT_APPROVED.value)
            raise words.not_performed(call.tool, status, effect)
        performance = self._performance(packet_id, None if id_covers_params else call.params, status)
        effect = yield from performance.steps(body, self.reconcile, self.still_valid)
        if effect.state in _NO_EFFECT:
            raise words.not_performed(call.tool, status, effect)
        if effect.state == EffectState.PENDING:
            raise Parked(packet_id, why=words.paused(effect), revision=status.revision)
        if effect.state != EffectState.COMMITTED:
            raise Parked(packet_id, effect.state)
        is_replay = not performance.has_returned
        return Ran(status, effect, is_replay, words.notice(call, effect, is_replay))


def ask_once(operations: Operations, packet_id: str, packet: Callable[[], object]) -> Steps[Status]:
    """Only what Redis doesn't know is sent: a decided packet, sent again, would wake the worker again."""
    status = yield from operations.status(packet_id)
    if status is None or (status.status == State.INVALID and not resuming.was_woken_by_a_refusal()):
        status = yield from operations.ask(packet())
    if any(problem.code == ErrorCode.ID_TAKEN for problem in status.errors):
        # Redis has forgotten the packet, and its wording has changed since. The database still has it.
        status = (yield from operations.stored_status(packet_id)) or status
    if status.status == State.QUEUED:
        # It may be an old packet whose status has expired, with no decision left to come.
        resuming.note_missed_receipt(packet_id)
    return status


def _never(*arguments: object) -> bool:
    return False
