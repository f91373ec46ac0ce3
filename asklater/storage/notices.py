"""The outbox for Redis."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from asklater.domain.record import Record
from asklater.storage.records import PENDING
from asklater.storage.tables import notices, packets, refusals

_OLDEST = notices.select().order_by(notices.c.seq).limit(256)


def add(db: sa.Connection, records: Sequence[Record]) -> None:
    if records:
        db.execute(notices.insert(), [{"packet_seq": record.seq} for record in records])


def add_all_since(db: sa.Connection, since: datetime) -> None:
    for wanted in (PENDING, packets.c.decided_at >= since):
        db.execute(notices.insert().from_select(["packet_seq"], sa.select(packets.c.seq).where(wanted)))


def refusals_since(db: sa.Connection, since: datetime) -> list[dict[str, Any]]:
    return list(db.scalars(sa.select(refusals.c.status).where(refusals.c.at >= since)))


def oldest(db: sa.Connection) -> dict[int, int]:
    """From the number of each notice to that of its packet."""
    return {row.seq: row.packet_seq for row in db.execute(_OLDEST)}


def remove(db: sa.Connection, seqs: Sequence[int]) -> None:
    db.execute(notices.delete().where(notices.c.seq.in_(seqs)))
