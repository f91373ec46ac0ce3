"""What agents are answered: receipts, and the statuses of their own packets, valid or not."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from asklater.domain.status import ErrorCode, Problem, State
from asklater.domain.validation import Parsed
from asklater.service.transaction import Transaction
from asklater.storage import feed, records
from asklater.storage.tables import refusals


class Receipt(NamedTuple):
    body: dict[str, Any]
    is_status: bool = False  # it is also the packet's status, which the carrier must publish
    is_new: bool = False  # the packet is
    is_quiet: bool = False  # the status stays out of the stream of decisions


def invalid(errors: Sequence[Problem], parsed: Parsed[Any] | None = None) -> dict[str, Any]:
    status: dict[str, Any] = {
        "revision": 0,
        "status": State.INVALID,
        "errors": [e.model_dump() for e in errors],
    }
    if parsed:
        status |= {name: parsed.readable(name) for name in ("id", "task_id")}
        if parsed.warnings:
            status["warnings"] = parsed.warnings
    return status


def refusal(field: str, message: str, code: ErrorCode | None = None) -> dict[str, Any]:
    return invalid([Problem(field=field, message=message, code=code)])


def unknown_id() -> dict[str, Any]:
    return refusal("id", "is no packet's id; check it, or send the packet first", ErrorCode.UNKNOWN_ID)


PAGE = 100


def statuses_of(tx: Transaction, key: str, packet_ids: Collection[str]) -> dict[str, dict[str, Any]]:
    """Return the statuses of the packets with these ids that are this key's, valid or not."""
    known = records.by_id(tx.db, packet_ids)
    found = {id: each.status(tx.config, tx.now) for id, each in known.items() if each.question.key == key}
    refused = ((id, stored_refusal(tx.db, id, key)) for id in packet_ids if id not in known)
    return found | {id: status for id, status in refused if status}


def decisions_after(tx: Transaction, key: str, cursor: int | None) -> dict[str, Any]:
    """Return a page of a key's decisions after a cursor. With no cursor, return only one to start from."""
    if cursor is None:
        return {"decisions": [], "cursor": str(feed.last_seq(tx.db))}
    entries = feed.page(tx.db, key, cursor, PAGE)
    ids = list(dict.fromkeys(entry.packet_id for entry in entries))
    found = statuses_of(tx, key, ids)
    # An invalid packet that was then corrected may be pending again.
    final = [found[id] for id in ids if id in found and found[id]["status"] != State.PENDING]
    return {"decisions": final, "cursor": str(entries[-1].seq if entries else cursor)}


def stored_refusal(db: sa.Connection, packet_id: str, key: str | None) -> dict[str, Any] | None:
    query = sa.select(refusals.c.status).where(refusals.c.id == packet_id, refusals.c.key == key)
    status: dict[str, Any] | None = db.scalar(query)
    return status


def newest_refusal(db: sa.Connection, packet_id: str) -> dict[str, Any] | None:
    """Return the status of the latest invalid packet with this id, whoever sent it."""
    status: dict[str, Any] | None = db.scalar(sa.select(refusals.c.status).where(refusals.c.id == packet_id))
    return status
