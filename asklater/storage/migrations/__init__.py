"""Alembic migrations, applied at start. Each file's name begins with its revision."""

import os
import sys
import threading
from contextlib import closing, suppress
from pathlib import Path

import sqlalchemy as sa

from asklater.domain.errors import SetupError
from asklater.storage.database import Database, cause_of, sqlite_file

# Not Alembic's default name, which another application in the same database may use.
VERSION_TABLE = "asklater_version"
_FOLDER = Path(__file__).parent
# Indexing a long history outlasts the service's usual patience, as does waiting for a replica that is at it.
_LONGEST_STEP_SECONDS = 3600


def versions(db: sa.Connection) -> tuple[str | None, str]:
    """The database's schema version and this release's. A later release's database is refused."""
    known = sorted(path.name.partition("_")[0] for path in _FOLDER.glob("versions/[0-9]*.py"))
    stored = sa.select(sa.column("version_num", sa.Text)).select_from(sa.table(VERSION_TABLE))
    current = db.scalar(stored) if sa.inspect(db).has_table(VERSION_TABLE) else None
    if current is not None and current not in known:
        raise SetupError(
            f"The database has schema version {current}, from a newer asklater. It was left untouched. "
            "Upgrade asklater, or restore a backup from this version."
        )
    return current, known[-1]


def refuse_newer_file(url: str) -> None:
    """Refuse a SQLite file from a later release.

    Call it first: merely opening the file to write can switch its journal or merge its log.
    """
    if sqlite_file(url):
        # A file that is missing or broken is for the caller to create or explain.
        with suppress(sa.exc.DBAPIError), closing(Database(url, read_only=True)) as file, file.read() as db:
            versions(db)


def migrate(database: Database) -> None:
    """Bring the schema up to date, under the write lock so that several processes can start together."""
    try:
        with database.read() as db:
            if len(set(versions(db))) == 1:
                return
        database.close()  # a connection mustn't cross a fork
        url = database.engine.url.render_as_string(hide_password=False)
        with closing(Database(url, seconds=_LONGEST_STEP_SECONDS)) as patient:
            if sys.platform == "linux" and threading.active_count() == 1:
                _try_in_a_child(patient)
            _upgrade(patient)
    except sa.exc.DBAPIError as error:
        raise SetupError(
            f"Can't use the database at {database.location} ({cause_of(error)}). Check ASKLATER_DATABASE_URL."
        ) from None


def _try_in_a_child(database: Database) -> None:
    """Migrate in a child process, since Alembic would keep 9 MB for as long as the service runs.

    The caller meets any fault again itself.
    """
    if child := os.fork():
        os.waitpid(child, 0)
        return
    try:
        _upgrade(database)
    finally:
        os._exit(0)


def _upgrade(database: Database) -> None:
    with database.write() as db:
        current, newest = versions(db)
        if current != newest:
            from alembic import command
            from alembic.config import Config

            config = Config(attributes={"connection": db})
            config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
            command.upgrade(config, "head")
