"""The agent's half of `perform`. The service grants each run, and this reports what came of it."""

import inspect
import json
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from asklater.client.errors import ActionFailed, NotStarted, StepRefused, Unreachable
from asklater.client.operations import Operations, encode
from asklater.client.steps import Exchange, RunFunction, Sleep, Steps
from asklater.domain.decision import params_fingerprint
from asklater.domain.ledger import LONGEST_LEASE, MAX_RESULT_BYTES, Effect, EffectStep, StepName
from asklater.domain.masking import Mask
from asklater.domain.phases import Phase
from asklater.domain.status import State, Status
from asklater.domain.text import one_line
from asklater.domain.validation import quote

Run = Callable[[dict[str, Any], str], Any]
Reconcile = Callable[[str], Any]
StillValid = Callable[[], Any] | Callable[[dict[str, Any]], Any]

_LONGEST_WAIT_TO_RECORD = 30
_RETRY_SECONDS = 0.25


@dataclass(frozen=True)
class _Answer:
    effect: Effect
    turn: str | None = None
    run: int = 0


class Execution:
    """One call of `perform`."""

    def __init__(
        self,
        operations: Operations,
        packet_id: str,
        lease: float,
        tool: str | None,
        params: Mapping[str, Any] | None,
        plan_version: str | int | float | None,
        claim: Mapping[str, Any] | None = None,
        secrets: Mapping[str, Any] | None = None,
    ) -> None:
        """Prepare the steps. `claim` has more fields for that step. The service never sees `secrets`."""
        if not 0 < lease <= LONGEST_LEASE:
            raise ValueError(f"lease must be above 0 and at most {LONGEST_LEASE} seconds")
        self._operations, self._id, self._lease = operations, packet_id, lease
        self._last_run = 0
        self.has_returned = False  # the function ran in this call, to its end
        self._message = {"id": packet_id, "holder": uuid.uuid4().hex, "lease": lease}
        self._meant = {
            "tool": tool,
            "params_fingerprint": None if params is None else params_fingerprint(dict(params)),
            "plan_version": plan_version,
        } | dict(claim or {})
        self._secrets = secrets or {}

    def steps(self, run: Run, reconcile: Reconcile | None, still_valid: StillValid | None) -> Steps[Effect]:
        answer = yield from self._ask_for_turn("claim")
        while True:
            if answer.turn == "reconcile":
                self._last_run = answer.run
                answer = yield from self._reconcile(answer.effect, reconcile)
            elif answer.turn == "run" and answer.run > self._last_run:
                if still_valid and not (yield from self._is_still_valid(answer.effect, still_valid)):
                    why = "The agent found that things had changed."
                    return (yield from self._record(answer.effect, "stale", Phase.STALE, why)).effect
                earlier_run, self._last_run = self._last_run, answer.run
                try:
                    answer = yield from self._run(answer.effect, run)
                except NotStarted:
                    self._last_run = earlier_run
                    yield from self._record(answer.effect, "release", Phase.APPROVED)
                    raise
            elif answer.effect.state == Phase.APPROVED:
                # Meanwhile the runner handed its grant back, or a person said to run it again.
                answer = yield from self._ask_for_turn("claim")
            else:
                return answer.effect

    def _run(self, effect: Effect, run: Run) -> Steps[_Answer]:
        try:
            result = yield self._call(run, deepcopy(effect.params), effect.idempotency_key)
        except NotStarted:
            raise
        except ActionFailed as error:
            return (yield from self._record(effect, "fail", Phase.FAILED, self._told("run", error)))
        except Exception as error:
            return (yield from self._record(effect, "unclear", Phase.RECONCILING, self._told("run", error)))
        self.has_returned = True
        answer = yield from self._record(effect, "commit", Phase.COMMITTED, result=_storable(result))
        return _Answer(answer.effect.model_copy(update={"result": result}))

    def _reconcile(self, effect: Effect, reconcile: Reconcile | None) -> Steps[_Answer]:
        found, why = None, "The agent has no way to check."
        if reconcile:
            try:
                found = yield self._call(reconcile, effect.idempotency_key)
                why = "The agent's check couldn't tell."
            except Exception as error:
                why = self._told("reconcile", error)
        # Nothing but False may lead to a second run.
        if found is False:
            return (yield from self._ask_for_turn("absent"))
        if found is True:
            return (yield from self._record(effect, "commit", Phase.COMMITTED))
        return (yield from self._record(effect, "unknown", Phase.RECONCILING, why))

    def _is_still_valid(self, effect: Effect, still_valid: StillValid) -> Steps[bool]:
        arguments = [deepcopy(effect.params)] if _takes_an_argument(still_valid) else []
        try:
            return bool((yield self._call(still_valid, *arguments)))
        except Exception:
            yield from self._release()
            raise

    def _ask_for_turn(self, step: StepName) -> Steps[_Answer]:
        """Ask the service for a `turn`, and again if the grant was so slow that it may have lapsed."""
        try:
            for _ in range(3):
                asked_at = time.monotonic()
                if (answer := (yield from self._send(step, **self._meant))) is None:
                    break
                if answer.turn is None or time.monotonic() - asked_at < self._lease / 2:
                    return answer
                step = "claim"
        except Unreachable:
            yield from self._release()
            raise
        yield from self._release()
        raise Unreachable(
            f"The service didn't answer in time, so this call starts nothing for {quote(self._id)}. "
            "Check that `asklater serve` runs, then call perform again."
        )

    def _release(self) -> Steps[None]:
        """Give up the run, so that a service that grants it later learns that nobody began it."""
        with suppress(Unreachable):
            yield from self._operations.transport.make(self._entry("release"))

    def _record(
        self,
        effect: Effect,
        step: StepName,
        state: Phase,
        reason: str | None = None,
        result: Any = None,
    ) -> Steps[_Answer]:
        """Report an outcome to the service.

        `state` is what the step leads to, for when Redis has it and the service hasn't answered.
        """
        give_up_at = time.monotonic() + min(self._lease, _LONGEST_WAIT_TO_RECORD)
        while True:
            try:
                answer = yield from self._send(step, reason=reason, result=result)
                return answer or _Answer(effect.model_copy(update={"state": state.value, "reason": reason}))
            except Unreachable as outage:
                if time.monotonic() >= give_up_at:
                    why = f"The outcome ({step}) couldn't be recorded, so call perform again. {outage}"
                    state = Phase.RECONCILING
                    # Redis may have it after all, and then no lease runs out to wake the branch.
                    note_missed_receipt(self._id)
                    return _Answer(effect.model_copy(update={"state": state.value, "reason": why}))
            yield Sleep(_RETRY_SECONDS)

    def _send(self, step: StepName, **more: Any) -> Steps[_Answer | None]:
        message = self._message | {"step": step, "run": self._last_run} | more
        receipt = yield from self._operations.send("effect", EffectStep, message)
        if receipt.errors:
            text = f"Can't perform {quote(self._id)}. {'; '.join(map(str, receipt.errors))}"
            raise StepRefused(text, [problem.code for problem in receipt.errors])
        if receipt.status != State.ACCEPTED:
            return None
        extra = receipt.model_extra or {}
        return _Answer(Effect(id=self._id, **extra["effect"]), extra.get("turn"), extra.get("run", 0))

    def _entry(self, step: StepName) -> Exchange:
        message = self._message | {"step": step, "run": self._last_run}
        return self._operations.transport.exchange_for("effect", json.dumps(message).encode())

    def _call(self, function: Callable[..., Any], *arguments: Any) -> RunFunction:
        return RunFunction(function, arguments, self._entry("renew"), self._lease / 4)

    def _told(self, name: str, error: Exception) -> str:
        """Describe an error in a line. It is masked before it is cut, as half a token can't be found."""
        text = f"{name} raised {type(error).__name__}: {error}"[:10_000].encode(errors="replace").decode()
        return one_line(Mask((), self._secrets).prose(text), 300).rstrip(".: ") + "."


