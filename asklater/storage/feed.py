"""The decisions on keys' packets, in order. Cursors, webhooks and workers all read it."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from asklater.domain.status import State
from asklater.domain.text import content_key
from asklater.storage import outbox, tables
from asklater.storage.database import announce, rows_with
from asklater.storage.tables import feed

NEWS = "feed"  # what a transaction that adds to it announces

Entry = sa.Row[Any]

_LAST = sa.select(sa.func.max(feed.c.seq))
_SINCE: sa.Select[Any] = feed.select().where(feed.c.seq > sa.bindparam("after"))


def add(db: sa.Connection, statuses: Sequence[tuple[str, dict[str, Any]]], now: datetime) -> None:
    """Add decisions to the feed, each as a key's name and a final status."""
    if not statuses:
        return
    # A revoked key's too, since its replacement is owed them.
    named = rows_with(db, tables.keys.c.name, {name for name, _ in statuses})
    hooked = {key.name: key for key in named if key.webhook_url}
    # Numbered by the clock, so that a cursor from before a restore still leads to what comes after it.
    first, rows = max(last_seq(db) + 1, int(now.timestamp() * 1e6)), []
    for seq, (name, status) in enumerate(statuses, first):
        resume, pipeline = status.get("resume"), status.get("pipeline") or ""
        branch = resume.get("branch") if isinstance(resume, dict) else None
        branch = status["task_id"] if branch is None else branch
        row = {"seq": seq, "key": name, "packet_id": status["id"], "revision": status["revision"]}
        row |= {"pipeline": pipeline, "branch": content_key([name, pipeline, branch])}
        row |= {"due_at": None if status.get("inquiry") else now, "failures": 0, "crashes": 0, "waits": False}
        notifies = name in hooked and status["status"] == State.RESOLVED
        rows.append(row | {"notify_at": now if notifies else None, "attempts": 0})
    db.execute(feed.insert(), rows)
    outbox.add(db, outbox.WEBHOOK, [key.seq for key in hooked.values()], now)
    announce(db, NEWS)


def last_seq(db: sa.Connection) -> int:
    return db.scalar(_LAST) or 0


def since(db: sa.Connection, after: int) -> Sequence[Entry]:
    """Return the entries of every key after this number."""
    return db.execute(_SINCE, {"after": after}).all()


def page(db: sa.Connection, key: str, after: int, limit: int) -> Sequence[Entry]:
    query = _SINCE.where(feed.c.key == key).order_by(feed.c.seq).limit(limit)
    return db.execute(query, {"after": after}).all()


def next_webhook(db: sa.Connection, key: str) -> Entry | None:
    owed = feed.select().where(feed.c.key == key, feed.c.notify_at.is_not(None))
    return db.execute(owed.order_by(feed.c.notify_at, feed.c.seq).limit(1)).first()


def change(db: sa.Connection, *which: sa.ColumnElement[bool], **values: Any) -> int:
    return db.execute(feed.update().where(*which).values(values)).rowcount


def drop_webhooks(db: sa.Connection, key: str) -> None:
    change(db, feed.c.key == key, feed.c.notify_at.is_not(None), notify_at=None)


def forget(db: sa.Connection, packet_ids: Collection[str]) -> None:
    db.execute(feed.delete().where(feed.c.packet_id.in_(packet_ids)))
