"""Noticing approved work that isn't being done: absent workers, and approvals that have run out."""

from collections.abc import Mapping
from datetime import datetime

import sqlalchemy as sa

from asklater.domain.judge import Refuse
from asklater.domain.ledger import Unfinished
from asklater.domain.record import Record
from asklater.domain.times import parse_duration
from asklater.service.effects import ledgers
from asklater.service.review.histories import judge_decided
from asklater.service.transaction import Context, Transaction
from asklater.storage import audit, unfinished, workers
from asklater.storage.tables import packets
from asklater.wire import holdings
from asklater.wire.queue import Queue

_BATCH = 256
_UNRUN_SINCE = (
    sa.select(packets.c.seq)
    .where(unfinished.of_kind(Unfinished.UNRUN), packets.c.decided_at <= sa.bindparam("since"))
    .order_by(packets.c.decided_at)
    .limit(_BATCH)
)


def watch_workers(context: Context, queue: Queue) -> None:
    now, seen = context.clock(), dict[workers.Name, datetime]()
    for group, idle in sorted(holdings.readers_idle(queue).items(), key=lambda each: -each[1]):
        kind, _, pipeline = group.partition(":")
        is_ours = kind == "workers" and len(pipeline) <= 200
        seen[("", pipeline) if is_ours else workers.OTHER_READERS] = now - idle
    if seen:
        note_workers(context, seen)


def note_workers(context: Context, seen: Mapping[workers.Name, datetime]) -> None:
    with context.database.read() as db:
        news = workers.news(db, seen, context.clock())
    if news:
        with context.database.write() as db:
            workers.note(db, news, context.clock())


def end_stale_approvals(context: Context) -> bool:
    """Mark approvals that have run out as stale, since no claim may ever come. True if there may be more."""
    if context.may_be_restored:
        return False
    with context.reading() as tx:
        if not (seqs := _run_out(tx)):
            return False
    with context.transaction() as tx:
        for record in tx.load(*seqs):
            if why := _why_stale(tx, record):
                (ledger := record.ledger).go_stale(why)
                ledgers.keep(tx, record, ledger, audit.SERVICE)
    return len(seqs) == _BATCH


def _run_out(tx: Transaction) -> list[int]:
    since = tx.now - parse_duration(tx.config.escalation_policy.approval_lifetime)
    found = tx.load(*tx.db_without_saves.scalars(_UNRUN_SINCE, {"since": since}))
    return [each.seq for each in found if _why_stale(tx, each)]


def _why_stale(tx: Transaction, record: Record) -> Refuse | None:
    ruling = judge_decided(tx, record) if record.unfinished == Unfinished.UNRUN else None
    return ruling if isinstance(ruling, Refuse) else None
