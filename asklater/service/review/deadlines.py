"""Deadlines: a packet that reaches one takes its default, and a held choice becomes final."""

import logging
from collections.abc import Sequence

from asklater.domain.judge import on_silence
from asklater.domain.record import Record
from asklater.service.batching import by_bytes
from asklater.service.review import histories
from asklater.service.review.resolution import close_windows, resolve
from asklater.service.transaction import Context, Transaction
from asklater.storage import precedents, records

log = logging.getLogger(__name__)


def keep_time(context: Context) -> None:
    """Once a second: show that a click could be recorded now, and record those that couldn't be."""
    context.heartbeat.listen(context.clock)
    try:
        with context.transaction() as tx:
            context.heartbeat.beat(tx.db, tx.now)
            noted = context.clicks.note(tx.db)
    except Exception:
        context.heartbeat.interrupt()
        raise
    context.clicks.forget(noted)


def sweep(context: Context) -> None:
    while not context.may_be_restored:
        with context.database.read() as db:
            if not records.overdue(db, context.clock()):
                return
        context.database.give_way()
        context.clicks.exchange(context.database, context.clock())
        context.heartbeat.listen(context.clock)
        with context.transaction() as tx:
            overdue = tx.load(*records.overdue(tx.db, tx.now))
            # A click that is waiting for its turn to write may have come in time.
            clicked = context.clicks.packets_in_flight()
            batches = by_bytes((each for each in overdue if each.seq not in clicked), lambda each: each.size)
            if not any(expire_overdue(tx, each) for each in batches):
                return


def expire_overdue(tx: Transaction, pending: Sequence[Record]) -> bool:
    """Act on the packets that are known to have met their deadline in silence. True if there were any.

    Whatever touches a packet calls this first, so nothing depends on when the sweep runs.
    """
    overdue = [record for record in pending if record.next_deadline <= tx.now]
    if overdue:
        known_until = tx.context.heartbeat.known_until(tx.db, tx.context.clock())
        overdue = [record for record in overdue if record.next_deadline <= known_until]
        if rejected := precedents.being_rejected(tx.db):
            overdue = [each for each in overdue if each.review.held or each.action_key not in rejected]
    if not overdue or tx.context.may_be_restored:
        return False
    chosen, overdue = (
        [each for each in overdue if each.review.held],
        [each for each in overdue if each.waiting],
    )
    close_windows(tx, chosen)
    # A rejection that has just taken effect also settles its twins.
    overdue = [record for record in overdue if record.pending]
    tx.accounts.load(record.question.spenders for record in overdue)
    tx.context.clicks.note(tx.db)
    for record in overdue:
        record.tighten(tx.config)
    for record, history in zip(overdue, histories.of_waiting(tx, overdue), strict=True):
        default = on_silence(record, tx.config, history)
        if record.unreadable:
            log.error("The stored packet %a can't be read, so it ends as %s.", record.id, default.outcome)
        resolve(tx, record, default)
    return True
