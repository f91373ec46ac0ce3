"""Who sends which message next: leases, and gates that keep all processes within Slack's rates."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa

from asklater.domain.config import Route
from asklater.domain.posts import is_direct
from asklater.storage.database import upsert
from asklater.storage.messages import Message
from asklater.storage.tables import gates, messages

# Short, so that a dead process's work resumes soon. A live one renews it while Slack is slow.
LEASE = timedelta(seconds=6)


@dataclass(frozen=True)
class Rate:
    interval: timedelta
    burst: int


POSTS = Rate(timedelta(seconds=1.05), burst=3)  # in one channel
UPDATES = Rate(timedelta(seconds=1.55), burst=10)  # in the whole workspace
UPDATE_GATE = "update"

_WAITING = messages.c.due_at.is_not(None)
_ANY_WAITING = sa.select(messages.c.seq).where(_WAITING).limit(1)


def gate_of(message: Message) -> str:
    return UPDATE_GATE if message.ts else str(message.channel)


def any_waiting(db: sa.Connection) -> bool:
    return db.scalar(_ANY_WAITING) is not None


def next_message(db: sa.Connection, now: datetime) -> Message | None:
    closed = set(db.scalars(sa.select(gates.c.name).where(gates.c.opens_at > now)))
    # One call at a time in a channel keeps pages in order, and a stalled channel to one sender.
    in_flight = sa.select(messages.c.channel).where(
        _WAITING, messages.c.holder.is_not(None), messages.c.held_until > now
    )
    parent = messages.alias("parent")
    parent_posted = sa.exists().where(parent.c.seq == messages.c.parent_seq, parent.c.ts.is_not(None))
    ready = messages.select().where(
        messages.c.due_at <= now,
        messages.c.held_until.is_(None) | (messages.c.held_until <= now),
        messages.c.channel.not_in(list(db.scalars(in_flight))),
    )
    post = ready.where(
        messages.c.ts.is_(None),
        messages.c.channel.not_in(closed),
        messages.c.parent_seq.is_(None) | parent_posted,
    )
    found = db.execute(post.order_by(messages.c.priority, messages.c.seq).limit(1)).first()
    if found is None and UPDATE_GATE not in closed:
        # The newest copy of a card is the one that the reviewer is looking at.
        found = db.execute(
            ready.where(messages.c.ts.is_not(None)).order_by(messages.c.seq.desc()).limit(1)
        ).first()
    return found


def pass_gate(db: sa.Connection, name: str, now: datetime) -> None:
    rate = UPDATES if name == UPDATE_GATE else POSTS
    unused_since = now - rate.interval * (rate.burst - 1)
    upsert(
        db,
        gates,
        [{"name": name, "opens_at": max(_opens_at(db, name, unused_since), unused_since) + rate.interval}],
    )


def is_open(db: sa.Connection, name: str, now: datetime) -> bool:
    return _opens_at(db, name, now) <= now


def close_gate(db: sa.Connection, name: str, until: datetime) -> None:
    upsert(db, gates, [{"name": name, "opens_at": max(_opens_at(db, name, until), until)}])


def _opens_at(db: sa.Connection, name: str, default: datetime) -> datetime:
    return db.scalar(sa.select(gates.c.opens_at).where(gates.c.name == name)) or default


def hold_until(db: sa.Connection, holders: Collection[str], until: datetime) -> None:
    theirs = messages.update().where(_WAITING, messages.c.holder.in_(holders), messages.c.held_until < until)
    db.execute(theirs.values(held_until=until))


def retry_now(db: sa.Connection) -> None:
    """After a restart, which is how an operator applies a fix."""
    db.execute(messages.update().where(_WAITING, messages.c.holder.is_(None)).values(held_until=None))


def move_unposted(db: sa.Connection, name: str, route: Route) -> None:
    """Follow a route to its new channel, unless a post may already be in the old one."""
    unposted = messages.select().where(_WAITING, messages.c.ts.is_(None), messages.c.attempted_at.is_(None))
    for root in db.execute(unposted.where(messages.c.route == name, messages.c.parent_seq.is_(None))).all():
        if not is_direct(root.channel) and root.channel != (channel := route.channel_for(root.kind)):
            thread = (messages.c.seq == root.seq) | (messages.c.parent_seq == root.seq)
            db.execute(messages.update().where(thread).values(channel=channel))
