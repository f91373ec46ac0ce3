"""Opening digests: which slot is owed, which cards go in, and what is reported or warned of."""

import uuid
from collections import Counter
from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from asklater.domain import chain
from asklater.domain.config import Config, Route
from asklater.domain.fair_shares import share_places
from asklater.domain.groups import gathered, with_steps_together
from asklater.domain.keys import KEY_MARK
from asklater.domain.ledger import Unfinished
from asklater.domain.posts import Kind, Topic
from asklater.domain.reasons import DISTRUSTED_SILENCE
from asklater.domain.record import Record
from asklater.domain.view import View
from asklater.service.reporting.learning import proposed_rules
from asklater.service.review.deadlines import sweep
from asklater.service.transaction import Context
from asklater.service.views import views
from asklater.storage import (
    agents,
    audit,
    digests,
    facts,
    messages,
    outbox,
    pauses,
    records,
    tables,
    unfinished,
)
from asklater.storage.tables import packets

REPORT_LINES = 10
_COUNTS_AS_LATE = timedelta(minutes=10)
_ALWAYS_REPORTED = [
    *map(Topic, DISTRUSTED_SILENCE),
    Topic.TIMEOUT,
    Topic.OVER_QUOTA,
]  # and whatever needs follow-up
_SPOT_CHECKED = [
    Topic.ALLOWED,
    Topic.ALLOWED_BY_REVIEWER,
    Topic.OVER_BUDGET,
    Topic.NEVER_ESCALATE,
    Topic.STANDING_ANSWER,
]


def request_digest(context: Context, routes: Collection[str]) -> str:
    """Ask whichever process is running for a digest on these routes. Returns the slot's name."""
    with context.database.write() as db:
        waiting = facts.get(db, facts.DIGEST_REQUEST) or {"slot": f"request {uuid.uuid4().hex}", "routes": []}
        waiting["routes"] = sorted({*waiting["routes"], *routes})
        facts.put(db, facts.DIGEST_REQUEST, waiting)
    return str(waiting["slot"])


def is_requested(context: Context) -> bool:
    with context.database.read() as db:
        return bool(facts.get(db, facts.DIGEST_REQUEST))


def open_due_digests(context: Context) -> bool:
    """Open each digest that is owed or requested. False if one must be tried again."""
    with context.database.read() as db:
        if not facts.get(db, facts.DIGEST_REQUEST) and not owed(db, context.config, context.clock()):
            return True
    # First, so that the digest reports what has expired instead of offering it.
    sweep(context)
    places, proposed = _places(context), proposed_rules(context)
    with context.database.write() as db:
        now, config = context.clock(), context.config
        for route in owed(db, config, now):
            slot = route.digest.schedule.latest(now)
            _open(
                db, config, route, slot.name, now, places, proposed, catch_up=now - slot.at > _COUNTS_AS_LATE
            )
        if request := facts.get(db, facts.DIGEST_REQUEST):
            routes = [route for name, route in config.all_routes.items() if name in request["routes"]]
            if all([_open(db, config, route, request["slot"], now, places, proposed) for route in routes]):  # noqa: C419
                facts.forget(db, facts.DIGEST_REQUEST)
        return not owed(db, config, now)


def _places(context: Context) -> dict[int, int]:
    places, config, now = dict[int, int](), context.config, context.clock()
    with context.reading() as tx:
        is_requested = facts.get(tx.db, facts.DIGEST_REQUEST)
        for route in config.all_routes.values() if is_requested else owed(tx.db, config, now):
            places |= places_of(
                views(tx, cards_for(tx.db, route, waiting_by_agent(tx.db, route), now)), config
            )
    return places


def owed(db: sa.Connection, config: Config, now: datetime) -> list[Route]:
    """Return the routes that are owed a digest. Only the latest slot counts, so downtime costs one."""
    routes = []
    for route in config.all_routes.values():
        last, slot = digests.latest(db, route.name), route.digest.schedule.latest(now)
        if last and last.opened_at < slot.at and not digests.exists(db, route.name, slot.name):
            routes.append(route)
    return routes


