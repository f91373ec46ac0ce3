"""Reviewers: who may decide a packet, who is away, and whom a message reaches.

Members of user groups are read from a copy in the database, so a click never waits for Slack.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from asklater.domain.answers import Person
from asklater.domain.config import Config, Route
from asklater.domain.config_values import ANYONE, DIRECT
from asklater.domain.posts import Kind, is_direct
from asklater.domain.record import Record
from asklater.service.transaction import Transaction
from asklater.storage import facts, messages
from asklater.storage.messages import Message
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


def still_reviews(tx: Transaction, record: Record, person: str, answered_on: str) -> bool:
    """Whether someone who has answered a packet on a route reviews this packet too."""
    # Whether they are from another company isn't stored, so `anyone` on another route doesn't do.
    named = people_in(tx.db_without_saves, tx.config.route(record.risk.route).reviewers)
    return person in named or (answered_on == record.risk.route and may_decide(tx, record, Person(person)))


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


_ABSENCES = "absences"


def absent_at(db: sa.Connection, moment: datetime) -> dict[str, datetime]:
    """Who is away, and when each is back."""
    return {person: until for person, (since, until) in _spells(db).items() if since <= moment < until}


def ends_after(db: sa.Connection, moment: datetime) -> list[datetime]:
    return [until for _, until in _spells(db).values() if until > moment]


def set_return(db: sa.Connection, person: str, until: datetime, now: datetime) -> None:
    spells = facts.get(db, _ABSENCES) or {}
    since = spells[person][0] if person in absent_at(db, now) else now.isoformat()
    facts.put(db, _ABSENCES, spells | {person: [since, until.isoformat()]})


def _spells(db: sa.Connection) -> dict[str, list[datetime]]:
    stored = facts.get(db, _ABSENCES) or {}
    return {person: list(map(datetime.fromisoformat, spell)) for person, spell in stored.items()}


# Beyond this many, the channel is the way to reach a group.
_MOST_TOLD_DIRECTLY = 50


def addressees(route: Route, kind: str) -> list[str]:
    return route.backups if kind == Kind.BACKUP else route.reviewers


def people_in(db: sa.Connection, reviewers: Sequence[str]) -> list[str]:
    """Return the people who are named as reviewers, and the known members of the named groups."""
    named = [name for name in reviewers if name != ANYONE and not is_group(name)]
    groups = (facts.get(db, facts.members_of(group)) or [] for group in filter(is_group, reviewers))
    return list(dict.fromkeys([*named, *(member for members in groups for member in members)]))


def is_away(db: sa.Connection, person_id: str, now: datetime) -> bool:
    return person_id in absent_at(db, now)


def present(db: sa.Connection, reviewers: Sequence[str], now: datetime) -> list[str]:
    away = absent_at(db, now)
    return [person for person in people_in(db, reviewers) if person not in away]


def all_away_until(db: sa.Connection, reviewers: Sequence[str], now: datetime) -> datetime | None:
    """Return when the first of these reviewers is back, or None if one of them may be here."""
    if not (away := absent_at(db, now)) or _may_be_others(db, reviewers):
        return None
    people = people_in(db, reviewers)
    return min(away[person] for person in people) if people and away.keys() >= set(people) else None


def without_the_absent(db: sa.Connection, reviewers: Sequence[str], now: datetime) -> list[str]:
    """Return the reviewers to mention, less the absent. A group with an absent member is spelled out."""
    away, names = absent_at(db, now).keys(), list[str]()
    for name in reviewers:
        names += [name] if away.isdisjoint(people_in(db, [name])) else present(db, [name], now)
    return list(dict.fromkeys(names))


def mentioned(db: sa.Connection, config: Config, message: Message, now: datetime) -> list[str]:
    if is_direct(message.channel):
        return [message.channel]
    listed = addressees(config.route(message.route), message.kind)
    return without_the_absent(db, [message.content["to"]] if "to" in message.content else listed, now)


def expected_in_channels(db: sa.Connection, config: Config) -> dict[str, set[str]]:
    """For each channel, the people whom its posts mention."""
    expected: dict[str, set[str]] = {}
    for route in config.all_routes.values():
        for kind in (Kind.DIGEST, Kind.BACKUP):
            if route.channel_for(kind) != DIRECT and (people := people_in(db, addressees(route, kind))):
                expected.setdefault(route.channel_for(kind), set()).update(people)
    return expected


def reaches_someone(db: sa.Connection, channel: str, reviewers: Sequence[str], now: datetime) -> bool:
    """Whether a post in this channel reaches a reviewer.

    Where Slack hasn't said who is in a channel or a group, the config is taken at its word.
    """
    outside = facts.get(db, facts.absent_from(channel)) or []
    return _may_be_others(db, reviewers) or bool(set(present(db, reviewers, now)) - set(outside))


def shows_its_cards(db: sa.Connection, config: Config, message: Message, now: datetime) -> bool:
    """Whether a reviewer could be expected to see this message, once Slack has taken it."""
    route, is_page = config.route(message.route), message.kind == Kind.PAGE and message.parent_seq
    kind = messages.get(db, message.parent_seq).kind if is_page else message.kind
    is_quiet = kind == Kind.FLOOD or (kind == Kind.LAST_CALL and message.parent_seq)
    # An edit notifies nobody, so it doesn't show again what they left behind.
    ends = ends_after(db, message.created_at) if message.ts else []
    moments = [now, *(end - timedelta.resolution for end in ends if end <= now)]
    if is_quiet or any(all_away_until(db, route.reviewers, moment) for moment in moments):
        return False
    if is_direct(message.channel):
        return not is_away(db, message.channel, now)
    return reaches_someone(db, message.channel, addressees(route, kind), now)


def tell_directly(
    db: sa.Connection, kind: Kind, route: Route, packet_seqs: Sequence[int], now: datetime, **more: Any
) -> None:
    """Send direct messages as well as the route's own post, unless that is a direct message already."""
    if route.channel_for(kind) != DIRECT:
        for person in present(db, addressees(route, kind), now)[:_MOST_TOLD_DIRECTLY]:
            messages.create(db, kind, route, now, packet_seqs, channel=person, **more)


def _may_be_others(db: sa.Connection, reviewers: Sequence[str]) -> bool:
    unread_groups = (facts.get(db, facts.members_of(name)) is None for name in filter(is_group, reviewers))
    return ANYONE in reviewers or any(unread_groups)
