"""What another policy would have done with the same packets, in the same order."""

from collections import Counter, deque
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from asklater.domain.answers import OPEN_ENDED_REASONS
from asklater.domain.config import Config
from asklater.domain.decision import Decision, action_key, approves, question_key, remaining_budget
from asklater.domain.history import StandingAnswer, scopes_of
from asklater.domain.judge import History, Wait, judge
from asklater.domain.reasons import Reason
from asklater.domain.record import Record
from asklater.domain.risk import Risk
from asklater.domain.rules.model import Allowance
from asklater.domain.status import Outcome, Source
from asklater.domain.times import parse_duration

REFUSED = "refused"  # by a tool's limits, so that the agent gets no decision at all

_PRECEDENT = Decision(Outcome.REJECTED, Source.PRECEDENT, Reason.OTHER, detail="rejected before")


@dataclass(frozen=True)
class Automatic:
    """How a packet would have ended without a person."""

    source: str
    rule: str
    outcome: str = REFUSED
    option_key: str | None = None
    approved: bool = False


@dataclass
class Comparison:
    """What another policy would change. The names are public: `asklater replay --json` prints them."""

    packets: int = 0
    interrupts_before: int = 0
    interrupts_after: int = 0
    saved_by: Counter[str] = field(default_factory=Counter)
    added_by: Counter[str] = field(default_factory=Counter)
    refused: int = 0
    overrides: int = 0
    overrides_lost: int = 0
    unapproved_actions_run: int = 0
    other_answers_changed: int = 0
    defaults_changed: int = 0


