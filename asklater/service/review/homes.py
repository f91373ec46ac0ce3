"""Which App Homes show a card that has changed since. Slack doesn't say who still has theirs open."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import sqlalchemy as sa

from asklater.domain.answers import STILLNESS
from asklater.domain.packet import option_number
from asklater.domain.record import Record
from asklater.service.transaction import Context
from asklater.storage import messages, records
from asklater.storage.database import upsert
from asklater.storage.tables import cards, homes, packets

_KEPT_FRESH_FOR = timedelta(hours=24)
_USED_SINCE = homes.select().where(homes.c.used_at > sa.bindparam("since")).order_by(homes.c.used_at.desc())


def remember(context: Context, reviewer: str, drawn: Sequence[Record], *, in_use: bool) -> None:
    shows = {
        "start": drawn[0].seq if drawn else 0,
        "cards": {str(record.seq): _standing(record) for record in drawn},
    }
    with context.database.write() as db:
        if in_use:
            upsert(db, homes, [{"reviewer": reviewer, "used_at": context.clock()} | shows])
        else:
            db.execute(homes.update().where(homes.c.reviewer == reviewer), shows)


def outdated(context: Context, *, still: bool = False) -> dict[str, int]:
    """Map each reviewer with an outdated Home to their page's packet, the latest user first.

    A new packet outdates no Home, since it would move the buttons under someone's finger.
    For the same reason, `still` leaves out the Homes on which a card has only just been decided.
    """
    with context.database.read() as db:
        rows = db.execute(_USED_SINCE, {"since": context.clock() - _KEPT_FRESH_FOR}).all()
        found = records.by_seq(db, {int(seq) for row in rows for seq in row.cards}) if rows else {}
    now = {str(seq): _standing(record) for seq, record in found.items()}
    if still:
        since = context.clock() - STILLNESS
        chosen = ((seq, each.review.held or each.decision) for seq, each in found.items())
        moving = {str(seq) for seq, choice in chosen if choice and choice.at > since}
        rows = [row for row in rows if moving.isdisjoint(row.cards)]
    return {row.reviewer: row.start for row in rows if not row.cards.items() <= now.items()}


def _standing(record: Record) -> str:
    review = record.review
    # By number, since a view may hide an option's key.
    votes = {who: option_number(record.packet, key) for who, key in (review.votes or {}).items()} or None
    stands = f"{record.outcome} {votes} {review.edit.number or None} {review.assignee}"
    return stands + (" held" if review.held else "") + "+" * review.extensions


def outdate(db: sa.Connection, reviewer: str) -> None:
    """Mark a reviewer's Home as outdated, for a packet that has just become theirs. Its card stays."""
    db.execute(homes.update().where(homes.c.reviewer == reviewer), {"cards": {"0": "outdated"}})


def outdate_all(db: sa.Connection) -> None:
    db.execute(homes.update(), {"cards": {"0": "outdated"}})


def redraw_deadlines(db: sa.Connection, now: datetime) -> None:
    """Redraw every Home and the posted cards that say what silence gives, after that has changed."""
    outdate_all(db)
    may_go_ahead = records.WAITING & ~packets.c.irreversible & ~packets.c.must_escalate
    posted = sa.select(cards.c.packet_seq).join(packets, packets.c.seq == cards.c.packet_seq)
    seqs = db.scalars(posted.where(may_go_ahead).distinct()).all()
    for start in range(0, len(seqs), 500):
        messages.refresh_copies(db, seqs[start : start + 500], now)
