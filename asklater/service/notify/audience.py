"""Whom a message reaches. A mention notifies only people in the channel, and a quiet reply nobody."""

from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from asklater.domain.config import Config, Route
from asklater.domain.config_values import ANYONE
from asklater.domain.posts import Kind, is_direct
from asklater.service.review.reviewers import backups_of, is_group
from asklater.storage import facts, messages
from asklater.storage.messages import Message

# Beyond this many, the channel is the way to reach a group.
_MOST_TOLD_DIRECTLY = 50


def people_in(db: sa.Connection, reviewers: Sequence[str]) -> list[str]:
    """Those who are named, and the known members of the groups that are."""
    named = [name for name in reviewers if name != ANYONE and not is_group(name)]
    groups = (facts.get(db, facts.members_of(group)) or [] for group in filter(is_group, reviewers))
    return list(dict.fromkeys([*named, *(member for members in groups for member in members)]))


def expected_in_channels(db: sa.Connection, config: Config) -> dict[str, set[str]]:
    """For each channel, the people whom its posts mention."""
    expected: dict[str, set[str]] = {}
    for route in config.all_routes.values():
        for kind in (Kind.DIGEST, Kind.BACKUP):
            if people := people_in(db, addressees(route, kind)):
                expected.setdefault(route.channel_for(kind), set()).update(people)
    return expected


def reaches_someone(db: sa.Connection, channel: str, reviewers: Sequence[str]) -> bool:
    """Where Slack hasn't said who is in a channel or a group, the config is taken at its word."""
    unread_groups = (facts.get(db, facts.members_of(name)) is None for name in filter(is_group, reviewers))
    if ANYONE in reviewers or any(unread_groups):
        return True
    return bool(set(people_in(db, reviewers)) - set(facts.get(db, facts.absent_from(channel)) or []))


def shows_its_cards(db: sa.Connection, config: Config, message: Message) -> bool:
    """Whether a reviewer could be expected to see this message, once Slack has taken it."""
    if is_direct(message.channel):
        return True
    is_page = message.kind == Kind.PAGE and message.parent_seq
    kind = messages.get(db, message.parent_seq).kind if is_page else message.kind
    if kind == Kind.FLOOD or (kind == Kind.LAST_CALL and message.parent_seq):
        return False
    return reaches_someone(db, message.channel, addressees(config.route(message.route), kind))


def tell_directly(
    db: sa.Connection, kind: Kind, route: Route, packet_seqs: Sequence[int], now: datetime
) -> None:
    for person in people_in(db, addressees(route, kind))[:_MOST_TOLD_DIRECTLY]:
        messages.create(db, kind, route, now, packet_seqs, channel=person)


def addressees(route: Route, kind: str) -> list[str]:
    return backups_of(route) if kind == Kind.BACKUP else route.reviewers
