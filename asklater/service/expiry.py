"""Silence: packets that reach their deadline take their default."""

from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from asklater.domain.config import Config
from asklater.domain.record import Record
from asklater.domain.rules import at_deadline
from asklater.service.context import Context
from asklater.service.resolving import resolve
from asklater.storage import digests, records

_BATCH = 256


def sweep(context: Context) -> None:
    while True:
        with context.database.read() as db:
            if not records.any_overdue(db, context.clock()):
                return
        with context.database.write() as db:
            now = context.clock()
            expire_overdue(db, context.config, records.overdue(db, now, _BATCH), now)


def expire_overdue(db: sa.Connection, config: Config, pending: Sequence[Record], now: datetime) -> bool:
    """Resolve those that are past their deadline, and say whether any was.

    Whatever touches a packet calls this first, so nothing depends on when the sweep runs.
    """
    overdue = [record for record in pending if record.expires_at <= now]
    if not overdue:
        return False
    since = min(record.raised_at for record in overdue)
    opened = {route: digests.opened_between(db, route, since, now) for route in {r.route for r in overdue}}
    decided = []
    for record in overdue:
        posts_due = [record.due_at, *opened[record.route]]
        was_due = any(at and record.raised_at <= at <= record.expires_at for at in posts_due)
        record.tighten(config)
        decided.append((record, at_deadline(record.packet, record.risk, was_due and record.shown_at is None)))
    resolve(db, config, decided, now)
    return True
