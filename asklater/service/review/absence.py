"""A reviewer leaves or returns. That changes who is told, and never who may decide."""

from collections.abc import Collection
from datetime import datetime

import sqlalchemy as sa

from asklater.domain.absence import Cover
from asklater.domain.answers import Person
from asklater.domain.config_values import DIRECT
from asklater.domain.posts import Kind
from asklater.service.notify.backups import cover_unattended, unattended_routes
from asklater.service.notify.digests import request_digest
from asklater.service.reviewers import is_away, scope_of, set_return, without_the_absent
from asklater.service.transaction import Context, Transaction
from asklater.storage import digests, messages
from asklater.storage.records import DIGEST_ORDER, WAITING
from asklater.storage.tables import packets


def leave(context: Context, person: Person, until: datetime) -> list[Cover]:
    with context.transaction() as tx:
        set_return(tx.db, person.id, until, tx.now)
        tx.log("away", person.id, detail={"until": until.isoformat()})
        cover_unattended(tx)
        return [
            Cover(
                route.name,
                without_the_absent(tx.db, route.reviewers, tx.now),
                without_the_absent(tx.db, route.backups, tx.now),
            )
            for route in map(tx.config.route, scope_of(tx.db, tx.config, person).routes)
        ]


def come_back(context: Context, person: Person) -> bool:
    """End a person's absence, or return False if there was none. An unattended route gets a digest now."""
    with context.transaction() as tx:
        if not is_away(tx.db, person.id, tx.now):
            return False
        cover_unattended(tx)
        before = unattended_routes(tx.db, tx.config, tx.now).keys()
        set_return(tx.db, person.id, tx.now, tx.now)
        tx.log("back", person.id)
        attended_again = before - unattended_routes(tx.db, tx.config, tx.now).keys()
        cover_unattended(tx)
        _send_what_waits(tx, person, attended_again)
    if attended_again:
        request_digest(context, attended_again)
    return True


def _send_what_waits(tx: Transaction, person: Person, getting_a_digest: Collection[str]) -> None:
    """Send someone who is back what no channel shows them: answers to their questions, and direct digests."""
    for route in map(tx.config.route, scope_of(tx.db, tx.config, person).routes):
        last = digests.latest(tx.db, route.name)
        theirs: sa.ColumnElement[bool] = packets.c.assignee == person.id
        if route.channel == DIRECT and last:
            theirs |= (packets.c.raised_at <= last.opened_at) | packets.c.shown_at.is_not(None)
        waiting = sa.select(packets.c.seq).where(WAITING, packets.c.route == route.name, theirs)
        seqs = tx.db.scalars(waiting.order_by(*DIGEST_ORDER).limit(route.digest.max_cards)).all()
        if seqs and route.name not in getting_a_digest:
            messages.create(tx.db, Kind.RETURN, route, tx.now, seqs, channel=person.id)
