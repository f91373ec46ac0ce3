"""Every version of the config. The newest is in force, on every replica."""

from typing import Any

import sqlalchemy as sa

from asklater.domain.config import Config
from asklater.storage.tables import configs

_NEWEST = sa.select(sa.func.max(configs.c.version))


def version(db: sa.Connection) -> int:
    return db.scalar(_NEWEST) or 0


def document(db: sa.Connection, number: int) -> dict[str, Any] | None:
    found: dict[str, Any] | None = db.scalar(sa.select(configs.c.document).where(configs.c.version == number))
    return found


def read(db: sa.Connection, number: int | None = None) -> Config | None:
    found = document(db, number or version(db))
    return Config.model_validate(found) if found else None


def as_document(config: Config) -> dict[str, Any]:
    return config.model_dump(mode="json", exclude_unset=True)


def publish(db: sa.Connection, config: Config) -> int:
    """Store a config and return its version, which is new only if the config is."""
    if document(db, newest := version(db)) != as_document(config):
        db.execute(configs.insert(), {"version": newest + 1, "document": as_document(config)})
    return version(db)
