"""A replica's running proof that it could record a click."""

import threading
import uuid
from collections.abc import Callable
from datetime import datetime, timedelta

import sqlalchemy as sa

from asklater.domain.outages import Outage
from asklater.domain.times import Clock
from asklater.storage import uptimes

# Beats come once a second. After a longer wait, clicks may be queued, here or on another replica.
_HICCUP = timedelta(seconds=1.5)


class Heartbeat:
    """First `listen`, then `beat` in a write transaction: together they show that both ways were open."""

    def __init__(self, probe: Callable[[], bool] = lambda: False) -> None:
        self.probe = probe  # whether every click made before the call has arrived
        self._token = uuid.uuid4().hex
        self._heard_at: datetime | None = None
        self._written: datetime | None = None
        self._steady_since: datetime | None = None
        self._one_probe = threading.Lock()

    def listen(self, clock: Clock) -> None:
        with self._one_probe:
            asked_at = clock()
            if self.probe():
                self._heard_at = asked_at
            else:
                self.interrupt()

    def beat(self, db: sa.Connection, now: datetime) -> None:
        heard_at, last = self._heard_at, self._written
        if heard_at is None or abs(now - heard_at) > uptimes.LONGEST_PAUSE:
            return
        if last and uptimes.extend(db, self._token, max(heard_at, last), now):
            self._written = max(heard_at, last)
            self._steady_since = now if now - last > _HICCUP else self._steady_since
        else:
            self._token, self._written, self._steady_since = uuid.uuid4().hex, now, now
            uptimes.begin(db, self._token, now)

    def interrupt(self) -> None:
        """However soon the next beat comes, a click couldn't have been recorded just now."""
        self._heard_at = self._written = self._steady_since = None

    def known_until(self, db: sa.Connection, now: datetime) -> datetime:
        """The latest deadline that can be judged. After a break, clicks and replicas get time to report."""
        self.beat(db, now)
        since, heard_at, pause = self._steady_since, self._written, uptimes.LONGEST_PAUSE
        is_steady = since and heard_at and now - since >= pause and now - heard_at <= _HICCUP
        return heard_at if is_steady and heard_at else now - pause

    def outages(self, db: sa.Connection, since: datetime, now: datetime) -> list[Outage]:
        return uptimes.outages(db, since, now)


class NoOutages(Heartbeat):
    """For a test or a simulation, whose clock leaps and whose reviewers need no Slack."""

    def known_until(self, db: sa.Connection, now: datetime) -> datetime:
        return now

    def outages(self, db: sa.Connection, since: datetime, now: datetime) -> list[Outage]:
        return []
