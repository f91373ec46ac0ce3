"""One reviewer's queue, read from a card onwards. Positions would shift whenever a colleague decides."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from asklater.domain.record import Record
from asklater.storage import records
from asklater.storage.records import DIGEST_ORDER, PENDING, Scope
from asklater.storage.tables import packets

_ORDER = sa.tuple_(*DIGEST_ORDER)


class Key(NamedTuple):
    """A place in the queue. What was handed to the reviewer leads, and then comes the digest's order."""

    is_shared: bool
    rank: int
    expires_at: datetime
    seq: int


def key_of(db: sa.Connection, scope: Scope, seq: int) -> Key | None:
    """A decided packet keeps its place."""
    row = db.execute(sa.select(packets.c.assignee, *DIGEST_ORDER).where(packets.c.seq == seq)).first()
    return Key(row.assignee != scope.first_for, *row[1:]) if row else None


def after(db: sa.Connection, scope: Scope, key: Key | None, limit: int) -> list[Record]:
    """With no key, from the start."""
    keys = [each for each in _handed(db, scope) if key is None or each > key]
    beyond = [key[1:] < _ORDER] if key and key.is_shared else []
    keys += _shared(db, scope, sa.select(*DIGEST_ORDER).where(*beyond).order_by(*DIGEST_ORDER).limit(limit))
    return _load(db, sorted(keys)[:limit])


def before(db: sa.Connection, scope: Scope, key: Key | None, limit: int) -> list[Record]:
    """The nearest first. With no key, from the end."""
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
    """Each route is read from its own index."""
    for part in scope.parts:
        yield from (Key(True, *row) for row in db.execute(query.where(part, *_is_shared(scope))))


def _is_shared(scope: Scope) -> list[sa.ColumnElement[bool]]:
    return [PENDING, packets.c.assignee.is_distinct_from(scope.first_for)]


def _load(db: sa.Connection, keys: list[Key]) -> list[Record]:
    found = records.by_seq(db, [key.seq for key in keys])
    return [found[key.seq] for key in keys if key.seq in found]
