"""A batch of inbox entries, in one transaction, with a reply for each."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel

from asklater.domain.effects import EffectStep
from asklater.domain.packet import BudgetQuery, Note, Packet, TaskUpdate, Withdrawal
from asklater.domain.precedents import PrecedentQuery
from asklater.domain.status import Problem
from asklater.domain.validation import Parsed, parse
from asklater.service.context import Context
from asklater.service.effects import steps
from asklater.service.intake import precedent_queries, task_messages
from asklater.service.intake.admission import Admission, invalid
from asklater.storage.database import cause_of
from asklater.wire.queue import Entry, Reply

log = logging.getLogger(__name__)

Handler = Callable[[sa.Connection, Context, Any, datetime], dict[str, Any]]

_HANDLERS: dict[str, tuple[type[BaseModel], Handler]] = {
    "task": (TaskUpdate, task_messages.end_task),
    "withdraw": (Withdrawal, task_messages.withdraw),
    "note": (Note, task_messages.take_note),
    "budget": (BudgetQuery, task_messages.tell_budget),
    "precedents": (PrecedentQuery, precedent_queries.tell_precedents),
    "effect": (EffectStep, steps.take_step),
}
_MODELS = {"packet": Packet} | {name: model for name, (model, _) in _HANDLERS.items()}
_WRONG_FIELDS = Problem(
    field="entry",
    message="must have exactly one of the fields packet, task, withdraw, note, budget or precedents, "
    "as in: XADD … * packet JSON",
)


@dataclass(frozen=True, slots=True)
class _Item:
    entry: Entry
    field: str
    parsed: Parsed[Any]


class Parser:
    """Can parse a batch ahead of its turn. Each result is given out once, since admission changes it."""

    def __init__(self) -> None:
        # By the entry's identity: Redis can give out an id again after it has lost its data.
        self._ready: dict[int, _Item] = {}

    def prepare(self, entries: Sequence[Entry]) -> None:
        self._ready = {id(entry): _read(entry) for entry in entries}

    def items(self, entries: Sequence[Entry]) -> list[_Item]:
        return [self._ready.pop(id(entry)) if id(entry) in self._ready else _read(entry) for entry in entries]


def take_in(
    context: Context,
    entries: Sequence[Entry],
    parser: Parser | None = None,
    before_commit: Callable[[], None] = lambda: None,
) -> list[Reply]:
    """Raises only when the database fails, and then the same entries must be offered again."""
    try:
        context.database.give_way()
        items = (parser or Parser()).items(entries)
        context.database.give_way()
        with context.write() as db:
            replies = _handle(db, context, items, context.clock())
            before_commit()
        return replies
    except Exception as error:
        if isinstance(error, sa.exc.DBAPIError | sa.exc.TimeoutError) and not isinstance(
            error, sa.exc.DataError
        ):
            raise
        # Something that validation didn't foresee. Halving finds the entry and spares its neighbours.
        if len(entries) > 1:
            middle = len(entries) // 2
            return take_in(context, entries[:middle]) + take_in(context, entries[middle:])
        log.error("Entry %s could not be processed: %s", entries[0].id, type(error).__name__)
        problem = Problem(field="entry", message=f"could not be processed ({cause_of(error)!a}); simplify it")
        return [Reply(invalid([problem]), entries[0].id)]


def _read(entry: Entry) -> _Item:
    named = ((name.decode("latin-1").lower(), raw) for name, raw in entry.fields.items())
    known = [(name, raw) for name, raw in named if name in _MODELS]
    if len(known) != 1:
        return _Item(entry, "", Parsed(errors=[_WRONG_FIELDS]))
    name, raw = known[0]
    return _Item(entry, name, parse(_MODELS[name], raw, name))


def _handle(db: sa.Connection, context: Context, items: list[_Item], now: datetime) -> list[Reply]:
    """In the stream's order, so that a withdrawal finds the packet that came just before it."""
    replies: list[Reply] = []
    for are_packets, group in groupby(items, key=lambda item: item.field == "packet"):
        run = list(group)
        if are_packets:
            admission = Admission(db, context.config, now, [item.parsed for item in run])
            replies += [
                admission.take(item.parsed, item.entry.id, _raised_at(item.entry, now)) for item in run
            ]
            admission.save()
        else:
            replies += [Reply(_receipt(db, context, item, now), item.entry.id) for item in run]
    return replies


def _receipt(db: sa.Connection, context: Context, item: _Item, now: datetime) -> dict[str, Any]:
    if item.parsed.message is None:
        return invalid(item.parsed.errors, item.parsed)
    receipt = _HANDLERS[item.field][1](db, context, item.parsed.message, now)
    return receipt | {"warnings": item.parsed.warnings} if item.parsed.warnings else receipt


def _raised_at(entry: Entry, now: datetime) -> datetime:
    # An agent can choose an entry's id, and so a time far in the future.
    return now if entry.unix_time >= now.timestamp() else datetime.fromtimestamp(entry.unix_time, UTC)
