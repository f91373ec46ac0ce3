"""Who may see and decide a route's packets.

Members of user groups are read from a copy in the database, so a click never waits for Slack.
"""

import sqlalchemy as sa

from asklater.domain.answers import Person
from asklater.domain.config import ANYONE, Config
from asklater.storage import facts


def is_group(reviewer: str) -> bool:
    return reviewer.startswith("S")


def groups_in(config: Config) -> set[str]:
    return {name for route in config.all_routes.values() for name in route.reviewers if is_group(name)}


def is_listed(db: sa.Connection, person: Person, reviewers: list[str]) -> bool:
    if person.id in reviewers and person.id != ANYONE and not is_group(person.id):
        return True
    if person.outsider:
        return False
    groups = filter(is_group, reviewers)
    return ANYONE in reviewers or any(person.id in (facts.get(db, facts.members_of(g)) or []) for g in groups)


def routes_of(db: sa.Connection, config: Config, person: Person) -> list[str]:
    return [name for name, route in config.all_routes.items() if is_listed(db, person, route.reviewers)]
