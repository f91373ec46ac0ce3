"""Between Redis and the database: entries in, receipts and statuses out."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait
from datetime import datetime, timedelta

import redis

from asklater.service.context import Context
from asklater.service.intake.batches import Parser, take_in
from asklater.service.notify.reconciler import Reconciler
from asklater.storage import notices, records
from asklater.wire.queue import BATCH, RETENTION, Entry, Queue, Reply

_RECLAIM_EVERY = timedelta(seconds=2)
_ABANDONED_AFTER_MS = 5000


class Publisher:
    """Writes changed statuses to Redis from the outbox."""

    def __init__(self, context: Context, queue: Queue) -> None:
        self._context, self._queue = context, queue
        self._one_at_a_time = threading.Lock()

    def step(self) -> bool:
        """Whether there was anything to do."""
        database, config = self._context.database, self._context.config
        database.give_way()
        with self._one_at_a_time:
            with database.read() as db:
                due = notices.oldest(db)
                if not due:
                    return False
                changed = records.by_seq(db, due.values())
            now = self._context.clock()
            in_order = (changed[seq] for seq in dict.fromkeys(due.values()))
            self._queue.send([Reply(record.status(config, now), is_status=True) for record in in_order])
            with database.write() as db:
                notices.remove(db, list(due))
            return True


class Consumer:
    """Answers the inbox. An entry stays there until its reply is written, so it is its own outbox."""

    def __init__(self, context: Context, queue: Queue, publisher: Publisher) -> None:
        self._context, self._queue, self._publisher = context, queue, publisher
        self.reconciler = Reconciler(context, queue)
        self._unanswered: list[Entry] = []
        self._connected = False
        self._reclaimed_at: datetime | None = None
        self.caught_up = threading.Event()
        self._helper = ThreadPoolExecutor(1, thread_name_prefix="exchange")
        self._exchange: Future[list[Entry]] | None = None
        self._parser = Parser()
        self._parsing: list[Future[None]] = []

    def step(self, wait_ms: int | None = None) -> bool:
        """Whether there was work. After a failure the same entries come first, to keep their order."""
        try:
            if not self._connected:
                self._connect()
            self._unanswered = self._unanswered or self._abandoned() or self._fresh(wait_ms)
            if not self._unanswered:
                self.caught_up.set()
                return False
            entries = self._with_what_they_withdraw(self._unanswered)
            # A failure is left for take_in to meet again, which singles out its entry.
            wait(self._parsing)
            replies = take_in(self._context, entries, self._parser, self._parse_ahead)
            if not all(reply.is_status for reply in replies):
                # By the time a cancellation has its receipt, its packets read as withdrawn.
                while self._publisher.step():
                    pass
            self._unanswered = self._answer(replies)
        except redis.RedisError as error:
            self._connected, self._exchange = False, None
            self.reconciler.hurry()
            if isinstance(error, redis.ResponseError) and str(error).startswith(("NOGROUP", "UNBLOCKED")):
                return True
            raise
        return True

    def _parse_ahead(self) -> None:
        """A commit waits for the disk, which leaves Python free for the next batch."""
        if exchange := self._exchange:
            self._parsing = [self._helper.submit(lambda: self._parser.prepare(exchange.result()))]

    def _answer(self, replies: list[Reply]) -> list[Entry]:
        """Returns the next batch. In a backlog, Redis does its part while that batch is taken in."""
        if self._exchange:
            following, self._exchange = self._exchange.result(), None
        else:
            following = self._queue.read(None) if len(replies) >= BATCH and self._reclaimed_at else []
        if following:
            self._exchange = self._helper.submit(self._send_and_read, replies)
        else:
            self._queue.send(replies)
        return following

    def _send_and_read(self, replies: list[Reply]) -> list[Entry]:
        self._queue.send(replies)
        return self._abandoned() or self._queue.read(None)

    def _with_what_they_withdraw(self, entries: list[Entry]) -> list[Entry]:
        """Another process may hold a packet that came just before its withdrawal."""
        if self._context.database.is_sqlite or not any(b"withdraw" in entry.fields for entry in entries):
            return entries
        earlier = [entry for entry in self._queue.before(entries[0].id) if b"packet" in entry.fields]
        return earlier + entries

    def _fresh(self, wait_ms: int | None) -> list[Entry]:
        return self._queue.read(wait_ms if self.caught_up.is_set() else None)

    def _abandoned(self) -> list[Entry]:
        now = self._context.clock()
        if self._reclaimed_at and abs(now - self._reclaimed_at) < _RECLAIM_EVERY:
            return []
        # After a start or an outage, take them at once: answering an entry twice is harmless.
        entries = self._queue.reclaim(_ABANDONED_AFTER_MS if self._reclaimed_at else 0)
        if len(entries) < BATCH:
            self._reclaimed_at = now
        return entries

    def _connect(self) -> None:
        # Without its group, Redis is new or has lost its data. The group comes last, so this is retried.
        if not (self._queue.has_group() and self.reconciler.has_checked_for_restore):
            self.reconciler.run()
            self._queue.create_group()
        self._connected, self._reclaimed_at = True, None


def trim_decisions(context: Context, queue: Queue) -> None:
    queue.trim_decisions(context.clock() - RETENTION)
