"""A replica's running proof that it could record a click."""

import uuid
from collections.abc import Callable
from datetime import datetime, timedelta

import sqlalchemy as sa

from asklater.domain.outages import Outage
from asklater.storage import uptimes

# Beats come once a second. After a longer wait, clicks may be queued for the writer's turn too.
_HICCUP = timedelta(seconds=2)


class Heartbeat:
    """Its methods take the time as read inside the write transaction, which also keeps threads apart."""

    def __init__(self, is_listening: Callable[[], bool] = lambda: False) -> None:
        self.is_listening = is_listening
        self._token = uuid.uuid4().hex
        self._last: datetime | None = None
        self._steady_since: datetime | None = None

    def beat(self, db: sa.Connection, now: datetime) -> None:
        if not self.is_listening():
            self.interrupt()
            return
        last, self._last = self._last, now
        if not (last and uptimes.extend(db, self._token, now)):
            self._token, self._steady_since = uuid.uuid4().hex, now
            uptimes.begin(db, self._token, now)
        elif now - last > _HICCUP:
            self._steady_since = now

    def interrupt(self) -> None:
        """However soon the next beat comes, a click couldn't have been recorded just now."""
        self._last = self._steady_since = None

    def known_until(self, db: sa.Connection, now: datetime) -> datetime:
        """The latest deadline that can be judged. After a break, other replicas get time to report."""
        self.beat(db, now)
        since, pause = self._steady_since, uptimes.LONGEST_PAUSE
        return now if since and now - since >= pause else now - pause

    def outages(self, db: sa.Connection, since: datetime, now: datetime) -> list[Outage]:
        self.beat(db, now)
        return uptimes.outages(db, since, now)


class NoOutages(Heartbeat):
    """For a test or a simulation, whose clock leaps and whose reviewers need no Slack."""

    def known_until(self, db: sa.Connection, now: datetime) -> datetime:
        return now

    def outages(self, db: sa.Connection, since: datetime, now: datetime) -> list[Outage]:
        return []
