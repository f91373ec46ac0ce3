"""A batch of agents' messages, in one transaction, with a receipt for each. Whatever carried them."""

import logging
from collections.abc import Callable, Sequence
from datetime import datetime
from itertools import groupby
from typing import Any, NamedTuple

import sqlalchemy as sa
from pydantic import BaseModel

from asklater.domain.keys import KEY_MARK, may_claim
from asklater.domain.ledger import EffectStep
from asklater.domain.packet import BudgetQuery, CallCheck, Note, Packet, StatusQuery, TaskUpdate, Withdrawal
from asklater.domain.precedents import PrecedentQuery
from asklater.domain.status import ErrorCode
from asklater.domain.validation import Parsed, parse
from asklater.service.batching import by_bytes
from asklater.service.effects import steps
from asklater.service.intake.admission import Admission
from asklater.service.intake.other_messages import (
    check_call,
    end_task,
    take_note,
    tell_budget,
    tell_precedents,
    tell_status,
    withdraw,
)
from asklater.service.intake.receipts import Receipt, invalid, refusal
from asklater.service.transaction import Context, Transaction
from asklater.storage import keys
from asklater.storage.database import cause_of

log = logging.getLogger(__name__)

_HANDLERS: dict[str, tuple[type[BaseModel], Callable[[Transaction, Any], dict[str, Any]]]] = {
    "task": (TaskUpdate, end_task),
    "withdraw": (Withdrawal, withdraw),
    "status": (StatusQuery, tell_status),
    "call": (CallCheck, check_call),
    "note": (Note, take_note),
    "budget": (BudgetQuery, tell_budget),
    "precedents": (PrecedentQuery, tell_precedents),
    "effect": (EffectStep, steps.take_step),
}
KINDS = {"packet": Packet} | {name: model for name, (model, _) in _HANDLERS.items()}


class Incoming(NamedTuple):
    kind: str  # one of KINDS
    body: bytes
    sent_at: datetime | None = None  # if its carrier knows
    sender: str | None = None  # the name of a key that was checked


_Message = tuple[Incoming, Parsed[Any]]


def take_in(context: Context, messages: Sequence[Incoming]) -> list[Receipt]:
    """Handle a batch of messages, and return their receipts.

    Raises only when the database fails, and then the same messages must be offered again.
    """
    return [each for batch in by_bytes(messages, size_of) for each in _take_in(context, batch)]


def size_of(message: Incoming) -> int:
    return len(message.body)


def _take_in(context: Context, messages: Sequence[Incoming]) -> list[Receipt]:
    try:
        context.database.give_way()
        parsed = [(each, parse(KINDS[each.kind], each.body, each.kind)) for each in messages]
        context.database.give_way()
        with context.transaction() as tx:
            receipts = _handle(tx, parsed)
        return [each if isinstance(each, Receipt) else _tell_precedents(context, *each) for each in receipts]
    except Exception as error:
        if isinstance(error, sa.exc.DBAPIError | sa.exc.TimeoutError) and not isinstance(
            error, sa.exc.DataError
        ):
            raise
        # Something that validation didn't foresee. Halving finds the message and spares its neighbours.
        if middle := len(messages) // 2:
            return _take_in(context, messages[:middle]) + _take_in(context, messages[middle:])
        log.error("A %s message could not be processed: %s", messages[0].kind, type(error).__name__)
        return [Receipt(refusal("entry", f"could not be processed ({cause_of(error)!a}); simplify it"))]


def _handle(tx: Transaction, messages: list[_Message]) -> list[Receipt | _Message]:
    """Handle messages in order, so that a withdrawal finds the packet that came just before it."""
    receipts: list[Receipt | _Message] = []
    for (kind, sender), group in groupby(messages, key=lambda pair: (pair[0].kind, pair[0].sender)):
        run, tx.sender = list(group), sender
        if kind == "packet":
            admission = Admission(tx, [parsed for _, parsed in run])
            # An agent can claim a time far in the future.
            receipts += [
                _imposture(tx, each, parsed) or admission.take(parsed, min(each.sent_at or tx.now, tx.now))
                for each, parsed in run
            ]
            admission.finish()
        elif kind == "precedents":
            receipts += [_imposture(tx, *each) or each for each in run]
        else:
            receipts += [
                _imposture(tx, each, parsed) or Receipt(_answer(tx, kind, parsed)) for each, parsed in run
            ]
    return receipts


def _tell_precedents(context: Context, message: Incoming, parsed: Parsed[Any]) -> Receipt:
    """Answer a query for precedents, after the commit, since masking would hold up other writers."""
    with context.reading() as tx:
        tx.sender = message.sender
        return Receipt(_answer(tx, message.kind, parsed))


def _imposture(tx: Transaction, message: Incoming, parsed: Parsed[Any]) -> Receipt | None:
    key, claimed = message.sender, parsed.data.get("raised_by")
    if key is None:
        return _spelling_of_a_key(tx, parsed)
    if not isinstance(claimed, str) or may_claim(key, claimed):
        return None
    return Receipt(refusal("raised_by", f'must be "{key}", or start with "{key}/"', ErrorCode.NOT_YOUR_NAME))


def _spelling_of_a_key(tx: Transaction, parsed: Parsed[Any]) -> Receipt | None:
    """Refuse a name spelled like a key's. Through Redis, it would spend that key's budget or quota."""
    for name in ("task_id", "run_id", "raised_by"):
        if isinstance(value := parsed.data.get(name), str) and value.startswith(KEY_MARK):
            owner = value.removeprefix(KEY_MARK).partition("/")[0]
            if any(each.name == owner for each in keys.everyone(tx.db_without_saves)):
                why = f'starts with "{KEY_MARK}{owner}", which is kept for that key; use another'
                return Receipt(refusal(name, why, ErrorCode.NOT_YOUR_NAME))
    return None


def _answer(tx: Transaction, kind: str, parsed: Parsed[Any]) -> dict[str, Any]:
    if parsed.message is None:
        return invalid(parsed.errors, parsed)
    receipt = _HANDLERS[kind][1](tx, parsed.message)
    return receipt | {"warnings": parsed.warnings} if parsed.warnings else receipt
