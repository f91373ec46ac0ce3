"""Uptimes, in which a replica could record clicks, and outages, which are the gaps between them."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa

from asklater.storage.tables import uptimes

LONGEST_AFTERMATH = timedelta(hours=1)


@dataclass(frozen=True)
class Outage:
    """A time in which no replica could have recorded a click. Before the first start, `since` is None."""

    since: datetime | None
    until: datetime

    def may_hide_an_answer(self, raised_at: datetime, deadline: datetime) -> bool:
        """Whether this outage is a reason to distrust silence at a deadline.

        Whoever was turned away gets as long as the outage lasted to come back.
        """
        since = self.since or raised_at
        aftermath = min(self.until - since, LONGEST_AFTERMATH)
        return raised_at < self.until and since < deadline < self.until + aftermath


def gaps(uptimes: Iterable[tuple[datetime, datetime]], now: datetime) -> list[Outage]:
    """The times up to now that no uptime covers, oldest first."""
    outages: list[Outage] = []
    covered: datetime | None = None
    for since, until in sorted([*(each for each in uptimes if each[0] <= now), (now, now)]):
        if covered is None or since > covered:
            outages.append(Outage(covered, since))
        covered = max(covered or until, until)
    return outages


# A replica that is silent for longer was frozen, or couldn't write.
LONGEST_PAUSE = timedelta(seconds=3)
_KEPT = timedelta(days=100)

_EXTEND = uptimes.update().where(
    uptimes.c.token == sa.bindparam("own"),
    uptimes.c.until.between(sa.bindparam("earliest"), sa.bindparam("latest")),
)


def extend(db: sa.Connection, token: str, until: datetime, now: datetime) -> bool:
    """Extend a replica's uptime. False if it has been broken, by a pause or by a clock that went back."""
    values = {"own": token, "earliest": now - LONGEST_PAUSE, "latest": now, "until": until}
    return bool(db.execute(_EXTEND, values).rowcount)


def begin(db: sa.Connection, token: str, now: datetime) -> None:
    db.execute(uptimes.delete().where(uptimes.c.until < _last_end_before(now - _KEPT)))
    db.execute(uptimes.insert(), {"token": token, "since": now, "until": now})


def outages(db: sa.Connection, since: datetime, now: datetime) -> list[Outage]:
    """Return the outages that lasted past `since`, whole. One ending at `now` may go on, or be a pause."""
    wanted = uptimes.c.until >= sa.func.coalesce(
        _last_end_before(since), sa.literal(since, uptimes.c.until.type)
    )
    rows = db.execute(sa.select(uptimes.c.since, uptimes.c.until).where(wanted))
    return [each for each in gaps([(row.since, row.until) for row in rows], now) if each.until > since]


def count_listening(db: sa.Connection, now: datetime) -> int:
    """How many replicas can record a click."""
    recent = uptimes.c.until.between(now - LONGEST_PAUSE, now + LONGEST_PAUSE)
    return db.scalar(sa.select(sa.func.count()).where(recent)) or 0


def _last_end_before(moment: datetime) -> sa.ScalarSelect[datetime]:
    earlier = uptimes.alias()
    return sa.select(sa.func.max(earlier.c.until)).where(earlier.c.until < moment).scalar_subquery()
