"""Digest slots. The unique row is what makes a digest happen once."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from asklater.storage.outbox import SLACK
from asklater.storage.tables import digests, messages, outbox

# Marks when a route was first served: slots before that are not owed.
START = "start"

_LATEST = (
    digests.select().where(digests.c.route == sa.bindparam("route")).order_by(digests.c.seq.desc()).limit(1)
)


def latest(db: sa.Connection, route: str) -> sa.Row[Any] | None:
    return db.execute(_LATEST, {"route": route}).first()


def exists(db: sa.Connection, route: str, slot: str) -> bool:
    return (
        db.scalar(sa.select(digests.c.seq).where(digests.c.route == route, digests.c.slot == slot))
        is not None
    )


def add(db: sa.Connection, route: str, slot: str, now: datetime, reported_up_to: int) -> int:
    row = {"route": route, "slot": slot, "opened_at": now, "reported_up_to": reported_up_to}
    seq: int = db.execute(digests.insert().returning(digests.c.seq), row).scalar_one()
    return seq


def opened_between(db: sa.Connection, route: str, start: datetime, end: datetime) -> list[datetime]:
    query = sa.select(digests.c.opened_at).where(digests.c.route == route, digests.c.slot != START)
    return list(db.scalars(query.where(digests.c.opened_at.between(start, end))))


def progress(db: sa.Connection, slot: str) -> list[sa.Row[Any]]:
    """For each route that has opened this slot, its first message if it has one, then any copies of that."""
    root = (messages.c.digest_seq == digests.c.seq) & (messages.c.kind == "digest")
    failure = sa.select(outbox.c.error).where(
        outbox.c.destination == SLACK, outbox.c.subject == messages.c.seq
    )
    error = sa.func.coalesce(failure.scalar_subquery(), messages.c.error).label("error")
    columns = (messages.c.channel, messages.c.content, messages.c.ts, error, messages.c.gone)
    query = sa.select(digests.c.route, *columns).select_from(digests.outerjoin(messages, root))
    return list(db.execute(query.where(digests.c.slot == slot).order_by(messages.c.seq)))
