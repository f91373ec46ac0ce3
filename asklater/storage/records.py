"""Reading and writing packets."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from asklater.domain.record import Record
from asklater.storage.bulk import insert_all, rows_with
from asklater.storage.rows import record_of, row_of
from asklater.storage.tables import packets

PENDING = packets.c.outcome.is_(None)
_HELD = packets.alias("held").c
# Not by the column itself, which would take a count of the queue off its index.
WAITING = PENDING & packets.c.seq.not_in(sa.select(_HELD.seq).where(_HELD.held_until.is_not(None)))
# Read as text, since PostgreSQL's JSON operators fail on some characters that a note can hold.
PRUNED = sa.func.coalesce(sa.cast(packets.c.details, sa.Text), "").startswith('{"pruned"')
DIGEST_ORDER = (packets.c.rank, packets.c.expires_at, packets.c.seq)

_BY_SEQ = packets.select().where(packets.c.seq.in_(sa.bindparam("seqs", expanding=True)))
_UPDATE = packets.update().where(packets.c.seq == sa.bindparam("this"))
_UPDATE_PENDING = _UPDATE.where(PENDING)
# These are polled. Without the ordering, PostgreSQL may scan the queue in the hope of an early match.
_LAPSED = (
    sa.select(packets.c.seq)
    .where(packets.c.lease_until <= sa.bindparam("now"))
    .order_by(packets.c.lease_until)
    .limit(256)
)
_NOW = sa.bindparam("now", type_=packets.c.expires_at.type)
_OVERDUE = (
    sa.select(packets.c.seq)
    .where(PENDING, packets.c.held_until.is_(None), packets.c.expires_at <= _NOW)
    .order_by(packets.c.expires_at),
    sa.select(packets.c.seq).where(packets.c.held_until <= _NOW).order_by(packets.c.held_until),
)
_FIRST_OVERDUE = sa.union_all(*(sa.select(query.limit(256).subquery()) for query in _OVERDUE))


def load(db: sa.Connection, query: sa.Executable, values: dict[str, Any] | None = None) -> list[Record]:
    return [record_of(row) for row in db.execute(query, values).mappings()]


def by_seq(db: sa.Connection, seqs: Iterable[int]) -> dict[int, Record]:
    return {record.seq: record for record in load(db, _BY_SEQ, {"seqs": list(seqs)})}


def by_id(db: sa.Connection, ids: Iterable[str]) -> dict[str, Record]:
    return {row["id"]: record_of(row) for row in rows_with(db, packets.c.id, list(ids)).mappings()}


def last_seq(db: sa.Connection) -> int:
    return db.scalar(sa.select(sa.func.max(packets.c.seq))) or 0


def write(db: sa.Connection, records: Iterable[Record]) -> dict[int, Collection[str]]:
    """Insert the new ones, and update what differs in the others. Returns the columns written, by packet."""
    new = []
    changed: dict[int, Collection[str]] = {}
    updates: dict[tuple[bool, tuple[str, ...]], list[dict[str, Any]]] = defaultdict(list)
    for record in records:
        stored, row = record.stored, row_of(record)
        if stored is None:
            new.append(row)
            changed[record.seq] = row.keys()
        elif differs := {name: value for name, value in row.items() if value != stored.get(name)}:
            changed[record.seq] = differs.keys()
            updates[stored.get("outcome") is None, tuple(differs)].append(differs | {"this": record.seq})
        record.stored = row
    insert_all(db, packets, new)
    for (was_pending, _), rows in updates.items():
        # The conditional update in which a click, the deadline and a withdrawal race.
        if db.execute(_UPDATE_PENDING if was_pending else _UPDATE, rows).rowcount != len(rows):
            raise RuntimeError("a resolved packet can't change")
    return changed


def with_lapsed_lease(db: sa.Connection, now: datetime) -> list[Record]:
    lapsed = db.scalars(_LAPSED, {"now": now}).all()
    return list(by_seq(db, lapsed).values()) if lapsed else []


def overdue(db: sa.Connection, now: datetime) -> Sequence[int]:
    """The first whose deadline has passed, and the first whose choice can no longer be taken back."""
    return db.scalars(_FIRST_OVERDUE, {"now": now}).all()


def held(db: sa.Connection) -> list[Record]:
    return load(db, packets.select().where(packets.c.held_until.is_not(None)).order_by(packets.c.held_until))


def with_votes(db: sa.Connection) -> list[Record]:
    several = load(db, packets.select().where(PENDING, packets.c.approvals > 1))
    return [each for each in several if each.review.votes]


def pending_of_task(db: sa.Connection, key: str | None, task_id: str, limit: int) -> list[Record]:
    """Not its inquiries: whether a payment went out matters even after the task is cancelled."""
    own = packets.select().where(
        PENDING, packets.c.task_id == task_id, packets.c.key == key, packets.c.about_seq.is_(None)
    )
    return load(db, own.limit(limit))


def of_task(db: sa.Connection, key: str | None, task_id: str) -> Iterator[Record]:
    seqs = sorted(
        db.scalars(sa.select(packets.c.seq).where(packets.c.task_id == task_id, packets.c.key == key))
    )
    for start in range(0, len(seqs), 500):
        yield from sorted(by_seq(db, seqs[start : start + 500]).values(), key=lambda record: record.seq)


def pending_after(db: sa.Connection, seq: int, limit: int) -> list[Record]:
    return load(db, packets.select().where(PENDING, packets.c.seq > seq).order_by(packets.c.seq).limit(limit))


@dataclass(frozen=True)
class Scope:
    """Which packets someone may see."""

    routes: Collection[str]
    backed_routes: Collection[str] = ()  # here, only those that the backup was told of
    first_for: str | None = None  # what was handed to this reviewer leads the queue

    def __bool__(self) -> bool:
        return bool(self.routes or self.backed_routes)

    def holds(self, record: Record) -> bool:
        return record.risk.route in self.routes or (
            record.risk.route in self.backed_routes and bool(record.review.backup_at)
        )

    @property
    def parts(self) -> list[sa.ColumnElement[bool]]:
        told = packets.c.backup_at.is_not(None)
        whole = [packets.c.route == route for route in self.routes]
        return whole + [(packets.c.route == route) & told for route in self.backed_routes]


def queue(db: sa.Connection, scope: Scope, limit: int) -> list[Record]:
    """Pending packets in digest order. Each route is read from its index, and the heads are merged."""
    heads = sa.select(*DIGEST_ORDER).where(PENDING).order_by(*DIGEST_ORDER).limit(limit)
    in_order = sorted(tuple(row) for part in scope.parts for row in db.execute(heads.where(part)))
    seqs = [seq for *_, seq in in_order[:limit]]
    found = by_seq(db, seqs)
    return [found[seq] for seq in seqs]


def count_pending(db: sa.Connection, scope: Scope) -> int:
    return sum(db.scalar(sa.select(sa.func.count()).where(PENDING, part)) or 0 for part in scope.parts)


def recently_decided(db: sa.Connection, scope: Scope, limit: int) -> list[Record]:
    """Those that waited for a person, among the last thousand decisions."""
    decided = sa.select(packets.c.seq).where(packets.c.decided_at.is_not(None))
    latest = decided.order_by(packets.c.decided_at.desc()).limit(1000)
    query = packets.select().where(packets.c.seq.in_(latest), packets.c.escalated, sa.or_(*scope.parts))
    return load(db, query.order_by(packets.c.decided_at.desc(), packets.c.seq.desc()).limit(limit))


def waited_since(
    db: sa.Connection, route: str, since: datetime, *wanted: sa.ColumnElement[bool]
) -> list[Record]:
    """Urgent and must-escalate packets that reviewers saw, or should have seen, by then."""
    pressing = (packets.c.rank < 3) & (packets.c.urgent | packets.c.must_escalate)
    waited = (packets.c.shown_at <= since) | (packets.c.due_at <= since)
    query = packets.select().where(WAITING, packets.c.route == route, pressing, waited, *wanted)
    return load(db, query.order_by(*DIGEST_ORDER).limit(500))


def any_outside(db: sa.Connection, routes: Collection[str]) -> bool:
    """Whether a packet waits on some other route."""
    query = sa.select(packets.c.seq).where(PENDING, packets.c.route.not_in(list(routes)))
    return db.scalar(query.limit(1)) is not None
