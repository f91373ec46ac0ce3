"""Earlier answers that settle a new packet: rejections and standing answers."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from asklater.domain.answers import OPEN_ENDED_REASONS
from asklater.domain.decision import Decision, action_key, question_key
from asklater.domain.history import ACTIVE, REVOKED, SUSPENDED, Ending, StandingAnswer
from asklater.domain.masking import hidden
from asklater.domain.packet import Packet
from asklater.domain.reasons import Reason
from asklater.domain.record import Record
from asklater.domain.status import Outcome, Source
from asklater.storage import records
from asklater.storage.database import upsert
from asklater.storage.tables import audit, packets, rejections, standing_answers


def sets_precedent(decision: Decision) -> bool:
    return decision.outcome == Outcome.REJECTED and decision.reason_class not in OPEN_ENDED_REASONS


def being_rejected(db: sa.Connection) -> set[str]:
    """The calls whose rejection is held. No default may approve their twins meanwhile."""
    chosen = (each.as_chosen for each in records.held(db))
    keys = (each.action_key for each in chosen if each.decision and sets_precedent(each.decision))
    return set(filter(None, keys))


def remember_rejection(db: sa.Connection, record: Record) -> None:
    if key := record.action_key:
        upsert(db, rejections, [{"action_key": key, "packet_seq": record.seq}])


def waiting_twins(db: sa.Connection, rejected: Record) -> list[Record]:
    """Pending packets that would run the same call. An inquiry asks something else about it."""
    if not (key := rejected.action_key):
        return []
    alike = (packets.c.task_id == rejected.question.task_id) & (packets.c.tool == rejected.question.tool)
    waiting = records.load(db, packets.select().where(records.PENDING, alike, packets.c.about_seq.is_(None)))
    return [each for each in waiting if each.action_key == key]


def rejection_like(packet_id: str, reason_class: str | None, note: str | None) -> Decision:
    said: dict[str, Any] = {"reason_class": reason_class, "note": note, "detail": packet_id}
    return Decision(Outcome.REJECTED, Source.PRECEDENT, Reason.REJECTED_BEFORE, **said)


class EarlierAnswers:
    """The rejections and standing answers that could apply to one batch."""

    def __init__(self, db: sa.Connection, batch: Sequence[Packet], sender: str | None, now: datetime) -> None:
        self._sender = sender
        self._rejections: dict[str | None, Decision] = {}
        keys = [key for packet in batch if (key := action_key(packet, sender))]
        self._being_rejected = being_rejected(db) if keys else set()
        if keys:
            query = sa.select(rejections.c.action_key, packets.c.id, packets.c.details).join(
                packets, packets.c.seq == rejections.c.packet_seq
            )
            for key, packet_id, details in db.execute(query.where(rejections.c.action_key.in_(keys))):
                self._rejections[key] = rejection_like(
                    packet_id, details.get("reason_class"), details.get("note")
                )
        active = standing_answers.select().where(
            standing_answers.c.state == "active",
            standing_answers.c.expires_at > now,
            standing_answers.c.terms.is_(None),
        )
        self._standing = {
            (row.route, row.question_key): Decision(
                Outcome.OPTION,
                Source.STANDING_ANSWER,
                Reason.STANDING_ANSWER,
                row.option_key,
                detail=f"{row.seq}, accepted by {row.accepted_by}",
                standing_answer=row.seq,
                used_rules=[str(row.seq)],
            )
            for row in db.execute(active)
        }

    def rejection(self, packet: Packet) -> Decision | None:
        return self._rejections.get(action_key(packet, self._sender)) if self._rejections else None

    def is_being_rejected(self, packet: Packet) -> bool:
        return bool(self._being_rejected) and action_key(packet, self._sender) in self._being_rejected

    def standing_answer(self, packet: Packet, route: str) -> Decision | None:
        return self._standing.get((route, question_key(packet))) if self._standing else None


def all_standing_answers(db: sa.Connection) -> list[StandingAnswer]:
    """Return every standing answer, the oldest first."""
    rows = db.execute(standing_answers.select().order_by(standing_answers.c.seq))
    return [StandingAnswer(**row) for row in rows.mappings()]


def add_standing_answer(db: sa.Connection, **row: Any) -> int:
    insert = standing_answers.insert().returning(standing_answers.c.seq)
    seq: int = db.execute(insert, row | {"state": ACTIVE}).scalar_one()
    return seq


def set_state(db: sa.Connection, rule: StandingAnswer, state: str, ended_at: datetime | None) -> None:
    own = standing_answers.update().where(standing_answers.c.seq == rule.seq)
    db.execute(own.values(state=state, ended_at=ended_at))


def standing_answer_endings(db: sa.Connection, rules: Sequence[StandingAnswer]) -> dict[int, Ending]:
    """Return who stopped each of these standing answers that was stopped, by its number."""
    ended = {rule.seq: rule.example_seq for rule in rules if rule.state != ACTIVE}
    query = sa.select(audit.c.actor, audit.c.detail).order_by(audit.c.seq)
    stops = audit.c.event.in_([f"rule_{SUSPENDED}", f"rule_{REVOKED}"])
    rows = db.execute(query.where(stops, audit.c.packet_seq.in_(list(ended.values()))))
    return {
        said["rule"]: Ending(actor, said.get("graded_id") and hidden(said["graded_id"]))
        for actor, said in rows
        if said["rule"] in ended
    }
