"""What a reviewer asks to see."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from asklater.domain.answers import Person
from asklater.domain.masking import hidden
from asklater.domain.pauses import Pause
from asklater.domain.view import View
from asklater.service.context import Context
from asklater.service.review.resolution import mark_shown
from asklater.service.review.reviewers import scope_of
from asklater.service.views import views
from asklater.storage import queue_pages, records
from asklater.storage.records import Scope

_RECENT = 5


@dataclass(frozen=True)
class QueuePage:
    records: list[View]
    after: int  # the number of the packet before the page, or 0
    earlier: int
    total: int


def reviewed_by(context: Context, person: Person) -> Scope:
    with context.database.read() as db:
        return scope_of(db, context.config, person)


def queue_of(context: Context, person: Person, after: int, limit: int) -> QueuePage | None:
    """None for someone who reviews nothing. A page past the end becomes the last one."""
    if not (scope := reviewed_by(context, person)):
        return None
    with context.reading() as tx:
        db = tx.db
        key = queue_pages.key_of(db, scope, after)
        if not (found := queue_pages.after(db, scope, key, limit)) and key:
            last = queue_pages.before(db, scope, None, limit + 1)
            key = queue_pages.key_of(db, scope, last[limit].seq) if last[limit:] else None
            found = last[:limit][::-1]
        earlier = queue_pages.count_up_to(db, scope, key) if key else 0
        return QueuePage(views(tx, found), key.seq if key else 0, earlier, records.count_pending(db, scope))


def waiting_before(context: Context, person: Person, seq: int, limit: int) -> list[View]:
    """The nearest first."""
    with context.reading() as tx:
        db = tx.db
        scope = scope_of(db, context.config, person)
        return views(tx, queue_pages.before(db, scope, queue_pages.key_of(db, scope, seq), limit))


def recent_decisions(context: Context, person: Person) -> list[View]:
    with context.reading() as tx:
        db = tx.db
        scope = scope_of(db, context.config, person)
        return views(tx, records.recently_decided(db, scope, _RECENT) if scope else [])


def note_shown(context: Context, drawn: Sequence[View], at: datetime) -> None:
    if any(record.pending and record.review.shown_at is None for record in drawn):
        with context.transaction(at) as tx:
            mark_shown(tx, drawn)


def visible_to(context: Context, person: Person, seqs: Sequence[int]) -> dict[int, View]:
    """Those of these packets that the person reviews."""
    with context.reading() as tx:
        db = tx.db
        scope = scope_of(db, context.config, person)
        return {each.seq: each for each in views(tx, filter(scope.holds, records.by_seq(db, seqs).values()))}


def count_waiting(context: Context, routes: Collection[str]) -> int:
    with context.database.read() as db:
        return records.count_pending(db, Scope(routes))


def pauses_for(context: Context, person: Person) -> list[Pause]:
    with context.reading() as tx:
        routes = scope_of(tx.db, tx.config, person).routes
        theirs = (each for each in tx.pauses if any(map(each.target.reaches, routes)))
        return [replace(each, reason=hidden(each.reason)) for each in theirs]
