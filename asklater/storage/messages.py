"""Slack messages and the cards on them."""

import uuid
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from asklater.domain.answers import STILLNESS
from asklater.domain.config import Route
from asklater.domain.config_values import DIRECT
from asklater.domain.posts import Kind, is_direct
from asklater.storage import outbox, tables
from asklater.storage.tables import cards, messages

Message = sa.Row[Any]

# Lower goes first, so an urgent post passes the pages of a long digest.
USUAL_PRIORITY, FLOOD_PRIORITY = 1, 4
_PRIORITY = {Kind.URGENT: 0, Kind.DIGEST: 2, Kind.PAGE: 3, Kind.FLOOD: FLOOD_PRIORITY}
# A digest's tally can lag, so that a run of clicks in its thread costs one update of it.
_TALLY_DELAY = timedelta(seconds=4)

_UNTRIED = messages.c.ts.is_(None) & messages.c.attempted_at.is_(None) & ~messages.c.gone
_HOLDING = (
    sa.select(messages.c.seq, messages.c.parent_seq, messages.c.kind, messages.c.ts, messages.c.gone)
    .join(cards, cards.c.message_seq == messages.c.seq)
    .where(cards.c.packet_seq.in_(sa.bindparam("seqs", expanding=True)))
    .distinct()
)
_OWED = messages.c.seq.in_(outbox.subjects(outbox.SLACK))


def create(
    db: sa.Connection, kind: Kind, route: Route, now: datetime, packet_seqs: Sequence[int] = (), **more: Any
) -> int:
    row: dict[str, Any] = {
        "token": uuid.uuid4().hex,
        "kind": kind.value,
        "route": route.name,
        "channel": route.channel_for(kind),
        "content": {},
        "priority": _PRIORITY.get(kind, USUAL_PRIORITY),
        "created_at": now,
        "gone": False,
    }
    seq: int = db.execute(messages.insert().returning(messages.c.seq), row | more).scalar_one()
    add_cards(db, seq, packet_seqs)
    outbox.add(db, outbox.SLACK, [seq], now)
    return seq


def add_cards(db: sa.Connection, seq: int, packet_seqs: Sequence[int], in_front: bool = False) -> None:
    if packet_seqs:
        start = 0
        if in_front:
            first = db.scalar(sa.select(sa.func.min(cards.c.position)).where(cards.c.message_seq == seq))
            start = (first or 0) - len(packet_seqs)
        rows = [
            {"message_seq": seq, "packet_seq": p, "position": n} for n, p in enumerate(packet_seqs, start)
        ]
        db.execute(cards.insert(), rows)


def remove_cards(db: sa.Connection, seq: int, packet_seqs: Collection[int]) -> None:
    db.execute(cards.delete().where(cards.c.message_seq == seq, cards.c.packet_seq.in_(packet_seqs)))


def make_plain(db: sa.Connection, seq: int, packet_seqs: Collection[int]) -> None:
    theirs = cards.update().where(cards.c.message_seq == seq, cards.c.packet_seq.in_(packet_seqs))
    db.execute(theirs.values(plain=True))


def plain_cards(db: sa.Connection, seq: int) -> set[int]:
    return set(db.scalars(sa.select(cards.c.packet_seq).where(cards.c.message_seq == seq, cards.c.plain)))


def get(db: sa.Connection, seq: int) -> Message:
    return db.execute(messages.select().where(messages.c.seq == seq)).one()


def change(db: sa.Connection, seq: int, **values: Any) -> None:
    db.execute(messages.update().where(messages.c.seq == seq), values)


def refresh(db: sa.Connection, seqs: Collection[int], when: datetime) -> None:
    if seqs:
        live = db.scalars(sa.select(messages.c.seq).where(messages.c.seq.in_(seqs), ~messages.c.gone)).all()
        outbox.add(db, outbox.SLACK, live, when)


def refresh_copies(db: sa.Connection, packet_seqs: Sequence[int], now: datetime) -> None:
    """Queue a redraw of every message that shows one of these packets."""
    holding = db.execute(_HOLDING, {"seqs": list(packet_seqs)}).all()
    live = [row for row in holding if not row.gone]
    # Each change puts the redrawing off again, so that nothing moves during a run of quick clicks.
    outbox.add(db, outbox.SLACK, [row.seq for row in live if row.ts], now + STILLNESS, postpone=True)
    outbox.add(db, outbox.SLACK, [row.seq for row in live if not row.ts], now)
    refresh_digests_of(db, holding, now)


def refresh_digests_of(db: sa.Connection, changed: Sequence[Any], now: datetime) -> None:
    """Queue a redraw of the digests of these pages, since a first message counts and offers what is left."""
    refresh(db, {m.parent_seq for m in changed if m.kind == Kind.PAGE and m.parent_seq}, now + _TALLY_DELAY)


def refresh_digests_now(db: sa.Connection, packet_seqs: Sequence[int], now: datetime) -> None:
    """Redraw these packets' digests without the usual lag, since the button that was tapped is there."""
    holding = db.execute(_HOLDING, {"seqs": list(packet_seqs)}).all()
    refresh_digests_of(db, holding, now + STILLNESS - _TALLY_DELAY)


def thread_root(db: sa.Connection, kind: Kind, digest_seq: int, channel: str) -> int | None:
    alike = (
        (messages.c.digest_seq == digest_seq) & (messages.c.kind == kind) & (messages.c.channel == channel)
    )
    return _first(db, alike & messages.c.parent_seq.is_(None) & ~messages.c.gone)


