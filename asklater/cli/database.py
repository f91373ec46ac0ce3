"""The service's database, for the commands that work on it."""

import getpass
import os
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError

from asklater.cli.output import warn
from asklater.domain.errors import SetupError
from asklater.domain.times import utc_now
from asklater.runtime.settings import Settings
from asklater.service.admin.configuring import config_in_force
from asklater.service.transaction import Context
from asklater.storage import outbox
from asklater.storage.database import Database, cause_of, sqlite_file
from asklater.storage.migrations import refuse_newer_file, versions
from asklater.storage.tables import packets

# Longer than the service waits, since a report reads the whole history.
_WAIT_SECONDS = 30
PUBLISHING_SECONDS = 5.0


@contextmanager
def service_context() -> Iterator[Context]:
    """Open the service's database.

    It never creates or migrates one: an empty one at a mistyped path would pass for an empty queue.
    """
    url = Settings().database
    if (file := sqlite_file(url)) and not file.exists():
        raise _unused(str(file))
    refuse_newer_file(url)
    with closing(Database(url, may_idle=True, seconds=_WAIT_SECONDS)) as database:
        try:
            with database.read() as db:
                current, newest = versions(db)
        except DBAPIError as error:
            raise SetupError(
                f"Can't use the database at {database.location} ({cause_of(error)}). "
                "Check ASKLATER_DATABASE_URL."
            ) from None
        if current and current != newest:
            raise SetupError(
                f"The database at {database.location} is from an earlier asklater. "
                "Restart `asklater serve`, which upgrades it."
            )
        config, version = config_in_force(database) if current else (None, 0)
        if config is None:
            raise _unused(database.location)
        yield Context(database, config, utc_now, config_version=version, is_a_command=True)


@contextmanager
def in_a_reviewers_name() -> Iterator[Context]:
    """Open a context that also logs the account and the machine, since nothing proves a reviewer's name."""
    with service_context() as context:
        context.witness = {"account": _account(), "host": socket.gethostname()}
        yield context


def wait_until(is_done: Callable[[], bool]) -> bool:
    """Wait for the service to do its part. False if it hasn't, as when it isn't running."""
    give_up_at = time.monotonic() + PUBLISHING_SECONDS
    while not is_done():
        if time.monotonic() >= give_up_at:
            return False
        time.sleep(0.05)
    return True


def wait_until_published(context: Context, packet_id: str) -> bool:
    def is_published() -> bool:
        owed = packets.c.seq.in_(outbox.subjects(outbox.REDIS))
        with context.database.read() as db:
            return db.scalar(sa.select(packets.c.seq).where(packets.c.id == packet_id, owed)) is None

    if not (is_done := wait_until(is_published)):
        warn("It is recorded, but the agent can't see it yet. It will once `asklater serve` reaches Redis.")
    return is_done


def _account() -> str:
    """Return the name of the process's owner, since anyone can set USER."""
    if sys.platform == "win32":
        return getpass.getuser()
    import pwd

    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # as in a container
        return f"uid {os.getuid()}"


def _unused(location: str) -> SetupError:
    return SetupError(
        f"No service has used the database at {location} yet. Start `asklater serve`, "
        "or set ASKLATER_DATA_DIR or ASKLATER_DATABASE_URL as the service has them."
    )
