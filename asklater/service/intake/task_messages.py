"""What agents send besides packets. Each may arrive twice, and returns its receipt."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from asklater.domain.config import Config
from asklater.domain.packet import BudgetQuery, Note, TaskUpdate, Withdrawal
from asklater.domain.posts import Topic
from asklater.domain.risk import route_for
from asklater.domain.rules import Decision
from asklater.domain.status import Outcome, Problem, Source, State
from asklater.domain.text import canonical, fingerprint
from asklater.service.context import Context
from asklater.service.intake.admission import TASK_CANCELLED, invalid
from asklater.service.review.expiry import expire_overdue
from asklater.service.review.resolution import resolve
from asklater.storage import audit, records
from asklater.storage.budgets import Ledger
from asklater.storage.database import upsert
from asklater.storage.tables import notes, task_ends

Receipt = dict[str, Any]

_WITHDRAWN = Decision(Outcome.WITHDRAWN, Source.AGENT, "withdrawn by the agent")


def withdraw(db: sa.Connection, context: Context, message: Withdrawal, now: datetime) -> Receipt:
    record = records.by_id(db, [message.id]).get(message.id)
    if record is None:
        return invalid([Problem(field="id", message="is no packet's id; check it, or send the packet first")])
    if record.about_seq is not None:
        why = "is asklater's own question about an action, which only a reviewer can answer"
        return invalid([Problem(field="id", message=why)])
    if record.pending and not expire_overdue(db, context, [record], now):
        resolve(db, context.config, [(record, _WITHDRAWN)], now)
    return record.status(context.config, now)


def end_task(db: sa.Connection, context: Context, message: TaskUpdate, now: datetime) -> Receipt:
    found = db.execute(task_ends.select().where(task_ends.c.task_id == message.task_id)).mappings().first()
    before: dict[str, Any] = dict(found) if found else dict.fromkeys(task_ends.c.keys())
    row = before | {"task_id": message.task_id, "status": message.status}
    # A task counts once, in the sprint of its first completion.
    if before["completed_at"] is None:
        row |= _place_in_sprint(db, context.config, message, now)
    if before["status"] != message.status:
        row |= (
            {"cancelled_at": now}
            if message.status == "cancelled"
            else {"completed_at": row["completed_at"] or now}
        )
        audit.append(db, [audit.Event(now, f"task_{message.status}", "agent", task_id=message.task_id)])
    upsert(db, task_ends, [row])
    while message.status == "cancelled" and (waiting := records.pending_of_task(db, message.task_id, 500)):
        expire_overdue(db, context, waiting, now)
        resolve(db, context.config, [(record, TASK_CANCELLED) for record in waiting if record.pending], now)
    return {"status": State.ACCEPTED, "task_id": message.task_id}


def _place_in_sprint(db: sa.Connection, config: Config, task: TaskUpdate, now: datetime) -> dict[str, Any]:
    """A task and its questions must count in the same named sprint, or their ratio means nothing."""
    named_by_packet = None
    for record in records.of_task(db, task.task_id):
        named_by_packet = record.packet.sprint or named_by_packet
        if task.sprint and not record.packet.sprint:
            record.sprint = task.sprint
            records.save(db, record, "sprint")
    return {
        "sprint": task.sprint or named_by_packet or config.sprint_at(now),
        "names_sprint": bool(task.sprint),
    }


def take_note(db: sa.Connection, context: Context, note: Note, now: datetime) -> Receipt:
    content = fingerprint(canonical(note.model_dump()))
    earlier = db.scalar(sa.select(notes.c.fingerprint).where(notes.c.id == note.id))
    if earlier is None:
        db.execute(notes.insert(), {"id": note.id, "fingerprint": content})
        event = audit.Event(
            now, "note", note.raised_by, task_id=note.task_id, rule="the agent's own decision"
        )
        event.detail = note.model_dump(include={"id", "raised_by", "decision", "reason"})
        event.route, event.topic = (
            route_for(context.config, note.raised_by, note.task_id).name,
            Topic.NOTE.value,
        )
        audit.append(db, [event])
    elif earlier != content:
        return invalid(
            [Problem(field="id", message="already belongs to a note with other content; use a new id")]
        )
    return {"status": State.ACCEPTED, "id": note.id, "task_id": note.task_id}


def tell_budget(db: sa.Connection, context: Context, query: BudgetQuery, now: datetime) -> Receipt:
    owner = (query.task_id, query.run_id)
    remaining = Ledger(db, context.config.escalation_policy.budget, [owner]).remaining(*owner)
    return {"status": State.ACCEPTED, "task_id": query.task_id, "budget_remaining": remaining}
