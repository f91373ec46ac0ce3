"""A reviewer's answer. Who may give it, and whether it still counts, is decided here alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from asklater.domain import answers
from asklater.domain.answers import Answer, Choose, Edit, Person, Ref, Reject, Result, Verdict, WriteIn
from asklater.domain.config import Config
from asklater.domain.limits import Conflict, beyond_limits
from asklater.domain.outages import Doubt
from asklater.domain.record import Record
from asklater.domain.risk import assess
from asklater.domain.rules import Decision
from asklater.domain.status import Outcome, Source
from asklater.domain.text import canonical
from asklater.service.context import Context
from asklater.service.review.expiry import expire_overdue
from asklater.service.review.resolution import mark_shown, resolve
from asklater.service.review.reviewers import may_decide
from asklater.storage import audit, doubts, messages, precedents, records

_NEEDS_OPTIONS = Conflict(None, "Several people must agree on this, so choose an option or reject it.")
_TOO_LONG = Conflict(None, f"Write at most {answers.LONGEST_NOTE:,} characters.")
_BLANK = Conflict(None, "The answer is blank.")


def look(context: Context, target: Ref | str, person: Person) -> Result:
    """A packet by its button or its id, and whether this person could decide it now."""
    with context.database.read() as db:
        return check(db, context.config, target, person, context.clock())


def check(db: sa.Connection, config: Config, target: Ref | str, person: Person, now: datetime) -> Result:
    if isinstance(target, Ref):
        record = records.by_seq(db, [target.seq]).get(target.seq)
        if record and Ref.of(record).fingerprint != target.fingerprint:
            record = None
    else:
        record = records.by_id(db, [target]).get(target)
    if record is None:
        return Result(Verdict.UNKNOWN)
    if record.pending:
        record.tighten(config)
    elif record.route not in config.all_routes:
        # A route that was renamed keeps its history from other routes' reviewers.
        record.route = assess(record.packet, config).route
    if not may_decide(db, config, record, person):
        return Result(Verdict.NOT_A_REVIEWER)
    if not record.pending:
        return Result(
            Verdict.TOO_LATE if record.source == Source.TIMEOUT else Verdict.ALREADY_DECIDED, record
        )
    return Result(Verdict.TOO_LATE if record.expires_at <= now else Verdict.ALLOWED, record)


def decide(
    context: Context,
    target: Ref | str,
    person: Person,
    answer: Answer,
    via: str = "slack",
    made_at: datetime | None = None,
) -> Result:
    """`made_at` is when the person clicked, if Slack says. A frozen replica gets that click late."""
    # The time of arrival: waiting for the writer's turn doesn't make a click late.
    now = context.clock()
    with context.write() as db:
        config = context.config
        result = check(db, config, target, person, now)
        record = result.record
        if record and result.verdict is Verdict.TOO_LATE and min(now, made_at or now) < record.expires_at:
            doubts.add(db, [record.id], Doubt.LOST_CLICK)
        if record is None or not record.pending or expire_overdue(db, context, [record], now):
            return result
        is_current = not isinstance(target, Ref) or target == Ref.of(record)
        return _Answering(db, config, record, person, via, now, is_current).take(answer)


def accept_routine(context: Context, shown: Sequence[Ref], person: Person) -> list[Result]:
    """Take the recommendation on each of these that is still routine and still this person's to decide."""
    now, results = context.clock(), []
    with context.write() as db:
        config = context.config
        for ref in shown:
            result = check(db, config, ref, person, now)
            if result.verdict is Verdict.ALLOWED and (record := result.record) and answers.is_routine(record):
                record.bulk = True
                rule = "accepted in bulk"
                decision = Decision(Outcome.OPTION, Source.HUMAN, rule, record.recommended_key, (person.id,))
                resolve(db, config, [(record, decision)], now)
                result = Result(Verdict.DECIDED, record)
            results.append(result)
    return results


