"""Keeping an action's ledger, and waking its branch when the action needs a worker again."""

from asklater.domain import inquiry
from asklater.domain.effects import UNDER_WAY, EffectState, Ledger
from asklater.domain.record import Record
from asklater.service.transaction import Transaction
from asklater.storage import audit


def keep(tx: Transaction, record: Record, ledger: Ledger, actor: str) -> None:
    before, record.effect = record.ledger, ledger
    if ledger.is_held_back and ledger.state != EffectState.APPROVED:  # it ended during the pause
        ledger.is_held_back, ledger.is_awaited = False, True
    if ledger.is_awaited and ledger.state not in UNDER_WAY:
        ledger.is_awaited = False
        if ledger.state != EffectState.ESCALATED:  # the person's answer wakes it then
            deliver_again(tx, record)
    has_moved = (ledger.state, ledger.runs) != (before.state, before.runs)
    tx.save(
        record, "effect" if has_moved else None, actor, detail={"state": ledger.state, "run": ledger.runs}
    )


def deliver_again(tx: Transaction, record: Record) -> None:
    """The same decision under a new revision, so that a worker that has seen it takes it once more."""
    record.revision += 1
    tx.save(record)


def apply_answer(tx: Transaction, answered: Record) -> None:
    """Carry a resolved inquiry over to the action that it was about."""
    assert answered.decision and answered.question.about_seq
    [record] = tx.load(answered.question.about_seq)
    ledger = record.ledger
    if (ledger.state, ledger.question_id) != (EffectState.ESCALATED, answered.id):
        return
    if answered.option_key == inquiry.DONE:
        ledger.rest(EffectState.COMMITTED)
    elif answered.option_key == inquiry.AGAIN:
        ledger.rest(EffectState.APPROVED)
        ledger.absences = ledger.lapses = 0
    keep(tx, record, ledger, ",".join(answered.decision.by) or audit.SERVICE)
    deliver_again(tx, record)
