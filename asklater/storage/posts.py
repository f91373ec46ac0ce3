"""Reading all that one Slack message shows."""

import sqlalchemy as sa

from asklater.domain.posts import Kind, Post, Waiting
from asklater.domain.status import Source
from asklater.storage import audit, pauses, records
from asklater.storage.messages import Message, get
from asklater.storage.records import WAITING
from asklater.storage.tables import cards, messages, packets

_LISTED = 60
_RANKS = range(4)
_WITH_PACKETS = cards.join(packets, packets.c.seq == cards.c.packet_seq)
_CARDS = packets.select().select_from(_WITH_PACKETS).order_by(cards.c.message_seq, cards.c.position)
_ENDS = {Source.HUMAN.value: "decided", Source.TIMEOUT.value: "timed out", Source.AGENT.value: "withdrawn"}


def post_of(db: sa.Connection, message: Message) -> Post:
    shown = records.load(db, _CARDS.where(cards.c.message_seq == message.seq))
    if message.kind != Kind.DIGEST:
        is_page = message.kind == Kind.PAGE and message.parent_seq
        of_digest = bool(is_page) and get(db, message.parent_seq).kind == Kind.DIGEST
        return Post(message.kind, message.route, shown, message.content, is_page_of_digest=of_digest)
    # A hand-over in the thread is a second copy of a card.
    pages = sa.select(messages.c.seq).where(
        messages.c.parent_seq == message.seq, messages.c.kind == Kind.PAGE, ~messages.c.gone
    )
    in_thread = cards.c.message_seq.in_(pages)
    everywhere = cards.c.message_seq.in_([message.seq, *db.scalars(pages)])
    state = (packets.c.source, packets.c.held_until.is_not(None).label("is_held"))
    tally = db.execute(
        sa.select(*state, sa.func.count()).select_from(_WITH_PACKETS).where(everywhere).group_by(*state)
    )
    ended, left = dict.fromkeys([*_ENDS.values(), "rejected as before"], 0), 0
    for source, is_held, number in tally:
        if source or is_held:
            ended[_ENDS.get(source or Source.HUMAN, "rejected as before")] += number
        else:
            left = number
    # A page that Slack found too long was drawn more tightly, and may hide what this message wouldn't.
    posted = pages.where(messages.c.ts.is_not(None), messages.c.room.is_(None))
    # Slack may have refused a card on such a page.
    taken = cards.c.plain.is_(None) | packets.c.shown_at.is_not(None)
    sure = _CARDS.where(
        cards.c.message_seq.in_(posted), records.PENDING, packets.c.confidence == "high", taken
    )
    last = message.content["last_packet"]
    owed = records.by_seq(db, listed := message.content.get("unfinished", {}).get("listed", []))
    return Post(
        message.kind,
        message.route,
        shown,
        message.content,
        report=audit.report_lines(db, message.content["report"]["lines"]),
        left=left,
        in_thread=left + sum(ended.values()) - len(shown),
        routine_in_thread=records.load(db, sure),
        spot_checks=[each for _, each in sorted(records.by_seq(db, message.content["spot_checks"]).items())],
        seq=message.seq,
        waiting=_waiting(db, (packets.c.route == message.route) & (packets.c.seq <= last)),
        listed=shown[:_LISTED]
        + records.load(db, _CARDS.where(in_thread).limit(max(_LISTED - len(shown), 0))),
        ended=ended,
        pauses=list(map(pauses.from_data, message.content.get("pauses", []))),
        unfinished=[owed[seq] for seq in listed],
    )


def _waiting(db: sa.Connection, which: sa.ColumnElement[bool]) -> Waiting:
    """Count the waiting packets, a rank at a time, so that the index answers all but what is urgent."""
    counted = sa.select(sa.func.count()).where(WAITING, which)
    first = sa.select(packets.c.expires_at).where(WAITING, which).order_by(packets.c.expires_at).limit(1)
    counts = [db.scalar(counted.where(packets.c.rank == rank)) or 0 for rank in _RANKS]
    deadlines = (db.scalar(first.where(packets.c.rank == rank)) for rank in _RANKS if counts[rank])
    also_urgent = counts[0] and db.scalar(counted.where(packets.c.rank == 0, packets.c.irreversible))
    return Waiting(
        sum(counts), counts[0], counts[1] + (also_urgent or 0), min(filter(None, deadlines), default=None)
    )
