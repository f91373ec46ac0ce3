"""Keeping an action's ledger, and waking its branch when the action needs a worker again."""

from datetime import datetime

import sqlalchemy as sa

from asklater.domain import inquiry
from asklater.domain.effects import UNDER_WAY, EffectState, Ledger
from asklater.domain.record import Record
from asklater.storage import audit, messages, notices, records


def keep(db: sa.Connection, record: Record, ledger: Ledger, actor: str, now: datetime) -> None:
    before = record.ledger
    if ledger.is_awaited and ledger.state not in UNDER_WAY:
        ledger.is_awaited = False
        if ledger.state != EffectState.ESCALATED:  # the person's answer wakes it then
            deliver_again(db, record)
    record.ledger = ledger
    records.save(db, record, "effect_state", "lease_until", "effect")
    if (ledger.state, ledger.runs) != (before.state, before.runs):
        event = audit.about(record, now, "effect", actor, detail={"state": ledger.state, "run": ledger.runs})
        audit.append(db, [event])
        messages.refresh_copies(db, [record.seq], now)


def deliver_again(db: sa.Connection, record: Record) -> None:
    """The same decision under a new revision, so that a worker that has seen it takes it once more."""
    record.revision += 1
    records.save(db, record, "revision")
    notices.add(db, [record])


def apply_answer(db: sa.Connection, answered: Record, now: datetime) -> None:
    """Carry a resolved inquiry over to the action that it was about."""
    record = records.by_seq(db, [answered.about_seq or 0])[answered.about_seq or 0]
    ledger = record.ledger
    if (ledger.state, ledger.question_id) != (EffectState.ESCALATED, answered.id):
        return
    if answered.option_key == inquiry.DONE:
        ledger.rest(EffectState.COMMITTED)
    elif answered.option_key == inquiry.AGAIN:
        ledger.rest(EffectState.APPROVED)
        ledger.absences = ledger.lapses = 0
    keep(db, record, ledger, ",".join(answered.decided_by or [audit.SERVICE]), now)
    deliver_again(db, record)
