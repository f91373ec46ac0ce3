"""The append-only log, and the part of it that digests report."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from asklater.domain import chain
from asklater.domain.posts import ReportLine, Topic
from asklater.storage import facts, records, tables
from asklater.storage.database import insert_all
from asklater.storage.tables import audit

SERVICE, OPERATOR = "asklater", "operator"
QUOTES = audit.c.event.in_(chain.QUOTING) & audit.c.detail.is_not(None)
_HEAD = "audit_head"
_MOVE_HEAD = tables.facts.update().where(tables.facts.c.name == _HEAD)


@dataclass
class Event:
    at: datetime
    event: str
    actor: str
    packet_seq: int | None = None
    task_id: str | None = None
    rule: str | None = None
    detail: dict[str, Any] | None = None
    route: str | None = None
    topic: str | None = None
    follow_up: bool = False


def append(db: sa.Connection, events: Sequence[Event]) -> None:
    """Append events to the chain. The write lock keeps the head from moving meanwhile."""
    if events:
        newest = head(db)
        rows = [
            vars(event) | {"hash": (newest := chain.link(newest, chain.text_of(event)))} for event in events
        ]
        insert_all(db, audit, rows)
        db.execute(_MOVE_HEAD, {"value": newest})


def erase(db: sa.Connection, which: sa.ColumnElement[bool]) -> None:
    """Replace the details that quote someone by their hashes, which is all that the chain needs of them."""
    found = db.execute(sa.select(audit.c.seq, audit.c.detail).where(QUOTES, which))
    if rows := [{"this": seq, "detail": None, "erased": chain.detail_hash(detail)} for seq, detail in found]:
        db.execute(audit.update().where(audit.c.seq == sa.bindparam("this")), rows)


def head(db: sa.Connection) -> str:
    """Return the chain's head, kept apart so that a log that has lost its end can't just go on from there."""
    return str(facts.get(db, _HEAD))


def history(db: sa.Connection, packet_seq: int) -> list[Event]:
    return _events(db, audit.c.packet_seq == packet_seq)


def last_by(db: sa.Connection, packet_seq: int, person: str) -> str | None:
    """Return the kind of a person's latest event on a packet."""
    return next(
        (each.event for each in history(db, packet_seq)[::-1] if person in each.actor.split(",")), None
    )


def between(db: sa.Connection, after: int, last: int) -> list[Event]:
    return _events(db, audit.c.seq.between(after + 1, last))


def _events(db: sa.Connection, which: sa.ColumnElement[bool]) -> list[Event]:
    columns = [column for column in audit.c if column.name not in ("seq", "hash", "erased")]
    return [
        Event(**row) for row in db.execute(sa.select(*columns).where(which).order_by(audit.c.seq)).mappings()
    ]


def last_seq(db: sa.Connection) -> int:
    return db.scalar(sa.select(sa.func.max(audit.c.seq))) or 0


def on(route: str) -> sa.ColumnElement[bool]:
    return audit.c.route == route


def outside(routes: Collection[str]) -> sa.ColumnElement[bool]:
    return audit.c.route.not_in(routes)


def report(
    db: sa.Connection, whose: sa.ColumnElement[bool], after: int, topics: Sequence[str], lines: int
) -> dict[str, Any]:
    """Counts by topic, and the most pressing events. What needs follow-up is never left out."""
    wanted = sa.and_(
        audit.c.topic.is_not(None),
        whose,
        audit.c.seq > after,
        audit.c.topic.in_(topics) | audit.c.follow_up,
    )
    aborted = sa.func.count().filter(audit.c.follow_up, audit.c.event == "resolved")
    groups = db.execute(
        sa.select(audit.c.topic, sa.func.count(), aborted).where(wanted).group_by(audit.c.topic)
    ).all()
    pressing = sa.case({topic.value: place for place, topic in enumerate(Topic)}, value=audit.c.topic)
    is_routine = audit.c.topic.in_([Topic.ALLOWED.value, Topic.ALLOWED_BY_REVIEWER.value])  # only counted
    first = (
        sa.select(audit.c.seq)
        .where(wanted, ~is_routine)
        .order_by(audit.c.follow_up.desc(), pressing, audit.c.seq)
    )
    return {
        "counts": {topic: number for topic, number, _ in groups},
        "aborted": sum(number for _, _, number in groups),
        "lines": list(db.scalars(first.limit(lines))),
    }


def sample(
    db: sa.Connection, whose: sa.ColumnElement[bool], after: int, topics: Sequence[str], most: int
) -> dict[int, int]:
    """Pick automatic decisions at random, and map the number of each event to that of its packet."""
    automatic = audit.c.topic.is_not(None) & (audit.c.event == "resolved") & ~audit.c.follow_up
    query = sa.select(audit.c.seq, audit.c.packet_seq).where(automatic, whose, audit.c.seq > after)
    query = query.where(audit.c.topic.in_(topics))
    # Calls that the config allows come last, or they would be all that is ever checked.
    query = query.order_by(audit.c.topic == Topic.ALLOWED.value)
    return {row.seq: row.packet_seq for row in db.execute(query.order_by(sa.func.random()).limit(most))}


def report_lines(db: sa.Connection, seqs: Sequence[int]) -> list[ReportLine]:
    rows = {row.seq: row for row in db.execute(audit.select().where(audit.c.seq.in_(seqs)))}
    found = records.by_seq(db, [row.packet_seq for row in rows.values() if row.packet_seq])
    in_order = (rows[seq] for seq in seqs)
    return [ReportLine(r.topic, found.get(r.packet_seq), r.detail or {}, r.follow_up) for r in in_order]
