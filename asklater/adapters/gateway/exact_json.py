"""JSON whose numbers stay as they were written. A float holds only about 16 digits."""

import json
import math
from decimal import Decimal
from typing import Any, Self


class _Number(float):
    written: str

    @classmethod
    def read(cls, written: str) -> Self:
        number = cls(written)
        number.written = written
        return number


def loads(text: str | bytes) -> Any:
    return json.loads(text, parse_float=_Number.read)


def dumps(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(name)}:{dumps(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(dumps, value)) + "]"
    return value.written if isinstance(value, _Number) else json.dumps(value)


def for_review(value: Any) -> Any:
    """A number that a float would round becomes text, so that the reviewer sees every digit."""
    if isinstance(value, dict):
        return {name: for_review(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(for_review, value))
    if isinstance(value, _Number):
        is_exact = math.isfinite(value) and len(value.written) < 400
        return float(value) if is_exact and Decimal(value.written) == Decimal(repr(value)) else value.written
    return value


def as_approved(sent: Any, approved: Any) -> Any:
    """`approved`, with the client's own numbers wherever the reviewer left them."""
    if isinstance(sent, dict) and isinstance(approved, dict):
        return {name: as_approved(sent.get(name), item) for name, item in approved.items()}
    if isinstance(sent, list) and isinstance(approved, list):
        return [as_approved(sent[n] if n < len(sent) else None, item) for n, item in enumerate(approved)]
    return sent if isinstance(sent, _Number) and for_review(sent) == approved else approved
