"""Whom a message reaches: nobody who is away, and by a mention only people in the channel."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from asklater.domain.config import Config, Route
from asklater.domain.config_values import ANYONE, DIRECT
from asklater.domain.posts import Kind, is_direct
from asklater.service.review.reviewers import is_group
from asklater.storage import absences, facts, messages
from asklater.storage.messages import Message

# Beyond this many, the channel is the way to reach a group.
_MOST_TOLD_DIRECTLY = 50


def addressees(route: Route, kind: str) -> list[str]:
    return route.backups if kind == Kind.BACKUP else route.reviewers


def people_in(db: sa.Connection, reviewers: Sequence[str]) -> list[str]:
    """Those who are named, and the known members of the groups that are."""
    named = [name for name in reviewers if name != ANYONE and not is_group(name)]
    groups = (facts.get(db, facts.members_of(group)) or [] for group in filter(is_group, reviewers))
    return list(dict.fromkeys([*named, *(member for members in groups for member in members)]))


def is_away(db: sa.Connection, person_id: str, now: datetime) -> bool:
    return person_id in absences.at(db, now)


def present(db: sa.Connection, reviewers: Sequence[str], now: datetime) -> list[str]:
    away = absences.at(db, now)
    return [person for person in people_in(db, reviewers) if person not in away]


def all_away_until(db: sa.Connection, reviewers: Sequence[str], now: datetime) -> datetime | None:
    """When the first of them is back, or None if one of them may be here."""
    if not (away := absences.at(db, now)) or _may_be_others(db, reviewers):
        return None
    people = people_in(db, reviewers)
    return min(away[person] for person in people) if people and away.keys() >= set(people) else None


def without_the_absent(db: sa.Connection, reviewers: Sequence[str], now: datetime) -> list[str]:
    """A group's mention can't leave a member out, so then the others are named one by one."""
    away, names = absences.at(db, now).keys(), list[str]()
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
    """Where Slack hasn't said who is in a channel or a group, the config is taken at its word."""
    outside = facts.get(db, facts.absent_from(channel)) or []
    return _may_be_others(db, reviewers) or bool(set(present(db, reviewers, now)) - set(outside))


def shows_its_cards(db: sa.Connection, config: Config, message: Message, now: datetime) -> bool:
    """Whether a reviewer could be expected to see this message, once Slack has taken it."""
    route, is_page = config.route(message.route), message.kind == Kind.PAGE and message.parent_seq
    kind = messages.get(db, message.parent_seq).kind if is_page else message.kind
    is_quiet = kind == Kind.FLOOD or (kind == Kind.LAST_CALL and message.parent_seq)
    # An edit notifies nobody, so it doesn't show again what they left behind.
    ends = absences.ends_after(db, message.created_at) if message.ts else []
    moments = [now, *(end - timedelta.resolution for end in ends if end <= now)]
    if is_quiet or any(all_away_until(db, route.reviewers, moment) for moment in moments):
        return False
    if is_direct(message.channel):
        return not is_away(db, message.channel, now)
    return reaches_someone(db, message.channel, addressees(route, kind), now)


def tell_directly(
    db: sa.Connection, kind: Kind, route: Route, packet_seqs: Sequence[int], now: datetime, **more: Any
) -> None:
    """As well as by the route's own post, unless that is a direct message already."""
    if route.channel_for(kind) != DIRECT:
        for person in present(db, addressees(route, kind), now)[:_MOST_TOLD_DIRECTLY]:
            messages.create(db, kind, route, now, packet_seqs, channel=person, **more)


def _may_be_others(db: sa.Connection, reviewers: Sequence[str]) -> bool:
    unread_groups = (facts.get(db, facts.members_of(name)) is None for name in filter(is_group, reviewers))
    return ANYONE in reviewers or any(unread_groups)