def _storable(result: Any) -> Any:
    """Return the result, or None if it can't be stored, since the commit matters more."""
    raw, parsed = encode(EffectStep, {"id": "-", "step": "commit", "holder": "-", "result": result}, "effect")
    return result if raw and len(raw) <= MAX_RESULT_BYTES and not parsed.errors else None


def _takes_an_argument(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind()
    except TypeError:
        return True
    except ValueError:  # a builtin with no signature
        pass
    return False


_handling: ContextVar[tuple[Status, list[str]] | None] = ContextVar("asklater_handling", default=None)


@contextmanager
def handling(decision: Status) -> Iterator[list[str]]:
    """Mark a block as handling a decision, and yield the ids whose receipts it or its asyncio tasks miss."""
    missed: list[str] = []
    token = _handling.set((decision, missed))
    try:
        yield missed
    finally:
        _handling.reset(token)


def note_missed_receipt(packet_id: str) -> None:
    """Note that the handler parks without the service's receipt, so that nothing may wake it.

    Not an exception, because a handler may catch `Parked`, and `perform` returns a state.
    """
    if current := _handling.get():
        current[1].append(packet_id)


def was_woken_by_a_refusal() -> bool:
    """Whether an invalid status woke this handler. Resending the packet would then wake it for ever."""
    current = _handling.get()
    return current is not None and current[0].status == State.INVALID
