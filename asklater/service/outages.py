"""Telling silence from an outage: a replica's heartbeat, and the clicks that it couldn't record."""

import logging
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import Any

import redis
import sqlalchemy as sa

from asklater.domain.answers import Ref
from asklater.domain.reasons import Reason
from asklater.domain.times import Clock
from asklater.storage import lost_answers, records, uptimes
from asklater.storage.database import Database
from asklater.storage.uptimes import Outage
from asklater.wire.queue import Queue

# Beats come once a second. After a longer wait, clicks may be queued, here or on another replica.
_HICCUP = timedelta(seconds=1.5)


class Heartbeat:
    """A replica's proof that it could record a click.

    Call `listen`, then `beat` in a write transaction: together they show that both ways were open.
    """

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
        """Note that a click couldn't have been recorded just now, however soon the next beat comes."""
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
    """A heartbeat that sees no outage, for a test or a simulation whose clock leaps and that has no Slack."""

    def known_until(self, db: sa.Connection, now: datetime) -> datetime:
        return now

    def outages(self, db: sa.Connection, since: datetime, now: datetime) -> list[Outage]:
        return []


log = logging.getLogger(__name__)

_MOST_SHARED = 10_000
_SLOW = timedelta(seconds=1.5)

Click = tuple[Ref, datetime]


class OpenClicks:
    """The clicks that are in flight or lost.

    A lost click is also left in Redis, for a replica that can still write, or for the next start.
    """

    def __init__(self, queue: Queue | None = None) -> None:
        self._queue = queue
        self._stream = f"{queue.keys.prefix}lost_clicks" if queue else ""
        self._in_flight: list[Click] = []
        self._lost: set[Click] = set()
        self._shared: set[Click] = set()
        self._lock = threading.Lock()

    @contextmanager
    def handling(self, refs: Sequence[Ref], at: datetime) -> Iterator[None]:
        clicks = [(ref, at) for ref in refs]
        with self._lock:
            self._in_flight += clicks
        try:
            yield
        except Exception:
            self.lose(refs, at)
            raise
        finally:
            with self._lock:
                for click in clicks:
                    self._in_flight.remove(click)

    def lose(self, refs: Sequence[Ref], at: datetime) -> None:
        with self._lock:
            self._lost.update((ref, at) for ref in refs)
        self.share(made_before=None)

    def packets_in_flight(self) -> set[int]:
        with self._lock:
            return {ref.seq for ref, _ in self._in_flight}

    def note(self, db: sa.Connection) -> set[Click]:
        """Mark the packets of this replica's lost clicks as having maybe lost an answer.

        The clicks are returned and kept, since the transaction may yet fail.
        """
        with self._lock:
            lost = set(self._lost)
        _mark_lost(db, lost)
        return lost

    def forget(self, noted: set[Click]) -> None:
        with self._lock:
            self._lost -= noted

    def share(self, made_before: datetime | None) -> None:
        """Copy lost clicks to Redis, and any in flight since `made_before`, as this process may end first."""
        with self._lock:
            slow = {(ref, at) for ref, at in self._in_flight if made_before and at <= made_before}
            self._shared &= {*self._lost, *self._in_flight}
            unshared = (self._lost | slow) - self._shared
        if self._queue is None:
            return
        try:
            for ref, at in unshared:
                self._queue.redis.xadd(
                    self._stream, {"ref": str(ref), "at": at.isoformat()}, maxlen=_MOST_SHARED
                )
                with self._lock:
                    self._shared.add((ref, at))
        except redis.RedisError:
            log.warning("A lost click is known only to this process, as Redis fails too.")

    def exchange(self, database: Database, now: datetime) -> None:
        """Mark the packets of every replica's lost clicks as having maybe lost an answer.

        Deadlines don't wait for a Redis that is down.
        """
        self.share(made_before=now - _SLOW)
        if self._queue is None:
            return
        with suppress(redis.RedisError):
            entries: Any = self._queue.redis.xrange(self._stream)
            if entries:
                with database.write() as db:
                    _mark_lost(db, {_read(fields) for _, fields in entries})
                self._queue.redis.xdel(self._stream, *(entry_id for entry_id, _ in entries))


def _read(fields: dict[bytes, bytes]) -> Click:
    return Ref.read(fields[b"ref"].decode()), datetime.fromisoformat(fields[b"at"].decode())


def _mark_lost(db: sa.Connection, lost: set[Click]) -> None:
    found = records.by_seq(db, {ref.seq for ref, _ in lost}) if lost else {}
    for ref, at in lost:
        record = found.get(ref.seq)
        if record is None or not ref.names(record) or at >= record.next_deadline:
            continue
        # Only a click that came after a held choice can have been its Undo.
        if record.review.held is None or at > record.review.held.at:
            lost_answers.add(db, [record.id], Reason.LOST_CLICK)
