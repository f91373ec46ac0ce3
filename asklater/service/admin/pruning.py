"""Pruning: removing old text and finished rows, in batches short enough for a running service."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from asklater.domain.decision import action_key, params_fingerprint, question_key
from asklater.domain.history import ACTIVE
from asklater.domain.ledger import Resumed, Unfinished
from asklater.domain.phases import UNDER_WAY, UNRESOLVED, Phase
from asklater.domain.record import Pruned, Record
from asklater.domain.times import parse_duration
from asklater.service.transaction import Context
from asklater.storage import feed, outbox, records, tables
from asklater.storage.records import PENDING, PRUNED
from asklater.storage.tables import (
    audit,
    cards,
    digests,
    labels,
    messages,
    packets,
    refusals,
    standing_answers,
    workers,
)

Condition = sa.ColumnElement[bool]


def old_packets(cutoff: datetime) -> Condition:
    return ~PENDING & (packets.c.decided_at < cutoff) & ~PRUNED


def needed_packets(cutoff: datetime, approvals_since: datetime, now: datetime) -> Condition:
    """The condition for packets that pruning must keep.

    An inquiry is pending only while its action is escalated, so that keeps the action too.
    """
    state = sa.func.coalesce(packets.c.effect_state, Phase.APPROVED.value)
    active = (standing_answers.c.state == ACTIVE) & (standing_answers.c.expires_at > now)
    return sa.or_(
        state.in_([*UNDER_WAY, *UNRESOLVED]),
        packets.c.approved & (state == Phase.APPROVED.value) & _has_event_since(approvals_since),
        sa.func.coalesce(packets.c.resumed, "").in_([Resumed.DEAD_LETTER, Resumed.RETRYING]),
        packets.c.seq.in_(sa.select(standing_answers.c.example_seq).where(active)),
        packets.c.seq.in_(outbox.subjects(outbox.REDIS)),
        untaken(),
        _has_event_since(cutoff),
    )


def untaken() -> Condition:
    """Decisions that a worker or a webhook is still owed."""
    has_a_worker = sa.exists().where(
        workers.c.key == tables.feed.c.key, workers.c.pipeline == tables.feed.c.pipeline
    )
    owed = (tables.feed.c.due_at.is_not(None) & has_a_worker) | tables.feed.c.notify_at.is_not(None)
    awaits_one = sa.func.coalesce(packets.c.unfinished, "") == Unfinished.NO_WORKER.value
    return awaits_one | packets.c.id.in_(sa.select(tables.feed.c.packet_id).where(owed))


def _has_event_since(moment: datetime) -> Condition:
    return sa.exists().where(audit.c.packet_seq == packets.c.seq, audit.c.at >= moment).correlate(packets)


def finished_threads(cutoff: datetime, finished_packet: Condition) -> Condition:
    """The condition for first messages of finished threads.

    A thread goes whole, since its first message counts the cards of the others.
    """
    part = messages.alias()
    is_part = (part.c.seq == messages.c.seq) | (part.c.parent_seq == messages.c.seq)
    live_card = sa.exists().where(
        cards.c.message_seq == part.c.seq, packets.c.seq == cards.c.packet_seq, ~finished_packet
    )
    is_live = (
        (part.c.created_at >= cutoff)
        | part.c.seq.in_(outbox.subjects(outbox.SLACK))
        | live_card.correlate(part)
    )
    return messages.c.parent_seq.is_(None) & ~sa.exists().where(is_part, is_live).correlate(messages)


def delete_threads(db: sa.Connection, roots: Sequence[int]) -> None:
    whole = messages.c.seq.in_(roots) | messages.c.parent_seq.in_(roots)
    db.execute(cards.delete().where(cards.c.message_seq.in_(sa.select(messages.c.seq).where(whole))))
    db.execute(messages.delete().where(whole))


def finished_digests(db: sa.Connection, cutoff: datetime) -> Condition:
    """The condition for digests that are no longer needed.

    A route's latest says which slot is owed, and expiry asks which ones a pending packet has missed.
    """
    oldest_pending = db.scalar(sa.select(sa.func.min(packets.c.raised_at)).where(PENDING)) or cutoff
    latest = db.scalars(sa.select(sa.func.max(digests.c.seq)).group_by(digests.c.route)).all()
    return (digests.c.opened_at < min(cutoff, oldest_pending)) & digests.c.seq.not_in(latest)


_BATCH, _NAMED = 200, 100

Removal = Callable[[sa.Connection, Sequence[Any]], object]


@dataclass(frozen=True)
class Counts:
    """What pruning removes and keeps. The names are public: `asklater prune --json` prints them."""

    packets: int
    refusals: int
    threads: int
    digests: int
    kept: int


class Pruning:
    def __init__(self, context: Context, age: timedelta) -> None:
        self._context, now = context, context.clock()
        self.cutoff = cutoff = now - age
        lifetime = parse_duration(context.config.escalation_policy.approval_lifetime)
        old, needed = old_packets(cutoff), needed_packets(cutoff, now - lifetime, now)
        self._kept, prunable = old & needed, old & ~needed
        with context.database.read() as db:
            old_digests = finished_digests(db, cutoff)
        threads = finished_threads(cutoff, records.PRUNED | prunable)
        self._kinds: dict[str, tuple[sa.Column[Any], Condition, Removal]] = {
            "packets": (packets.c.seq, prunable, _remove_text),
            "refusals": (refusals.c.id, refusals.c.at < cutoff, _forget_refusals),
            "threads": (messages.c.seq, threads, delete_threads),
            "digests": (digests.c.seq, old_digests, _deleting(digests.c.seq)),
        }

    def plan(self) -> Counts:
        found = {name: self._count(key, wanted) for name, (key, wanted, _) in self._kinds.items()}
        return Counts(**found, kept=self._count(packets.c.seq, self._kept))

    def run(self) -> Counts:
        done = {name: self._in_batches(*kind) for name, kind in self._kinds.items()}
        if any(done.values()):
            with self._context.transaction() as tx:
                tx.log("pruned", "operator", detail=done)
        return Counts(**done, kept=self._count(packets.c.seq, self._kept))

    def unfinished(self) -> list[str]:
        """The ids of the first packets that are kept because their agents have yet to act on them."""
        owed = self._kept & (packets.c.unfinished.is_not(None) | untaken())
        with self._context.database.read() as db:
            return list(db.scalars(sa.select(packets.c.id).where(owed).order_by(packets.c.seq).limit(_NAMED)))

    def _count(self, key: sa.Column[Any], wanted: Condition) -> int:
        with self._context.database.read() as db:
            return db.scalar(sa.select(sa.func.count(key)).where(wanted)) or 0

    def _in_batches(self, key: sa.Column[Any], wanted: Condition, remove: Removal) -> int:
        """Remove the wanted rows in batches, and count them.

        The search holds no lock, so each find is checked again under the write lock.
        """
        database, total = self._context.database, 0
        search = first = sa.select(key).where(wanted).order_by(key).limit(_BATCH)
        while True:
            with database.read() as db:
                found = db.scalars(search).all()
            if not found:
                return total
            with database.write() as db:
                still = db.scalars(sa.select(key).where(key.in_(found), wanted)).all()
                remove(db, still)
            total, search = total + len(still), first.where(key > found[-1])
            database.let_others_write()


def _remove_text(db: sa.Connection, seqs: Sequence[int]) -> None:
    found = records.by_seq(db, seqs).values()
    if labelled := records.label_rows(found):
        db.execute(
            labels.delete().where(*(column == sa.bindparam(column.name) for column in labels.c)), labelled
        )
    for record in found:
        remove_text(record)
    # Not through `save`: what Slack and Redis have stays as it is.
    records.write(db, found)
    feed.forget(db, [record.id for record in found])


def _forget_refusals(db: sa.Connection, ids: Sequence[str]) -> None:
    _deleting(refusals.c.id)(db, ids)
    feed.forget(db, ids)


def _deleting(key: sa.Column[Any]) -> Removal:
    return lambda db, keys: db.execute(key.table.delete().where(key.in_(keys)))


GONE = "[pruned]"
_KEPT_FIELDS = {
    *("id", "task_id", "run_id", "raised_by", "category", "sprint", "pipeline", "plan_version"),
    *("reversible", "timeout", "timeout_starts", "default_action", "safe_option_key", "urgent"),
}


def remove_text(record: Record) -> None:
    asked, edit = record.question, record.review.edit
    call = action_key(record.packet, asked.key, None if record.approved else record.params)
    asked.pruned, asked.question_key = Pruned(record.content_key, call), question_key(record.packet)
    asked.body = json.dumps(_skeleton(record), separators=(",", ":"))
    params = None if edit.params is None else _stand_in(edit.params)
    record.review.edit = replace(edit, params=params, invalidated_steps=())
    record.review.referral = None
    record.decision = record.decision and replace(record.decision, note=None)
    record.effect = record.effect and replace(record.effect, result=None, reason=None)


def _skeleton(record: Record) -> dict[str, Any]:
    packet = record.packet
    body = packet.model_dump(include=_KEPT_FIELDS, exclude_none=True) | {
        "question": GONE,
        "options": [{"key": each.key, "description": GONE, "consequence": GONE} for each in packet.options],
        "recommendation": packet.recommendation.model_dump(include={"option_key", "confidence"})
        | {"reason": GONE if packet.is_recommended else ""},
        "already_tried": [],
        "blast_radius": GONE,
    }
    if packet.urgent:
        body["urgent_reason"] = GONE
    if action := packet.action:
        names = action.model_dump(include={"tool", "option_key", "idempotency_key"}, exclude_none=True)
        body["action"] = names | {"params": _stand_in(action.params)}
    return body


def _stand_in(params: dict[str, Any]) -> dict[str, Any]:
    """Return a fingerprint in place of pruned parameters. An empty object could pass for "no filter"."""
    return {"pruned": params_fingerprint(params)}
