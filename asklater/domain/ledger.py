"""The ledger of an approved action: the steps that move it, and the kinds of unfinished work."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from asklater.domain.packet import Id, InboxMessage, PlanVersion
from asklater.domain.phases import UNDER_WAY, Phase
from asklater.domain.reasons import Explained

# After this many runs that left no trace, or this many lost leases, trying again is no use.
MOST_SETBACKS = 5
LONGEST_LEASE = 86_400
MAX_RESULT_BYTES = 16_384

# What `perform` says of an action whose packet is in no phase of the ledger.
NOT_YET, NOT_APPROVED = "pending", "not_approved"


class Resumed(StrEnum):
    """How a decision's handler fared."""

    OK = "ok"
    AFTER_ERRORS = "after_errors"
    DEAD_LETTER = "dead_letter"
    RETRYING = "retrying"


class Effect(BaseModel):
    """What `perform` returns. `state` is a plain string, because later releases may add values."""

    model_config = ConfigDict(extra="allow", frozen=True)

    id: str
    state: str
    params: dict[str, Any] | None = None
    edited: bool = False
    idempotency_key: str | None = None
    result: Any = None
    reason: str | None = None
    cause: str | None = None  # of a stale one, for programs
    question_id: str | None = None


StepName = Literal[
    "claim",
    "renew",
    "release",
    "stale",
    "commit",
    "fail",
    "unclear",
    "absent",
    "unknown",
    "resumed",
    "gave_up",
]


class EffectStep(InboxMessage):
    """The `effect` message. Any of them may arrive twice, or late."""

    id: Id = Field(description="The id of the packet")
    step: StepName = Field(description="What happened; the Python client sends these")
    holder: Id = Field(description="Names one call of perform, or a worker's group")
    run: Annotated[int, Field(ge=0, le=1_000_000)] = 0  # the last one that the holder began or looked into
    lease: Annotated[float, Field(gt=0, le=LONGEST_LEASE)] = 60
    tool: str | None = None
    params_fingerprint: str | None = None
    plan_version: PlanVersion | None = None
    result: Any = None
    reason: str | None = None
    unasked: bool = False  # the caller knows that nobody was asked
    category: Id | None = Field(None, description="In a claim: that of the call as a reviewer edited it")
    reversible: bool | None = Field(None, description="In a claim: the same, for whether it can be undone")
    revision: Annotated[int, Field(ge=0, le=2**31 - 1)] | None = None  # in a worker's report


@dataclass
class Ledger:
    """The record of one action's runs."""

    state: Phase = Phase.APPROVED
    lease_until: datetime | None = None
    runs: int = 0  # granted so far; the number fences off messages about earlier ones
    runner: str | None = None  # who was granted the latest run, and may still be in it
    holder: str | None = None  # who has the lease
    absences: int = 0
    lapses: int = 0
    reason: str | None = None
    cause: str | None = None  # the `Reason` for which the service found it stale
    result: Any = None
    question_id: str | None = None
    is_awaited: bool = False  # a caller was turned away, and must be woken when this is over
    is_held_back: bool = False  # the same, by a pause

    def turn_of(self, holder: str) -> str | None:
        if self.holder != holder:
            return None
        return "run" if self.state == Phase.EXECUTING else "reconcile"

    def advance(
        self, step: EffectStep, now: datetime, obstacle: Explained | None, is_paused: bool = False
    ) -> None:
        """Move the ledger by one step. `obstacle` says why the approval no longer covers a run, if so."""
        is_runner = step.holder == self.runner
        is_reconciler = (self.turn_of(step.holder), self.runs) == ("reconcile", step.run)
        has_begun = step.run == self.runs
        is_free = self.lease_until is None or self.lease_until <= now or self.holder == step.holder
        match step.step:
            case "claim" if self.state == Phase.APPROVED:
                self._grant_run(step, now, obstacle, is_paused)
            case "claim" | "renew" if is_runner and self.state in UNDER_WAY:
                # It is alive after all, so nobody may conclude that its call never happened.
                self._hold(Phase.EXECUTING, step, now)
            case "claim" | "renew" if self.state in UNDER_WAY and is_free:
                if step.step == "claim" or self.holder == step.holder:
                    self._hold(Phase.RECONCILING, step, now)
            case "release" if is_runner and not has_begun and self.state in UNDER_WAY:
                # Once a person has been asked, only their answer allows a run.
                self.rest(Phase.APPROVED, step.reason)
            case "stale" if is_runner and not has_begun:
                self.rest(Phase.STALE, step.reason)
            case "commit" if 0 < step.run <= self.runs and self.state != Phase.COMMITTED:
                # However late it comes, this is the truth.
                self.rest(Phase.COMMITTED)
                self.result = step.result
            case "fail" if is_runner and has_begun:
                self.rest(Phase.FAILED, step.reason)
            case "unclear" if is_runner and has_begun and self.state in UNDER_WAY:
                # Whatever another has seen so far, it saw before this call was over.
                self._hold(Phase.RECONCILING, step, now)
                self.runner, self.reason = None, step.reason
            case "absent" if is_reconciler:
                self.absences += 1
                if self.absences < MOST_SETBACKS:
                    self._grant_run(step, now, obstacle, is_paused)
                else:
                    self.rest(Phase.FAILED, f"{self.absences} runs had no effect. {self.reason or ''}")
            case "unknown" if is_reconciler:
                self._let_go(Phase.ESCALATED)
                self.reason = " ".join(filter(None, [self.reason, step.reason]))
        # Nobody reads the answer to a renewal or a release.
        if self.state in UNDER_WAY and self.holder != step.holder and step.step not in ("renew", "release"):
            self.is_awaited = True

    def lapse(self) -> None:
        """Record that the lease ran out, which wakes the branch."""
        self.lapses, self.is_awaited = self.lapses + 1, False
        self._let_go(Phase.RECONCILING if self.lapses < MOST_SETBACKS else Phase.ESCALATED)
        self.reason = self.reason or "The worker stopped before it reported an outcome."

    def rest(self, state: Phase, reason: str | None = None) -> None:
        self._let_go(state)
        self.runner, self.reason, self.cause = None, reason, None

    def go_stale(self, obstacle: Explained) -> None:
        self.rest(Phase.STALE, obstacle.words)
        self.cause = obstacle.reason

    def _grant_run(
        self, step: EffectStep, now: datetime, obstacle: Explained | None, is_paused: bool
    ) -> None:
        self.is_held_back = is_paused and not obstacle
        if obstacle:
            self.go_stale(obstacle)
        elif is_paused:
            self.rest(Phase.APPROVED)
        else:
            self._hold(Phase.EXECUTING, step, now)
            self.runs, self.runner, self.reason = self.runs + 1, step.holder, None

    def _hold(self, state: Phase, step: EffectStep, now: datetime) -> None:
        self.state, self.holder, self.lease_until = state, step.holder, now + timedelta(seconds=step.lease)

    def _let_go(self, state: Phase) -> None:
        self.state, self.holder, self.lease_until = state, None, None


class Unfinished(StrEnum):
    """The kinds of unfinished work, most pressing first. The values are stored, and public."""

    STALE = "stale"
    DEAD_LETTER = "dead_letter"
    UNRUN = "unrun"  # approved, and its agent is known to use `perform`
    NO_WORKER = "no_worker"  # stored from the decision on, and reported only while no worker is there
