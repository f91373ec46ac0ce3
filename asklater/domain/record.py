"""A packet together with what has happened to it, in parts that follow its life."""

import json
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple, Self

from typing_extensions import TypeVar

from asklater.domain.config import Config
from asklater.domain.decision import Decision, action_key, approves, first_deadline, question_key
from asklater.domain.keys import agent_of, spenders
from asklater.domain.ledger import Ledger, Resumed, Unfinished
from asklater.domain.limits import beyond_limits
from asklater.domain.packet import RETURNED_FIELDS, Packet, labels_in, packet_key
from asklater.domain.phases import Phase
from asklater.domain.reasons import Reason
from asklater.domain.risk import Risk, assess
from asklater.domain.status import Outcome, Source, State
from asklater.domain.stored_packet import StandIn, is_crowded, read_lately, read_packet, stand_in
from asklater.domain.text import canonical, cut, slug
from asklater.domain.times import iso, parse_duration

_HELD_BACK = {Reason.OVER_QUOTA: "quota", Reason.PAUSED: "pause"}
_NO_WORKERS_PIPELINE = "asklater/keys"


class Pruned(NamedTuple):
    """What still tells a packet and its call from others, once their text is gone."""

    content_key: str
    action_key: str | None


@dataclass(slots=True)
class Question:
    """What the agent asked, as it was filed."""

    body: str  # as the agent sent it
    fingerprint: str  # of those bytes
    task_id: str
    run_id: str | None
    raised_by: str
    raised_at: datetime
    category: str | None
    tool: str | None
    sprint: str  # as the packet or its task names it, or else by the calendar
    urgent: bool
    confidence: str
    recommended_key: str  # or, for a call without a recommendation, the one that runs it
    about_seq: int | None = None  # in an inquiry: the packet whose action ended unclearly
    question_key: str | None = None  # set by a person's answer, and by pruning
    key: str | None = None  # the name of the key that raised it; None through Redis
    identity: str | None = None  # of its call, if that runs through the ledger
    pruned: Pruned | None = None

    @property
    def spenders(self) -> tuple[str, str | None]:
        return spenders(self.key, self.task_id, self.run_id)

    @property
    def agent(self) -> str:
        return agent_of(self.key, self.raised_by)


@dataclass(frozen=True, slots=True)
class Edit:
    """A reviewer's changes to an action. `params` have been checked, and are None if they are the agent's."""

    params: dict[str, Any] | None = None
    invalidated_steps: tuple[str, ...] = ()
    by: str | None = None
    number: int = 0  # how many edits there have been


@dataclass(frozen=True, slots=True)
class Held:
    """A choice that can still be taken back. Its packet is pending, and its agent has heard nothing."""

    decision: Decision
    as_edited: bool
    at: datetime
    until: datetime


class Referral(NamedTuple):
    """Why a packet is with its assignee."""

    by: str | None  # who handed it over; None where it answers the assignee's own question
    words: str  # the note, or that question


@dataclass(slots=True)
class Review:
    """A packet's time with people."""

    expires_at: datetime
    starts_when_shown: bool
    escalated: bool = False  # it waited for a person
    charged: bool = False  # it holds a unit of budget
    budget_remaining: int | None = None
    due_at: datetime | None = None  # when a reviewer should first have seen it
    shown_at: datetime | None = None
    votes: dict[str, str] | None = None  # reviewer -> option key, where several must agree
    edit: Edit = Edit()
    assignee: str | None = None  # the reviewer to whom it was handed
    backup_at: datetime | None = None  # when the backup reviewers were told, and could first decide
    other_tab: bool | None = None  # a reviewer couldn't decide from the card alone
    held: Held | None = None
    undone: bool = False  # a choice was taken back, so silence gives the safe outcome
    referral: Referral | None = None
    extensions: int = 0  # how often a reviewer has asked for more time
    is_follow_up: bool = False
    followed_by: str | None = None  # the packet that answers the question with which this one was rejected
    told: bool = False  # its model has heard how it ended, so the same call again is a new question
    by_command: list[str] | None = None  # who answered it from the command line
    awaits_worker: bool = False  # when it was decided, a resume worker could be expected to take it


