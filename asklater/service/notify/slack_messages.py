"""Slack's side of the outbox: which message is next, its copies for direct routes, and its result."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import sqlalchemy as sa

from asklater.domain.answers import is_routine
from asklater.domain.config_values import DIRECT
from asklater.domain.posts import Kind, is_direct
from asklater.domain.record import Record
from asklater.service.notify.digests import owed
from asklater.service.review.resolution import mark_shown
from asklater.service.reviewers import (
    addressees,
    all_away_until,
    is_away,
    people_in,
    present,
    shows_its_cards,
)
from asklater.service.transaction import Transaction
from asklater.storage import digests, facts, messages, outbox, rate_limits, records, tables
from asklater.storage.messages import Message
from asklater.storage.posts import post_of

_POSTS = rate_limits.Rate(timedelta(seconds=1.05), burst=3)  # in one channel
_UPDATES = rate_limits.Rate(timedelta(seconds=1.55), burst=10)  # in the whole workspace
# Slower than a channel takes them, so that it always has room for another agent's urgent card.
_FLOOD_POSTS = rate_limits.Rate(timedelta(seconds=3), burst=1)
_UPDATE_GATE, _FLOOD_GATE = "update", "flood"

_MESSAGE, _ROW, _PARENT = tables.messages.c, tables.outbox.c, tables.messages.alias("parent").c
_OWED = tables.outbox.select().join(tables.messages, outbox.to(outbox.SLACK) & (_ROW.subject == _MESSAGE.seq))
_IN_FLIGHT = _OWED.with_only_columns(_MESSAGE.channel).where(
    _ROW.holder.is_not(None), _ROW.held_until > sa.bindparam("now")
)
_READY = _OWED.where(outbox.READY, _MESSAGE.channel.not_in(sa.bindparam("busy", expanding=True))).limit(1)
_NEXT_POST = _READY.where(
    _MESSAGE.ts.is_(None),
    _MESSAGE.priority <= sa.bindparam("lowest"),
    _MESSAGE.parent_seq.is_(None)
    | sa.exists().where(_PARENT.seq == _MESSAGE.parent_seq, _PARENT.ts.is_not(None)),
).order_by(_MESSAGE.priority, _MESSAGE.seq)
_NEXT_UPDATE = _READY.where(_MESSAGE.ts.is_not(None))


class Outgoing(NamedTuple):
    message: Message  # its row from before the claim
    thread_ts: str | None
    channel_id: str | None


def gate_of(message: Message) -> str:
    return _UPDATE_GATE if message.ts else str(message.channel)


def pick(db: sa.Connection, now: datetime) -> list[outbox.Owed]:
    # One call at a time in a channel keeps pages in order, and a stalled channel to one sender.
    closed, busy = rate_limits.closed(db, now), list(db.scalars(_IN_FLIGHT, {"now": now}))
    lowest = messages.FLOOD_PRIORITY - (_FLOOD_GATE in closed)
    found = list(db.execute(_NEXT_POST, {"now": now, "busy": [*busy, *closed], "lowest": lowest}))
    if found or _UPDATE_GATE in closed:
        return found
    # A chooser's own copy holds their Undo. Otherwise the newest is the one that is being looked at.
    theirs = _MESSAGE.channel.in_({person for record in records.held(db) for person in record.choosers})
    return list(
        db.execute(_NEXT_UPDATE.order_by(theirs.desc(), _MESSAGE.seq.desc()), {"now": now, "busy": busy})
    )


def prepare(tx: Transaction, seq: int) -> Outgoing | None:
    db, message = tx.db, messages.get(tx.db, seq)
    if message.gone:
        return None
    if not (message.ts or message.attempted_at or _is_worth_posting(db, message, tx.now)):
        messages.give_up(db, seq)
        messages.refresh_digests_of(db, [message], tx.now)
        return None
    if message.channel == DIRECT:
        copy_for_each(tx, message)
        return None
    if is_direct(message.channel) and not message.ts and drop_if_outdated(tx, message):
        return None
    # Noted before the call, so that whoever comes after a crash looks for the post first.
    messages.change(db, seq, attempted_at=None if message.ts else message.attempted_at or tx.now)
    rate_limits.pass_through(db, gate_of(message), _UPDATES if message.ts else _POSTS, tx.now)
    if message.priority == messages.FLOOD_PRIORITY and not message.ts:
        rate_limits.pass_through(db, _FLOOD_GATE, _FLOOD_POSTS, tx.now)
    parent = messages.get(db, message.parent_seq) if message.parent_seq else None
    named = message.channel.startswith("#") or is_direct(message.channel)
    channel_id = facts.get(db, facts.id_of(message.channel)) if named else message.channel
    return Outgoing(message, parent.ts if parent else None, message.channel_id or channel_id)


def _is_worth_posting(db: sa.Connection, message: Message, now: datetime) -> bool:
    post = post_of(db, message)
    if message.kind == Kind.DIGEST:
        return bool(
            post.left or post.report or post.spot_checks or post.pauses or "unfinished" in post.content
        )
    is_notice = message.kind in (Kind.SPRINT, Kind.BACKUP, Kind.UNPAUSED) and not post.cards
    return is_notice or any(each.waiting and each.review.expires_at > now for each in post.cards)


def is_superseded(tx: Transaction, message: Message) -> bool:
    """Whether a message's channel has changed, or a newer digest is owed that can take it in."""
    route = tx.config.route(message.route)
    if message.parent_seq or is_direct(message.channel):
        return False
    if message.kind == Kind.DIGEST and (
        route in owed(tx.db, tx.config, tx.now) or facts.get(tx.db, facts.DIGEST_REQUEST)
    ):
        return True
    return bool(route.channel_for(message.kind) != message.channel)


