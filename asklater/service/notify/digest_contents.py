"""A digest's cards, and its warnings: who floods, what is paused, and what was never done."""

from collections import Counter
from datetime import datetime, timedelta
from itertools import chain
from typing import Any

import sqlalchemy as sa

from asklater.domain.alike import gathered, with_steps_together
from asklater.domain.config import Config, Route
from asklater.domain.keys import KEY_MARK
from asklater.domain.record import Record
from asklater.domain.shares import share_places
from asklater.domain.unfinished import Unfinished
from asklater.domain.view import view_of
from asklater.storage import agents, pauses, records, tables, unfinished
from asklater.storage.tables import packets

# Past these numbers between two digests, an agent is named.
_MANY_URGENT, _MANY_WAITING = 10, 50
_LISTED = 5
# A worker that is there may be just about to run it.
_TIME_TO_ACT = timedelta(minutes=1)


def waiting_by_agent(db: sa.Connection, route: Route) -> Counter[str]:
    return Counter({agent: number for agent, name, number in agents.pending(db) if name == route.name})


def cards_for(db: sa.Connection, route: Route, waiting: Counter[str], now: datetime) -> list[Record]:
    places = route.digest.max_cards
    familiar = agents.familiar(db) if len(waiting) > places // 10 else ()
    seqs, surplus = share_places(agents.queue(db, route.name, waiting, places + 1), places, familiar)
    cards = list(records.by_seq(db, seqs).values())
    cards.sort(key=lambda each: (each.seq in surplus, each.rank, each.deadline_if_shown(now), each.seq))
    return cards


def places_of(cards: list[Record], config: Config) -> dict[int, int]:
    """With alike ones together, by packet. It masks each, so call it outside the writer's turn."""
    groups = gathered(with_steps_together(view_of(each, config) for each in cards), config)
    return {view.seq: place for place, view in enumerate(chain.from_iterable(groups))}


def too_many_waiting(route: Route) -> int:
    return max(route.digest.max_cards, _MANY_WAITING)


def flooding(
    db: sa.Connection, route: Route, waiting: Counter[str], since: datetime, after_event: int
) -> list[tuple[str, int]]:
    """The three largest, with their numbers of packets."""
    urgent, refused = (
        agents.urgent_since(db, route.name, since),
        agents.over_quota_since(db, route.name, after_event),
    )
    too_many, sizes = too_many_waiting(route), (waiting + refused) | urgent
    floods = [
        (agent.removeprefix(KEY_MARK)[:100], number)
        for agent, number in sizes.most_common()
        if number > too_many or agent in refused or urgent[agent] > _MANY_URGENT
    ]
    crowd = [(f"{len(sizes):,} different names", sizes.total())] * (len(sizes) > too_many)
    return [*crowd, *floods][:3]


def warnings(
    db: sa.Connection, config: Config, route: Route, after_event: int, now: datetime
) -> dict[str, Any]:
    """Only those that it has. A stale approval is told once, and a dead letter has a line in the report."""
    row, events, others = packets.c, tables.audit.c, set(config.all_routes) - {route.name}
    is_news = sa.exists().where(
        events.packet_seq == row.seq, events.seq > after_event, events.event == "effect"
    )
    is_late = (row.decided_at <= now - _TIME_TO_ACT) | unfinished.has_no_worker(db, now)
    owed = sa.and_(
        unfinished.condition(db, config, now),
        row.route.not_in(others) if route.rule is None else row.route == route.name,
        ~unfinished.of_kind(Unfinished.STALE) | is_news,
        ~unfinished.of_kind(Unfinished.UNRUN) | is_late,
    )
    tally = unfinished.tally(db, owed, now)
    first = sa.select(row.seq).where(owed, ~unfinished.of_kind(Unfinished.DEAD_LETTER))
    listed = list(db.scalars(first.order_by(unfinished.MOST_PRESSING, row.decided_at).limit(_LISTED)))
    found = {
        "pauses": [pauses.as_data(each) for each in pauses.in_force(db) if each.target.reaches(route.name)],
        "unfinished": any(tally.counts.values())
        and {"counts": tally.counts, "listed": listed, "pipelines": [name for _, name in tally.deserted][:3]},
    }
    return {name: value for name, value in found.items() if value}
