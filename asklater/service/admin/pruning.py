"""Pruning: removing old text and finished rows, in batches short enough for a running service."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from asklater.domain.config_values import age_in
from asklater.domain.decision import action_key, params_fingerprint, question_key
from asklater.domain.history import ACTIVE
from asklater.domain.ledger import Resumed, Unfinished
from asklater.domain.phases import UNDER_WAY, UNRESOLVED, Phase
from asklater.domain.record import Pruned, Record
from asklater.domain.status import Source
from asklater.domain.times import parse_duration
from asklater.service.transaction import Context, Transaction
from asklater.storage import facts, feed, outbox, records, tables
from asklater.storage.audit import OPERATOR, QUOTES, SERVICE, erase
from asklater.storage.records import PENDING, PRUNED
from asklater.storage.snapshots import Progress
from asklater.storage.tables import (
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
    later = tables.audit.alias().c
    return sa.exists().where(later.packet_seq == packets.c.seq, later.at >= moment).correlate(packets)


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


def delete_threads(tx: Transaction, roots: Sequence[int]) -> None:
    db, whole = tx.db, messages.c.seq.in_(roots) | messages.c.parent_seq.in_(roots)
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
_RETAINED = "retained"

Removal = Callable[[Transaction, Sequence[Any]], object]
_EVENTS = tables.audit.c


@dataclass(frozen=True)
class Counts:
    """What pruning removes and keeps. The names are public: `asklater prune --json` prints them."""

    packets: int = 0
    events: int = 0
    refusals: int = 0
    threads: int = 0
    digests: int = 0
    kept: int = 0


class Removing:
    """Removal in batches. A subclass gives the steps, and the conditions for what stays."""

    _steps: list[tuple[str, sa.Column[Any], Condition, Removal]]  # each with the count that it adds to
    _kept: Condition
    _unfinished: Condition
    _pending: Condition

    def __init__(self, context: Context, cutoff: datetime) -> None:
        self.context, self.cutoff = context, cutoff

    def plan(self) -> Counts:
        found = Counter[str]()
        for name, key, wanted, _ in self._steps:
            found[name] += self._count(key, wanted)
        return Counts(**found, kept=self._count(packets.c.seq, self._kept))

    def run(self, progress: Progress) -> Counts:
        done = Counter[str]()
        for name, key, wanted, remove in self._steps:
            total = done[name] + self._count(key, wanted)
            for number in self._in_batches(key, wanted, remove):
                done[name] += number
                progress(f"Removing {name}", done[name], total)
        if done.total():
            with self.context.transaction() as tx:
                tx.log("pruned", OPERATOR if self.context.is_a_command else SERVICE, detail=dict(done))
        return Counts(**done, kept=self._count(packets.c.seq, self._kept))

    def unfinished(self) -> list[str]:
        """The ids of the first packets that are kept because their agents have yet to act on them."""
        return self._ids(self._unfinished)

    def pending(self) -> list[str]:
        return self._ids(self._pending)

    def _ids(self, wanted: Condition) -> list[str]:
        with self.context.database.read() as db:
            return list(
                db.scalars(sa.select(packets.c.id).where(wanted).order_by(packets.c.seq).limit(_NAMED))
            )

    def _count(self, key: sa.Column[Any], wanted: Condition) -> int:
        with self.context.database.read() as db:
            return db.scalar(sa.select(sa.func.count(key)).where(wanted)) or 0

    def _in_batches(self, key: sa.Column[Any], wanted: Condition, remove: Removal) -> Iterator[int]:
        """Remove the wanted rows in batches, and yield the size of each.

        The search holds no lock, so each find is checked again under the write lock.
        """
        database = self.context.database
        search = first = sa.select(key).where(wanted).order_by(key).limit(_BATCH)
        while True:
            with database.read() as db:
                found = db.scalars(search).all()
            if not found:
                return
            with self.context.transaction() as tx:
                still = tx.db.scalars(sa.select(key).where(key.in_(found), wanted)).all()
                remove(tx, still)
            yield len(still)
            search = first.where(key > found[-1])
            database.let_others_write()


class Pruning(Removing):
    def __init__(self, context: Context, age: timedelta) -> None:
        super().__init__(context, cutoff := (now := context.clock()) - age)
        lifetime = parse_duration(context.config.escalation_policy.approval_lifetime)
        old, needed = old_packets(cutoff), needed_packets(cutoff, now - lifetime, now)
        self._kept, prunable = old & needed, old & ~needed
        self._unfinished = self._kept & (packets.c.unfinished.is_not(None) | untaken())
        self._pending = PENDING & (packets.c.raised_at < cutoff)
        with context.database.read() as db:
            old_digests = finished_digests(db, cutoff)
        # Also those of packets that an earlier release pruned.
        is_of_one = sa.exists().where(packets.c.seq == _EVENTS.packet_seq, PRUNED | prunable)
        quotes = QUOTES & (_EVENTS.at < cutoff) & (_EVENTS.packet_seq.is_(None) | is_of_one)
        self._steps = [
            ("events", _EVENTS.seq, quotes, lambda tx, seqs: erase(tx.db, _EVENTS.seq.in_(seqs))),
            ("packets", packets.c.seq, prunable, remove_texts),
            ("refusals", refusals.c.id, refusals.c.at < cutoff, _forget_refusals),
            ("threads", messages.c.seq, finished_threads(cutoff, PRUNED | prunable), delete_threads),
            ("digests", digests.c.seq, old_digests, _deleting(digests.c.seq)),
        ]


def keep_to_retention(context: Context) -> None:
    """Prune what the config's `retention` says, about once an hour among all replicas."""
    if not (age := context.config.retention) or context.may_be_restored:
        return
    hour = [age, f"{context.clock():%Y-%m-%d %H}"]
    with context.database.read() as db:
        if facts.get(db, _RETAINED) == hour:
            return
    with context.database.write() as db:
        facts.put(db, _RETAINED, hour)
    Pruning(context, age_in(age)).run(lambda *_: context.database.give_way())


def remove_texts(tx: Transaction, seqs: Sequence[int]) -> None:
    db, found = tx.db, tx.load(*seqs)
    erase(db, _EVENTS.packet_seq.in_(seqs))
    # An allowance can quote its example's command.
    for rule in db.execute(standing_answers.select().where(standing_answers.c.example_seq.in_(seqs))).all():
        terms = rule.terms and rule.terms | {"rule": {"tool": [GONE], "then": "allow"}}
        db.execute(standing_answers.update().where(standing_answers.c.seq == rule.seq), {"terms": terms})
    if labelled := records.label_rows(found):
        db.execute(
            labels.delete().where(*(column == sa.bindparam(column.name) for column in labels.c)), labelled
        )
    for record in found:
        remove_text(record)
    # Not through `save`: what Slack and Redis have stays as it is.
    records.write(db, found)
    feed.forget(db, [record.id for record in found])


def _forget_refusals(tx: Transaction, ids: Sequence[str]) -> None:
    _deleting(refusals.c.id)(tx, ids)
    feed.forget(tx.db, ids)


def _deleting(key: sa.Column[Any]) -> Removal:
    return lambda tx, keys: tx.db.execute(key.table.delete().where(key.in_(keys)))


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
    if decision := record.decision:
        quotes_a_call = decision.source == Source.RULE and decision.by
        record.decision = replace(
            decision, note=None, rule=decision.reason.worded(GONE) if quotes_a_call else decision.rule
        )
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
