"""Reading and writing a batch. SQLAlchemy's and psycopg's work for each value would halve intake."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import closing
from datetime import UTC, datetime
from functools import cache, lru_cache
from operator import itemgetter
from typing import Any

import sqlalchemy as sa

from asklater.storage.tables import Moment


def rows_with(db: sa.Connection, column: sa.Column[str], keys: Collection[str]) -> sa.CursorResult[Any]:
    """The rows that have one of these keys, which are sent as one array."""
    return db.execute(_lookup(column, db.dialect.name == "sqlite"), {"keys": list(keys)})


@cache
def _lookup(column: sa.Column[str], is_sqlite: bool) -> sa.Select[Any]:
    if is_sqlite:
        keys = sa.func.json_each(sa.bindparam("keys", type_=sa.JSON)).table_valued("value")
        return column.table.select().where(column.in_(sa.select(keys.c.value)))
    return column.table.select().where(column == sa.any_(sa.bindparam("keys", type_=sa.ARRAY(sa.Text))))


def insert_all(db: sa.Connection, table: sa.Table, given: Sequence[Mapping[str, Any]]) -> None:
    """A row may leave out its nulls."""
    if not given:
        return
    is_sqlite = db.dialect.name == "sqlite"
    names = list(dict.fromkeys(name for shape in {tuple(row) for row in given} for name in shape))
    whole = (row if len(row) == len(names) else dict.fromkeys(names) | dict(row) for row in given)
    columns: dict[str, Iterable[Any]] = {}
    for name, values in zip(names, zip(*map(itemgetter(*names), whole), strict=True), strict=True):
        if values.count(None) < len(values):
            convert = _converter(table.c[name], is_sqlite)
            columns[name] = map(convert, values) if convert else values
    target = f"{table.name} ({', '.join(map(db.dialect.identifier_preparer.quote, columns))})"
    rows = list(zip(*columns.values(), strict=True))
    if is_sqlite:
        db.exec_driver_sql(f"INSERT INTO {target} VALUES ({', '.join('?' * len(columns))})", rows)
    else:
        _copy(db, f"COPY {target} FROM STDIN", rows)


def _copy(db: sa.Connection, statement: str, rows: list[tuple[Any, ...]]) -> None:
    driver: Any = db.dialect.loaded_dbapi
    try:
        with closing(db.connection.cursor()) as cursor, cursor.copy(statement) as copy:
            for row in rows:
                copy.write_row(row)
    except driver.Error as error:
        # As SQLAlchemy would raise it, so that an outage is told from a bad entry.
        raise sa.exc.DBAPIError.instance(statement, None, error, driver.Error) from None


@cache
def _converter(column: sa.Column[Any], is_sqlite: bool) -> Callable[[Any], Any] | None:
    if isinstance(column.type, sa.JSON):
        return lambda value: None if value is None else json.dumps(value)
    if is_sqlite and isinstance(column.type, sa.Boolean):
        # The driver would search for an adapter for each.
        return {False: 0, True: 1}.get
    return _as_sqlite_time if is_sqlite and isinstance(column.type, Moment) else None


@lru_cache(maxsize=256)
def _as_sqlite_time(moment: datetime | None) -> str | None:
    """As SQLAlchemy spells it, since SQLite compares these as text."""
    return moment.astimezone(UTC).isoformat(" ", "microseconds").removesuffix("+00:00") if moment else None
