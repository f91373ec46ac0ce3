"""Keeping an action's ledger: inquiries about it, workers' reports, and waking its branch."""

import uuid

from asklater.domain.config import DEFAULT_ROUTE
from asklater.domain.ledger import EffectStep, Ledger, Resumed
from asklater.domain.packet import Packet
from asklater.domain.phases import UNDER_WAY, Phase
from asklater.domain.posts import Topic
from asklater.domain.record import Record
from asklater.domain.text import cut, one_line
from asklater.service.transaction import Context, Transaction
from asklater.storage import audit


def keep(tx: Transaction, record: Record, ledger: Ledger, actor: str) -> None:
    before, record.effect = record.ledger, ledger
    if ledger.is_held_back and ledger.state != Phase.APPROVED:  # it ended during the pause
        ledger.is_held_back, ledger.is_awaited = False, True
    if ledger.is_awaited and ledger.state not in UNDER_WAY:
        ledger.is_awaited = False
        if ledger.state != Phase.ESCALATED:  # the person's answer wakes it then
            deliver_again(tx, record)
    has_moved = (ledger.state, ledger.runs) != (before.state, before.runs)
    tx.save(
        record, "effect" if has_moved else None, actor, detail={"state": ledger.state, "run": ledger.runs}
    )


def deliver_again(tx: Transaction, record: Record) -> None:
    """Give a decision a new revision, so that a worker that has seen it takes it once more."""
    record.revision += 1
    tx.save(record)


def apply_answer(tx: Transaction, answered: Record) -> None:
    """Carry a resolved inquiry over to the action that it was about."""
    assert answered.decision and answered.question.about_seq
    [record] = tx.load(answered.question.about_seq)
    ledger = record.ledger
    if (ledger.state, ledger.question_id) != (Phase.ESCALATED, answered.id):
        return
    if answered.option_key == DONE:
        ledger.rest(Phase.COMMITTED)
    elif answered.option_key == AGAIN:
        ledger.rest(Phase.APPROVED)
        ledger.absences = ledger.lapses = 0
    keep(tx, record, ledger, ",".join(answered.decision.by) or audit.SERVICE)
    deliver_again(tx, record)


def take_report(tx: Transaction, step: EffectStep, record: Record | None) -> None:
    """Record a worker's report on its handler.

    `step.run` counts the handler's failures. There is no record for an invalid packet.
    """
    earlier = record.resumed if record else None
    if step.step == "gave_up":
        resumed = Resumed.DEAD_LETTER
        if earlier != Resumed.DEAD_LETTER:
            detail = {"id": step.id, "worker": step.holder, "reason": one_line(step.reason or "", 300)}
            route, topic = record.risk.route if record else DEFAULT_ROUTE, Topic.DEAD_LETTER.value
            tx.log(
                "dead_letter", step.holder, record, detail=detail, route=route, topic=topic, follow_up=True
            )
    else:
        resumed = Resumed.AFTER_ERRORS if step.run or earlier not in (None, Resumed.OK) else Resumed.OK
    if record:
        record.resumed = resumed
        record.resumed_revision = max(step.revision or 0, record.resumed_revision or 0) or None
        tx.save(record)


def redeliver(context: Context, packet_id: str) -> Record | None:
    """Hand a decision to the workers again. A pending or pruned packet is returned as it is."""
    with context.transaction() as tx:
        record = tx.find(packet_id)
        if record and not (record.pending or record.question.pruned):
            if record.resumed == Resumed.DEAD_LETTER:
                # So that a further dead letter is reported too.
                record.resumed = Resumed.RETRYING
            deliver_again(tx, record)
            tx.save(record, "redelivered", "operator")
        return record


DONE, AGAIN, LEAVE = "it_ran", "run_again", "leave"


def inquiry_about(record: Record, reason: str | None) -> Packet:
    """Build the inquiry about an action. It carries that action, so its route and parameters are the same."""
    original, tool = record.packet, one_line(record.question.tool or "", 100, exact=True)
    options = (
        (DONE, "It took place", "It is recorded as done, and the branch goes on"),
        (AGAIN, "It didn't: run it again", "If it did take place after all, it may happen twice"),
        (LEAVE, "Leave it unresolved", "Nothing more runs"),
    )
    context = (
        f"Approved in {one_line(record.id, 200)}: {one_line(original.question, 280)}\n"
        f"{cut(reason or '', 400)}\n"
        f"Look for the idempotency key `{one_line(record.idempotency_key, 200)}` in the other system."
    )
    return Packet.model_validate(
        {
            # Random, so that no agent's packet can already have it.
            "id": f"unclear-{uuid.uuid4().hex[:12]}",
            "task_id": record.question.task_id,
            "raised_by": record.question.raised_by,
            "category": original.category,
            "sprint": original.sprint,
            "pipeline": original.pipeline,
            "question": f"Did {tool} take place? It was started, and nobody can tell how it ended.",
            "context": context,
            "options": [
                {"key": key, "description": what, "consequence": then} for key, what, then in options
            ],
            "recommendation": {
                "option_key": LEAVE,
                "confidence": "low",
                "reason": "Until someone has checked",
            },
            "safe_option_key": LEAVE,
            "already_tried": ["Asking the agent to check"],
            "blast_radius": original.blast_radius or "It runs twice, or not at all.",
            "reversible": False,
            "timeout": "P7D",
            "timeout_starts": "shown",
            "default_action": "abort_branch",
            "action": {"tool": record.question.tool, "params": record.params, "option_key": AGAIN},
        }
    )
