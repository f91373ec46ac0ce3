"""Calling a route's backup when a packet has waited too long, or every reviewer is away."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import sqlalchemy as sa

from asklater.domain.config import Config, PagerDuty, Route
from asklater.domain.posts import Kind
from asklater.domain.record import Record
from asklater.domain.times import parse_duration
from asklater.service.notify.immediate_posts import BACKUP, allowance, content_for, with_a_card
from asklater.service.review import homes
from asklater.service.reviewers import all_away_until, ends_after, tell_directly
from asklater.service.transaction import Context, Transaction
from asklater.storage import audit, digests, facts, messages, outbox, records
from asklater.storage.tables import alerts, packets

# While a route has this many incidents open, further packets are gathered for a while.
_PROMPT_INCIDENTS, _BETWEEN_PAGES = 3, timedelta(minutes=10)


def call_backups(context: Context) -> bool:
    """Call the backups that are due. Says whether any were, since there may then be more."""
    routes = [route for route in context.config.all_routes.values() if route.backup]
    with context.reading() as tx:
        is_due = any(any(_due(tx.db, route, tx.now)) for route in routes)
        if not (is_due or needs_cover(tx)):
            return False
    context.database.give_way()
    with context.transaction() as tx:
        cover_unattended(tx)
        for route in routes:
            _call(tx, route)
    return is_due


def _due(db: sa.Connection, route: Route, now: datetime) -> tuple[list[Record], list[Record]]:
    """Return the packets to tell the backup reviewers of, and the packets to tell PagerDuty of."""
    if (backup := route.backup) is None:
        return [], []

    def waited(span: timedelta, untold: sa.ColumnElement[bool]) -> list[Record]:
        return records.waited_since(db, route.name, now - span, untold, packets.c.expires_at > now)

    patience = timedelta() if all_away_until(db, route.reviewers, now) else parse_duration(backup.after)
    unpaged = packets.c.seq.not_in(sa.select(alerts.c.packet_seq))
    left = allowance(db, route.name, BACKUP, now)
    untold = packets.c.backup_at.is_(None) & packets.c.agent.not_in(left.without_mentions)
    return (
        waited(patience, untold) if backup.reviewers and left.has_mentions else [],
        waited(parse_duration(backup.pagerduty.after or backup.after), unpaged) if backup.pagerduty else [],
    )


def _call(tx: Transaction, route: Route) -> None:
    to_tell, to_page = _due(tx.db, route, tx.now)
    left = allowance(tx.db, route.name, BACKUP, tx.now)
    cards = {record.seq: record for record, _ in with_a_card(tx.db, left, to_tell)}
    for record in to_tell:
        record.review.backup_at = tx.now
        # A flood's other packets are in the backup's queue, without a card.
        tx.save(record, "backup_told" if record.seq in cards else "backup_may_decide")
    if cards:
        tell_backup(tx, route, list(cards.values()))
    if to_page and route.backup and route.backup.pagerduty:
        _page(tx, route.name, route.backup.pagerduty, to_page)


def _page(tx: Transaction, route: str, pagerduty: PagerDuty, due: list[Record]) -> None:
    """Queue a page about these packets.

    An incident that was acknowledged pages nobody again, so they join only one that is yet to be sent.
    """
    row = pagerduty.model_dump(include={"routing_key_env", "severity"}) | {"state": "new", "route": route}
    own = (
        alerts.c.joins.is_(None),
        alerts.c.route == route,
        alerts.c.routing_key_env == row["routing_key_env"],
    )
    incidents = tx.db.execute(sa.select(alerts.c.packet_seq, alerts.c.state).where(*own)).all()
    unsent = next((seq for seq, state in incidents if state != "triggered"), None)
    first = unsent or due[0].seq
    rows = [row | {"packet_seq": each.seq, "joins": None if each.seq == first else first} for each in due]
    tx.db.execute(alerts.insert(), rows)
    if not unsent:
        is_a_flood = len(incidents) >= _PROMPT_INCIDENTS
        outbox.add(tx.db, outbox.PAGERDUTY, [first], tx.now + _BETWEEN_PAGES if is_a_flood else tx.now)
    for record in due:
        tx.log("pagerduty_told", audit.SERVICE, record)


def routing_key_variables(config: Config) -> set[str]:
    backups = (route.backup for route in config.all_routes.values())
    return {backup.pagerduty.routing_key_env for backup in backups if backup and backup.pagerduty}


_ANNOUNCED = "unattended_routes"


def unattended_routes(db: sa.Connection, config: Config, now: datetime) -> dict[str, datetime]:
    """Return the routes whose reviewers are all away, by name, with when the first is back."""
    found = {name: all_away_until(db, r.reviewers, now) for name, r in config.all_routes.items()}
    return {name: until for name, until in found.items() if until}


def unattended_at_their_deadlines(
    db: sa.Connection, config: Config, waiting: Sequence[Record], now: datetime
) -> set[int]:
    """The numbers of the packets whose reviewers are all away at the deadline, or now if that is sooner."""
    moments = [min(record.review.expires_at, now) for record in waiting]
    if not ends_after(db, min(moments)):
        return set()
    return {
        record.seq
        for record, moment in zip(waiting, moments, strict=True)
        if all_away_until(db, config.route(record.risk.route).reviewers, moment)
    }


def needs_cover(tx: Transaction) -> bool:
    names = unattended_routes(tx.db, tx.config, tx.now).keys()
    return names != _announced(tx.db) or any(_missed(tx, name) for name in names)


def cover_unattended(tx: Transaction) -> None:
    """Count unattended routes' cards as due and not shown, whoever saw them, and tell the backups once."""
    unattended, announced = unattended_routes(tx.db, tx.config, tx.now), _announced(tx.db)
    for name, until in unattended.items():
        for record in _missed(tx, name):
            review = record.review
            review.due_at = min(filter(None, [review.due_at, review.shown_at, tx.now]))
            review.shown_at = None
            tx.save(record, "unattended")
        if name not in announced:
            tx.log("all_away", audit.SERVICE, route=name, detail={"until": until.isoformat()})
            tell_backup(tx, tx.config.route(name), [])
    if unattended.keys() != announced:
        facts.put(tx.db, _ANNOUNCED, list(unattended))
        homes.redraw_deadlines(tx.db, tx.now)


def tell_backup(tx: Transaction, route: Route, cards: list[Record]) -> None:
    if route.backups:
        packet_seqs = [each.seq for each in cards]
        until = all_away_until(tx.db, route.reviewers, tx.now)
        content = content_for(cards) | ({"away_until": int(until.timestamp())} if until else {})
        messages.create(tx.db, Kind.BACKUP, route, tx.now, packet_seqs, content=content)
        tell_directly(tx.db, Kind.BACKUP, route, packet_seqs, tx.now, content=content)


def _announced(db: sa.Connection) -> set[str]:
    return set(facts.get(db, _ANNOUNCED) or [])


def _missed(tx: Transaction, route: str) -> list[Record]:
    """Return a route's packets that count as shown, that a digest has had, or that expire before the next."""
    row, last = packets.c, digests.latest(tx.db, route)
    passed_over = row.raised_at <= last.opened_at if last and last.slot != digests.START else sa.false()
    due_early = (row.due_at > tx.now) & ((row.expires_at <= row.due_at) | passed_over)
    waiting = packets.select().where(records.WAITING, row.route == route, row.expires_at > tx.now)
    return records.load(tx.db, waiting.where(row.shown_at.is_not(None) | due_early).limit(500))
