"""A database's whole content as one SQLite file, whichever kind it is, and the way back."""

import os
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import sqlalchemy as sa

from asklater.domain.errors import SetupError
from asklater.storage.database import APPLICATION, Database, insert_all
from asklater.storage.migrations import migrate, versions
from asklater.storage.tables import audit, metadata

# Called with what is being done, how much of it is, and how much there is.
Progress = Callable[[str, int, int], object]

_PAGE = 200
_TABLES = [each for each in metadata.sorted_tables if each.name != "transitions"]  # the schema fills that


def opened(file: Path) -> closing[Database]:
    return closing(Database(f"sqlite:///{file}"))


def save(database: Database, file: Path, progress: Progress) -> None:
    """Write what the database holds at one instant to a new file. Writers don't wait."""
    with database.read() as source:
        if database.is_sqlite:
            source.exec_driver_sql("VACUUM INTO ?", (str(file),))
            return
        source.exec_driver_sql("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        if len(set(versions(source))) > 1:
            raise SetupError("The database is from an earlier asklater. Back it up with pg_dump.")
        with opened(file) as copy:
            migrate(copy)
            with copy.write() as target:
                _copy(source, target, progress)
        source.exec_driver_sql("COMMIT")


def is_sound(file: Path) -> bool:
    with suppress(sqlite3.Error), closing(sqlite3.connect(file)) as db:
        has_packets = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'packets'").fetchone()
        return bool(has_packets) and db.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",)
    return False


def load_into_postgres(file: Path, database: Database, progress: Progress) -> None:
    """Replace all that the database holds, in one transaction."""
    migrate(database)
    with opened(file) as copy, copy.read() as source, database.write() as target:
        target.exec_driver_sql("ALTER TABLE audit DISABLE TRIGGER USER")
        target.exec_driver_sql(f"TRUNCATE {audit.name}")
        target.exec_driver_sql("ALTER TABLE audit ENABLE TRIGGER USER")
        _copy(source, target, progress)
        for name in (each.name for each in _TABLES if each.autoincrement_column is not None):
            newest = f"SELECT coalesce(max(seq), 0) + 1 FROM {name}"
            target.exec_driver_sql(
                f"SELECT setval(pg_get_serial_sequence('{name}', 'seq'), ({newest}), false)"
            )


def others_connected(database: Database) -> bool:
    """Whether another asklater process has this PostgreSQL database open."""
    database.close()
    others = "datname = current_database() AND application_name = %s AND pid <> pg_backend_pid()"
    with database.read() as db:
        return bool(
            db.exec_driver_sql(f"SELECT 1 FROM pg_stat_activity WHERE {others}", (APPLICATION,)).first()
        )


def swap_in(file: Path, target: Path, aside: Path) -> None:
    """Put a SQLite file in another's place, and keep that one. After a kill, either is there whole."""
    if target.exists():
        # A broken file can't take in its log, so the log is kept beside it.
        with suppress(sqlite3.Error), closing(sqlite3.connect(target)) as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        for suffix in (each for each in ("", "-wal") if Path(f"{target}{each}").exists()):
            try:
                os.link(f"{target}{suffix}", f"{aside}{suffix}")
            except OSError:
                shutil.copy2(f"{target}{suffix}", f"{aside}{suffix}")
    for suffix in ("-wal", "-shm"):
        Path(f"{target}{suffix}").unlink(missing_ok=True)
    move_durably(file, target)


def move_durably(file: Path, target: Path) -> None:
    with file.open("rb+") as written:
        os.fsync(written.fileno())
    file.chmod(0o600)
    file.replace(target)
    with suppress(OSError):  # Windows opens no folder
        os.fsync(folder := os.open(target.parent, os.O_RDONLY))
        os.close(folder)


def _copy(source: sa.Connection, target: sa.Connection, progress: Progress) -> None:
    total, done = sum(source.scalar(sa.select(sa.func.count()).select_from(t)) or 0 for t in _TABLES), 0
    for table in _TABLES:
        if table is not audit:
            target.execute(table.delete())
        key = list(table.primary_key)
        # The database works out a packet's phase itself.
        query = first = (
            sa.select(*(each for each in table.c if each.name != "phase")).order_by(*key).limit(_PAGE)
        )
        while rows := source.execute(query).mappings().all():
            insert_all(target, table, list(map(dict, rows)))
            progress("Copying rows", done := done + len(rows), total)
            query = first.where(sa.tuple_(*key) > tuple(rows[-1][each.name] for each in key))
