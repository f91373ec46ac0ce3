"""A reviewer leaves or returns. That changes who is told, and never who may decide."""

from datetime import datetime

from asklater.domain.absence import Cover
from asklater.domain.answers import Person
from asklater.service.notify.backups import cover_unattended, unattended_routes
from asklater.service.notify.digests import request_digest
from asklater.service.reviewers import is_away, scope_of, set_return, without_the_absent
from asklater.service.transaction import Context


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
    if attended_again:
        request_digest(context, attended_again)
    return True
