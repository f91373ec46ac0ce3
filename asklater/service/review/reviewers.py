"""Who may see and decide a route's packets.

Members of user groups are read from a copy in the database, so a click never waits for Slack.
"""

import sqlalchemy as sa

from asklater.domain.answers import Person
from asklater.domain.config import Config
from asklater.domain.config_values import ANYONE
from asklater.domain.record import Record
from asklater.service.transaction import Transaction
from asklater.storage import facts
from asklater.storage.records import Scope


def is_group(reviewer: str) -> bool:
    return reviewer.startswith("S")


def groups_in(config: Config) -> set[str]:
    listed = (name for route in config.all_routes.values() for name in route.reviewers + route.backups)
    return set(filter(is_group, listed))


def may_decide(tx: Transaction, record: Record, person: Person, on_route: str | None = None) -> bool:
    route = tx.config.route(on_route or record.risk.route)
    backups = route.backups if record.review.backup_at else []
    return is_listed(tx.db_without_saves, person, route.reviewers + backups)


def is_listed(db: sa.Connection, person: Person, reviewers: list[str]) -> bool:
    if person.id in reviewers and person.id != ANYONE and not is_group(person.id):
        return True
    if person.outsider:
        return False
    groups = filter(is_group, reviewers)
    return ANYONE in reviewers or any(person.id in (facts.get(db, facts.members_of(g)) or []) for g in groups)


def scope_of(db: sa.Connection, config: Config, person: Person) -> Scope:
    routes = config.all_routes.items()
    own = [name for name, route in routes if is_listed(db, person, route.reviewers)]
    backed = [name for name, route in routes if name not in own and is_listed(db, person, route.backups)]
    return Scope(own, backed, person.id)
