"""Every version of the config. The newest is in force, on every replica."""

from typing import Any

import sqlalchemy as sa

from asklater.domain.config import Config
from asklater.storage.tables import configs

_OWNERS = "owners"
_NEWEST = sa.select(sa.func.max(configs.c.version))


def version(db: sa.Connection) -> int:
    return db.scalar(_NEWEST) or 0


def document(db: sa.Connection, number: int) -> dict[str, Any] | None:
    """Return a config as its file had it."""
    found = _stored(db, number)
    return found and {name: value for name, value in found.items() if name != _OWNERS}


def read(db: sa.Connection, number: int | None = None) -> Config | None:
    found = _stored(db, number or version(db))
    owners = found.pop(_OWNERS, {}) if found else {}
    return Config.model_validate(found).with_owners(owners) if found else None


def publish(db: sa.Connection, config: Config) -> int:
    """Store a config and return its version, which is new only if the config is."""
    whole = config.model_dump(mode="json", exclude_unset=True) | (
        {_OWNERS: config.owners} if config.owners else {}
    )
    if _stored(db, newest := version(db)) != whole:
        db.execute(configs.insert(), {"version": newest + 1, "document": whole})
    return version(db)


def _stored(db: sa.Connection, number: int) -> dict[str, Any] | None:
    found: dict[str, Any] | None = db.scalar(sa.select(configs.c.document).where(configs.c.version == number))
    return found