class Replay:
    """A replay under another config, which is told what happened, in order.

    It keeps budgets and precedents, and only the last lost overrides.
    """

    def __init__(self, config: Config, most_listed: int) -> None:
        self.comparison = Comparison()
        self.lost: deque[tuple[Record, Automatic]] = deque(maxlen=most_listed)
        self._config = config
        self._tasks: Counter[str] = Counter()
        self._runs: Counter[str] = Counter()
        self._waiting: dict[int, bool] = {}  # packet -> whether it holds budget
        self._rejected: set[str] = set()
        self._allowances: dict[int, StandingAnswer] = {}
        self._uses: Counter[tuple[str, str]] = Counter()
        self._standing: dict[tuple[str, str], StandingAnswer] = {}

    def raised(self, record: Record, at: datetime) -> None:
        if record.question.about_seq is not None:  # no policy keeps an inquiry from a person
            self._waiting[record.seq] = False
            return
        if record.outcome == Outcome.UNASKED:
            return
        self.comparison.packets += 1
        if record.outcome == Outcome.WITHDRAWN and not record.review.escalated:  # its task had been cancelled
            return
        fate = self._fate(record, at)
        if isinstance(fate, Wait):
            self._spend(record, (fate.reason is Reason.WITHIN_BUDGET))
            if record.review.escalated:
                self._waiting[record.seq] = fate.reason is Reason.WITHIN_BUDGET
        if record.outcome != Outcome.WITHDRAWN:
            self._compare(record, fate)

    def resolved(self, record: Record) -> None:
        """Take in an end that came after intake. It matters only if the packet still waits in the replay."""
        if (charged := self._waiting.pop(record.seq, None)) is None:
            return
        if record.outcome == Outcome.WITHDRAWN and record.review.shown_at is None:
            self._spend(record, -charged)
        reason = record.decision and record.decision.reason_class
        is_final = record.outcome == Outcome.REJECTED and reason not in OPEN_ENDED_REASONS
        if is_final and (key := _action_key(record, record.params)):
            self._rejected.add(key)

    def rule_began(self, rule: StandingAnswer) -> None:
        if rule.terms:
            self._allowances[rule.seq] = rule
        else:
            self._standing[rule.route, rule.question_key] = rule

    def rule_ended(self, rule: StandingAnswer) -> None:
        self._allowances.pop(rule.seq, None)
        self._standing = {key: each for key, each in self._standing.items() if each.seq != rule.seq}

    def _spend(self, record: Record, units: int) -> None:
        task, run = record.question.spenders
        self._tasks[task] += units
        if run is not None:
            self._runs[run] += units

    def _fate(self, record: Record, at: datetime) -> Wait | Automatic:
        if record.question.pruned and (was := record.decision) and was.source == Source.RULE:
            # Rules can't be weighed again without the call's parameters.
            return Automatic(was.source, was.rule, was.outcome, was.option_key, was.approved)
        config, new = self._config, record.as_new(self._config)
        task, run = record.question.spenders
        run_spent = None if run is None else self._runs[run]
        history = History(
            budget_left=remaining_budget(config.escalation_policy.budget, self._tasks[task], run_spent),
            rejection=_PRECEDENT if _action_key(record) in self._rejected else None,
            standing_answer=self._standing_answer(record, new.risk, at),
            allowances=self._allowances_of(new, at),
            uses=lambda rule: self._uses[task, rule.key],
            follows="a reviewer's question" if record.review.is_follow_up else None,
        )
        match ruling := judge(new, config, history, at):
            case Wait():
                return ruling
            case Decision():
                self._uses.update((task, key) for key in ruling.used_rules)
                approved = approves(record.packet, new.risk, ruling)
                return Automatic(ruling.source, ruling.words, ruling.outcome, ruling.option_key, approved)
        return Automatic(REFUSED, ruling.words)

    def _allowances_of(self, record: Record, at: datetime) -> list[Allowance]:
        self._allowances = {seq: each for seq, each in self._allowances.items() if each.expires_at > at}
        scopes = scopes_of(record) if self._allowances else ()
        return [
            Allowance(number=each.seq, by=each.accepted_by, **each.terms["rule"])
            for each in self._allowances.values()
            if each.terms and each.question_key in scopes and each.route == record.risk.route
        ]

    def _standing_answer(self, record: Record, risk: Risk, at: datetime) -> Decision | None:
        if not self._standing:
            return None
        rule = self._standing.get((risk.route, record.question.question_key or question_key(record.packet)))
        lifetime = parse_duration(self._config.learning.standing_answer_lifetime)
        if rule is None or rule.accepted_at + lifetime <= at:
            return None
        return Decision(
            Outcome.OPTION,
            Source.STANDING_ANSWER,
            Reason.STANDING_ANSWER,
            rule.option_key,
            detail=str(rule.seq),
        )

    def _compare(self, record: Record, fate: Wait | Automatic) -> None:
        counts, decision = self.comparison, record.decision
        counts.interrupts_before += record.review.escalated
        counts.overrides += bool(decision and decision.overridden)
        if isinstance(fate, Wait):
            counts.interrupts_after += 1
            if not record.review.escalated:
                counts.added_by[
                    "within_budget" if (fate.reason is Reason.WITHIN_BUDGET) else "must_escalate"
                ] += 1
            return
        counts.refused += fate.source == REFUSED
        if record.review.escalated:
            counts.saved_by[fate.source] += 1
        if decision is None or _ends_alike(record, fate):
            return
        if decision.overridden:
            counts.overrides_lost += 1
            self.lost.append((record, fate))
        elif decision.source == Source.HUMAN:
            counts.other_answers_changed += 1
        else:
            counts.defaults_changed += 1
        if decision.source in (Source.HUMAN, Source.PRECEDENT):
            counts.unapproved_actions_run += fate.approved and (not record.approved or bool(record.changes))


def _action_key(record: Record, edited: dict[str, Any] | None = None) -> str | None:
    return (
        pruned.action_key
        if (pruned := record.question.pruned)
        else action_key(record.packet, record.question.key, edited)
    )


def _ends_alike(record: Record, fate: Automatic) -> bool:
    """Whether the automatic end matches the real one.

    An option is the same whether it was chosen or taken as the safe one. No default repeats an edit.
    """
    if record.changes or (record.option_key, record.approved) != (fate.option_key, fate.approved):
        return False
    return record.option_key is not None or record.outcome == fate.outcome
