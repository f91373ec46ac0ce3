"""What is waiting, for monitoring. No query here reads a resolved packet or a sent message."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from asklater.storage import digests, records
from asklater.storage.tables import messages, notices


@dataclass(frozen=True)
class Backlog:
    pending: dict[str, int]
    last_digests: dict[str, datetime]
    unsent: int
    unsent_since: datetime | None
    unpublished: int


def measure(db: sa.Connection, routes: Iterable[str]) -> Backlog:
    latest = {route: digests.latest(db, route) for route in routes}
    waiting = sa.select(sa.func.count(), sa.func.min(messages.c.due_at)).where(messages.c.due_at.is_not(None))
    unsent, unsent_since = db.execute(waiting).one()
    return Backlog(
        pending={route: records.count_pending(db, records.Scope([route])) for route in latest},
        last_digests={
            name: row.opened_at for name, row in latest.items() if row and row.slot != digests.START
        },
        unsent=unsent,
        unsent_since=unsent_since,
        unpublished=db.scalar(sa.select(sa.func.count()).select_from(notices)) or 0,
    )
