"""Reading all that one Slack message shows."""

import sqlalchemy as sa

from asklater.domain.posts import Kind, Post
from asklater.storage import audit, records
from asklater.storage.messages import Message
from asklater.storage.tables import cards, messages, packets


def post_of(db: sa.Connection, message: Message) -> Post:
    with_packets = cards.join(packets, packets.c.seq == cards.c.packet_seq)
    own = packets.select().select_from(with_packets).where(cards.c.message_seq == message.seq)
    shown = records.load(db, own.order_by(cards.c.position))
    if message.kind != Kind.DIGEST:
        return Post(message.kind, message.route, shown, message.content)
    # A hand-over in the thread is a second copy of a card.
    pages = sa.select(messages.c.seq).where(
        messages.c.parent_seq == message.seq, messages.c.kind == Kind.PAGE, ~messages.c.gone
    )
    tally = sa.select(sa.func.count(), sa.func.count().filter(records.PENDING)).select_from(with_packets)
    in_thread, left = db.execute(tally.where(cards.c.message_seq.in_(pages))).one()
    lines = audit.report_lines(db, message.content["report"]["lines"])
    left += sum(record.pending for record in shown)
    # A page that Slack found too long was drawn more tightly, and may hide what this message wouldn't.
    posted = pages.where(messages.c.ts.is_not(None), messages.c.room.is_(None))
    sure = packets.select().select_from(with_packets).where(records.PENDING, packets.c.confidence == "high")
    # Slack may have refused a card on such a page.
    sure = sure.where(cards.c.plain.is_(None) | packets.c.shown_at.is_not(None))
    routine = records.load(db, sure.where(cards.c.message_seq.in_(posted)).order_by(packets.c.seq))
    sampled = [each for _, each in sorted(records.by_seq(db, message.content["spot_checks"]).items())]
    return Post(
        message.kind,
        message.route,
        shown,
        message.content,
        lines,
        left,
        in_thread,
        routine,
        sampled,
        message.seq,
    )
