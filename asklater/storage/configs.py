"""The config in force, which is that of the replica that started last."""

import sqlalchemy as sa

from asklater.domain.config import Config
from asklater.storage import facts

_VERSION = "config_version"


def version(db: sa.Connection) -> int:
    return int(facts.get(db, _VERSION) or 0)


def read(db: sa.Connection) -> Config | None:
    document = facts.get(db, facts.CONFIG)
    return Config.model_validate(document) if document else None


def publish(db: sa.Connection, config: Config) -> int:
    """Returns its version, which is new only if the config is."""
    document = config.model_dump(mode="json", exclude_unset=True)
    if facts.get(db, facts.CONFIG) != document:
        facts.put(db, facts.CONFIG, document)
        facts.put(db, _VERSION, version(db) + 1)
    return version(db)