def _open(
    db: sa.Connection,
    config: Config,
    route: Route,
    slot: str,
    now: datetime,
    places: dict[int, int],
    proposed: Mapping[str, list[str]],
    catch_up: bool = False,
) -> bool:
    """Open a route's digest. False if it must be tried again, as the previous one may be reaching Slack."""
    if digests.exists(db, route.name, slot):
        return True
    stuck = messages.unposted_digest(db, route.name)
    if stuck and stuck.holder and stuck.held_until > now:
        return False
    if stuck and stuck.attempted_at and now - stuck.attempted_at > _COUNTS_AS_LATE:
        # If it did arrive, new cards in that old message would reach nobody.
        return False
    last = digests.latest(db, route.name)
    previous = messages.of_digest(db, last.seq) if last else []
    # A report that reached nobody becomes part of this one.
    reached_nobody = previous and not any(message.ts for message in previous)
    after = previous[0].content["after"] if reached_nobody else last.reported_up_to if last else 0
    topics = list(Topic) if config.escalation_policy.log_every_decision else _ALWAYS_REPORTED
    waiting = waiting_by_agent(db, route)
    cards = cards_for(db, route, waiting, now)
    warnings = _warnings(db, config, route, after, now)
    # The default route also reports for those that have left the config.
    others = set(config.all_routes) - {route.name}
    whose = audit.outside(others) if route.rule is None else audit.on(route.name)
    for unsent in (message for message in previous if reached_nobody and not message.gone):
        catch_up = catch_up or unsent.content["catch_up"] or now - unsent.created_at > _COUNTS_AS_LATE
    report = audit.report(db, whose, after, topics, REPORT_LINES)
    # They are among the report's lines, and not further ones.
    sampled = audit.sample(
        db, whose, after, [t for t in topics if t in _SPOT_CHECKED], route.digest.spot_checks
    )
    report["lines"] = [seq for seq in report["lines"] if seq not in sampled][: REPORT_LINES - len(sampled)]
    content: dict[str, Any] = {
        "after": after,
        "opened_at": int(now.timestamp()),
        "catch_up": catch_up,
        "waiting": waiting.total(),
        "cards": len(cards),
        "last_packet": records.last_seq(db),
        "report": report,
        "flooding": flooding(db, route, waiting, last.opened_at if last else now, after),
        "spot_checks": list(sampled.values()),
        "proposed_rules": proposed.get(route.name, [])[:3],
        "log_head": audit.head(db)[: chain.SHORT],
        **warnings,
    }
    digest_seq = digests.add(db, route.name, slot, now, audit.last_seq(db))
    # A packet that has come since they were placed goes last.
    seqs = sorted((record.seq for record in cards), key=lambda seq: places.get(seq, len(places)))
    if stuck:
        # Slack has been out since the last slot. Its digest becomes this one, so reviewers get one.
        messages.empty_thread(db, stuck.seq)
        messages.add_cards(db, stuck.seq, seqs)
        messages.change(db, stuck.seq, content=content, digest_seq=digest_seq)
        outbox.change(db, outbox.about(outbox.SLACK, stuck.seq), holder=None, error=None)
    elif cards or warnings or content["report"]["counts"]:
        messages.create(db, Kind.DIGEST, route, now, seqs, content=content, digest_seq=digest_seq)
    return True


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


def places_of(cards: list[View], config: Config) -> dict[int, int]:
    """Return each card's place, with alike ones together."""
    groups = gathered(with_steps_together(cards), config)
    return {view.seq: place for place, view in enumerate(each for group in groups for each in group)}


def too_many_waiting(route: Route) -> int:
    return max(route.digest.max_cards, _MANY_WAITING)


def flooding(
    db: sa.Connection, route: Route, waiting: Counter[str], since: datetime, after_event: int
) -> list[tuple[str, int]]:
    """Return the three agents that flood a route most, with their numbers of packets."""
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
    crowd = [(f"{len(sizes):,} different names", sizes.total())] if len(sizes) > too_many else []
    return [*crowd, *floods][:3]


def _warnings(
    db: sa.Connection, config: Config, route: Route, after_event: int, now: datetime
) -> dict[str, Any]:
    """Return a digest's warnings of pauses and unfinished work, if any.

    A stale approval is told once, and a dead letter has a line in the report.
    """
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
