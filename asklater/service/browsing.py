"""What a reviewer asks to see."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from asklater.domain.answers import Person
from asklater.domain.record import Record
from asklater.service.context import Context
from asklater.service.resolving import mark_shown
from asklater.service.reviewers import scope_of
from asklater.storage import records
from asklater.storage.records import Scope

_RECENT = 5


@dataclass(frozen=True)
class QueuePage:
    records: list[Record]
    offset: int
    total: int


def reviewed_by(context: Context, person: Person) -> Scope:
    with context.database.read() as db:
        return scope_of(db, context.config, person)


def queue_of(context: Context, person: Person, offset: int, limit: int) -> QueuePage | None:
    """None for someone who reviews nothing. A page past the end becomes the last one."""
    if not (scope := reviewed_by(context, person)):
        return None
    with context.database.read() as db:
        total = records.count_pending(db, scope)
        offset = offset if offset < total else max(total - limit, 0)
        return QueuePage(records.queue(db, scope, limit, offset), offset, total)


def recent_decisions(context: Context, person: Person) -> list[Record]:
    with context.database.read() as db:
        scope = scope_of(db, context.config, person)
        return records.recently_decided(db, scope, _RECENT) if scope else []


def note_shown(context: Context, drawn: Sequence[Record], at: datetime) -> None:
    if any(record.pending and record.shown_at is None for record in drawn):
        with context.database.write() as db:
            mark_shown(db, drawn, at)