def start_over(tx: Transaction, message: Message) -> None:
    messages.change(tx.db, message.seq, attempted_at=None)
    messages.move_unposted(tx.db, message.route, tx.config.route(message.route))


def move_to_thread(tx: Transaction, message: Message, overflow: Sequence[Record]) -> None:
    """Move the cards that don't fit to a further message in the thread, which may be split again."""
    db, seqs = tx.db, [record.seq for record in overflow]
    root = messages.get(db, message.seq).parent_seq or message.seq
    messages.remove_cards(db, message.seq, seqs)
    if following := messages.untried_page(db, root, after=message.seq):
        messages.add_cards(db, following, seqs, in_front=True)
        return
    inherited = {name: getattr(message, name) for name in ("channel", "digest_seq", "room")}
    route, priority = tx.config.route(message.route), message.priority + (message.kind == Kind.DIGEST)
    messages.create(db, Kind.PAGE, route, tx.now, seqs, parent_seq=root, priority=priority, **inherited)


def record_sent(
    tx: Transaction,
    sent: Outgoing,
    channel_id: str,
    ts: str,
    drawn: Sequence[Record] | None,
    redraw: bool = False,
) -> None:
    """Record that Slack took a message.

    `drawn` is None for a post that was found afterwards: what it shows is unknown, so it is redrawn.
    """
    db, message = tx.db, messages.get(tx.db, sent.message.seq)
    messages.change(db, message.seq, channel_id=channel_id, ts=message.ts or ts, attempted_at=None)
    if drawn is None or redraw:
        messages.refresh(db, [message.seq], tx.now)
    if sent.channel_id != channel_id:
        facts.put(db, facts.id_of(sent.message.channel), channel_id)
    if message.ts is None and (drawn is None or any(map(is_routine, drawn))):
        messages.refresh_digests_of(db, [sent.message], tx.now)
    if drawn and shows_its_cards(db, tx.config, message, tx.now):
        # A copy from before a packet moved is in front of its earlier reviewers.
        route = tx.config.route(message.route).name
        mark_shown(tx, [each for each in drawn if each.risk.route == route])


def leave_direct(tx: Transaction, message: Message, error: str) -> None:
    """Give up a direct message that Slack refuses, or post it in the channel if that has no copy."""
    channel = tx.config.route(message.route).channel
    if channel == DIRECT or message.kind not in (Kind.HANDOVER, Kind.FOLLOW_UP, Kind.NEXT):
        messages.take_back_pages(tx.db, message)
        messages.give_up(tx.db, message.seq, error)
        return
    [record] = post_of(tx.db, message).cards
    thread = messages.thread_of_newest_copy(tx.db, record.seq, channel)
    messages.change(tx.db, message.seq, channel=channel, parent_seq=thread)


# In `messages.error`.
ALL_AWAY = "every reviewer is away"
_NOBODY_KNOWN = "no member of the reviewers' user groups is known"
_UNTIL_GROUPS_ARE_READ = timedelta(seconds=10)
_ORIGINAL = "copy_of"  # in a copy's content


def copy_for_each(tx: Transaction, message: Message) -> None:
    db, route, kind = tx.db, tx.config.route(message.route), Kind(message.kind)
    reviewers = addressees(route, kind)
    people = present(db, reviewers, tx.now)
    if reviewers and not (people or all_away_until(db, reviewers, tx.now)):
        outbox.add(db, outbox.SLACK, [message.seq], tx.now)
        waiting = outbox.about(outbox.SLACK, message.seq)
        outbox.change(db, waiting, held_until=tx.now + _UNTIL_GROUPS_ARE_READ, error=_NOBODY_KNOWN)
        return
    seqs = messages.take_back_pages(db, message)
    same = {"content": message.content | {_ORIGINAL: message.seq}, "digest_seq": message.digest_seq}
    same["priority"] = message.priority
    for person in people:
        shares_a_thread = kind in (Kind.LAST_CALL, Kind.FLOOD)
        root = messages.thread_root(db, kind, message.digest_seq, person) if shares_a_thread else None
        messages.create(db, kind, route, tx.now, seqs, channel=person, parent_seq=root, **same)
    messages.give_up(db, message.seq, None if people else ALL_AWAY)


def drop_if_outdated(tx: Transaction, message: Message) -> bool:
    """Drop a direct message whose reader has left, or that a newer digest or config replaces. True if so."""
    db, route, original = tx.db, tx.config.route(message.route), message.content.get(_ORIGINAL)
    latest = digests.latest(db, message.route) if message.kind == Kind.DIGEST else None
    is_replaced = bool(latest and latest.seq != message.digest_seq)
    if original and not is_replaced:
        if (channel := route.channel_for(message.kind)) != DIRECT:
            messages.send_after_all(db, original, channel, tx.now)
        readers = people_in(db, addressees(route, message.kind))
        is_replaced = channel != DIRECT or message.channel not in readers
    if is_outdated := is_replaced or is_away(db, message.channel, tx.now):
        seqs = messages.take_back_pages(db, message)
        messages.give_up(db, message.seq)
        if message.kind == Kind.FOLLOW_UP and not (original or all_away_until(db, route.reviewers, tx.now)):
            messages.create(db, Kind.FOLLOW_UP, route, tx.now, seqs)  # for whoever covers
    return is_outdated
