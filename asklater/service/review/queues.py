"""A reviewer's own queue, read in pages from a card onwards."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from asklater.domain.answers import Person
from asklater.domain.masking import hidden
from asklater.domain.phases import Phase
from asklater.domain.posts import Holding, QueuePage
from asklater.domain.record import Record
from asklater.domain.view import View
from asklater.service.batching import first_by_bytes
from asklater.service.review.resolution import mark_shown
from asklater.service.reviewers import scope_of
from asklater.service.transaction import Context
from asklater.service.views import views
from asklater.storage import records
from asklater.storage.records import DIGEST_ORDER, PENDING, WAITING, Scope
from asklater.storage.tables import packets

_RECENT, _UPCOMING, _MOST_HELD = 5, 8, 500
_A_PAGE = 2**17  # bytes


def reviewed_by(context: Context, person: Person) -> Scope:
    with context.database.read() as db:
        return scope_of(db, context.config, person)


def queue_of(context: Context, person: Person, after: int, limit: int) -> list[View]:
    """Return the next of what waits for a person after a packet."""
    with context.reading() as tx:
        scope = scope_of(tx.db, tx.config, person)
        found = _page_after(tx.db, scope, key_of(tx.db, scope, after), limit)
        return views(tx, first_by_bytes(found, lambda each: each.size, _A_PAGE))


def page_at(context: Context, person: Person, seq: int) -> QueuePage[View] | None:
    """Return the page of a packet or else the first, or None if the person reviews nothing."""
    if not (scope := reviewed_by(context, person)):
        return None
    with context.reading() as tx:
        db = tx.db
        first = [each for each in tx.load(seq) if scope.holds(each)] or _page_after(db, scope, None, 1)
        if not (first and (key := key_of(db, scope, first[0].seq))):
            return QueuePage([], 0, 0)
        shown = views(tx, [*first, *_page_after(db, scope, key, _UPCOMING)])
        return QueuePage(
            shown, _count_up_to(db, scope, key) - first[0].waiting, _count_up_to(db, scope, None)
        )


def neighbour(context: Context, person: Person, seq: int, is_next: bool) -> int:
    """Return the number of the waiting packet after this one or before it, or 0 if there is none."""
    with context.database.read() as db:
        scope = scope_of(db, context.config, person)
        found = (_page_after if is_next else _page_before)(db, scope, key_of(db, scope, seq), 1)
        return found[0].seq if found else 0


def of_task(context: Context, person: Person, task_id: str) -> list[int]:
    """Return the numbers of a task's latest questions that the person reviews, the waiting ones first."""
    if not (scope := reviewed_by(context, person)):
        return []
    own = sa.select(packets.c.seq).where(
        packets.c.task_id == task_id, packets.c.escalated, sa.or_(*scope.parts)
    )
    with context.database.read() as db:
        return list(db.scalars(own.order_by(PENDING.desc(), packets.c.seq.desc()).limit(_UPCOMING)))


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


def pauses_for(context: Context, person: Person) -> list[Holding]:
    with context.reading() as tx:
        scope, row = scope_of(tx.db, tx.config, person), packets.c
        if not (theirs := [each for each in tx.pauses if any(map(each.target.reaches, scope.routes))]):
            return []
        # An earlier approval counts only if its agent is known to run it through `perform`.
        owed = (row.decided_at >= min(each.at for each in theirs)) | row.unfinished.is_not(None)
        unrun = packets.select().where(owed, row.phase == Phase.APPROVED, row.approved, sa.or_(*scope.parts))
        found, holdings = records.load(tx.db, unrun.order_by(row.decided_at).limit(_MOST_HELD)), []
        for pause in theirs:
            held = [each for each in found if pause.target.covers(each, tx.config)]
            shown = replace(pause, reason=hidden(pause.reason))
            holdings.append(Holding(shown, views(tx, held[:_RECENT]), len(held)))
        return holdings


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


def _count_up_to(db: sa.Connection, scope: Scope, key: Key | None) -> int:
    """Count the waiting packets up to a place in the queue, or all of them."""
    number = sum(key is None or each <= key for each in _handed(db, scope))
    if key is None or key.is_shared:
        counting = sa.select(sa.func.count()).where(*([key[1:] >= _ORDER] if key else []), *_is_shared(scope))
        number += sum(db.scalar(counting.where(part)) or 0 for part in scope.parts)
    return number


def _handed(db: sa.Connection, scope: Scope) -> list[Key]:
    # Filtered here, so that the database reads the short index of assignees.
    theirs = records.load(db, packets.select().where(WAITING, packets.c.assignee == scope.first_for))
    return [Key(False, each.rank, each.review.expires_at, each.seq) for each in theirs if scope.holds(each)]


def _shared(db: sa.Connection, scope: Scope, query: sa.Select[int, datetime, int]) -> Iterator[Key]:
    """Yield the places of the packets that reviewers share, reading each route from its own index."""
    for part in scope.parts:
        yield from (Key(True, *row) for row in db.execute(query.where(part, *_is_shared(scope))))


def _is_shared(scope: Scope) -> list[sa.ColumnElement[bool]]:
    return [WAITING, packets.c.assignee.is_distinct_from(scope.first_for)]


def _load(db: sa.Connection, keys: list[Key]) -> list[Record]:
    found = records.by_seq(db, [key.seq for key in keys])
    return [found[key.seq] for key in keys if key.seq in found]
