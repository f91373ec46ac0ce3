"""Sittings: someone who has just answered a task's question gets its next few at once."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from asklater.domain.posts import Kind
from asklater.domain.record import Record
from asklater.service.reviewers import is_away, still_reviews
from asklater.service.transaction import Context, Transaction
from asklater.storage import facts, messages, records
from asklater.storage.database import rows_with, upsert
from asklater.storage.tables import cards, packets, sittings
from asklater.storage.tables import messages as sent

PLACES = 5
_OPEN_REVIEWS = "open_reviews"


def begin(tx: Transaction, answered: Record, reviewers: Sequence[str]) -> None:
    """Begin a sitting, or prolong one. Once its places are used it runs out, whatever else is answered."""
    if not (length := tx.config.review.sitting_length):
        return
    db, task = tx.db_without_saves, answered.question.spenders[0]
    db.execute(sittings.delete().where(sittings.c.until <= tx.now))
    places = db.scalar(sa.select(sittings.c.places).where(sittings.c.task == task))
    if places != 0:
        who = {"people": list(reviewers), "route": answered.risk.route}
        upsert(
            db,
            sittings,
            [{"task": task, "reviewers": who, "until": tx.now + length, "places": places or PLACES}],
        )


def deliver(tx: Transaction, waiting: Sequence[Record]) -> set[int]:
    """Send new packets to whoever is sitting over their tasks, and return the numbers of those sent."""
    ordinary = [each for each in waiting if not (each.question.urgent or each.review.is_follow_up)]
    if not (ordinary and tx.config.review.sitting_length):
        return set()
    db = tx.db
    rows = rows_with(db, sittings.c.task, {each.question.spenders[0] for each in ordinary}).mappings()
    found: dict[str, dict[str, Any]] = {row["task"]: dict(row) for row in rows if row["until"] > tx.now}
    delivered = set()
    for record in ordinary:
        if not ((sitting := found.get(record.question.spenders[0])) and sitting["places"]):
            continue
        route, who = tx.config.route(record.risk.route), sitting["reviewers"]
        for person in who["people"]:
            if still_reviews(tx, record, person, who["route"]) and not is_away(db, person, tx.now):
                messages.create(
                    db, Kind.NEXT, route, tx.now, [record.seq], content={"to": person}, channel=person
                )
                delivered.add(record.seq)
        sitting["places"] -= record.seq in delivered
    upsert(db, sittings, list(found.values()))
    return delivered


def sent_to(context: Context, person: str) -> list[int]:
    """Return the numbers of the waiting packets that have come to this person in a sitting of theirs."""
    since = context.clock() - context.config.review.sitting_length
    recent = (sent.c.route.in_(list(context.config.all_routes)), sent.c.created_at > since)
    theirs = sa.select(sent.c.seq).where(
        *recent, sent.c.channel == person, sent.c.kind.in_([Kind.NEXT, Kind.FOLLOW_UP])
    )
    seqs = sa.select(cards.c.packet_seq).where(cards.c.message_seq.in_(theirs))
    with context.database.read() as db:
        return sorted(db.scalars(sa.select(packets.c.seq).where(packets.c.seq.in_(seqs), records.WAITING)))


def open_reviews(context: Context) -> dict[str, dict[str, Any]]:
    """Return the views in which people lately came to the end of `Review all`. Some may be closed."""
    with context.database.read() as db:
        return _open_reviews(db, context)


def note_open_review(context: Context, person: str, view: dict[str, Any] | None) -> None:
    if length := context.config.review.sitting_length:
        until = context.clock() + length + context.config.review.undo_window
        with context.database.write() as db:
            others = {who: each for who, each in _open_reviews(db, context).items() if who != person}
            facts.put(
                db, _OPEN_REVIEWS, others | ({person: view | {"until": until.timestamp()}} if view else {})
            )


def _open_reviews(db: sa.Connection, context: Context) -> dict[str, dict[str, Any]]:
    stored = facts.get(db, _OPEN_REVIEWS) or {}
    return {who: each for who, each in stored.items() if each["until"] > context.clock().timestamp()}
