"""Marks on packets whose answer may have been lost, so that silence doesn't approve them."""

from collections.abc import Collection, Iterable

import sqlalchemy as sa

from asklater.domain.reasons import Reason
from asklater.storage.database import rows_with, upsert
from asklater.storage.tables import cards, doubts, messages

# In `messages.error`, once Slack has said that the message no longer exists.
DELETED = "message_not_found"


def add(db: sa.Connection, packet_ids: Iterable[str], doubt: Reason) -> None:
    """Mark that these packets' answers may have been lost.

    It goes by id, since after a restore the packet may be one that its agent has yet to send again.
    """
    upsert(db, doubts, [{"packet_id": each, "reason": doubt.value} for each in set(packet_ids)])


def forget(db: sa.Connection, packet_id: str) -> None:
    db.execute(doubts.delete().where(doubts.c.packet_id == packet_id))


def about(db: sa.Connection, packet_ids: Collection[str]) -> dict[str, Reason]:
    return {row.packet_id: Reason(row.reason) for row in rows_with(db, doubts.c.packet_id, packet_ids)}


def with_every_card_deleted(db: sa.Connection, packet_seqs: Collection[int]) -> set[int]:
    deleted = sa.func.count().filter(messages.c.gone, messages.c.error == DELETED)
    posted = (
        sa.select(cards.c.packet_seq)
        .join(messages, messages.c.seq == cards.c.message_seq)
        .where(cards.c.packet_seq.in_(packet_seqs), messages.c.ts.is_not(None))
    )
    return set(db.scalars(posted.group_by(cards.c.packet_seq).having(deleted == sa.func.count())))