@dataclass(frozen=True, kw_only=True)
class RecordedDecision(Decision):
    at: datetime
    rule: str  # the reason, as it was worded then
    approved: bool
    overridden: bool | None = None  # this and the next are set only by a person's answer
    seconds_to_decide: int | None = None
    config_version: int | None = None


@dataclass(slots=True, weakref_slot=True)
class Record:
    """A packet and its history. Change its parts, then pass it to `Transaction.save`."""

    seq: int
    id: str
    revision: int
    question: Question
    risk: Risk
    review: Review
    decision: RecordedDecision | None = None
    effect: Ledger | None = None  # from the first try to perform the action
    resumed: str | None = None  # how its handler fared
    resumed_revision: int | None = None  # the latest that a worker is known to be done with
    grade: str | None = None  # right or wrong, in hindsight
    stored: Mapping[str, Any] | None = field(
        default=None, repr=False, compare=False
    )  # its row, if it has one
    _packet: Packet | None = field(default=None, init=False, repr=False, compare=False)

    @classmethod
    def new(
        cls, seq: int, packet: Packet, body: str, fingerprint: str, risk: Risk, at: datetime, config: Config
    ) -> "Record":
        when_shown = (packet.timeout_starts or config.escalation_policy.timeout_starts) == "shown"
        question = Question(
            body,
            fingerprint,
            packet.task_id,
            packet.run_id,
            packet.raised_by,
            at,
            slug(packet.category) if packet.category else risk.main_category,
            packet.action.tool if packet.action else None,
            packet.sprint or config.sprint_at(at),
            bool(packet.urgent),
            packet.confidence,
            packet.recommendation.option_key,
            identity=packet.action.stated_identity if packet.action else None,
        )
        record = cls(
            seq, packet.id, 1, question, risk, Review(first_deadline(packet, at, when_shown), when_shown)
        )
        record._packet = packet
        return record

    @property
    def size(self) -> int:
        return len(self.question.body)

    @property
    def packet(self) -> Packet:
        if self._packet is None:
            asked = self.question
            try:
                if is_crowded(asked.body):
                    return read_lately(asked.body)
                self._packet = read_packet(asked.body)
            except (ValueError, RecursionError):
                keys = [key for key in (asked.recommended_key, self.option_key) if key is not None]
                known = {"id": self.id, "task_id": asked.task_id, "raised_by": asked.raised_by}
                self._packet = stand_in(
                    asked.body, keys, self.pending, reversible=not self.risk.irreversible, **known
                )
        return self._packet

    @property
    def unreadable(self) -> bool:
        return isinstance(self.packet, StandIn)

    @property
    def document(self) -> dict[str, Any]:
        """The packet as its agent sent it."""
        return (
            self.packet.model_dump(exclude_unset=True) if self.unreadable else json.loads(self.question.body)
        )

    @property
    def content_key(self) -> str:
        """A hash of the packet's content, key order and spacing aside. It outlasts pruning."""
        return pruned.content_key if (pruned := self.question.pruned) else packet_key(self.document)

    @property
    def phase(self) -> Phase:
        """Where the packet stands. The database works out the same from its row."""
        if self.decision is None:
            return Phase.CHOSEN if self.review.held else Phase.WAITING
        if not self.decision.approved and self.decision.outcome != Outcome.UNASKED:
            return Phase.CLOSED
        return self.effect.state if self.effect else Phase.APPROVED

    @property
    def pending(self) -> bool:
        """Whether the packet's agent has no decision yet."""
        return self.phase in (Phase.WAITING, Phase.CHOSEN)

    @property
    def waiting(self) -> bool:
        return self.phase is Phase.WAITING

    @property
    def next_deadline(self) -> datetime:
        """When the service next acts by itself. A choice outlives the packet's own deadline."""
        return self.review.held.until if self.review.held else self.review.expires_at

    @property
    def as_chosen(self) -> Self:
        """The record as it will be once any held choice takes effect, for drawing."""
        if (held := self.review.held) is None:
            return self
        preview = copy(self)
        preview.question, preview.review = copy(self.question), copy(self.review)
        preview.resolve(held.decision, held.at, as_edited=held.as_edited)
        return preview

    @property
    def choosers(self) -> set[str]:
        """Who has a choice here that can still be taken back."""
        held = self.review.held
        return {*(held.decision.by if held else self.review.votes or ())} if self.pending else set()

    @property
    def outcome(self) -> str | None:
        return self.decision.outcome if self.decision else None

    @property
    def option_key(self) -> str | None:
        return self.decision.option_key if self.decision else None

    @property
    def approved(self) -> bool:
        return self.decision is not None and self.decision.approved

    @property
    def passed_quietly(self) -> bool:
        """Whether a rule allowed it in its receipt, and no worker or feed is to hear of it."""
        return (
            bool(self.decision and self.decision.reason is Reason.ALLOWED_IN_PASSING) and self.revision == 1
        )

    @property
    def may_run(self) -> bool:
        """Whether the ledger grants its action a run."""
        return self.phase not in (Phase.WAITING, Phase.CHOSEN, Phase.CLOSED)

    @property
    def unfinished(self) -> Unfinished | None:
        """What the packet's agent still owes. An agent that never calls `perform` owes no run."""
        if self.decision is None:
            return None
        if self.resumed in (Resumed.DEAD_LETTER, Resumed.RETRYING):
            return Unfinished.DEAD_LETTER
        if self.phase is Phase.STALE:
            return Unfinished.STALE
        if self.phase is Phase.APPROVED and (self.effect or (self.approved and self.question.identity)):
            return Unfinished.UNRUN
        is_untouched = not (self.resumed or self.effect)
        return Unfinished.NO_WORKER if self.review.awaits_worker and is_untouched else None

    @property
    def labels(self) -> dict[str, str]:
        return labels_in(self.packet.labels) or {}

    @property
    def rank(self) -> int:
        """The place in a digest; the nearest deadline breaks ties."""
        return [self.question.urgent, self.risk.irreversible, self.risk.must_escalate, True].index(True)

    @property
    def params(self) -> dict[str, Any]:
        """The action's parameters as they stand: a reviewer's edit, or else the agent's."""
        edited, action = self.review.edit.params, self.packet.action
        return dict(edited if edited is not None else action.params if action else {})

    @property
    def action_key(self) -> str | None:
        """A key that two packets share if they would run the same call."""
        return action_key(self.packet, self.question.key, self.params)

    @property
    def changes(self) -> dict[str, tuple[Any, Any]]:
        """Each parameter that a reviewer edited, before and after."""
        if (edited := self.review.edit.params) is None:
            return {}
        proposed = self.packet.action.params if self.packet.action else {}
        pairs = ((name, proposed.get(name), edited.get(name)) for name in proposed | edited)
        return {name: (old, new) for name, old, new in pairs if canonical(old) != canonical(new)}

    @property
    def idempotency_key(self) -> str:
        given = self.packet.action.idempotency_key if self.packet.action else None
        return given or f"asklater-{self.question.fingerprint}"

    @property
    def ledger(self) -> Ledger:
        """A copy of the action's ledger, to advance. Assign it to `effect` to keep the change."""
        return replace(self.effect) if self.effect else Ledger()

    def assessed(self, config: Config, params: Mapping[str, Any] | None = None) -> Risk:
        """Return the risk and route that the packet would come in with today, or with these parameters."""
        return assess(self.packet, config, params, self.question.key)

    def risk_under(self, config: Config) -> Risk:
        """Return the packet's risk by today's config, where that is stricter than the one at intake."""
        risk = self.assessed(config, self.review.edit.params).at_least(self.risk)
        if self.unreadable:
            risk = replace(risk, route=config.route(self.risk.route).name)
        if (tool := self.question.tool) and beyond_limits(config, tool, self.params):
            risk = replace(risk, must_escalate=True)
        return risk

    def tighten(self, config: Config, earlier: Config | None = None) -> None:
        """Reassess the risk and route under this config.

        With other reviewers the packet counts as unseen, and their backup hasn't waited for it yet.
        """
        left = (earlier or config).route(self.risk.route)
        self.risk, review = self.risk_under(config), self.review
        route = config.route(self.risk.route)
        if route.name != left.name and (route.channel, route.reviewers) != (left.channel, left.reviewers):
            review.due_at = review.shown_at or review.due_at
            review.shown_at = review.backup_at = None

    def as_new(self, config: Config) -> "Record":
        """Return the record as it would come in under this config, for a replay."""
        new = copy(self)
        new.decision, new.stored, new.risk = None, None, self.assessed(config)
        new.review = Review(self.review.expires_at, self.review.starts_when_shown)
        return new

    def deadline_if_shown(self, now: datetime) -> datetime:
        if self.review.starts_when_shown and self.review.shown_at is None:
            return min(self.review.expires_at, now + parse_duration(self.packet.timeout))
        return self.review.expires_at

    def resolve(
        self, decision: Decision, now: datetime, *, as_edited: bool = False, config_version: int | None = None
    ) -> None:
        """Record the decision. Without `as_edited`, it is about the agent's own parameters."""
        asked, overridden, seconds = self.question, None, None
        chosen_at, self.review.held = self.review.held.at if self.review.held else now, None
        if not as_edited:
            self.review.edit = Edit()
        if decision.source == Source.HUMAN and asked.about_seq is None:
            overridden = decision.option_key != asked.recommended_key or bool(self.changes)
            seconds = max(round((chosen_at - asked.raised_at).total_seconds()), 0)
            asked.question_key = question_key(self.packet)
        # An inquiry's answer goes to the ledger of the packet that it is about, and approves nothing itself.
        approved = asked.about_seq is None and approves(self.packet, self.risk, decision)
        self.decision = RecordedDecision(
            **vars(decision),
            at=now,
            rule=decision.words,
            approved=approved,
            overridden=overridden,
            seconds_to_decide=seconds,
            config_version=config_version,
        )

    def status(self, config: Config, now: datetime) -> dict[str, Any]:
        """Return the status that agents read. `revision` leads, so Redis can compare two without parsing."""
        packet, decision, edit = self.packet, self.decision, self.review.edit
        status: dict[str, Any] = {
            "revision": self.revision,
            "id": self.id,
            "task_id": self.question.task_id,
            "status": State.RESOLVED if decision else State.PENDING,
            "expires_at": iso(self.review.expires_at),
            "budget_remaining": self.review.budget_remaining,
        }
        if decision is None:
            status["next_digest_at"] = iso(config.route(self.risk.route).digest.schedule.next_after(now))
        else:
            status |= {
                "outcome": decision.outcome,
                "option_key": decision.option_key,
                "question": packet.question,
                "chosen": next(
                    (cut(o.description, 200) for o in packet.options if o.key == self.option_key), None
                ),
                "source": decision.source,
                "decided_by": list(decision.by),
                "decided_at": iso(decision.at),
            }
            steps = list(edit.invalidated_steps) or None
            said = {"reason_class": decision.reason_class, "note": decision.note, "invalidated_steps": steps}
            status |= {name: value for name, value in said.items() if value is not None}
        if decision and decision.reason in _HELD_BACK:
            status["held_back"] = _HELD_BACK[decision.reason]
        if self.question.about_seq is not None:
            status["inquiry"] = True
        if self.question.tool:
            status |= {"approved": self.approved and not self.unreadable, "tool": self.question.tool}
            if decision:
                status |= {"params": self.params, "edited": edit.params is not None}
        for name in RETURNED_FIELDS:
            if (value := getattr(packet, name)) is not None:
                status[name] = value
        if packet.labels and (labels := self.labels):
            status["labels"] = labels
        return status

    def status_in_redis(self, config: Config, now: datetime) -> dict[str, Any]:
        """Return the status to keep in Redis.

        For a key's packet, that is only what shows a restored database that it has forgotten a decision.
        """
        if self.question.key is None:
            return self.status(config, now)
        trace = {"revision": self.revision, "id": self.id, "status": State.PENDING}
        ending = {"status": State.RESOLVED, "source": self.decision.source} if self.decision else {}
        return trace | ending | {"pipeline": _NO_WORKERS_PIPELINE}


# For what holds records on their way to people, and then their views.
R = TypeVar("R", bound=Record, default=Record, covariant=True)
