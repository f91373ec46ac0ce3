"""A reviewer leaves or returns. That changes who is told, and never who may decide."""

from datetime import datetime

from asklater.domain.absence import Cover
from asklater.domain.answers import Person
from asklater.service.context import Context
from asklater.service.notify import audience, digest_slots, unattended
from asklater.service.review.reviewers import scope_of
from asklater.storage import absences


def leave(context: Context, person: Person, until: datetime) -> list[Cover]:
    with context.transaction() as tx:
        absences.set_return(tx.db, person.id, until, tx.now)
        tx.log("away", person.id, detail={"until": until.isoformat()})
        unattended.cover(tx)
        return [
            Cover(
                route.name,
                audience.without_the_absent(tx.db, route.reviewers, tx.now),
                audience.without_the_absent(tx.db, route.backups, tx.now),
            )
            for route in map(tx.config.route, scope_of(tx.db, tx.config, person).routes)
        ]


def come_back(context: Context, person: Person) -> bool:
    """False if they weren't away. A route that nobody attended gets a digest now."""
    with context.transaction() as tx:
        if not audience.is_away(tx.db, person.id, tx.now):
            return False
        unattended.cover(tx)
        before = unattended.routes(tx.db, tx.config, tx.now).keys()
        absences.set_return(tx.db, person.id, tx.now, tx.now)
        tx.log("back", person.id)
        attended_again = before - unattended.routes(tx.db, tx.config, tx.now).keys()
        unattended.cover(tx)
    if attended_again:
        digest_slots.request_digest(context, attended_again)
    return True
