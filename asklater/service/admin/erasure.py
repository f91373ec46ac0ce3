"""Erasure: removing the text of chosen packets everywhere, in Redis and Slack too.

Each batch is one commit, which leaves the service its part to do. So a killed command loses nothing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

import sqlalchemy as sa

from asklater.domain.history import ACTIVE, REVOKED
from asklater.domain.ledger import Unfinished
from asklater.domain.phases import UNDER_WAY, UNRESOLVED, Phase
from asklater.domain.posts import Kind
from asklater.domain.reasons import Reason
from asklater.service.admin.pruning import Counts, Removing, remove_texts, untaken
from asklater.service.review import homes
from asklater.service.transaction import Context, Transaction
from asklater.storage import audit, feed, lost_answers, messages, outbox, records, tables
from asklater.storage.database import rows_with
from asklater.storage.records import PENDING, PRUNED
from asklater.storage.snapshots import Progress
from asklater.storage.tables import cards, erasures, packets, refusals, standing_answers
from asklater.wire import holdings
from asklater.wire.queue import Queue

_EVENTS, _MESSAGES = tables.audit.c, tables.messages.c
_MOST_AT_ONCE = 2000


class Erasure(Removing):
    def __init__(
        self,
        context: Context,
        labels: Mapping[str, str],
        task: str | None,
        age: timedelta | None,
        *,
        even_unfinished: bool,
    ) -> None:
        super().__init__(context, context.clock() - (age or timedelta()))
        self._labels, self._task, self._has_age = labels, task, age is not None
        self._redrawn: set[int] = set()
        row, marks = packets.c, tables.labels.c
        chosen = sa.and_(
            *(
                row.seq.in_(sa.select(marks.packet_seq).where(marks.name == n, marks.value == v))
                for n, v in labels.items()
            ),
            *([row.task_id == task] if task else []),
            *([row.raised_at < self.cutoff] if age else []),
        )
        # asklater's own question about an action has its parameters, and so has a repeat of a rejected call.
        own = sa.select(row.seq, row.id, row.task_id).where(chosen).subquery()
        is_a_repeat = (row.reason == Reason.REJECTED_BEFORE.value) & (
            row.rule == Reason.REJECTED_BEFORE.worded() + own.c.id
        )
        copies = sa.select(row.seq).join(
            own, (row.task_id == own.c.task_id) & ((row.about_seq == own.c.seq) | is_a_repeat)
        )
        self._copies = row.seq.in_(copies.correlate(None))
        self._everything = chosen | self._copies
        is_needed: sa.ColumnElement[bool] = sa.func.coalesce(row.effect_state, Phase.APPROVED.value).in_(
            [*UNDER_WAY, *UNRESOLVED]
        )
        if not even_unfinished:
            is_unrun = sa.func.coalesce(row.unfinished, "") == Unfinished.UNRUN.value
            is_needed |= is_unrun | untaken() | row.seq.in_(outbox.subjects(outbox.REDIS))
        self._kept, erasable = self._everything & ~PENDING & ~PRUNED & is_needed, ~PENDING & ~is_needed
        self._pending = self._everything & PENDING
        self._unfinished = self._kept
        self._erasable = self._everything & erasable
        self._notes = self._notes_of(
            ~sa.exists().where(row.task_id == _EVENTS.task_id, ~self._everything, ~PRUNED)
        )
        self._notes_left = self._fixed = 0
        self._events = self._notes | (
            audit.QUOTES & _EVENTS.packet_seq.in_(sa.select(row.seq).where(self._erasable))
        )
        # Those that the labels find go last, since the rest are found through them.
        self._steps = [
            ("events", _EVENTS.seq, self._events, lambda tx, seqs: audit.erase(tx.db, _EVENTS.seq.in_(seqs))),
            ("packets", row.seq, self._copies & erasable & ~PRUNED, self._erase),
            ("packets", row.seq, chosen & ~self._copies & erasable & ~PRUNED, self._erase),
        ]

    def _notes_of(self, condition: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
        """Notes have no labels, so they go with a task of which nothing else is left."""
        tasks = (
            [self._task]
            if self._task and not self._labels
            else sa.select(packets.c.task_id).where(self._everything)
        )
        old = [_EVENTS.at < self.cutoff] if self._has_age else []
        return sa.and_(audit.QUOTES, _EVENTS.event == "note", _EVENTS.task_id.in_(tasks), condition, *old)

    def plan(self) -> Counts:
        self._look_beyond()
        return replace(super().plan(), refusals=len(self._refused()))

    def run(self, progress: Progress) -> Counts:
        self._look_beyond()
        with self.context.transaction() as tx:
            ids = self._refused()
            tx.db.execute(refusals.delete().where(refusals.c.id.in_(ids)))
            feed.forget(tx.db, ids)
            _owe_redis(tx.db, ids)
        return replace(super().run(progress), refusals=len(ids))

    def notes_in_shared_tasks(self) -> int:
        return self._notes_left

    def messages_that_cant_be_edited(self) -> int:
        gone = sa.select(_MESSAGES.seq).where(_MESSAGES.seq.in_(self._redrawn), _CANT_BE_EDITED)
        with self.context.database.read() as db:
            return self._fixed + len(db.execute(gone).all())

    def has_reached_redis_and_slack(self) -> bool:
        with self.context.database.read() as db:
            owed = set(db.scalars(outbox.subjects(outbox.SLACK)))
            return not db.execute(erasures.select().limit(1)).first() and owed.isdisjoint(self._redrawn)

    def _look_beyond(self) -> None:
        """Count what is out of reach, while the labels still lead to it."""
        self._notes_left = self._count(_EVENTS.seq, self._notes_of(sa.true())) - self._count(
            _EVENTS.seq, self._notes
        )
        holding = (
            sa.select(cards.c.message_seq)
            .join(packets, packets.c.seq == cards.c.packet_seq)
            .where(self._erasable)
        )
        self._fixed = self._count(_MESSAGES.seq, _MESSAGES.seq.in_(holding) & _CANT_BE_EDITED)

    def _refused(self) -> list[str]:
        """Return the ids of the invalid packets that are meant, since their errors can quote them."""
        old = [refusals.c.at < self.cutoff] if self._has_age else []
        with self.context.database.read() as db:
            return [
                each["id"]
                for each in db.scalars(sa.select(refusals.c.status).where(*old))
                if self._labels.items() <= each.get("labels", {}).items()
                and self._task in (None, each.get("task_id"))
            ]

    def _erase(self, tx: Transaction, seqs: Sequence[int]) -> None:
        db, found = tx.db, tx.load(*seqs)
        if not found:
            return
        rules = standing_answers.c
        for rule in db.execute(
            standing_answers.select().where(rules.example_seq.in_(seqs), rules.state == ACTIVE)
        ).all():
            db.execute(
                standing_answers.update().where(rules.seq == rule.seq).values(state=REVOKED, ended_at=tx.now)
            )
            tx.log(f"rule_{REVOKED}", audit.OPERATOR, packet_seq=rule.example_seq, detail={"rule": rule.seq})
        remove_texts(tx, seqs)
        _owe_redis(db, [each.id for each in found])
        showing = _showing(db, seqs, min(each.question.raised_at for each in found))
        messages.refresh(db, showing, tx.now)
        self._redrawn |= showing
        homes.outdate_all(db)


_CANT_BE_EDITED = (
    _MESSAGES.gone & _MESSAGES.ts.is_not(None) & _MESSAGES.error.is_distinct_from(lost_answers.DELETED)
)


def _showing(db: sa.Connection, seqs: Sequence[int], since: datetime) -> set[int]:
    """Return the live messages that show these packets, and take their words out of those rows."""
    showing, theirs = set[int](), {*seqs}
    holding = tables.messages.select().where(
        _MESSAGES.seq.in_(sa.select(cards.c.message_seq).where(cards.c.packet_seq.in_(seqs)))
    )
    for message in db.execute(holding).all():
        showing |= {message.seq, message.parent_seq or message.seq}
        if message.content.get("note"):
            messages.change(db, message.seq, content=message.content | {"note": ""})
    tasks = sa.select(packets.c.task_id).where(packets.c.seq.in_(seqs))
    reported = sa.select(_EVENTS.seq).where(_EVENTS.packet_seq.in_(seqs))
    notes = sa.select(_EVENTS.seq).where(
        _EVENTS.topic.is_not(None), _EVENTS.erased.is_not(None), _EVENTS.task_id.in_(tasks)
    )
    events = {*db.scalars(reported), *db.scalars(notes)}
    digests = tables.messages.select().where(
        _MESSAGES.kind == Kind.DIGEST, _MESSAGES.created_at >= since - timedelta(days=1)
    )
    for message in db.execute(digests).all():
        content = message.content
        listed = {*content["spot_checks"], *content.get("unfinished", {}).get("listed", [])}
        if content.get("proposed_rules"):  # one may quote a command
            messages.change(db, message.seq, content=content | {"proposed_rules": []})
        if content.get("proposed_rules") or listed & theirs or events & {*content["report"]["lines"]}:
            showing.add(message.seq)
    return set(db.scalars(sa.select(_MESSAGES.seq).where(_MESSAGES.seq.in_(showing), ~_MESSAGES.gone)))


def _owe_redis(db: sa.Connection, packet_ids: Sequence[str]) -> None:
    known = {row.packet_id for row in rows_with(db, erasures.c.packet_id, packet_ids)}
    if rows := [{"packet_id": each} for each in packet_ids if each not in known]:
        db.execute(erasures.insert(), rows)


def erase_in_redis(context: Context, queue: Queue) -> bool:
    """Do the service's part of an erasure, and say whether there was any."""
    with context.database.read() as db:
        if not (ids := db.scalars(sa.select(erasures.c.packet_id).limit(_MOST_AT_ONCE)).all()):
            return False
        # An erased packet keeps a status, so that its agent still learns how it ended.
        statuses = [
            each.status_in_redis(context.config, context.clock()) for each in records.by_id(db, ids).values()
        ]
    holdings.erase(queue, ids, statuses)
    with context.database.write() as db:
        db.execute(erasures.delete().where(erasures.c.packet_id.in_(ids)))
    return True
