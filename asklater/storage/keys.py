"""Agents' keys."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from asklater.storage.database import rows_with
from asklater.storage.tables import feed, keys

Key = sa.Row[Any]


class Receiver(NamedTuple):
    key: str
    unsent: int
    error: str | None


def active(db: sa.Connection, names: Collection[str]) -> dict[str, Key]:
    return {row.name: row for row in rows_with(db, keys.c.name, names) if row.revoked_at is None}


def everyone(db: sa.Connection) -> list[Key]:
    return list(db.execute(keys.select().order_by(keys.c.name)))


def digests_of(key: Key, now: datetime) -> list[str]:
    """Return the digests of a key's tokens that work: after a rotation there are two for a time."""
    return [key.digest, *([key.previous_digest] if key.previous_until and now < key.previous_until else [])]


def owners(db: sa.Connection) -> dict[str, str]:
    """Return each key's owner. A revoked key keeps its own, since its packets may still wait."""
    return {key.name: key.owner for key in everyone(db) if key.owner}


def change(db: sa.Connection, seq: int, **values: Any) -> None:
    db.execute(keys.update().where(keys.c.seq == seq), values)


def receivers(db: sa.Connection) -> list[Receiver]:
    """Each active key that has a webhook, or had one that asked to be left alone."""
    unsent = sa.select(sa.func.count()).where(feed.c.key == keys.c.name, feed.c.notify_at.is_not(None))
    query = sa.select(keys.c.name, unsent.scalar_subquery(), keys.c.webhook_error).order_by(keys.c.name)
    query = query.where(keys.c.revoked_at.is_(None), keys.c.webhook_secret.is_not(None))
    return [Receiver(*row) for row in db.execute(query)]
