"""The gate: asking about a call, and running it once when it is approved."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from asklater.client.call import (
    ALREADY_RAN,
    Call,
    CallAgainLater,
    as_a_repeat,
    is_stale_for,
    not_performed,
    notice_for,
    why_paused,
    why_undecided,
)
from asklater.client.clients import AsyncClient, Client, operations_of
from asklater.client.errors import NotPerformed, Parked, Unreachable, WaitTimeout
from asklater.client.identity import Identity
from asklater.client.operations import Operations
from asklater.client.perform import (
    Execution,
    Reconcile,
    Run,
    StillValid,
    note_missed_receipt,
    was_woken_by_a_refusal,
)
from asklater.client.steps import Steps, T
from asklater.domain.errors import AsklaterError
from asklater.domain.ledger import NOT_APPROVED, NOT_YET, Effect
from asklater.domain.phases import Phase
from asklater.domain.reasons import Reason
from asklater.domain.status import ErrorCode, Outcome, Source, State, Status
from asklater.domain.times import utc_now

# How long a refusal answers the same call made again, so that a model can't wear a reviewer down.
REFUSAL_STANDS = timedelta(days=1)

_key: ContextVar[str] = ContextVar("asklater_idempotency_key")
_NO_EFFECT = (NOT_APPROVED, Phase.STALE, Phase.FAILED)


@dataclass(frozen=True)
class Ran:
    """A call that ran: earlier and not now, if `is_replay`. `notice` is for the model, and may be empty."""

    status: Status
    effect: Effect
    is_replay: bool
    notice: str


@dataclass(frozen=True)
class Gate:
    """The gate for one call. Its steps do nothing until `drive` or `drive_async` gets them."""

    client: Client | AsyncClient
    call: Call
    reconcile: Reconcile | None = None
    still_valid: StillValid | None = None
    lease: float = 60
    # The packet's fields for other parameters, where they depend on those. An edit is assessed by them.
    fields_for: Callable[[dict[str, Any]], Mapping[str, Any]] | None = None
    secrets: Mapping[str, Any] | None = None  # arguments that the packet doesn't show

    @property
    def operations(self) -> Operations:
        return operations_of(self.client)

    def drive(self, steps: Steps[T]) -> T:
        return self.operations.run(steps)

    async def drive_async(self, steps: Steps[T]) -> T:
        return await self.operations.run_async(steps)

    def identify(self, what: object, formerly: object = None) -> Identity:
        """The call's identity. `what` tells it from the task's other calls of its tool."""
        return Identity.of_tool(
            self.operations.transport.scope, self.call.fields.get("task_id"), self.call.tool, what, formerly
        )

    def ask(self, packet_id: str) -> Steps[Status]:
        return ask_once(self.operations, packet_id, lambda: self.call.packet(packet_id))

    def run(self, packet_id: str, body: Run, *, id_covers_params: bool = False) -> Steps[Ran]:
        """Ask about the call, and run it if approved, or raise Parked or NotPerformed.

        A call whose parameters have changed since it was asked is stale.
        """
        return (yield from self._act_on((yield from self.ask(packet_id)), packet_id, body, id_covers_params))

    def run_next(self, identity: Identity, body: Run, wait: float = 0) -> Steps[Ran]:
        """Ask about or run the call's latest attempt, for a model that just makes the call again.

        The next attempt starts once the model has been told how this one ended.
        """
        deadline = time.monotonic() + wait
        identity, number = yield from self._latest_attempt(identity)
        gate = first = replace(self, call=replace(self.call, identity=identity.name))
        while True:
            packet_id = identity.attempt(number)
            status = yield from gate.ask(packet_id)
            is_outdated = yield from self._drop_if_outdated(status, packet_id)
            if not is_outdated and (ran := (yield from self._await_news(status, packet_id, body, deadline))):
                return ran
            gate = replace(self, call=(yield from first._asked_again(identity, status)))
            number += 1

    def perform(self, packet_id: str, body: Run) -> Steps[Effect]:
        """Run the call through the ledger alone, for a framework that parks and refuses in its own way."""
        status = (yield from self.operations.stored_status(packet_id)) if self.fields_for else None
        performance = self._performance(packet_id, self.call.params, status)
        return (yield from performance.steps(body, self.reconcile, self.still_valid))

    def abandon(self, packet_id: str) -> Steps[None]:
        """Take the question back, or give up its approval."""
        operations = self.operations
        status = yield from operations.status(packet_id)
        if status and status.status == State.PENDING:
            status = yield from operations.withdraw(packet_id)
        if status and status.approved:
            yield from self._performance(packet_id, None).steps(_never, None, _never)

    def _performance(
        self, packet_id: str, params: Mapping[str, Any] | None, status: Status | None = None
    ) -> Execution:
        claim: dict[str, Any] = {} if self.call.needs_review else {"unasked": True}
        if self.fields_for and status and status.edited and status.params is not None:
            fields = self.fields_for(status.params)
            claim |= {name: fields[name] for name in ("category", "reversible") if name in fields}
        operations, tool = self.operations, self.call.tool
        return Execution(operations, packet_id, self.lease, tool, params, None, claim, self.secrets)

    def _drop_if_outdated(self, status: Status, packet_id: str) -> Steps[bool]:
        """Drop a packet that was asked under another `plan_version`, and say if so. A refusal stands."""
        if status.plan_version in (None, self.call.fields.get("plan_version")):
            return False
        if status.status == State.PENDING:
            status = yield from self.operations.withdraw(packet_id)
            if status.outcome == Outcome.WITHDRAWN:
                return True
        if not status.approved:
            return False
        effect = yield from self._performance(packet_id, None).steps(_never, None, _never)
        return effect.state in (Phase.STALE, NOT_YET)

    def _await_news(self, status: Status, packet_id: str, body: Run, deadline: float) -> Steps[Ran | None]:
        """Wait for a decision and act on it. The end of a pause gives the decision a new revision."""
        while True:
            try:
                return (yield from self._news_of(status, packet_id, body))
            except Parked as parked:
                if parked.state != NOT_YET:
                    raise
                why = parked.why if parked.revision else why_undecided(status)
                later = CallAgainLater(packet_id, why=why, revision=parked.revision)
            try:
                left = max(deadline - time.monotonic(), 0)
                status = yield from self.operations.wait(packet_id, left, later.revision or -1)
            except WaitTimeout:
                raise later from None

    def _news_of(self, status: Status, packet_id: str, body: Run) -> Steps[Ran | None]:
        """Act on a status. Returns None if this question is over, and the model knows."""
        tell = self.operations.tell
        try:
            ran = yield from self._act_on(status, packet_id, body, id_covers_params=True)
        except NotPerformed as refusal:
            if status.decided_at is None:
                raise
            was_told = yield from tell(packet_id)
            if not was_told and is_stale_for(refusal.effect, Reason.NEEDS_A_PERSON):
                return None
            is_by_a_rule = (
                status.source == Source.RULE
            )  # asking again troubles nobody, and the rule may have gone
            if was_told and (
                refusal.can_ask_again or is_by_a_rule or utc_now() > status.decided_at + REFUSAL_STANDS
            ):
                return None
            raise
        if ran.is_replay:
            notice = f"{ALREADY_RAN} {ran.notice}".strip()
            return None if (yield from tell(packet_id)) else replace(ran, notice=notice)
        with suppress(Unreachable):  # the result matters more
            yield from tell(packet_id)
        return ran

    def _latest_attempt(self, identity: Identity) -> Steps[tuple[Identity, int]]:
        number = 1
        # Without the service, Redis still knows the last week's attempts, and may know one that is queued.
        with suppress(Unreachable):
            identity = yield from identity.as_stored(self.operations)
            number = identity.number_of((yield from self.operations.latest_of(identity.name))[0])
        while (yield from self.operations.status(identity.attempt(number + 1))):
            number += 1
        return identity, number

    def _asked_again(self, identity: Identity, last: Status) -> Steps[Call]:
        call = replace(self.call, follows=last.id if last.reviewer_question else None)
        _, has_run = yield from self.operations.latest_of(identity.name)
        return as_a_repeat(call) if has_run else call

    def _act_on(self, status: Status, packet_id: str, body: Run, id_covers_params: bool) -> Steps[Ran]:
        call = self.call
        if status.status in (State.PENDING, State.QUEUED):
            raise Parked(packet_id, why=why_undecided(status) if status.status == State.QUEUED else "")
        if not (status.approved or status.outcome == Outcome.UNASKED):
            effect = Effect(id=packet_id, state=NOT_APPROVED)
            raise not_performed(call.tool, status, effect)
        performance = self._performance(packet_id, None if id_covers_params else call.params, status)
        effect = yield from performance.steps(body, self.reconcile, self.still_valid)
        if effect.state in _NO_EFFECT:
            raise not_performed(call.tool, status, effect)
        if effect.state == NOT_YET:
            raise Parked(packet_id, why=why_paused(effect), revision=status.revision)
        if effect.state != Phase.COMMITTED:
            raise Parked(packet_id, effect.state)
        is_replay = not performance.has_returned
        return Ran(status, effect, is_replay, notice_for(call, effect, is_replay))


def ask_once(operations: Operations, packet_id: str, packet: Callable[[], object]) -> Steps[Status]:
    """Return a packet's status, sending the packet only if Redis doesn't know it or it was invalid.

    A decided packet, sent again, would wake the worker again.
    """
    status = yield from operations.status(packet_id)
    if status is None or (status.status == State.INVALID and not was_woken_by_a_refusal()):
        status = yield from operations.ask(packet())
    if any(problem.code == ErrorCode.ID_TAKEN for problem in status.errors):
        # Redis has forgotten the packet, and its wording has changed since. The database still has it.
        status = (yield from operations.stored_status(packet_id)) or status
    if status.status == State.QUEUED:
        # It may be an old packet whose status has expired, with no decision left to come.
        note_missed_receipt(packet_id)
    return status


def idempotency_key() -> str:
    """Inside an approved tool, the key to pass to the other system. `reconcile` gets the same one."""
    if (key := _key.get(None)) is None:
        raise AsklaterError("Only a tool call that a reviewer approved has an idempotency key.")
    return key


@contextmanager
def with_idempotency_key(key: str) -> Iterator[None]:
    token = _key.set(key)
    try:
        yield
    finally:
        _key.reset(token)


def _never(*arguments: object) -> bool:
    return False
