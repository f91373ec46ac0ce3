"""A reviewer's answer. Who may give it, and whether it still counts, is decided here alone."""

from datetime import datetime

import sqlalchemy as sa

from asklater.domain.answers import OPEN_ENDED_REASONS, Answer, Choose, Person, Ref, Reject, Result, Verdict
from asklater.domain.config import Config
from asklater.domain.record import Record
from asklater.domain.risk import assess
from asklater.domain.rules import Decision
from asklater.domain.status import Outcome, Source
from asklater.service.context import Context
from asklater.service.expiry import expire_overdue
from asklater.service.resolving import mark_shown, resolve
from asklater.service.reviewers import is_listed
from asklater.storage import audit, messages, precedents, records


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
    if not is_listed(db, person, config.route(record.route).reviewers):
        return Result(Verdict.NOT_A_REVIEWER)
    if not record.pending:
        return Result(
            Verdict.TOO_LATE if record.source == Source.TIMEOUT else Verdict.ALREADY_DECIDED, record
        )
    return Result(Verdict.TOO_LATE if record.expires_at <= now else Verdict.ALLOWED, record)


def decide(context: Context, target: Ref | str, person: Person, answer: Answer, via: str = "slack") -> Result:
    # The time of arrival: waiting for the writer's turn doesn't make a click late.
    now, config = context.clock(), context.config
    with context.database.write() as db:
        result = check(db, config, target, person, now)
        record = result.record
        if record is None or not record.pending or expire_overdue(db, config, [record], now):
            return result
        match answer:
            case Choose(index):
                return _choose(db, config, record, person, index, via, now)
            case Reject(reason_class, note):
                details = {"reason_class": reason_class, "note": note}
                decision = Decision(
                    Outcome.REJECTED, Source.HUMAN, f"rejected in {via}", None, (person.id,), details
                )
                resolve(db, config, [(record, decision)], now)
                if reason_class not in OPEN_ENDED_REASONS:
                    precedents.remember_rejection(db, record)
                return Result(Verdict.DECIDED, record)


def _choose(
    db: sa.Connection, config: Config, record: Record, person: Person, index: int, via: str, now: datetime
) -> Result:
    packet = record.packet
    if not 0 <= index < len(packet.options):
        return Result(Verdict.UNKNOWN)
    key = packet.options[index].key
    agreeing: tuple[str, ...] = (person.id,)
    # One person is enough to stop something.
    if record.approvals > 1 and key != packet.safe_option_key:
        votes = record.votes or {}
        if votes.get(person.id) == key:
            return Result(Verdict.ALREADY_COUNTED, record)
        record.votes = votes | {person.id: key}
        # An earlier vote counts only while its voter is still a reviewer of the route.
        reviewers = config.route(record.route).reviewers
        agreeing = tuple(
            voter
            for voter, chosen in record.votes.items()
            if chosen == key and is_listed(db, Person(voter), reviewers)
        )
        audit.append(db, [audit.about(record, now, "voted", person.id, detail={"option_key": key})])
        if len(agreeing) < record.approvals:
            records.save_pending(db, [record], "votes")
            mark_shown(db, [record], now)
            messages.refresh_copies(db, [record.seq], now)
            return Result(Verdict.COUNTED, record)
    resolve(
        db, config, [(record, Decision(Outcome.OPTION, Source.HUMAN, f"chosen in {via}", key, agreeing))], now
    )
    return Result(Verdict.DECIDED, record)
