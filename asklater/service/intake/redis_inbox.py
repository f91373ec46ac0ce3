"""Carrying agents' messages from the Redis inbox to intake, and their receipts back."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import redis

from asklater.domain.validation import MAX_READ_BYTES, problem_at, too_large
from asklater.service.intake.batches import KINDS, Incoming, take_in
from asklater.service.intake.receipts import Receipt, invalid, refusal
from asklater.service.notify.dispatcher import Dispatcher
from asklater.service.notify.reconciler import Reconciler
from asklater.service.transaction import Context
from asklater.wire.queue import Entry, Queue, Reply, fill_a_batch

_RECLAIM_EVERY = timedelta(seconds=2)
_ABANDONED_AFTER_MS = 5000
_WRONG_FIELDS = refusal(
    "entry",
    "must have exactly one of the fields packet, task, withdraw, note, budget, precedents, "
    "status, effect or call, as in: XADD … * packet JSON",
)


def replies_to(context: Context, entries: list[Entry]) -> list[Reply]:
    messages = [_message_in(entry, context.clock()) for entry in entries]
    receipts = iter(take_in(context, list(filter(None, messages))))
    in_order = (
        next(receipts) if message else _refusal_of(entry)
        for entry, message in zip(entries, messages, strict=True)
    )
    return [
        Reply(body, entry.id, is_status, is_in_stream=is_quiet)
        for entry, (body, is_status, _, is_quiet) in zip(entries, in_order, strict=True)
    ]


def _refusal_of(entry: Entry) -> Receipt:
    if entry.size > MAX_READ_BYTES:
        return Receipt(invalid([problem_at((), too_large(entry.size), "packet")]))
    return Receipt(_WRONG_FIELDS)


def _message_in(entry: Entry, now: datetime) -> Incoming | None:
    named = ((name.decode("latin-1").lower(), body) for name, body in entry.fields.items())
    known = [(kind, body) for kind, body in named if kind in KINDS]
    # An agent can choose an entry's id, and so a time beyond any date.
    sent_at = datetime.fromtimestamp(entry.unix_time, UTC) if entry.unix_time < now.timestamp() else None
    return Incoming(*known[0], sent_at) if len(known) == 1 else None


class Inbox:
    """The reader of Redis's inbox. An entry stays until its receipt is written, so it needs no outbox row."""

    def __init__(self, context: Context, queue: Queue, statuses: Dispatcher) -> None:
        self._context, self._queue, self._statuses = context, queue, statuses
        self.reconciler = Reconciler(context, queue)
        self._unanswered: list[Entry] = []
        self._connected = False
        self._reclaimed_at: datetime | None = None
        self.caught_up = threading.Event()
        self._helper = ThreadPoolExecutor(1, thread_name_prefix="exchange")
        self._exchange: Future[list[Entry]] | None = None

    def step(self, wait_ms: int | None = None) -> bool:
        """Take in a batch, and say whether there was one. After a failure the same entries come first."""
        try:
            if not self._connected:
                self._connect()
            self._unanswered = self._unanswered or self._abandoned() or self._fresh(wait_ms)
            if not self._unanswered:
                self.caught_up.set()
                return False
            replies = replies_to(self._context, self._with_what_they_withdraw(self._unanswered))
            if not all(reply.is_status for reply in replies):
                # By the time a cancellation has its receipt, its packets read as withdrawn.
                self._statuses.drain()
            self._unanswered = self._answer(replies)
        except (redis.RedisError, MemoryError) as error:
            self._connected, self._exchange = False, None
            self.reconciler.hurry()
            if isinstance(error, redis.ResponseError) and str(error).startswith(("NOGROUP", "UNBLOCKED")):
                return True
            raise
        return True

    def _answer(self, replies: list[Reply]) -> list[Entry]:
        """Send the replies and return the next batch. In a backlog, sending overlaps that batch's intake."""
        if self._exchange:
            following, self._exchange = self._exchange.result(), None
        else:
            following = (
                self._queue.read(None) if fill_a_batch(self._unanswered) and self._reclaimed_at else []
            )
        if following:
            self._exchange = self._helper.submit(self._send_and_read, replies)
        else:
            self._queue.send(replies)
        return following

    def _send_and_read(self, replies: list[Reply]) -> list[Entry]:
        self._queue.send(replies)
        return self._abandoned() or self._queue.read(None)

    def _with_what_they_withdraw(self, entries: list[Entry]) -> list[Entry]:
        """Put unanswered earlier packets ahead of a withdrawal, since another process may hold its packet."""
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
        if not fill_a_batch(entries):
            self._reclaimed_at = now
        return entries

    def _connect(self) -> None:
        # Without its group, Redis is new or has lost its data. The group comes last, so this is retried.
        if not (self._queue.has_group() and self.reconciler.has_checked_for_restore):
            self.reconciler.run()
            self._queue.create_group()
        self._connected, self._reclaimed_at = True, None