def thread_of_newest_copy(db: sa.Connection, packet_seq: int, channel: str) -> int | None:
    copies = sa.select(sa.func.coalesce(messages.c.parent_seq, messages.c.seq)).where(
        messages.c.seq.in_(sa.select(cards.c.message_seq).where(cards.c.packet_seq == packet_seq)),
        messages.c.channel == channel,
        messages.c.ts.is_not(None),
        ~messages.c.gone,
    )
    root: int | None = db.scalar(copies.order_by(messages.c.seq.desc()).limit(1))
    return root


def recent(db: sa.Connection, route: str, kinds: Sequence[Kind], since: datetime) -> list[Message]:
    """Return a route's recent messages of these kinds, and older ones that are yet to be posted.

    The older ones would otherwise all come at once after an outage.
    """
    late = messages.select().where(_OWED, messages.c.ts.is_(None), messages.c.created_at <= since)
    new = messages.select().where(messages.c.route == route, messages.c.created_at > since)
    return [
        each for each in db.execute(sa.union_all(late, new)) if each.route == route and each.kind in kinds
    ]


def untried_page(db: sa.Connection, root: int, after: int) -> int | None:
    return _first(
        db,
        _UNTRIED
        & (messages.c.parent_seq == root)
        & (messages.c.kind == Kind.PAGE)
        & (messages.c.seq > after),
    )


def _first(db: sa.Connection, wanted: sa.ColumnElement[bool]) -> int | None:
    seq: int | None = db.scalar(sa.select(sa.func.min(messages.c.seq)).where(wanted))
    return seq


def with_outbox_row() -> sa.Select[Any]:
    """Messages that are owed to Slack, with how their sending stands."""
    standing = (tables.outbox.c[name] for name in ("holder", "held_until"))
    owed = outbox.to(outbox.SLACK) & (tables.outbox.c.subject == messages.c.seq)
    return sa.select(messages, *standing).join_from(tables.outbox, messages, owed)


def unposted_digest(db: sa.Connection, route: str) -> Message | None:
    """Return a route's digest that is yet to be posted, and not one reviewer's copy of it."""
    waiting = with_outbox_row().where(messages.c.ts.is_(None))
    found = db.execute(waiting.where(messages.c.kind == Kind.DIGEST, messages.c.route == route)).all()
    return next((message for message in found if not is_direct(message.channel)), None)


def of_digest(db: sa.Connection, digest_seq: int) -> Sequence[Message]:
    """Return a digest's first message, and any copies of that."""
    own = messages.select().where(messages.c.digest_seq == digest_seq, messages.c.kind == Kind.DIGEST)
    return db.execute(own).all()


def move_unposted(db: sa.Connection, name: str, route: Route) -> None:
    """Follow a route to its new channel, unless a post may already be in the old one."""
    roots = messages.select().where(
        _OWED, _UNTRIED, messages.c.route == name, messages.c.parent_seq.is_(None)
    )
    for root in db.execute(roots).all():
        if not is_direct(root.channel) and root.channel != (channel := route.channel_for(root.kind)):
            thread = (messages.c.seq == root.seq) | (messages.c.parent_seq == root.seq)
            db.execute(messages.update().where(thread).values(channel=channel))


def empty_thread(db: sa.Connection, seq: int) -> None:
    """Take back the cards and pages of a message that was never posted."""
    thread = sa.select(messages.c.seq).where((messages.c.seq == seq) | (messages.c.parent_seq == seq))
    db.execute(cards.delete().where(cards.c.message_seq.in_(thread)))
    outbox.remove(db, outbox.SLACK, thread.where(messages.c.seq != seq))
    db.execute(messages.delete().where(messages.c.parent_seq == seq))


def take_back_pages(db: sa.Connection, message: Message) -> list[int]:
    """Move the cards of an unposted message's pages back to it, and return all its packets' numbers."""
    is_page = (messages.c.parent_seq == message.seq) & (messages.c.kind == Kind.PAGE)
    pages = db.scalars(sa.select(messages.c.seq).where(is_page, messages.c.route == message.route)).all()
    theirs = cards.c.message_seq.in_([message.seq, *pages])
    in_order = sa.select(cards.c.packet_seq).where(theirs).order_by(cards.c.message_seq, cards.c.position)
    packet_seqs = list(db.scalars(in_order))
    if pages:
        db.execute(cards.delete().where(theirs))
        outbox.remove(db, outbox.SLACK, pages)
        db.execute(messages.delete().where(messages.c.seq.in_(pages)))
        add_cards(db, message.seq, packet_seqs)
    return packet_seqs


def send_after_all(db: sa.Connection, seq: int, channel: str, now: datetime) -> None:
    """Post in a channel, once, what had been copied into direct messages."""
    original = messages.update().where(messages.c.seq == seq, messages.c.channel == DIRECT)
    if db.execute(original.values(channel=channel, gone=False)).rowcount:
        outbox.add(db, outbox.SLACK, [seq], now)


def give_up(db: sa.Connection, seq: int, error: str | None = None) -> None:
    """Stop sending a message. Replies that wait for it go on, under the first of them."""
    change(db, seq, gone=True, error=error)
    outbox.remove(db, outbox.SLACK, [seq])
    waiting = _UNTRIED & (messages.c.parent_seq == seq)
    if heir := _first(db, waiting):
        change(db, heir, parent_seq=None)
        db.execute(messages.update().where(waiting).values(parent_seq=heir))
