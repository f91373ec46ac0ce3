"""The audit log's hash chain. Hashes are stored and posted, so this form can never change."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from hashlib import sha256
from typing import Any, NamedTuple

START = "0" * 64
SHORT = 16  # digits in a digest: too many to find a match for by trying
FIELDS = (
    "form",
    "at",
    "event",
    "actor",
    "packet_seq",
    "task_id",
    "route",
    "rule",
    "topic",
    "follow_up",
    "detail",
)

# The events whose detail quotes an agent or a reviewer. No other's may be erased.
QUOTING = ("edited", "note", "dead_letter")

_as_json = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode


def text_of(event: Any) -> str:
    """Return the JSON array of FIELDS that is hashed. It has a hash of the detail, which may be masked."""
    where = (event.packet_seq, event.task_id, event.route, event.rule, event.topic, event.follow_up)
    detail = detail_hash(event.detail)
    if detail is None and event.event in QUOTING:
        detail = getattr(event, "erased", None)
    return _as_json((1, _spelled(event.at), event.event, event.actor, *where, detail))


def detail_hash(detail: Any) -> str | None:
    return sha256(_as_json(detail).encode()).hexdigest() if detail else None


def link(previous: str, text: str) -> str:
    return sha256((previous + text).encode()).hexdigest()


@lru_cache(maxsize=64)
def _spelled(at: datetime) -> str:
    return at.astimezone(UTC).isoformat(timespec="microseconds")


class Link(NamedTuple):
    """An event as it was found. `text` is None if it can't be read, or contradicts itself."""

    seq: int
    text: str | None
    hash: str | None


@dataclass
class Verification:
    events: int = 0  # that are sound
    head: str = START
    problem: str | None = None
    first_bad_event: int | None = None


def verify(
    links: Iterable[Link], anchor: str | None, start: str = START, end: str | None = None
) -> Verification:
    """Check a chain. `anchor` begins a hash that it must hold, and `end` is one that it must reach."""
    found, last = Verification(head=start), 0
    is_anchored, has_end = start.startswith(anchor or ""), end in (None, start)
    for each in links:
        if each.text is None or each.hash != link(found.head, each.text):
            found.problem = f"Event {each.seq} was changed."
            if last and each.seq > last + 1:
                found.problem = f"Event {last + 1} was removed, or event {each.seq} was changed."
            elif not last:
                found.problem = f"Event {each.seq} was changed, or events before it were removed."
            found.first_bad_event = each.seq
            return found
        found.events, found.head, last = found.events + 1, each.hash, each.seq
        is_anchored, has_end = is_anchored or each.hash.startswith(anchor or ""), has_end or each.hash == end
    if not has_end:
        found.problem, found.first_bad_event = (
            f"The log's end was removed, from event {last + 1} on.",
            last + 1,
        )
    elif not is_anchored:
        found.problem = f"{anchor} is not in the chain, so the log was cut, rewritten or restored since."
    return found
