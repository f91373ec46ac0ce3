"""Recovering from a clock that was ahead and is set back, which leaves plans far in the future."""

import logging
from datetime import timedelta

import sqlalchemy as sa

from asklater.domain.ledger import LONGEST_LEASE
from asklater.service.transaction import Context, Transaction
from asklater.storage import digests as slots
from asklater.storage import facts, records
from asklater.storage.tables import digests, gates, messages, outbox, packets, uptimes

log = logging.getLogger(__name__)

# Longer than any pause that is planned on purpose. A shorter jump is waited out.
_PLAUSIBLE = timedelta(minutes=15)
_PLANNED = (outbox.c.due_at, outbox.c.held_until, messages.c.attempted_at, gates.c.opens_at)


def watch_clock(context: Context) -> None:
    with context.database.read() as db:
        latest = db.scalar(sa.select(sa.func.max(uptimes.c.until)))
    if latest and latest > context.clock() + _PLAUSIBLE:
        log.warning("The clock has gone back from %s, so what was planned by it is planned again.", latest)
        with context.transaction() as tx:
            rewind(tx)


def rewind(tx: Transaction) -> None:
    """Bring back to now whatever is further ahead than a true clock would have put it."""
    db, config, now = tx.db, tx.config, tx.now
    ahead = now + _PLAUSIBLE
    db.execute(uptimes.delete().where(uptimes.c.until > ahead))
    for column in _PLANNED:
        db.execute(column.table.update().where(column > ahead).values({column: now}))
    leased = packets.c.lease_until > ahead + timedelta(seconds=LONGEST_LEASE)
    db.execute(packets.update().where(leased).values(lease_until=now))
    # Renamed, so that the slot is still owed when its day really comes.
    early = sa.case(
        (digests.c.slot == slots.START, slots.START), else_="early " + sa.cast(digests.c.seq, sa.Text)
    )
    db.execute(digests.update().where(digests.c.opened_at > ahead).values(opened_at=now, slot=early))
    if facts.get(db, facts.SPRINT) > config.sprint_at(ahead):
        facts.put(db, facts.SPRINT, config.sprint_at(now))
    for record in records.load(db, packets.select().where(records.PENDING, packets.c.raised_at > ahead)):
        asked, review = record.question, record.review
        review.expires_at -= asked.raised_at - now
        asked.raised_at, review.shown_at = now, review.shown_at and now
        review.due_at = (
            now if asked.urgent else config.route(record.risk.route).digest.schedule.next_after(now)
        )
        record.revision += 1
        tx.save(record)
