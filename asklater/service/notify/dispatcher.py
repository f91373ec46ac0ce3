"""Emptying the outbox: what a sender must do, the dispatcher that drives one, and Redis's sender."""

import logging
import threading
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, ClassVar, Generic, TypeVar

import sqlalchemy as sa

from asklater.service.batching import first_by_bytes
from asklater.service.transaction import Context, Transaction
from asklater.storage import outbox, records, tables
from asklater.storage.database import announce, cause_of
from asklater.storage.outbox import Owed
from asklater.wire.queue import Queue, Reply

Payload = TypeVar("Payload")


@dataclass(frozen=True)
class Claim:
    """The right to send some rows, as they were when it was taken."""

    owed: list[Owed]
    holder: str
    at: datetime

    def is_held(self, db: sa.Connection) -> bool:
        return outbox.is_held(db, self.owed[0], self.holder)


@dataclass(frozen=True)
class Sent:
    """The result of a send that worked. `then` runs in the transaction that records it."""

    then: Callable[[Transaction], object] = lambda _: None


@dataclass(frozen=True)
class Retry:
    """The result of a send that must be tried again. `then` runs only if the claim is still held."""

    pause: timedelta
    error: str | None = None
    then: Callable[[Transaction], object] = lambda _: None


class Sender(ABC, Generic[Payload]):
    destination: ClassVar[str]  # stored in the outbox
    activity: ClassVar[str]  # names its loop in logs and metrics
    # None where sending twice is harmless, which saves a write before each send.
    lease: ClassVar[timedelta | None] = timedelta(seconds=30)
    most_in_flight: ClassVar[int] = 1
    poll_seconds: ClassVar[float] = 3  # for the rows of other processes

    def pick(self, db: sa.Connection, now: datetime) -> list[Owed]:
        return outbox.next_ready(db, self.destination, now)

    @abstractmethod
    def prepare(self, tx: Transaction, owed: list[Owed]) -> Payload | None:
        """Build the payload from the rows as they are now, or None if it is no longer worth sending.

        To keep it for later instead, add it to the outbox again.
        """

    @abstractmethod
    def send(self, payload: Payload, claim: Claim) -> Sent | Retry:
        """Send a payload, outside any transaction. After an exception it is retried when its lease ends."""


log = logging.getLogger(__name__)

_ROW = tables.outbox.c
_WHILE_ROWS_WAIT = 0.5


class Dispatcher:
    def __init__(self, context: Context, sender: Sender[Any]) -> None:
        self._context, self.sender = context, sender
        self._in_flight: dict[str, tuple[Claim, threading.Thread]] = {}
        self._one_at_a_time = threading.Lock()
        self._rows_wait = False

    def step(self) -> bool:
        """Send or start sending what is next, and say whether there was anything."""
        self._context.database.give_way()
        if self.sender.most_in_flight == 1:
            with self._one_at_a_time:
                return self.send_next()
        if len(self._in_flight) >= self.sender.most_in_flight or not (claimed := self.claim_next()):
            return False
        # A daemon, since a stalled destination mustn't hold up a stop.
        thread = threading.Thread(target=self._send_apart, args=claimed, name="delivery", daemon=True)
        self._in_flight[claimed[1].holder] = (claimed[1], thread)
        thread.start()
        return True

    def rest(self) -> float:
        """Seconds until it is worth looking again. This process's own commits wake it sooner."""
        return _WHILE_ROWS_WAIT if self._rows_wait else self.sender.poll_seconds

    def drain(self) -> None:
        while self.step():
            pass

    def send_next(self) -> bool:
        if claimed := self.claim_next():
            self.record(self.sender.send(*claimed), claimed[1])
        return bool(claimed)

    def claim_next(self) -> tuple[Any, Claim] | None:
        sender, holder = self.sender, uuid.uuid4().hex
        with self._context.reading() as tx:
            if sender.lease is None:
                owed = sender.pick(tx.db, tx.now)
                return (sender.prepare(tx, owed), Claim(owed, holder, tx.now)) if owed else None
            self._rows_wait = outbox.has_rows(tx.db, sender.destination)
            if not (self._rows_wait and sender.pick(tx.db, tx.now)):
                return None
        with self._context.transaction() as tx:
            while owed := sender.pick(tx.db, tx.now):
                if (payload := sender.prepare(tx, owed)) is not None:
                    theirs = _ROW.seq.in_([each.seq for each in owed])
                    outbox.change(tx.db, theirs, holder=holder, held_until=tx.now + sender.lease)
                    return payload, Claim(owed, holder, tx.now)
                outbox.remove_unchanged(tx.db, owed)
        return None

    def record(self, result: Sent | Retry, claim: Claim) -> None:
        # The time of the answer, since the destination may have stalled past a deadline.
        with self._context.transaction(self._context.clock()) as tx:
            if isinstance(result, Sent):
                self._record_sent(tx, claim)
                result.then(tx)
                return
            failures, until = claim.owed[0].failures + 1, tx.now + result.pause
            if self._release(tx, claim, held_until=until, failures=failures, error=result.error):
                result.then(tx)

    def renew_leases(self) -> None:
        """Keep hold of what the destination is slow to answer for."""
        now, lease = self._context.clock(), self.sender.lease
        claims = [claim for claim, _ in self._in_flight.copy().values()]
        if lease and (slow := [claim.holder for claim in claims if now - claim.at > lease / 6]):
            with self._context.database.write() as db:
                outbox.hold_until(db, _ROW.holder.in_(slow), now + lease)

    def finish(self, seconds: float) -> None:
        for _, thread in self._in_flight.copy().values():
            thread.join(seconds)

    def _record_sent(self, tx: Transaction, claim: Claim) -> None:
        if self.sender.lease is None or self._release(tx, claim, held_until=None, failures=0, error=None):
            outbox.remove_unchanged(tx.db, claim.owed)
        else:
            # The lease ran out, so this may have overwritten something newer.
            outbox.add(tx.db, self.sender.destination, [each.subject for each in claim.owed], claim.at)

    def _release(self, tx: Transaction, claim: Claim, **values: Any) -> bool:
        announce(tx.db, self.sender.destination)
        theirs = _ROW.seq.in_([each.seq for each in claim.owed]) & (_ROW.holder == claim.holder)
        return bool(outbox.change(tx.db, theirs, holder=None, **values))

    def _send_apart(self, payload: Any, claim: Claim) -> None:
        try:
            self.record(self.sender.send(payload, claim), claim)
        except Exception as error:
            log.error("A delivery failed, and is tried again when its lease ends: %s", cause_of(error))
        finally:
            del self._in_flight[claim.holder]


class RedisSender(Sender[list[Reply]]):
    destination, activity, lease, poll_seconds = outbox.REDIS, "Writing to Redis", None, 1

    def __init__(self, queue: Queue) -> None:
        self._queue = queue

    def pick(self, db: sa.Connection, now: datetime) -> list[outbox.Owed]:
        owed = outbox.oldest(db, self.destination)
        sizes = records.sizes(db, [each.subject for each in owed]) if owed[8:] else {}
        return first_by_bytes(owed, lambda each: sizes.get(each.subject, 0))

    def prepare(self, tx: Transaction, owed: list[outbox.Owed]) -> list[Reply]:
        changed = tx.load(*(each.subject for each in owed))
        return [Reply(record.status_in_redis(tx.config, tx.now), is_status=True) for record in changed]

    def send(self, payload: list[Reply], claim: Claim) -> Sent:
        self._queue.send(payload)
        return Sent()
