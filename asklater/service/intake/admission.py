"""Taking in a run of packets with a fixed number of queries."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from asklater.domain import rules
from asklater.domain.config import IRREVERSIBLE, Config
from asklater.domain.limits import beyond_limits
from asklater.domain.packet import RETURNED_FIELDS, Packet
from asklater.domain.record import Record
from asklater.domain.risk import Risk, assess, rank
from asklater.domain.status import Outcome, Problem, Source, State
from asklater.domain.text import content_key, slug
from asklater.domain.times import iso
from asklater.domain.validation import Parsed, problem_at, sound_fields
from asklater.service.notify import immediate_posts
from asklater.storage import audit, notices, records
from asklater.storage.budgets import Ledger
from asklater.storage.bulk import rows_with
from asklater.storage.database import upsert
from asklater.storage.precedents import Precedents
from asklater.storage.tables import refusals, task_ends
from asklater.wire.queue import Reply

TASK_CANCELLED = rules.Decision(Outcome.WITHDRAWN, Source.AGENT, "task cancelled")

_ID_TAKEN = Problem(
    field="id", message="already belongs to a packet with other content, which is untouched; use a new id"
)


def invalid(errors: Sequence[Problem], parsed: Parsed[Any] | None = None) -> dict[str, Any]:
    status: dict[str, Any] = {
        "revision": 0,
        "status": State.INVALID,
        "errors": [e.model_dump() for e in errors],
    }
    if parsed:
        status |= {name: parsed.readable(name) for name in ("id", "task_id")}
        if parsed.warnings:
            status["warnings"] = parsed.warnings
    return status


def _is_the_same(record: Record, parsed: Parsed[Packet]) -> bool:
    if record.fingerprint == parsed.fingerprint:
        return True
    return parsed.message is not None and record.content_key == content_key(parsed.data)


class Admission:
    """Reads what the packets could depend on, decides each in memory, then writes once."""

    def __init__(
        self, db: sa.Connection, config: Config, now: datetime, batch: Sequence[Parsed[Packet]]
    ) -> None:
        self._db, self._config, self._now = db, config, now
        ids = [packet_id for parsed in batch if (packet_id := parsed.readable("id"))]
        valid = [parsed.message for parsed in batch if parsed.message]
        self._known = records.by_id(db, ids)
        self._refused = {row["id"]: dict(row) for row in rows_with(db, refusals.c.id, ids).mappings()}
        ended = rows_with(db, task_ends.c.task_id, {packet.task_id for packet in valid}).all()
        self._cancelled = {task.task_id for task in ended if task.status == "cancelled"}
        self._sprints = {task.task_id: task.sprint for task in ended if task.names_sprint}
        self._ledger = Ledger(db, config.escalation_policy.budget, {(p.task_id, p.run_id) for p in valid})
        self._precedents = Precedents(db, valid, now)
        self._seq = records.last_seq(db)
        self._new: list[Record] = []
        self._events: list[audit.Event] = []

    def take(self, parsed: Parsed[Packet], entry_id: str, raised_at: datetime) -> Reply:
        packet_id = parsed.readable("id")
        if packet_id is None:
            return Reply(invalid(parsed.errors, parsed), entry_id)
        record = self._known.get(packet_id)
        if record and not _is_the_same(record, parsed):
            return Reply(invalid([_ID_TAKEN, *parsed.errors], parsed), entry_id)
        if record is None:
            self._apply_limits(parsed)
            if parsed.message is None:
                return Reply(self._refuse(packet_id, parsed), entry_id, is_status=True)
            record = self._known[packet_id] = self._admit(parsed.message, parsed, raised_at)
        status = record.status(self._config, self._now)
        if warnings := [*parsed.warnings, *self._warnings(record)]:
            status["warnings"] = warnings
        return Reply(status, entry_id, is_status=True)

    def take_inquiry(self, parsed: Parsed[Packet], about: Record) -> None:
        """The service's own question, which no budget, precedent or policy keeps from a person."""
        assert parsed.message
        risk = replace(assess(parsed.message, self._config).at_least(about.risk), must_escalate=True)
        record = self._record(parsed.message, parsed, risk, self._now)
        record.about_seq = about.seq
        self._escalate(record, rules.Wait("an action ended unclearly", spends_budget=False))
        self._new.append(record)
        # No inbox entry carries its status to Redis.
        notices.add(self._db, [record])

    def save(self) -> None:
        records.insert(self._db, self._new)
        audit.append(self._db, self._events)
        self._ledger.save()
        upsert(
            self._db,
            refusals,
            [row for packet_id, row in self._refused.items() if packet_id not in self._known],
        )
        if corrected := [packet_id for packet_id in self._refused if packet_id in self._known]:
            self._db.execute(refusals.delete().where(refusals.c.id.in_(corrected)))
        immediate_posts.post_early(
            self._db, self._config, [record for record in self._new if record.pending], self._now
        )

    def _apply_limits(self, parsed: Parsed[Packet]) -> None:
        action = parsed.message.action if parsed.message else None
        if action and (conflicts := beyond_limits(self._config, action.tool, action.params)):
            parsed.message = None
            parsed.errors = [
                problem_at(("action", "params", c.param or ""), c.message, "") for c in conflicts
            ]

    def _next_revision(self, packet_id: str) -> int:
        earlier = self._refused.get(packet_id)
        return earlier["status"]["revision"] + 1 if earlier else 1

    def _refuse(self, packet_id: str, parsed: Parsed[Packet]) -> dict[str, Any]:
        if self._refused.get(packet_id, {}).get("fingerprint") != parsed.fingerprint:
            status = invalid(parsed.errors, parsed) | {"revision": self._next_revision(packet_id)}
            # The parked branch needs these to wake, whatever else was wrong.
            status |= sound_fields(parsed.data, *RETURNED_FIELDS)
            row = {"id": packet_id, "fingerprint": parsed.fingerprint, "at": self._now, "status": status}
            self._refused[packet_id] = row
        return dict(self._refused[packet_id]["status"])

    def _admit(self, packet: Packet, parsed: Parsed[Packet], raised_at: datetime) -> Record:
        risk = assess(packet, self._config)
        record = self._record(packet, parsed, risk, raised_at)
        fate = (
            TASK_CANCELLED
            if packet.task_id in self._cancelled
            else rules.at_intake(
                packet,
                risk,
                self._config.escalation_policy,
                self._ledger.remaining(packet.task_id, packet.run_id),
                self._precedents.rejection(packet),
                self._precedents.standing_answer(packet, risk.route),
            )
        )
        if isinstance(fate, rules.Wait):
            self._escalate(record, fate)
        else:
            record.settle(fate, self._now)
            self._events.append(audit.resolution_of(record, self._now))
        record.budget_remaining = self._ledger.remaining(packet.task_id, packet.run_id)
        self._new.append(record)
        return record

    def _escalate(self, record: Record, wait: rules.Wait) -> None:
        record.escalated, record.charged = True, wait.spends_budget
        schedule = self._config.route(record.route).digest.schedule
        record.due_at = record.raised_at if record.urgent else schedule.next_after(record.raised_at)
        if wait.spends_budget:
            self._ledger.spend(record.task_id, record.run_id)
        self._events.append(audit.about(record, self._now, "escalated", record.raised_by, rule=wait.rule))

    def _record(self, packet: Packet, parsed: Parsed[Packet], risk: Risk, raised_at: datetime) -> Record:
        self._seq += 1
        when_shown = (packet.timeout_starts or self._config.escalation_policy.timeout_starts) == "shown"
        fallback_category = min(risk.categories - {IRREVERSIBLE} or risk.categories, default=None)
        record = Record(
            seq=self._seq,
            id=packet.id,
            fingerprint=parsed.fingerprint,
            body=parsed.text,
            task_id=packet.task_id,
            run_id=packet.run_id,
            raised_by=packet.raised_by,
            category=slug(packet.category) if packet.category else fallback_category,
            tool=packet.action.tool if packet.action else None,
            sprint=packet.sprint or self._sprints.get(packet.task_id) or self._config.sprint_at(raised_at),
            urgent=bool(packet.urgent),
            confidence=packet.recommendation.confidence,
            recommended_key=packet.recommendation.option_key,
            route=risk.route,
            rank=rank(packet, risk),
            irreversible=risk.irreversible,
            must_escalate=risk.must_escalate,
            approvals=risk.approvals,
            raised_at=raised_at,
            expires_at=rules.first_deadline(packet, raised_at, when_shown),
            starts_when_shown=when_shown,
            revision=self._next_revision(packet.id),
        )
        record.packet = packet
        return record

    def _warnings(self, record: Record) -> list[str]:
        if record.rule == TASK_CANCELLED.rule:
            return ["the task was cancelled, so the packet is withdrawn; ask under a new task_id"]
        if not record.pending or record.urgent or record.shown_at:
            return []
        digest_at = self._config.route(record.route).digest.schedule.next_after(self._now)
        if record.expires_at > digest_at:
            return []
        fate = "it is posted now as a last call" if record.must_escalate else "nobody is likely to see it"
        return [
            f"expires at {iso(record.expires_at)}, before the next digest at {iso(digest_at)}, so {fate}; "
            'use a longer timeout or timeout_starts: "shown"'
        ]
