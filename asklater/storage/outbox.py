"""The outbox's rows. One says that a subject is out of date at a destination, and never what to send."""

from collections.abc import Collection, Iterable
from datetime import datetime
from functools import cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from asklater.storage.database import announce
from asklater.storage.tables import outbox

REDIS, SLACK, PAGERDUTY, WEBHOOK = "redis", "slack", "pagerduty", "webhook"

Owed = sa.Row[Any]

_NOW = sa.bindparam("now", type_=outbox.c.due_at.type)
# With `:now`: it is due, and neither held nor pausing.
READY = (outbox.c.due_at <= _NOW) & (outbox.c.held_until.is_(None) | (outbox.c.held_until <= _NOW))
_OLDEST = outbox.select().where(outbox.c.destination == sa.bindparam("to")).order_by(outbox.c.seq)
_ANY = _OLDEST.with_only_columns(outbox.c.seq).limit(1)
_OLDEST_READY = _OLDEST.where(READY).limit(1)
_OLDEST_BATCH = _OLDEST.limit(256)
_UNCHANGED = outbox.delete().where(
    outbox.c.seq == sa.bindparam("this"), outbox.c.version == sa.bindparam("sent")
)


def add(
    db: sa.Connection, destination: str, subjects: Iterable[int], when: datetime, *, postpone: bool = False
) -> None:
    """Add subjects to the outbox. One that is there already keeps its earlier time, unless `postpone`."""
    row = {"destination": destination, "due_at": when, "version": 1, "failures": 0}
    if rows := [row | {"subject": subject} for subject in dict.fromkeys(subjects)]:
        db.execute(_upsert(db.dialect.name, postpone), rows)
        announce(db, destination)


@cache
def _upsert(dialect: str, postpone: bool) -> sa.Executable:
    insert = (sqlite.insert if dialect == "sqlite" else postgresql.insert)(outbox)
    new, old = insert.excluded.due_at, outbox.c.due_at
    changes = {
        "version": outbox.c.version + 1,
        "due_at": new if postpone else sa.case((old < new, old), else_=new),
    }
    return insert.on_conflict_do_update(index_elements=["destination", "subject"], set_=changes)


def to(destination: str) -> sa.ColumnElement[bool]:
    return outbox.c.destination == destination


def about(destination: str, subject: int) -> sa.ColumnElement[bool]:
    return to(destination) & (outbox.c.subject == subject)


def subjects(destination: str) -> sa.Select[int]:
    return sa.select(outbox.c.subject).where(to(destination))


def has_rows(db: sa.Connection, destination: str) -> bool:
    return db.scalar(_ANY, {"to": destination}) is not None


def next_ready(db: sa.Connection, destination: str, now: datetime) -> list[Owed]:
    return list(db.execute(_OLDEST_READY, {"to": destination, "now": now}))


def oldest(db: sa.Connection, destination: str) -> list[Owed]:
    return list(db.execute(_OLDEST_BATCH, {"to": destination}))


def change(db: sa.Connection, which: sa.ColumnElement[bool], **values: Any) -> int:
    return db.execute(outbox.update().where(which), values).rowcount


def hold_until(db: sa.Connection, which: sa.ColumnElement[bool], until: datetime) -> None:
    """Hold rows until a time, without ever shortening a lease or a pause."""
    change(db, which & (outbox.c.held_until.is_(None) | (outbox.c.held_until < until)), held_until=until)


def is_held(db: sa.Connection, owed: Owed, holder: str) -> bool:
    return bool(db.scalar(sa.select(outbox.c.holder).where(outbox.c.seq == owed.seq)) == holder)


def remove_unchanged(db: sa.Connection, sent: Collection[Owed]) -> None:
    db.execute(_UNCHANGED, [{"this": each.seq, "sent": each.version} for each in sent])


def remove(db: sa.Connection, destination: str, unwanted: Collection[int] | sa.Select[int]) -> None:
    db.execute(outbox.delete().where(to(destination), outbox.c.subject.in_(unwanted)))


def retry_now(db: sa.Connection, destination: str) -> None:
    change(db, to(destination) & outbox.c.holder.is_(None), held_until=None)