@dataclass(frozen=True)
class _Answering:
    db: sa.Connection
    config: Config
    record: Record
    person: Person
    via: str
    now: datetime
    saw_current_params: bool

    def take(self, answer: Answer) -> Result:
        record, by = self.record, (self.person.id,)
        options = record.packet.options
        match answer:
            case Choose(index) if record.unreadable:
                # The button may be one of the packet's own, whose meaning is lost.
                outcome = Outcome.ABORT_BRANCH if index else Outcome.SAFE_OPTION
                return self._settle(outcome, "chosen", None, by, None)
            case Choose(index) if 0 <= index < len(options):
                return self._choose(options[index].key)
            case Edit() if answers.takes_edit(record):
                return self._edit(answer)
            case Reject(_, text) | WriteIn(text) if len(text) > answers.LONGEST_NOTE:
                return Result(Verdict.CONFLICT, record, (_TOO_LONG,))
            case WriteIn(""):
                return Result(Verdict.CONFLICT, record, (_BLANK,))
            case Reject(reason_class, note) if reason_class in answers.REASON_CLASSES:
                return self._reject(reason_class, note)
            case WriteIn(text) if answers.takes_write_in(record):
                return self._settle(Outcome.WRITE_IN, "written", None, by, {"note": text})
            case WriteIn():
                return Result(Verdict.CONFLICT, record, (_NEEDS_OPTIONS,))
        return Result(Verdict.UNKNOWN)

    def _reject(self, reason_class: str, note: str) -> Result:
        record = self.record
        # After a colleague's edit, what is rejected is the call that this person saw.
        kept = ("params", "edits", "edited_by") if self.saw_current_params else ()
        details = {name: record.detail(name) for name in kept if record.detail(name) is not None}
        details |= {"reason_class": reason_class, "note": note}
        result = self._settle(Outcome.REJECTED, "rejected", None, (self.person.id,), details)
        if reason_class not in answers.OPEN_ENDED_REASONS:
            precedents.remember_rejection(self.db, record)
            covered = precedents.rejection_like(record.id, details)
            twins = precedents.waiting_twins(self.db, record)
            resolve(self.db, self.config, [(twin, covered) for twin in twins], self.now)
        return result

    def _edit(self, edit: Edit) -> Result:
        record, action = self.record, self.record.packet.action
        assert action
        if refusal := self._refusal(edit.params):
            return refusal
        steps = list(edit.invalidated_steps)
        if (canonical(edit.params), steps) != (
            canonical(record.params),
            record.detail("invalidated_steps", []),
        ):
            record.details = {"edits": record.detail("edits", 0) + 1, "edited_by": self.person.id}
            if canonical(edit.params) != canonical(action.params):
                record.details["params"] = edit.params
            if steps:
                record.details["invalidated_steps"] = steps
            # Whoever approved before approved something else.
            record.votes = None
            diff = {name: {"from": old, "to": new} for name, (old, new) in record.changes.items()}
            self._log("edited", {"diff": diff, "invalidated_steps": steps})
        return self._choose(action.option_key)

    def _choose(self, key: str) -> Result:
        record, person, action = self.record, self.person, self.record.packet.action
        approves = action is not None and key == action.option_key
        if approves and (refusal := self._refusal(record.params)):
            return refusal
        agreeing: tuple[str, ...] = (person.id,)
        # One person is enough to stop something.
        if record.approvals > 1 and key != record.packet.safe_option_key:
            votes = record.votes or {}
            if votes.get(person.id) == key:
                return Result(Verdict.ALREADY_COUNTED, record)
            record.votes = votes | {person.id: key}
            # An earlier vote counts only while its voter may still decide.
            agreeing = tuple(
                voter
                for voter, chosen in record.votes.items()
                if chosen == key and may_decide(self.db, self.config, record, Person(voter))
            )
            self._log("voted", {"option_key": key})
            if len(agreeing) < record.approvals:
                records.save_pending(self.db, [record], "votes", "details")
                mark_shown(self.db, [record], self.now)
                messages.refresh_copies(self.db, [record.seq], self.now)
                return Result(Verdict.COUNTED, record)
        return self._settle(Outcome.OPTION, "chosen", key, agreeing, record.details if approves else None)

    def _refusal(self, params: dict[str, Any]) -> Result | None:
        if not self.saw_current_params:
            return Result(Verdict.EDITED_SINCE, self.record)
        conflicts = beyond_limits(self.config, self.record.tool, params)
        return Result(Verdict.CONFLICT, self.record, tuple(conflicts)) if conflicts else None

    def _settle(
        self, outcome: Outcome, how: str, key: str | None, by: tuple[str, ...], details: dict[str, Any] | None
    ) -> Result:
        decision = Decision(outcome, Source.HUMAN, f"{how} in {self.via}", key, by, details or {})
        resolve(self.db, self.config, [(self.record, decision)], self.now)
        return Result(Verdict.DECIDED, self.record)

    def _log(self, event: str, detail: dict[str, Any]) -> None:
        audit.append(self.db, [audit.about(self.record, self.now, event, self.person.id, detail=detail)])
