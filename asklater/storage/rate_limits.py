"""Slack's rate limits, kept by all processes together. Each is a gate that opens at a time."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa

from asklater.storage.database import upsert
from asklater.storage.tables import gates


@dataclass(frozen=True)
class Rate:
    interval: timedelta
    burst: int


def closed(db: sa.Connection, now: datetime) -> set[str]:
    return set(db.scalars(sa.select(gates.c.name).where(gates.c.opens_at > now)))


def pass_through(db: sa.Connection, name: str, rate: Rate, now: datetime) -> None:
    unused_since = now - rate.interval * (rate.burst - 1)
    close(db, name, max(_opens_at(db, name, unused_since), unused_since) + rate.interval)


def close(db: sa.Connection, name: str, until: datetime) -> None:
    upsert(db, gates, [{"name": name, "opens_at": max(_opens_at(db, name, until), until)}])


def _opens_at(db: sa.Connection, name: str, default: datetime) -> datetime:
    return db.scalar(sa.select(gates.c.opens_at).where(gates.c.name == name)) or default
