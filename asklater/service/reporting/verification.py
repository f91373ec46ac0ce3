"""Checking the audit log's chain, in the database or in an export. Neither is held in memory."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import chain as in_turn
from types import SimpleNamespace
from typing import Any

from asklater.domain import chain
from asklater.domain.chain import Link, Verification
from asklater.domain.errors import SetupError
from asklater.domain.masking import MASK
from asklater.domain.times import iso
from asklater.service.reporting.export import WITH_TEXT
from asklater.storage import audit, export
from asklater.storage.database import Database

_UNREADABLE = (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError)


def verify_database(database: Database, anchor: str | None) -> Verification:
    # First, since a running service goes on appending.
    with database.read() as db:
        end = audit.head(db)
    return chain.verify(map(_stored, export.whole_log(database)), anchor, end=end)


def _stored(row: export.Row) -> Link:
    try:
        at = datetime.fromisoformat(row.at) if isinstance(row.at, str) else row.at
        at = at if at.tzinfo else at.replace(tzinfo=UTC)
        read = dict(zip(row._fields, row, strict=True), at=at, detail=row.detail and json.loads(row.detail))
        return Link(row.seq, chain.text_of(SimpleNamespace(**read)), row.hash)
    except _UNREADABLE:
        return Link(row.seq, None, row.hash)


class Export:
    """The lines of `asklater export audit`. It may start anywhere in the log, but may leave nothing out."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._rows = (self._read(number, line) for number, line in enumerate(lines, 1) if line.strip())
        self.masked = 0  # events whose detail can't be checked

    def verify(self, anchor: str | None) -> Verification:
        if (first := next(self._rows, None)) is None:
            raise SetupError("The file is empty. Make one with `asklater export audit --output FILE.jsonl`.")
        return chain.verify(map(self._link, in_turn([first], self._rows)), anchor, str(first["previous"]))

    def _read(self, number: int, line: str) -> dict[str, Any]:
        try:
            row: dict[str, Any] = json.loads(line)
            return row | {"seq": int(row["seq"]), "previous": row["previous"]}
        except _UNREADABLE:
            raise SetupError(
                f"Line {number} isn't an event of `asklater export audit`, as JSON Lines."
            ) from None

    def _link(self, row: dict[str, Any]) -> Link:
        """What a reader sees must be what was hashed."""
        if MASK in str(row.get("hashed")):
            raise SetupError(f"Event {row['seq']} has a secret in a name, so only the database can prove it.")
        try:
            hashed = dict(zip(chain.FIELDS, json.loads(row["hashed"]), strict=True))
            is_masked = row["masked"] is True and row["event"] in WITH_TEXT
            self.masked += is_masked
            agrees = (
                all(row[name] == hashed[name] for name in ("event", "actor", "task_id", "route", "rule"))
                and row["at"] == iso(datetime.fromisoformat(hashed["at"]))
                and (is_masked or chain.detail_hash(row["detail"]) == hashed["detail"])
            )
        except _UNREADABLE:
            agrees = False
        return Link(row["seq"], row["hashed"] if agrees else None, row.get("hash"))
