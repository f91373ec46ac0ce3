"""Packets that can't wait for the digest: the urgent lane and the quiet last call."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from asklater.domain.config import Config, Route
from asklater.domain.config_values import DIRECT
from asklater.domain.posts import Kind
from asklater.domain.record import Record
from asklater.domain.shares import MOST_MENTIONS
from asklater.service.notify import allowances, audience
from asklater.storage import digests, messages


def post_early(db: sa.Connection, config: Config, waiting: Sequence[Record], now: datetime) -> None:
    """`waiting` are already stored. Those beyond their route's allowance wait for its digest."""
    urgent, last_calls = defaultdict(list), defaultdict(list)
    for record in waiting:
        route = config.route(record.risk.route)
        # One that is due now has come from another route, where it had a card.
        is_owed = record.risk.must_escalate or record.review.due_at == now
        if record.question.urgent:
            urgent[route.name].append(record)
        elif is_owed and record.review.expires_at <= route.digest.schedule.next_after(now):
            last_calls[route.name].append(record)
    for name, cards in urgent.items():
        _post_urgent(db, config, config.route(name), cards, now)
    for name, cards in last_calls.items():
        taken = allowances.with_a_card(db, allowances.allowance(db, name, allowances.LAST_CALLS, now), cards)
        _join_thread(db, config, Kind.LAST_CALL, config.route(name), [record for record, _ in taken], now)


def _post_urgent(db: sa.Connection, config: Config, route: Route, cards: list[Record], now: datetime) -> None:
    left, prompt, slow = allowances.allowance(db, route.name, allowances.EARLY, now), [], []
    for record, earlier in allowances.with_a_card(db, left, cards):
        if left.take_mention(record.question.agent):
            messages.create(
                db, Kind.URGENT, route, now, [record.seq], content=allowances.content_for([record])
            )
            if not audience.reaches_someone(db, route.channel, route.reviewers, now):
                audience.tell_directly(db, Kind.URGENT, route, [record.seq], now)
        elif earlier < MOST_MENTIONS:
            prompt.append(record)
        else:
            slow.append(record)
    # An agent's first few pass whatever a flood has queued.
    _join_thread(db, config, Kind.FLOOD, route, prompt, now, priority=messages.USUAL_PRIORITY)
    _join_thread(db, config, Kind.FLOOD, route, slow, now)


def _join_thread(
    db: sa.Connection,
    config: Config,
    kind: Kind,
    route: Route,
    cards: list[Record],
    now: datetime,
    **more: Any,
) -> None:
    """One channel message of this kind between two digests; later ones reply to it."""
    if not cards:
        return
    neighbours = [name for name, other in config.all_routes.items() if other.channel == route.channel]
    digest_seq = max((period.seq for name in neighbours if (period := digests.latest(db, name))), default=0)
    # A direct message finds its thread when it is copied for its reader.
    root = None if route.channel == DIRECT else messages.thread_root(db, kind, digest_seq, route.channel)
    more |= {"digest_seq": digest_seq, "parent_seq": root, "content": allowances.content_for(cards)}
    messages.create(db, kind, route, now, [record.seq for record in cards], **more)
