"""Clicks that have arrived and aren't in the database: those being handled, and those that failed."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any

import redis
import sqlalchemy as sa

from asklater.domain.answers import Ref
from asklater.domain.outages import Doubt
from asklater.storage import doubts, records
from asklater.storage.database import Database
from asklater.wire.queue import Queue

log = logging.getLogger(__name__)

_MOST_SHARED = 10_000

LostClick = tuple[Ref, datetime]


class OpenClicks:
    """A failed click is also left in Redis, for a replica that can still write, or for the next start."""

    def __init__(self, queue: Queue | None = None) -> None:
        self._queue = queue
        self._stream = f"{queue.keys.prefix}lost_clicks" if queue else ""
        self._in_flight: list[Sequence[Ref]] = []
        self._lost: set[LostClick] = set()
        self._lock = threading.Lock()

    @contextmanager
    def handling(self, refs: Sequence[Ref], at: datetime) -> Iterator[None]:
        with self._lock:
            self._in_flight.append(refs)
        try:
            yield
        except Exception:
            self._lose([(ref, at) for ref in refs])
            raise
        finally:
            with self._lock:
                self._in_flight.remove(refs)

    def packets_in_flight(self) -> set[int]:
        with self._lock:
            return {ref.seq for refs in self._in_flight for ref in refs}

    def note(self, db: sa.Connection) -> set[LostClick]:
        """Write this replica's lost clicks as doubts. They are kept, since the transaction may yet fail."""
        with self._lock:
            lost = set(self._lost)
        _doubt(db, lost)
        return lost

    def forget(self, noted: set[LostClick]) -> None:
        with self._lock:
            self._lost -= noted

    def collect(self, database: Database) -> None:
        """Write every replica's lost clicks as doubts. Deadlines don't wait for a Redis that is down."""
        if self._queue is None:
            return
        with suppress(redis.RedisError):
            entries: Any = self._queue.redis.xrange(self._stream)
            if entries:
                with database.write() as db:
                    _doubt(db, {_read(fields) for _, fields in entries})
                self._queue.redis.xdel(self._stream, *(entry_id for entry_id, _ in entries))

    def _lose(self, clicks: list[LostClick]) -> None:
        with self._lock:
            self._lost.update(clicks)
        if self._queue is None:
            return
        try:
            for ref, at in clicks:
                self._queue.redis.xadd(
                    self._stream, {"ref": str(ref), "at": at.isoformat()}, maxlen=_MOST_SHARED
                )
        except redis.RedisError:
            log.warning("A lost click is known only to this process, as Redis fails too.", exc_info=True)


def _read(fields: dict[bytes, bytes]) -> LostClick:
    return Ref.read(fields[b"ref"].decode()), datetime.fromisoformat(fields[b"at"].decode())


def _doubt(db: sa.Connection, lost: set[LostClick]) -> None:
    found = records.by_seq(db, {ref.seq for ref, _ in lost}) if lost else {}
    for ref, at in lost:
        record = found.get(ref.seq)
        if record and Ref.of(record).fingerprint == ref.fingerprint and at < record.expires_at:
            doubts.add(db, [record.id], Doubt.LOST_CLICK)
