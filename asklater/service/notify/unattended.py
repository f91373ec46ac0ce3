"""Routes whose every reviewer is away."""

from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from asklater.domain.config import Config, Route
from asklater.domain.posts import Kind
from asklater.domain.record import Record
from asklater.service.notify import allowances, audience
from asklater.service.review import homes
from asklater.service.transaction import Transaction
from asklater.storage import absences, audit, digests, facts, messages, records
from asklater.storage.tables import packets

_ANNOUNCED = "unattended_routes"


def routes(db: sa.Connection, config: Config, now: datetime) -> dict[str, datetime]:
    """By name, with when the first reviewer is back."""
    found = {name: audience.all_away_until(db, r.reviewers, now) for name, r in config.all_routes.items()}
    return {name: until for name, until in found.items() if until}


def at_their_deadlines(
    db: sa.Connection, config: Config, waiting: Sequence[Record], now: datetime
) -> set[int]:
    """The numbers of those whose every reviewer is away: at the deadline, or now if that is sooner."""
    moments = [min(record.review.expires_at, now) for record in waiting]
    if not absences.ends_after(db, min(moments)):
        return set()
    return {
        record.seq
        for record, moment in zip(waiting, moments, strict=True)
        if audience.all_away_until(db, config.route(record.risk.route).reviewers, moment)
    }


def needs_cover(tx: Transaction) -> bool:
    names = routes(tx.db, tx.config, tx.now).keys()
    return names != _announced(tx.db) or any(_missed(tx, name) for name in names)


def cover(tx: Transaction) -> None:
    """Their cards are due and not shown, whoever saw them earlier. Their backups hear of it once."""
    unattended, announced = routes(tx.db, tx.config, tx.now), _announced(tx.db)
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
        until = audience.all_away_until(tx.db, route.reviewers, tx.now)
        content = allowances.content_for(cards) | ({"away_until": int(until.timestamp())} if until else {})
        messages.create(tx.db, Kind.BACKUP, route, tx.now, packet_seqs, content=content)
        audience.tell_directly(tx.db, Kind.BACKUP, route, packet_seqs, tx.now, content=content)


def _announced(db: sa.Connection) -> set[str]:
    return set(facts.get(db, _ANNOUNCED) or [])


def _missed(tx: Transaction, route: str) -> list[Record]:
    """Those that count as shown, and those that a digest has had or that expire before the next."""
    row, last = packets.c, digests.latest(tx.db, route)
    passed_over = row.raised_at <= last.opened_at if last and last.slot != digests.START else sa.false()
    due_early = (row.due_at > tx.now) & ((row.expires_at <= row.due_at) | passed_over)
    waiting = packets.select().where(records.WAITING, row.route == route, row.expires_at > tx.now)
    return records.load(tx.db, waiting.where(row.shown_at.is_not(None) | due_early).limit(500))
