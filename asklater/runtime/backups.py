"""A backup: a zip file with the database as SQLite, and the config in force, to read."""

import json
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import sqlalchemy as sa
from filelock import FileLock, Timeout

from asklater.domain.errors import SetupError
from asklater.domain.times import utc_now
from asklater.runtime.queue_access import make_private
from asklater.runtime.settings import Settings
from asklater.service.admin.configuring import config_in_force
from asklater.service.admin.restoring import Mended, mend
from asklater.service.reporting.export import verify_database
from asklater.service.transaction import Context
from asklater.storage import configs, snapshots
from asklater.storage.database import Database, sqlite_file
from asklater.storage.migrations import migrate, versions
from asklater.storage.snapshots import Progress
from asklater.storage.tables import audit, packets

_DATABASE, _CONFIG, _SQLITE = "asklater.sqlite3", "config.json", b"SQLite format 3\0"
_SCRATCH = ".asklater-copying-"
_LONGEST_STEP_SECONDS, _CHUNK = 3600, 2**20
_STOP_IT = "asklater is still running on this database. Stop every replica first. Nothing was changed."


@dataclass(frozen=True)
class Contents:
    packets: int
    last_event_at: datetime | None


def back_up(settings: Settings, file: Path, progress: Progress) -> Contents:
    """Write a backup, which appears only once it is whole."""
    if (own := sqlite_file(settings.database)) and not own.exists():
        raise SetupError(f"There is no database at {own}. Check ASKLATER_DATA_DIR and ASKLATER_DATABASE_URL.")
    with _scratch(file.absolute().parent) as scratch, _database(settings) as database:
        snapshots.save(database, copy := scratch / _DATABASE, progress)
        with snapshots.opened(copy) as saved, saved.read() as db:
            contents = _contents(db)
            config = (
                configs.document(db, configs.version(db)) if sa.inspect(db).has_table("configs") else None
            )
        with zipfile.ZipFile(scratch / "zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr(_CONFIG, json.dumps(config, indent=2))
            with copy.open("rb") as source, archive.open(_DATABASE, "w", force_zip64=True) as target:
                _pour(source, target, copy.stat().st_size, "Packing", progress)
        snapshots.move_durably(scratch / "zip", file)
    return contents


def restore(
    settings: Settings, file: Path, confirm: Callable[[Contents, Contents | None], object], progress: Progress
) -> tuple[Mended, Path | None]:
    """Replace the database with a backup, and return what was mended and where the replaced one is kept.

    All is checked and mended on a copy, which takes the database's place in one step.
    """
    target, stamp = sqlite_file(settings.database), f"before-restore-{utc_now():%Y%m%dT%H%M%S.%f}"
    if not (settings.database_url and target):
        make_private(settings.data_dir)
    with ExitStack() as stack:
        database = stack.enter_context(_database(settings))
        try:
            if target:
                stack.enter_context(FileLock(f"{target}.lock", blocking=False))
            elif snapshots.others_connected(database):
                raise SetupError(_STOP_IT)
        except Timeout:
            raise SetupError(_STOP_IT) from None
        copy = stack.enter_context(_scratch(target.parent if target else settings.data_dir)) / _DATABASE
        _unpack(file, copy, progress)
        with snapshots.opened(copy) as restored, _if_readable(database) as replaced:
            context = _checked(restored, file, progress)
            with restored.read() as db:
                confirm(_contents(db), had := None if replaced is None else _contents(replaced))
            mended = mend(context, replaced)
        aside = None
        if target:
            database.close()
            aside = Path(f"{target}.{stamp}") if target.exists() else None
            snapshots.swap_in(copy, target, aside or target)
        else:
            if had:
                back_up(settings, aside := settings.data_dir / f"{stamp}.zip", progress)
            if snapshots.others_connected(database):
                raise SetupError(_STOP_IT)
            snapshots.load_into_postgres(copy, database, progress)
    return mended, aside


def _database(settings: Settings) -> closing[Database]:
    return closing(Database(settings.database, seconds=_LONGEST_STEP_SECONDS))


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    """Yield a private folder beside a file to be written. What a killed command left there is removed."""
    for left in folder.glob(f"{_SCRATCH}*"):
        try:
            with FileLock(left / "lock", blocking=False):
                shutil.rmtree(left, ignore_errors=True)
        except (Timeout, OSError):
            continue  # another command is at work in it
    if not folder.is_dir():
        raise SetupError(f"There is no folder {folder}.")
    with TemporaryDirectory(prefix=_SCRATCH, dir=folder) as name, FileLock(Path(name, "lock")):
        yield Path(name)


@contextmanager
def _if_readable(database: Database) -> Iterator[sa.Connection | None]:
    """Yield a connection to the database that is to be replaced, if it has today's schema and is sound."""
    with ExitStack() as stack:
        file = sqlite_file(str(database.engine.url))
        db = (
            stack.enter_context(database.read())
            if not file or (file.exists() and snapshots.is_sound(file))
            else None
        )
        try:
            is_current = db is not None and len(set(versions(db))) == 1
        except SetupError:  # a newer release's, which a restore is the way back from
            is_current = False
        if db is not None and not (is_current or file) and sa.inspect(db).has_table("packets"):
            raise SetupError("The database is from another release of asklater. Restore into an empty one.")
        yield db if is_current else None


def _unpack(file: Path, copy: Path, progress: Progress) -> None:
    """Copy out a backup's database. A bare SQLite file, as `VACUUM INTO` makes one, is a backup too."""
    try:
        with ExitStack() as stack:
            source: IO[bytes] = stack.enter_context(file.open("rb"))
            size, is_bare = file.stat().st_size, source.read(len(_SQLITE)) == _SQLITE
            source.seek(0)
            if not is_bare:
                archive = stack.enter_context(zipfile.ZipFile(source))
                size, source = (
                    archive.getinfo(_DATABASE).file_size,
                    stack.enter_context(archive.open(_DATABASE)),
                )
            elif (log := Path(f"{file}-wal")).exists() and log.stat().st_size:
                shutil.copy(log, f"{copy}-wal")
            if size > shutil.disk_usage(copy.parent).free:
                raise SetupError(
                    f"{file} unpacks to {size:,} bytes, for which {copy.parent.parent} has no room."
                )
            with copy.open("wb") as target:
                _pour(source, target, size, "Unpacking", progress)
    except (
        zipfile.BadZipFile,
        zlib.error,
        KeyError,
        EOFError,
        NotImplementedError,
        RuntimeError,
        ValueError,
    ):
        raise _refused(file, "is cut short, damaged, or no backup of asklater's") from None
    if not snapshots.is_sound(copy):
        raise _refused(file, "holds a database that is damaged, or isn't asklater's")


def _checked(restored: Database, file: Path, progress: Progress) -> Context:
    migrate(restored)
    if problem := verify_database(restored, None, progress).problem:
        raise _refused(file, f"has an audit log that doesn't verify. {problem.rstrip('.')}")
    config, version = config_in_force(restored)
    if config is None:
        raise _refused(file, "holds a database that no service has used")
    return Context(restored, config, utc_now, config_version=version)


def _refused(file: Path, why: str) -> SetupError:
    return SetupError(f"{file} {why}. Nothing was changed.")


def _contents(db: sa.Connection) -> Contents:
    newest = db.scalar(sa.select(audit.c.at).order_by(audit.c.seq.desc()).limit(1))
    return Contents(db.scalar(sa.select(sa.func.count()).select_from(packets)) or 0, newest)


def _pour(source: IO[bytes], target: IO[bytes], size: int, what: str, progress: Progress) -> None:
    done = 0
    while chunk := source.read(_CHUNK):
        progress(f"{what} bytes", done := done + target.write(chunk), size)
