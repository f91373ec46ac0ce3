"""A packet together with what has happened to it."""

import json
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from asklater.domain.config import Config
from asklater.domain.effects import EffectState, Ledger
from asklater.domain.limits import beyond_limits
from asklater.domain.packet import RETURNED_FIELDS, Packet
from asklater.domain.risk import Risk, assess, rank
from asklater.domain.rules import Decision, approves, question_key
from asklater.domain.status import Source, State
from asklater.domain.text import canonical, content_key
from asklater.domain.times import iso, parse_duration
from asklater.domain.unreadable import StandIn, stand_in


@dataclass(slots=True)
class Record:
    """One row of `packets`, where the columns are described."""

    seq: int
    id: str
    fingerprint: str
    body: str
    task_id: str
    run_id: str | None
    raised_by: str
    category: str | None
    tool: str | None
    sprint: str
    urgent: bool
    confidence: str
    recommended_key: str
    route: str
    rank: int
    irreversible: bool
    must_escalate: bool
    approvals: int
    raised_at: datetime
    expires_at: datetime
    starts_when_shown: bool
    revision: int
    escalated: bool = False
    charged: bool = False
    budget_remaining: int | None = None
    due_at: datetime | None = None
    shown_at: datetime | None = None
    votes: dict[str, str] | None = None
    outcome: str | None = None
    option_key: str | None = None
    source: str | None = None
    rule: str | None = None
    decided_by: list[str] | None = None
    decided_at: datetime | None = None
    approved: bool = False
    details: dict[str, Any] | None = None
    about_seq: int | None = None
    effect_state: str | None = None
    lease_until: datetime | None = None
    effect: dict[str, Any] | None = None
    resumed: str | None = None
    assignee: str | None = None
    backup_at: datetime | None = None
    bulk: bool | None = None
    other_tab: bool | None = None
    overridden: bool | None = None
    seconds_to_decide: int | None = None
    question_key: str | None = None
    grade: str | None = None
    _packet: Packet | None = field(default=None, init=False, repr=False, compare=False)

    @property
    def packet(self) -> Packet:
        if self._packet is None:
            try:
                self._packet = Packet.model_validate(json.loads(self.body))
            except (ValueError, RecursionError):
                keys = [key for key in (self.recommended_key, self.option_key) if key is not None]
                known = {"id": self.id, "task_id": self.task_id, "raised_by": self.raised_by}
                self._packet = stand_in(
                    self.body, keys, self.pending, reversible=not self.irreversible, **known
                )
        return self._packet

    @packet.setter
    def packet(self, parsed: Packet) -> None:
        self._packet = parsed

    @property
    def unreadable(self) -> bool:
        return isinstance(self.packet, StandIn)

    @property
    def document(self) -> dict[str, Any]:
        """The packet as its agent sent it."""
        return self.packet.model_dump(exclude_unset=True) if self.unreadable else dict(json.loads(self.body))

    @property
    def content_key(self) -> str:
        """The same for the same content, key order and spacing aside. It outlasts pruning."""
        return str(self.detail("pruned") or content_key(self.document))

    @property
    def pruned(self) -> bool:
        return self.detail("pruned") is not None

    @property
    def pending(self) -> bool:
        return self.outcome is None

    @property
    def risk(self) -> Risk:
        return Risk(frozenset(), self.irreversible, self.must_escalate, self.route, self.approvals)

    @property
    def params(self) -> dict[str, Any]:
        """The action's parameters as they stand: a reviewer's edit, or else the agent's."""
        proposed = self.packet.action.params if self.packet.action else {}
        return dict(self.detail("params", proposed))

    @property
    def changes(self) -> dict[str, tuple[Any, Any]]:
        """Each parameter that a reviewer edited, before and after."""
        proposed = self.packet.action.params if self.packet.action else {}
        pairs = ((name, proposed.get(name), value) for name, value in self.detail("params", {}).items())
        return {name: (old, new) for name, old, new in pairs if canonical(old) != canonical(new)}

    @property
    def idempotency_key(self) -> str:
        given = self.packet.action.idempotency_key if self.packet.action else None
        return given or f"asklater-{self.fingerprint}"

    @property
    def ledger(self) -> Ledger:
        """A copy: assign it back to keep a change."""
        return Ledger(self.effect_state or EffectState.APPROVED, self.lease_until, **(self.effect or {}))

    @ledger.setter
    def ledger(self, ledger: Ledger) -> None:
        self.effect = dict(vars(ledger))
        self.effect_state, self.lease_until = str(self.effect.pop("state")), self.effect.pop("lease_until")

    def detail(self, name: str, default: Any = None) -> Any:
        return (self.details or {}).get(name, default)

    def tighten(self, config: Config) -> None:
        """Apply today's config where it is stricter than the one at intake."""
        risk = assess(self.packet, config).at_least(self.risk)
        if self.unreadable:
            risk = replace(risk, route=config.route(self.route).name)
        if self.tool and beyond_limits(config, self.tool, self.params):
            risk = replace(risk, must_escalate=True)
        self.irreversible, self.must_escalate = risk.irreversible, risk.must_escalate
        self.route, self.approvals, self.rank = risk.route, risk.approvals, rank(self.packet, risk)

    def deadline_if_shown(self, now: datetime) -> datetime:
        if self.starts_when_shown and self.shown_at is None:
            return min(self.expires_at, now + parse_duration(self.packet.timeout))
        return self.expires_at

    def settle(self, decision: Decision, now: datetime) -> None:
        self.outcome, self.option_key = decision.outcome.value, decision.option_key
        self.source, self.rule = decision.source.value, decision.rule
        self.decided_by, self.decided_at = list(decision.by), now
        # An inquiry's answer goes to the ledger of the packet that it is about, and approves nothing itself.
        self.approved = self.about_seq is None and approves(self.packet, self.risk, decision)
        self.details = decision.details or None
        if decision.source == Source.HUMAN and self.about_seq is None:
            self.overridden = self.option_key != self.recommended_key or bool(self.changes)
            self.seconds_to_decide = max(round((now - self.raised_at).total_seconds()), 0)
            self.question_key = question_key(self.packet)

    def status(self, config: Config, now: datetime) -> dict[str, Any]:
        """As agents read it. `revision` leads, so that Redis can compare two without parsing them."""
        packet = self.packet
        status: dict[str, Any] = {
            "revision": self.revision,
            "id": self.id,
            "task_id": self.task_id,
            "status": State.PENDING if self.pending else State.RESOLVED,
            "expires_at": iso(self.expires_at),
            "budget_remaining": self.budget_remaining,
        }
        if self.decided_at is None:
            status["next_digest_at"] = iso(config.route(self.route).digest.schedule.next_after(now))
        else:
            status |= {
                "outcome": self.outcome,
                "option_key": self.option_key,
                "source": self.source,
                "decided_by": self.decided_by,
                "decided_at": iso(self.decided_at),
            }
            for name in ("reason_class", "note", "invalidated_steps"):
                if self.detail(name) is not None:
                    status[name] = self.detail(name)
        if self.about_seq is not None:
            status["inquiry"] = True
        if self.tool:
            status |= {"approved": self.approved and not self.unreadable, "tool": self.tool}
            if not self.pending:
                status |= {"params": self.params, "edited": self.detail("params") is not None}
        for name in RETURNED_FIELDS:
            if getattr(packet, name) is not None:
                status[name] = getattr(packet, name)
        return status
