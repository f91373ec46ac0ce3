"""Which pipelines have a resume worker."""

from collections.abc import Mapping
from datetime import datetime, timedelta

import sqlalchemy as sa

from asklater.storage.database import upsert
from asklater.storage.tables import workers

Name = tuple[str, str]  # a key and a pipeline; either may be empty

# Whoever reads the stream of decisions with a group of their own. No key has this name.
OTHER_READERS: Name = ("*", "")
# A worker asks for work several times a second, and that is written down less often.
NOTED_EVERY, GONE_AFTER = timedelta(seconds=5), timedelta(seconds=15)
_FORGOTTEN_AFTER = timedelta(days=30)


def last_seen(db: sa.Connection, now: datetime) -> dict[Name, datetime]:
    rows = db.execute(workers.select().where(workers.c.seen_at > now - _FORGOTTEN_AFTER))
    return {(row.key, row.pipeline): row.seen_at for row in rows}


def present(db: sa.Connection, now: datetime) -> set[Name]:
    return {name for name, at in last_seen(db, now).items() if now - at < GONE_AFTER}


def news(db: sa.Connection, seen: Mapping[Name, datetime], now: datetime) -> dict[Name, datetime]:
    """Return the sightings of workers that are new enough to be worth a write."""
    known, never = last_seen(db, now), now - _FORGOTTEN_AFTER
    return {name: at for name, at in seen.items() if at - known.get(name, never) >= NOTED_EVERY}


def note(db: sa.Connection, seen: Mapping[Name, datetime], now: datetime) -> None:
    db.execute(workers.delete().where(workers.c.seen_at <= now - _FORGOTTEN_AFTER))
    upsert(db, workers, [{"key": key, "pipeline": name, "seen_at": at} for (key, name), at in seen.items()])
