"""The two changes that a pending packet goes through: being shown, and being resolved."""

from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from asklater.domain.config import Config
from asklater.domain.record import Record
from asklater.domain.rules import Decision
from asklater.domain.status import Outcome, Source
from asklater.service.effects import ledgers
from asklater.storage import audit, messages, notices, records
from asklater.storage.budgets import Ledger

RISK_COLUMNS = ("irreversible", "must_escalate", "route", "approvals", "rank")
_DECISION_COLUMNS = (
    *("outcome", "option_key", "source", "rule", "decided_by", "decided_at", "approved", "details"),
    *("revision", "budget_remaining", "charged", "shown_at", "votes", *RISK_COLUMNS),
    *("bulk", "overridden", "seconds_to_decide", "question_key"),
)


def resolve(
    db: sa.Connection, config: Config, decided: Sequence[tuple[Record, Decision]], now: datetime
) -> None:
    """The change, its audit event and the notices for Redis and Slack, in the caller's transaction."""
    if not decided:
        return
    changed = [record for record, _ in decided]
    ledger = Ledger(
        db, config.escalation_policy.budget, [(record.task_id, record.run_id) for record in changed]
    )
    for record, decision in decided:
        if decision.source == Source.HUMAN:
            record.shown_at = record.shown_at or now
        if decision.outcome == Outcome.WITHDRAWN and record.charged and record.shown_at is None:
            record.charged = False
            ledger.spend(record.task_id, record.run_id, -1)
        record.settle(decision, now)
        record.revision += 1
        record.budget_remaining = ledger.remaining(record.task_id, record.run_id)
    ledger.save()
    records.save_pending(db, changed, *_DECISION_COLUMNS)
    audit.append(db, [audit.resolution_of(record, now) for record in changed])
    notices.add(db, changed)
    messages.refresh_copies(db, [record.seq for record in changed], now)
    for record in changed:
        if record.about_seq is not None:
            ledgers.apply_answer(db, record, now)


def mark_shown(db: sa.Connection, drawn: Sequence[Record], at: datetime) -> None:
    """Record that reviewers could see these, which starts the timeouts that wait for it."""
    unshown = [record.seq for record in drawn if record.pending and record.shown_at is None]
    if not unshown:
        return
    current = records.by_seq(db, unshown).values()
    first_time = [
        record for record in current if record.pending and record.shown_at is None and record.expires_at > at
    ]
    for record in first_time:
        record.expires_at, record.shown_at = record.deadline_if_shown(at), at
        record.revision += record.starts_when_shown
    records.save_pending(db, first_time, "expires_at", "shown_at", "revision")
    audit.append(db, [audit.about(record, at, "shown", audit.SERVICE) for record in first_time])
    notices.add(db, [record for record in first_time if record.starts_when_shown])
