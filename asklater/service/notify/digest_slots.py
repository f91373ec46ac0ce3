"""Opening digests: which slot is owed, which cards go in, and what is reported."""

import uuid
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from asklater.domain import chain
from asklater.domain.config import Config, Route
from asklater.domain.outages import Doubt
from asklater.domain.posts import Kind, Topic
from asklater.service.context import Context
from asklater.service.notify import digest_contents
from asklater.service.review.expiry import sweep
from asklater.storage import audit, digests, facts, messages, outbox, records

REPORT_LINES = 10
_COUNTS_AS_LATE = timedelta(minutes=10)
_ALWAYS_REPORTED = [*map(Topic, Doubt), Topic.TIMEOUT, Topic.OVER_QUOTA]  # and whatever needs follow-up
_SPOT_CHECKED = [Topic.OVER_BUDGET, Topic.NEVER_ESCALATE, Topic.STANDING_ANSWER]


def request_digest(context: Context, routes: Collection[str]) -> str:
    """Ask whichever process is running for a digest on these routes. Returns the slot's name."""
    with context.database.write() as db:
        waiting = facts.get(db, facts.DIGEST_REQUEST) or {"slot": f"request {uuid.uuid4().hex}", "routes": []}
        waiting["routes"] = sorted({*waiting["routes"], *routes})
        facts.put(db, facts.DIGEST_REQUEST, waiting)
    return str(waiting["slot"])


def open_due_digests(context: Context) -> None:
    with context.database.read() as db:
        if not facts.get(db, facts.DIGEST_REQUEST) and not owed(db, context.config, context.clock()):
            return
    # First, so that the digest reports what has expired instead of offering it.
    sweep(context)
    places = _places(context)
    with context.database.write() as db:
        now, config = context.clock(), context.config
        for route in owed(db, config, now):
            slot = route.digest.schedule.latest(now)
            _open(db, config, route, slot.name, now, places, catch_up=now - slot.at > _COUNTS_AS_LATE)
        if request := facts.get(db, facts.DIGEST_REQUEST):
            routes = [route for name, route in config.all_routes.items() if name in request["routes"]]
            if all([_open(db, config, route, request["slot"], now, places) for route in routes]):  # noqa: C419
                facts.forget(db, facts.DIGEST_REQUEST)


def _places(context: Context) -> dict[int, int]:
    places, config, now = dict[int, int](), context.config, context.clock()
    with context.database.read() as db:
        is_requested = facts.get(db, facts.DIGEST_REQUEST)
        for route in config.all_routes.values() if is_requested else owed(db, config, now):
            cards = digest_contents.cards_for(db, route, digest_contents.waiting_by_agent(db, route), now)
            places |= digest_contents.places_of(cards, config)
    return places


def owed(db: sa.Connection, config: Config, now: datetime) -> list[Route]:
    """Only the latest slot counts, so any downtime costs one catch-up digest."""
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
    catch_up: bool = False,
) -> bool:
    """False when it must be tried again, because the previous digest may be reaching Slack."""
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
    waiting = digest_contents.waiting_by_agent(db, route)
    cards = digest_contents.cards_for(db, route, waiting, now)
    warnings = digest_contents.warnings(db, config, route, after, now)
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
        "flooding": digest_contents.flooding(db, route, waiting, last.opened_at if last else now, after),
        "spot_checks": list(sampled.values()),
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
