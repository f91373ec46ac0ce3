"""Connections, transactions and bulk writes, alike on SQLite and PostgreSQL."""

import json
import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from datetime import UTC, datetime
from functools import cache, lru_cache
from operator import itemgetter
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from asklater.domain.errors import SetupError
from asklater.storage.tables import Moment

APPLICATION = "asklater"  # as PostgreSQL lists our connections
_QUICKLY_REWRITTEN = 32 * 2**20
_WRITER_LOCK = int.from_bytes(b"asklater")
_READ_ONLY_TRANSACTION = "25006"
_LONGEST_WAY_GIVEN = 0.3
# The longest that SQLite sleeps between two tries for its lock.
_SQLITE_POLL = 0.1
# The longest wait for the write lock, a lock, a free connection or an answer from PostgreSQL.
_WAIT_SECONDS = 10


class Database:
    """The database, with one write lock across threads and processes. Readers never wait.

    The lock makes every use case serial, so budgets and duplicates need no reasoning about
    interleaving and nothing can deadlock. Batching, not parallel writing, gives the speed.
    """

    def __init__(
        self, url: str, read_only: bool = False, *, may_idle: bool = False, seconds: float = _WAIT_SECONDS
    ) -> None:
        """Set up the engine. `may_idle` tests each connection before use, for callers that don't poll."""
        self.engine = _engine(url, read_only, may_idle, seconds)
        self._seconds = seconds
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        self.after_commit: dict[str, Callable[[], None]] = {}  # by what a transaction announces
        # Threads queue here, since SQLite's own wait is a poll that a busy writer always wins.
        self._write_lock = threading.Lock()
        self._people, self._nobody_waits = list[int](), threading.Condition()

    @property
    def location(self) -> str:
        return self.engine.url.set(query={}).render_as_string(hide_password=True)

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction that is rolled back unless its block ends normally."""
        with self._holding_the_lock(), self.engine.begin() as db:
            db.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else _TAKE_LOCK)
            announced = db.info["announced"] = set[str]()
            yield db
        for name in announced & self.after_commit.keys():
            self.after_commit[name]()

    @contextmanager
    def _holding_the_lock(self) -> Iterator[None]:
        if not self._write_lock.acquire(timeout=self._seconds):
            busy = TimeoutError(f"other writes held the database for {self._seconds:g} s")
            raise sa.exc.OperationalError(None, None, busy)
        try:
            yield
        finally:
            self._write_lock.release()

    @contextmanager
    def person_waiting(self) -> Iterator[None]:
        with self._nobody_waits:
            self._people.append(threading.get_ident())
        try:
            yield
        finally:
            with self._nobody_waits:
                self._people.remove(threading.get_ident())
                if not self._people:
                    self._nobody_waits.notify_all()

    def give_way(self) -> None:
        """Wait briefly while a person is waiting.

        Batch work calls this, since it would hold both the write lock and Python's one core.
        """
        with self._nobody_waits:
            if threading.get_ident() not in self._people:
                self._nobody_waits.wait_for(lambda: not self._people, _LONGEST_WAY_GIVEN)

    def let_others_write(self) -> None:
        """Sleep between a command's batches, so that others get SQLite's write lock. PostgreSQL's is fair."""
        if self.is_sqlite:
            time.sleep(_SQLITE_POLL)

    def forget_free_pages(self) -> bool:
        """Take what was deleted out of SQLite's files, and say whether all of it is gone.

        Only a small file is rewritten, since clicks wait meanwhile.
        """
        if not self.is_sqlite:
            return False
        is_small = Path(str(self.engine.url.database)).stat().st_size <= _QUICKLY_REWRITTEN
        with self.read() as db, suppress(sa.exc.OperationalError):
            if is_small:
                db.exec_driver_sql("VACUUM")
            db.exec_driver_sql("PRAGMA busy_timeout=1000")
            is_busy, *_ = db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()
            return is_small and not is_busy
        return False

    def read(self) -> AbstractContextManager[sa.Connection]:
        return self.engine.connect()

    def close(self) -> None:
        self.engine.dispose()


# At a stricter level, which a server can default to, a writer would read from before its turn.
# The timeout frees the lock when its holder's machine vanishes without closing the connection.
_TAKE_LOCK = (
    "BEGIN ISOLATION LEVEL READ COMMITTED; "
    f"SELECT pg_advisory_xact_lock({_WRITER_LOCK}), "
    "set_config('idle_in_transaction_session_timeout', '20s', true)"
)


def announce(db: sa.Connection, name: str) -> None:
    db.info["announced"].add(name)


def sqlite_file(url: str) -> Path | None:
    driver, _, file = url.partition("?")[0].partition(":///")
    return Path(file) if driver.startswith("sqlite") and file not in ("", ":memory:") else None


