"""What Redis holds of the service's writes, for comparing with the database."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any, NamedTuple

import redis

from asklater.wire.keys import EVEN_WHEN_FULL
from asklater.wire.queue import RETENTION, Queue, Reply

_PAGE = 500

_REVISIONS = (
    EVEN_WHEN_FULL
    + """
local found = {}
for i, key in ipairs(KEYS) do
  local head = redis.pcall('GETRANGE', key, 0, 24)
  found[i] = type(head) == 'string' and tonumber(string.match(head, '^{"revision":(%d+)')) or 0
end
return found
"""
)

_MARK_HANDLED = (
    EVEN_WHEN_FULL
    + """
for i, key in ipairs(KEYS) do redis.call('SET', key, ARGV[i + 1], 'NX', 'EX', ARGV[1]) end
"""
)


class Announced(NamedTuple):
    """The latest entry for a packet in the stream of decisions."""

    revision: int
    by_a_person: bool  # or by a person's rejection of the same call


def status_revisions(queue: Queue, packet_ids: Sequence[str]) -> dict[str, int]:
    """Return the revision of each packet's status in Redis, or 0 where there is none."""
    found: dict[str, int] = {}
    for start in range(0, len(packet_ids), _PAGE):
        page = packet_ids[start : start + _PAGE]
        revisions: Any = queue.redis.eval(_REVISIONS, len(page), *map(queue.keys.status, page))
        found.update(zip(page, revisions, strict=True))
    return found


def decisions(queue: Queue) -> dict[str, Announced]:
    found: dict[str, Announced] = {}
    for _, status in _in_the_stream(queue):
        announced = Announced(status["revision"], status.get("source") in ("human", "precedent"))
        found[status["id"]] = max(announced, found.get(status["id"], announced))
    return found


def _in_the_stream(queue: Queue) -> Iterator[tuple[bytes, dict[str, Any]]]:
    page: Any = queue.redis.xrange(queue.keys.decisions, count=_PAGE)
    while page:
        for entry_id, fields in page:
            # An entry that isn't a status says nothing about any packet.
            with suppress(ValueError, KeyError, TypeError):
                status = json.loads(fields[b"decision"])
                yield entry_id, status | {"id": str(status["id"]), "revision": int(status["revision"])}
        page = queue.redis.xrange(queue.keys.decisions, b"(" + page[-1][0], count=_PAGE)


def erase(queue: Queue, packet_ids: Collection[str], statuses: Sequence[dict[str, Any]]) -> None:
    """Remove all that Redis holds of these packets, and write these statuses in its place."""
    erased = {*packet_ids}
    if entries := [entry_id for entry_id, status in _in_the_stream(queue) if status["id"] in erased]:
        queue.redis.xdel(queue.keys.decisions, *entries)
    queue.redis.delete(*map(queue.keys.status, erased))
    queue.send([Reply(each, is_status=True, is_in_stream=True) for each in statuses])
    with suppress(redis.ResponseError):  # a host may forbid it, or be at it already
        queue.redis.bgrewriteaof()


def decisions_ever_added(queue: Queue) -> int:
    """Count the entries ever added to the stream of decisions. Only a loss lowers it, and no trimming."""
    try:
        stream: Any = queue.redis.xinfo_stream(queue.keys.decisions)
    except redis.ResponseError as error:
        if "no such key" not in str(error):
            raise
        return 0
    return int(stream.get("entries-added", 0))


def readers_idle(queue: Queue) -> dict[str, timedelta]:
    """Each group that reads decisions, and how long it has been silent.

    Before 7.2, Redis counts from the last entry that a group was given, so one with nothing unread may
    be there after all.
    """
    try:
        groups: Any = queue.redis.xinfo_groups(queue.keys.decisions)
    except redis.ResponseError as error:
        if "no such key" not in str(error):
            raise
        return {}
    idle = {}
    for name in (group["name"] for group in groups):
        consumers: Any = queue.redis.xinfo_consumers(queue.keys.decisions, name)
        if consumers:
            idle[name.decode(errors="replace")] = timedelta(milliseconds=min(c["idle"] for c in consumers))
    return idle


def try_a_script(queue: Queue) -> None:
    """Run a script that writes nothing. It raises where a host refuses flags, or undeclared keys."""
    queue.redis.eval(f"{EVEN_WHEN_FULL}\nreturn redis.call('EXISTS', ARGV[1])", 0, queue.keys.inbox)


def mark_handled(queue: Queue, statuses: Iterable[dict[str, Any]]) -> None:
    """Tell the resume workers what they once reported, so that they skip these decisions."""
    revisions = {queue.keys.handled(each.get("pipeline"), each["id"]): each["revision"] for each in statuses}
    if revisions:
        seconds = 2 * RETENTION // timedelta(seconds=1)
        queue.redis.eval(_MARK_HANDLED, len(revisions), *revisions, seconds, *revisions.values())
