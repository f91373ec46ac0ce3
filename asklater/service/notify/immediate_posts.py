"""Posting what can't wait for the digest, urgent cards and last calls, within a route's allowance."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from asklater.domain.config import Config, Route
from asklater.domain.config_values import DIRECT
from asklater.domain.fair_shares import MOST_MENTIONS, WINDOW, Allowance
from asklater.domain.posts import Kind, is_direct
from asklater.domain.record import Record
from asklater.service.reviewers import reaches_someone, tell_directly
from asklater.storage import agents, digests, messages


def post_early(db: sa.Connection, config: Config, waiting: Sequence[Record], now: datetime) -> None:
    """Post stored packets that can't wait for the digest, as far as their route's allowance goes."""
    urgent, last_calls = defaultdict(list), defaultdict(list)
    for record in waiting:
        route = config.route(record.risk.route)
        # One that is due now has come from another route, where it had a card.
        is_owed = record.risk.must_escalate or record.review.due_at == now
        is_held = record.packet.held is True and not record.review.is_follow_up
        if record.question.urgent:
            urgent[route.name].append(record)
        elif is_held or (is_owed and record.review.expires_at <= route.digest.schedule.next_after(now)):
            last_calls[route.name].append(record)
    for name, cards in urgent.items():
        _post_urgent(db, config, config.route(name), cards, now)
    for name, cards in last_calls.items():
        taken = with_a_card(db, allowance(db, name, LAST_CALLS, now), cards)
        _join_thread(db, config, Kind.LAST_CALL, config.route(name), [record for record, _ in taken], now)


def _post_urgent(db: sa.Connection, config: Config, route: Route, cards: list[Record], now: datetime) -> None:
    left, prompt, slow = allowance(db, route.name, EARLY, now), [], []
    for record, earlier in with_a_card(db, left, cards):
        if left.take_mention(record.question.agent):
            messages.create(db, Kind.URGENT, route, now, [record.seq], content=content_for([record]))
            if not reaches_someone(db, route.channel, route.reviewers, now):
                tell_directly(db, Kind.URGENT, route, [record.seq], now)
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
    """Post cards in one channel message of this kind between two digests, or else as a reply to it."""
    if not cards:
        return
    neighbours = [name for name, other in config.all_routes.items() if other.channel == route.channel]
    digest_seq = max((period.seq for name in neighbours if (period := digests.latest(db, name))), default=0)
    # A direct message finds its thread when it is copied for its reader.
    root = None if route.channel == DIRECT else messages.thread_root(db, kind, digest_seq, route.channel)
    more |= {"digest_seq": digest_seq, "parent_seq": root, "content": content_for(cards)}
    messages.create(db, kind, route, now, [record.seq for record in cards], **more)


# The first kind of each mentions people.
EARLY, BACKUP = (Kind.URGENT, Kind.FLOOD), (Kind.BACKUP,)
LAST_CALLS = (Kind.LAST_CALL,)
_AGENTS = "agents"  # in a message's content


def allowance(db: sa.Connection, route: str, kinds: Sequence[Kind], now: datetime) -> Allowance:
    mentions, cards = list[str](), Counter[str]()
    for message in messages.recent(db, route, kinds, now - WINDOW):
        was_dropped = message.gone and not message.ts and message.channel != DIRECT
        if not (was_dropped or is_direct(message.channel)) and (theirs := message.content.get(_AGENTS)):
            cards.update(theirs)
            mentions += [next(iter(theirs))] if message.kind == kinds[0] else []
    return Allowance(mentions, cards)


def with_a_card(db: sa.Connection, left: Allowance, wanted: Sequence[Record]) -> list[tuple[Record, int]]:
    """Return the packets that the allowance gives a card, each with its agent's count of earlier cards."""
    familiar, taken = None, []
    for record in wanted:
        agent = record.question.agent
        if left.is_crowded and familiar is None:
            familiar = agents.familiar(db)
        if left.take_card(agent, agent in (familiar or ())):
            taken.append((record, left.cards[agent] - 1))
    return taken


def content_for(cards: Sequence[Record]) -> dict[str, Any]:
    """Return the content that makes a message count against the allowance."""
    return {_AGENTS: Counter(each.question.agent for each in cards)}
