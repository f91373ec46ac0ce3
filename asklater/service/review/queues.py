"""A reviewer's own queue, read in pages from a card onwards."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from asklater.domain.answers import Person
from asklater.domain.masking import hidden
from asklater.domain.pauses import Pause
from asklater.domain.record import Record
from asklater.domain.view import View
from asklater.service.review.resolution import mark_shown
from asklater.service.reviewers import scope_of
from asklater.service.transaction import Context
from asklater.service.views import views
from asklater.storage import records
from asklater.storage.records import DIGEST_ORDER, PENDING, Scope
from asklater.storage.tables import packets

_RECENT = 5


@dataclass(frozen=True)
class QueuePage:
    records: list[View]
    after: int  # the number of the packet before the page, or 0
    earlier: int
    total: int


def reviewed_by(context: Context, person: Person) -> Scope:
    with context.database.read() as db:
        return scope_of(db, context.config, person)


def queue_of(context: Context, person: Person, after: int, limit: int) -> QueuePage | None:
    """Return a page of a person's queue, or None if they review nothing. Past the end it is the last."""
    if not (scope := reviewed_by(context, person)):
        return None
    with context.reading() as tx:
        db = tx.db
        key = key_of(db, scope, after)
        if not (found := _page_after(db, scope, key, limit)) and key:
            last = _page_before(db, scope, None, limit + 1)
            key = key_of(db, scope, last[limit].seq) if last[limit:] else None
            found = last[:limit][::-1]
        earlier = count_up_to(db, scope, key) if key else 0
        return QueuePage(views(tx, found), key.seq if key else 0, earlier, records.count_pending(db, scope))


def waiting_before(context: Context, person: Person, seq: int, limit: int) -> list[View]:
    """Return the packets ahead of this one in a person's queue, the nearest first."""
    with context.reading() as tx:
        db = tx.db
        scope = scope_of(db, context.config, person)
        return views(tx, _page_before(db, scope, key_of(db, scope, seq), limit))


def recent_decisions(context: Context, person: Person) -> list[View]:
    with context.reading() as tx:
        db = tx.db
        scope = scope_of(db, context.config, person)
        return views(tx, records.recently_decided(db, scope, _RECENT) if scope else [])


def note_shown(context: Context, drawn: Sequence[View], at: datetime) -> None:
    if any(record.pending and record.review.shown_at is None for record in drawn):
        with context.transaction(at) as tx:
            mark_shown(tx, drawn)


def visible_to(context: Context, person: Person, seqs: Sequence[int]) -> dict[int, View]:
    """Return the views of the packets with these numbers that the person reviews."""
    with context.reading() as tx:
        db = tx.db
        scope = scope_of(db, context.config, person)
        return {each.seq: each for each in views(tx, filter(scope.holds, records.by_seq(db, seqs).values()))}


def count_waiting(context: Context, routes: Collection[str]) -> int:
    with context.database.read() as db:
        return records.count_pending(db, Scope(routes))


def pauses_for(context: Context, person: Person) -> list[Pause]:
    with context.reading() as tx:
        routes = scope_of(tx.db, tx.config, person).routes
        theirs = (each for each in tx.pauses if any(map(each.target.reaches, routes)))
        return [replace(each, reason=hidden(each.reason)) for each in theirs]


_ORDER = sa.tuple_(*DIGEST_ORDER)


class Key(NamedTuple):
    """A place in the queue. What was handed to the reviewer leads, and then comes the digest's order."""

    is_shared: bool
    rank: int
    expires_at: datetime
    seq: int


def key_of(db: sa.Connection, scope: Scope, seq: int) -> Key | None:
    """Return a packet's place in the queue, which it keeps once it is decided."""
    row = db.execute(sa.select(packets.c.assignee, *DIGEST_ORDER).where(packets.c.seq == seq)).first()
    return Key(row.assignee != scope.first_for, *row[1:]) if row else None


def _page_after(db: sa.Connection, scope: Scope, key: Key | None, limit: int) -> list[Record]:
    """Return the packets after a place in the queue, or from the start with no key."""
    keys = [each for each in _handed(db, scope) if key is None or each > key]
    beyond = [key[1:] < _ORDER] if key and key.is_shared else []
    keys += _shared(db, scope, sa.select(*DIGEST_ORDER).where(*beyond).order_by(*DIGEST_ORDER).limit(limit))
    return _load(db, sorted(keys)[:limit])


def _page_before(db: sa.Connection, scope: Scope, key: Key | None, limit: int) -> list[Record]:
    """Return the packets before a place in the queue, the nearest first, or from the end with no key."""
    keys = [each for each in _handed(db, scope) if key is None or each < key]
    if key is None or key.is_shared:
        backwards = sa.select(*DIGEST_ORDER).order_by(*(column.desc() for column in DIGEST_ORDER))
        keys += _shared(db, scope, backwards.where(*([key[1:] > _ORDER] if key else [])).limit(limit))
    return _load(db, sorted(keys, reverse=True)[:limit])


def count_up_to(db: sa.Connection, scope: Scope, key: Key) -> int:
    number = sum(each <= key for each in _handed(db, scope))
    if key.is_shared:
        counting = sa.select(sa.func.count()).where(key[1:] >= _ORDER, *_is_shared(scope))
        number += sum(db.scalar(counting.where(part)) or 0 for part in scope.parts)
    return number


def _handed(db: sa.Connection, scope: Scope) -> list[Key]:
    # Filtered here, so that the database reads the short index of assignees.
    theirs = records.load(db, packets.select().where(PENDING, packets.c.assignee == scope.first_for))
    return [Key(False, each.rank, each.review.expires_at, each.seq) for each in theirs if scope.holds(each)]


def _shared(db: sa.Connection, scope: Scope, query: sa.Select[int, datetime, int]) -> Iterator[Key]:
    """Yield the places of the packets that reviewers share, reading each route from its own index."""
    for part in scope.parts:
        yield from (Key(True, *row) for row in db.execute(query.where(part, *_is_shared(scope))))


def _is_shared(scope: Scope) -> list[sa.ColumnElement[bool]]:
    return [PENDING, packets.c.assignee.is_distinct_from(scope.first_for)]


def _load(db: sa.Connection, keys: list[Key]) -> list[Record]:
    found = records.by_seq(db, [key.seq for key in keys])
    return [found[key.seq] for key in keys if key.seq in found]
