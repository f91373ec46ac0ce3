"""Comparing Redis with the database, by each packet's revision, and repairing either's losses.

Where Redis is behind, it has lost writes, and they are made again. Where it is ahead, the database
has been restored, and may have forgotten a refusal.
"""

import logging
import math
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa

from asklater.domain.reasons import Reason
from asklater.domain.text import count
from asklater.service.batching import by_bytes
from asklater.service.transaction import Context
from asklater.storage import audit, lost_answers, outbox, records
from asklater.storage.records import PENDING
from asklater.storage.tables import packets, refusals
from asklater.wire import holdings
from asklater.wire.holdings import Announced
from asklater.wire.queue import BATCH, RETENTION, Queue, Reply


class Published(NamedTuple):
    seq: int
    id: str
    revision: int
    pending: bool
    in_outbox: bool


def _published(db: sa.Connection, decided_since: datetime, seqs: range | None = None) -> list[Published]:
    in_outbox = packets.c.seq.in_(outbox.subjects(outbox.REDIS))
    columns = sa.select(packets.c.seq, packets.c.id, packets.c.revision, PENDING, in_outbox)
    # Of a call that passed quietly or was erased, Redis may hold nothing, and need not.
    is_recent = (
        (packets.c.decided_at >= decided_since)
        & (packets.c.reason != Reason.ALLOWED_IN_PASSING.value)
        & ~records.PRUNED
    )
    query = (
        columns.where(packets.c.seq.between(seqs[0], seqs[-1]), PENDING | is_recent)
        if seqs
        else sa.union_all(columns.where(PENDING), columns.where(is_recent))
    )
    return [Published(*row) for row in db.execute(query)]


