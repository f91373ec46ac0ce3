"""The outbox for Redis."""

from collections.abc import Sequence

import sqlalchemy as sa

from asklater.domain.record import Record
from asklater.storage.tables import notices

_OLDEST = notices.select().order_by(notices.c.seq).limit(256)


def add(db: sa.Connection, records: Sequence[Record]) -> None:
    add_by_seq(db, [record.seq for record in records])


def add_by_seq(db: sa.Connection, packet_seqs: Sequence[int]) -> None:
    if packet_seqs:
        db.execute(notices.insert(), [{"packet_seq": seq} for seq in packet_seqs])


def oldest(db: sa.Connection) -> dict[int, int]:
    """From the number of each notice to that of its packet."""
    return {row.seq: row.packet_seq for row in db.execute(_OLDEST)}


def remove(db: sa.Connection, seqs: Sequence[int]) -> None:
    db.execute(notices.delete().where(notices.c.seq.in_(seqs)))
