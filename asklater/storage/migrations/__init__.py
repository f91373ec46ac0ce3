"""Alembic migrations, applied at start."""

from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from asklater.domain.errors import SetupError
from asklater.storage.database import Database, cause_of

# Not Alembic's default name, which another application in the same database may use.
VERSION_TABLE = "asklater_version"


def alembic_config(db: sa.Connection) -> Config:
    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def versions(db: sa.Connection) -> tuple[str | None, str | None]:
    """The database's schema version and this release's. A later release's database is refused."""
    scripts = ScriptDirectory.from_config(alembic_config(db))
    current = MigrationContext.configure(db, opts={"version_table": VERSION_TABLE}).get_current_revision()
    if current is not None and current not in {script.revision for script in scripts.walk_revisions()}:
        raise SetupError(
            f"The database has schema version {current}, from a newer asklater. It was left untouched. "
            "Upgrade asklater, or restore a backup from this version."
        )
    return current, scripts.get_current_head()


def migrate(database: Database) -> None:
    """Under the writer's lock, so that several processes can start together."""
    try:
        with database.write() as db:
            current, newest = versions(db)
            if current != newest:
                command.upgrade(alembic_config(db), "head")
    except sa.exc.DBAPIError as error:
        raise SetupError(
            f"Can't use the database at {database.location} ({cause_of(error)}). Check ASKLATER_DATABASE_URL."
        ) from None