def _stretches(db: sa.Connection, decided_since: datetime, size: int) -> list[range]:
    """Return the ranges of `size` numbers that hold a pending or recently decided packet."""
    stretch = sa.select((packets.c.seq // sa.literal_column(str(size), sa.Integer)).label("n"))
    both = sa.union(stretch.where(PENDING), stretch.where(packets.c.decided_at >= decided_since))
    return [range(n * size, (n + 1) * size) for n in sorted(db.scalars(both))]


def refusals_since(db: sa.Connection, since: datetime) -> list[dict[str, Any]]:
    return list(
        db.scalars(sa.select(refusals.c.status).where(refusals.c.at >= since, refusals.c.key.is_(None)))
    )


def pending_ids(db: sa.Connection, raised_before: datetime | None = None) -> list[str]:
    query = sa.select(packets.c.id).where(PENDING)
    return list(db.scalars(query.where(packets.c.raised_at < raised_before) if raised_before else query))


def _handled(db: sa.Connection, seqs: Collection[int]) -> set[int]:
    """Return the numbers of the packets whose present revision a worker is known to have handled."""
    handled = packets.c.resumed_revision == packets.c.revision
    return set(db.scalars(sa.select(packets.c.seq).where(packets.c.seq.in_(seqs), handled)))


log = logging.getLogger(__name__)

T = TypeVar("T")

# Nothing announces an evicted key, so the comparison is repeated, taking a hundredth of the time.
_SHORTEST_REST, _LONGEST_REST, _REST_FACTOR = 5, 300, 100
_STRETCH = 5000


class Reconciler:
    def __init__(self, context: Context, queue: Queue) -> None:
        self._context, self._queue = context, queue
        self._one_at_a_time = threading.Lock()
        self._due_at = 0.0
        self._decisions_added = self._events = 0
        self._reads_stream = True
        self._newest_seq = 0
        self.has_checked_for_restore = False

    def hurry(self) -> None:
        self._due_at = 0.0

    def run(self) -> None:
        """Compare everything, now. Intake does this before it starts."""
        with self._one_at_a_time:
            self._watch()
            self._reads_stream, started = True, time.monotonic()
            self._compare(math.inf)
            self._rest(started)

    def step(self) -> None:
        """Compare, if it is time to or either store has gone back. Call it every few seconds."""
        if not self.has_checked_for_restore:
            return
        with self._one_at_a_time:
            # Intake may be about to write the status of a packet that is newer than the last step.
            answered_up_to = self._newest_seq
            self._watch()
            if self._reads_stream or time.monotonic() >= self._due_at:
                started = time.monotonic()
                if self._reads_stream:
                    self._compare(math.inf)
                elif not self._compare_in_stretches(answered_up_to):
                    self._compare(answered_up_to)
                self._rest(started)

    def _watch(self) -> None:
        added = holdings.decisions_ever_added(self._queue)
        with self._context.database.read() as db:
            self._newest_seq, events = records.last_seq(db), audit.last_seq(db)
        self._reads_stream |= added < self._decisions_added or events < self._events
        self._decisions_added, self._events = added, events

    def _rest(self, started: float) -> None:
        now = time.monotonic()
        self._due_at = now + min(max(_SHORTEST_REST, _REST_FACTOR * (now - started)), _LONGEST_REST)

    def _compare_in_stretches(self, up_to_seq: float) -> bool:
        """Compare a range of packets at a time, to bound memory, and say whether Redis lacks nothing."""
        since = self._context.clock() - RETENTION
        with self._context.database.read() as db:
            refused, stretches = refusals_since(db, since), _stretches(db, since, _STRETCH)
        for seqs in stretches:
            with self._context.database.read() as db:
                packets = _published(db, since, seqs)
            held = holdings.status_revisions(self._queue, [each.id for each in packets])
            self._catch_up(packets, held, {})
            if any(held[p.id] < p.revision for p in packets if not p.in_outbox and p.seq <= up_to_seq):
                return False
        held = holdings.status_revisions(self._queue, [each["id"] for each in refused])
        return all(held[each["id"]] >= each["revision"] for each in refused)

    def _compare(self, up_to_seq: float) -> None:
        since = self._context.clock() - RETENTION
        # The database first: what it says was published must then be in Redis.
        with self._context.database.read() as db:
            packets, refused = _published(db, since), refusals_since(db, since)
        held = holdings.status_revisions(self._queue, [p.id for p in packets] + [r["id"] for r in refused])
        sent = [p for p in packets if not p.in_outbox and p.seq <= up_to_seq]
        finals = {p.id: p.revision for p in sent if not p.pending} | {r["id"]: r["revision"] for r in refused}
        # The stream is long. A rollback that takes a decision from it takes the status too.
        self._reads_stream |= any(held[id] < revision for id, revision in finals.items())
        announced: dict[str, Announced] = {}
        unannounced: set[str] = set()
        if self._reads_stream:
            announced = holdings.decisions(self._queue)
            unannounced = {id for id, revision in finals.items() if _revision(announced, id) < revision}

        self._catch_up(packets, held, announced)
        if not self.has_checked_for_restore:
            self._mark_the_unwitnessed(held)
            self.has_checked_for_restore, self._context.may_be_restored = True, False
        self._republish(
            [p for p in sent if held[p.id] < p.revision or p.id in unannounced],
            [r for r in refused if held[r["id"]] < r["revision"] or r["id"] in unannounced],
            unannounced,
        )
        self._reads_stream = False

    def _catch_up(
        self, packets: Sequence[Published], held: dict[str, int], announced: dict[str, Announced]
    ) -> None:
        """Give packets that Redis has later news of a revision that Redis and workers will take.

        The pending and the forgotten ones get a mark that an answer may have been lost.
        """
        latest = {p.id: max(held[p.id], _revision(announced, p.id)) for p in packets}
        ahead = [p.id for p in packets if latest[p.id] > p.revision]
        unlisted = [id for id, each in announced.items() if each.by_a_person and id not in latest]
        marked = 0
        for ids in _batches(ahead + unlisted):
            with self._context.database.write() as db:
                # Read again: most often, the packet has merely changed since it was listed.
                known = records.by_id(db, ids)
                behind = [r for r in known.values() if r.revision < latest.get(r.id, 0)]
                pending = [record for record in behind if record.pending]
                for record in behind:
                    record.revision = latest[record.id] + record.pending
                # Not through `save`, which would announce the decided ones again.
                records.write(db, behind)
                outbox.add(db, outbox.REDIS, [record.seq for record in pending], self._context.clock())
                # Its agent may yet send a forgotten packet again.
                lost = [record.id for record in pending] + [id for id in ids if id not in known]
                lost_answers.add(db, lost, Reason.RESTORED)
                marked += len(lost)
        if marked:
            log.warning(
                "The database was restored: Redis has later news of %s. None of them proceeds on a timeout.",
                count(marked, "packet"),
            )

    def _mark_the_unwitnessed(self, held: dict[str, int]) -> None:
        """Distrust silence on the pending packets that Redis can't vouch for.

        If Redis lost its data while no service watched, nothing can show that the database didn't.
        """
        is_intact = self._queue.has_group()
        with self._context.database.read() as db:
            if is_intact:
                # A pending status never expires, but the refusal that replaced it does.
                old = pending_ids(db, raised_before=self._context.clock() - RETENTION)
                ids = [id for id in old if held.get(id) == 0]
            else:
                ids = pending_ids(db)
        if ids:
            with self._context.database.write() as db:
                lost_answers.add(db, ids, Reason.RESTORED)
            log.warning(
                "Redis can't vouch for %s, so the database may have been restored. "
                "None of them proceeds on a timeout.",
                count(len(ids), "pending packet"),
            )

    def _republish(
        self, packets: Sequence[Published], refused: Sequence[dict[str, Any]], unannounced: set[str]
    ) -> None:
        context = self._context
        for batch in _batches(packets):
            context.database.give_way()
            seqs = [packet.seq for packet in batch if not packet.pending]
            with context.database.read() as db:
                finished = _handled(db, seqs)
                in_stream = {p.seq for p in batch if not (p.pending or p.id in unannounced)}
                loaded = records.by_seq(db, finished | in_stream)
            for some in by_bytes(loaded.values(), lambda each: each.size):
                status = {each.seq: each.status_in_redis(context.config, context.clock()) for each in some}
                holdings.mark_handled(self._queue, [status[seq] for seq in status.keys() - in_stream])
                known = (status[seq] for seq in status.keys() & in_stream)
                self._queue.send([Reply(each, is_status=True, is_in_stream=True) for each in known])
            with context.database.write() as db:
                outbox.add(
                    db, outbox.REDIS, [p.seq for p in batch if p.seq not in in_stream], context.clock()
                )
        self._queue.send([Reply(r, is_status=True, is_in_stream=r["id"] not in unannounced) for r in refused])
        if packets or refused:
            log.warning(
                "Redis lacked the status or decision of %s. Writing them again.",
                count(len(packets) + len(refused), "packet"),
            )


def _revision(announced: dict[str, Announced], packet_id: str) -> int:
    return announced[packet_id].revision if packet_id in announced else 0


def _batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[start : start + BATCH] for start in range(0, len(items), BATCH))