def _engine(url: str, read_only: bool, may_idle: bool, seconds: float) -> sa.Engine:
    try:
        parsed = sa.make_url(url)
        # Parameters hold packet bodies, which must stay out of errors and logs.
        options: dict[str, Any] = {"hide_parameters": True, "pool_size": 8, "max_overflow": 24}
        # The connection that was used last has the pages that are needed next, and the rest stay unopened.
        options |= {"pool_timeout": seconds, "pool_use_lifo": True}
        if parsed.get_backend_name() == "postgresql":
            # After a bare @ in a password, the rest of it would be shown as the host.
            if "@" in f"{parsed.host}{parsed.database}":
                raise ValueError(url)
            # BEGIN is left to us, which saves a read two round trips.
            options |= {"isolation_level": "AUTOCOMMIT", "pool_pre_ping": may_idle}
            if read_only:
                options["isolation_level"] = "READ COMMITTED"
                options["execution_options"] = {"postgresql_readonly": True}
            # A plan that was prepared for an empty table would scan a full one.
            driver: dict[str, Any] = {
                "connect_timeout": 5,
                "prepare_threshold": None,
                "application_name": APPLICATION,
            }
            engine = sa.create_engine(parsed, connect_args=driver, **options)
            if not read_only:
                sa.event.listen(engine, "handle_error", _leave_a_former_primary)
            return _with_time_limit(engine, seconds)
        if parsed.get_backend_name() != "sqlite" or parsed.database in (None, "", ":memory:"):
            raise ValueError(url)
    except ImportError:
        raise SetupError(
            'PostgreSQL needs the postgres extra. Install asklater again as "asklater[server,postgres]".'
        ) from None
    except (sa.exc.ArgumentError, ValueError):
        raise SetupError(
            "ASKLATER_DATABASE_URL must look like sqlite:///FILE or "
            "postgresql+psycopg://USER:PASSWORD@HOST/NAME, "
            "with any special characters in the password percent-encoded."
        ) from None
    if read_only:
        uri = f"{Path(str(parsed.database)).absolute().as_uri()}?mode=ro"
        return sa.create_engine(parsed, creator=lambda: sqlite3.connect(uri, uri=True), **options)
    folder = Path(str(parsed.database)).parent
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SetupError(
            f"Can't create the database's folder {folder} ({error.strerror}). "
            "Check ASKLATER_DATA_DIR and ASKLATER_DATABASE_URL."
        ) from None
    # With no isolation level the driver leaves BEGIN to us; its own would lose updates.
    driver = {"isolation_level": None, "timeout": seconds}
    engine = sa.create_engine(parsed, connect_args=driver, **options)
    sa.event.listen(engine, "connect", _make_durable)
    return engine


def _leave_a_former_primary(failure: sa.engine.ExceptionContext) -> None:
    """Treat a read-only server as a disconnect. After a failover, only new connections find the primary."""
    if getattr(failure.original_exception, "sqlstate", None) == _READ_ONLY_TRANSACTION:
        failure.is_disconnect = True


def _with_time_limit(engine: sa.Engine, seconds: float) -> sa.Engine:
    from asklater.storage import postgres

    def connect(_dialect: Any, _record: Any, arguments: Any, options: Any) -> Any:
        return postgres.connect(seconds, *arguments, **options)

    if engine.dialect.driver == "psycopg":
        sa.event.listen(engine, "do_connect", connect)
    return engine


def _make_durable(connection: sqlite3.Connection, _record: Any) -> None:
    # When two processes switch a new file to WAL, SQLite fails one without waiting out its timeout.
    give_up_at = time.monotonic() + _WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            break
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > give_up_at:
                raise
        time.sleep(_SQLITE_POLL)
    connection.execute("PRAGMA synchronous=FULL")


def upsert(db: sa.Connection, table: sa.Table, rows: Sequence[dict[str, Any]]) -> None:
    """Insert whole rows, replacing any that have the same primary key."""
    if rows:
        insert = (sqlite.insert if db.dialect.name == "sqlite" else postgresql.insert)(table)
        others = {column.name: insert.excluded[column.name] for column in table.c if not column.primary_key}
        db.execute(insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=others), rows)


def cause_of(error: BaseException) -> str:
    """An error in one line, without the statement or the values that it carried."""
    inner = getattr(error, "orig", None) or error
    return f"{type(inner).__name__}: {(str(inner).strip().splitlines() or [''])[0][:300]}"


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
    """Insert rows in bulk. A row may leave out its nulls."""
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
    """Format a time as SQLAlchemy spells it, since SQLite compares times as text."""
    return moment.astimezone(UTC).isoformat(" ", "microseconds").removesuffix("+00:00") if moment else None
