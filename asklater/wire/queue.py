"""The service's side of Redis: read the inbox, and write receipts, statuses and decisions."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import redis
from redis import ReadOnlyError
from redis.backoff import NoBackoff
from redis.retry import Retry

from asklater.domain.validation import MAX_READ_BYTES
from asklater.wire.keys import EVEN_WHEN_FULL, Keys

GROUP = "asklater"
BATCH, BATCH_BYTES = 256, 2**19
RECEIPT_LIFETIME = timedelta(hours=1)
# How long a final status is kept, and how far back Redis is rebuilt after losing its data.
RETENTION = timedelta(days=7)

# Replies differ by protocol, and one entry that isn't UTF-8 would fail a decoded read.
# Every blocking read must be shorter than the socket timeout.
CONNECTION_OPTIONS: dict[str, Any] = {
    "protocol": 2,
    "decode_responses": False,
    "socket_timeout": 10,
    "socket_connect_timeout": 3,
    # Callers retry by themselves; the client's own retries would only hide an outage.
    "retry": Retry(NoBackoff(), 0),
    # This closes a connection that still leads to the old primary after a failover.
    "retry_on_error": [ReadOnlyError],
}

# All processes read under one name, so none leaves a dead consumer behind.
_CONSUMER = "service"
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))

# From 0, so that what was pushed before the service ever ran is taken in.
_CREATE_GROUP = f"""{EVEN_WHEN_FULL}
redis.call('XGROUP', 'CREATE', KEYS[1], ARGV[1], 0, 'MKSTREAM')
"""

# Redis bounds a read only by its count, so this reads a few entries at a time until it has enough bytes.
# An entry that is too large to be a message stays in Redis, and only its size is returned.
_READ = (
    EVEN_WHEN_FULL
    + f"""
local how, from, most, room = ARGV[1], ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])
local group, name, found, cursor, step = '{GROUP}', '{_CONSUMER}', {{}}, '0-0', 8
repeat
  local some
  if how == 'new' then
    local reply = redis.call('XREADGROUP', 'GROUP', group, name, 'COUNT', step, 'STREAMS', KEYS[1], '>')
    some = reply and reply[1][2] or {{}}
  elseif how == 'idle' then
    local reply = redis.call('XAUTOCLAIM', KEYS[1], group, name, from, cursor, 'COUNT', step)
    cursor, some = reply[1], reply[2]
  else
    some = redis.call('XREVRANGE', KEYS[1], '(' .. from, '-', 'COUNT', step)
    from = some[1] and some[#some][1]
  end
  for _, entry in ipairs(some) do
    local size = 0
    for _, text in ipairs(entry[2] or {{}}) do size = size + #text end
    room = room - size
    found[#found + 1] = {{entry[1], size <= {MAX_READ_BYTES} + 100 and entry[2] or {{}}, size}}
  end
until #found >= most or room <= 0 or (how == 'idle' and cursor == '0-0') or (how ~= 'idle' and #some < step)
return found
"""
)

# One call a batch. A status never replaces a later one, whichever process is slower, and a key
# of the wrong type under an agent's id fails nobody else.
_WRITE = (
    EVEN_WHEN_FULL
    + """
local prefix, group, receipt_seconds, final_seconds = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local answered = {}
for i = 5, #ARGV, 3 do
  local entry, id, body = ARGV[i], ARGV[i + 1], ARGV[i + 2]
  if id ~= '' then
    local key, kind = prefix .. 'status:' .. string.sub(id, 2), string.sub(id, 1, 1)
    local head = redis.pcall('GETRANGE', key, 0, 24)
    local stored = type(head) == 'string' and tonumber(string.match(head, '^{"revision":(%d+)')) or 0
    if stored <= tonumber(string.match(body, '^{"revision":(%d+)')) then
      if kind == 'P' then redis.call('SET', key, body)
      else redis.call('SET', key, body, 'EX', final_seconds) end
      redis.call('PUBLISH', key, body)
    end
    if kind == 'D' then redis.call('XADD', prefix .. 'decisions', '*', 'decision', body) end
  end
  if entry ~= '' then
    local key = prefix .. 'receipt:' .. entry
    redis.pcall('RPUSH', key, body)
    redis.call('EXPIRE', key, receipt_seconds)
    table.insert(answered, entry)
  end
end
if #answered > 0 then
  redis.call('XACK', prefix .. 'inbox', group, unpack(answered))
  redis.call('XDEL', prefix .. 'inbox', unpack(answered))
end
"""
)


@dataclass(frozen=True, slots=True)
class Entry:
    id: str
    fields: dict[bytes, bytes]  # none, if it is too large to read
    size: int = 0

    @property
    def unix_time(self) -> float:
        return int(self.id.partition("-")[0]) / 1000


@dataclass(frozen=True, slots=True)
class Reply:
    """A receipt for an entry, the new status of a packet, or both."""

    body: dict[str, Any]
    entry_id: str = ""
    is_status: bool = False
    is_in_stream: bool = False  # the decision is there already, so only its status is written

    @property
    def marked_id(self) -> str:
        """The id for the script, marked P for pending, D for a decision, or S for a final status alone."""
        if not self.is_status:
            return ""
        kind = "P" if self.body["status"] == "pending" else "S" if self.is_in_stream else "D"
        return f"{kind}{self.body['id']}"


class Queue:
    def __init__(self, url: str, keys: Keys) -> None:
        self.keys = keys
        self.redis = redis.Redis.from_url(url, **CONNECTION_OPTIONS)
        self._write, self._read = self.redis.register_script(_WRITE), self.redis.register_script(_READ)

    def has_group(self) -> bool:
        if not self.redis.exists(self.keys.inbox):
            return False
        groups: Any = self.redis.xinfo_groups(self.keys.inbox)
        return any(group["name"] == GROUP.encode() for group in groups)

    def create_group(self) -> None:
        try:
            self.redis.eval(_CREATE_GROUP, 1, self.keys.inbox, GROUP)
        except redis.ResponseError as error:
            if "BUSYGROUP" not in str(error):
                raise

    def read(self, wait_ms: int | None) -> list[Entry]:
        if (entries := self._bounded("new")) or wait_ms is None:
            return entries
        # A script can't wait.
        reply: Any = self.redis.xreadgroup(GROUP, _CONSUMER, {self.keys.inbox: ">"}, count=1, block=wait_ms)
        return _entries(reply[0][1]) if reply else []

    def reclaim(self, idle_ms: int) -> list[Entry]:
        """Entries that were read and never answered, because their process died."""
        return self._bounded("idle", idle_ms)

    def before(self, entry_id: str) -> list[Entry]:
        """The entries just ahead of this one that nobody has answered yet."""
        return self._bounded("before", entry_id, batches=8)[::-1]

    def _bounded(self, how: str, start: str | int = "", batches: int = 1) -> list[Entry]:
        found: Any = self._read([self.keys.inbox], [how, start, batches * BATCH, batches * BATCH_BYTES])
        return [
            Entry(entry_id.decode(), dict(zip(flat[::2], flat[1::2], strict=True)), size)
            for entry_id, flat, size in found
        ]

    def trim_decisions(self, older_than: datetime) -> None:
        """Delete old decisions from the stream, except any that a group hasn't read or acknowledged."""
        stream, keep_from = self.keys.decisions, [(int(older_than.timestamp() * 1000), 0)]
        if not self.redis.exists(stream):
            return
        groups: Any = self.redis.xinfo_groups(stream)
        read = (_id_parts(group["last-delivered-id"]) for group in groups)
        end = min(keep_from + [(time, number + 1) for time, number in read])
        start, before = "-", "({}-{}".format(*end)
        # One by one, since a decision may wait for a sibling that is never asked.
        while end > (0, 1) and (ids := [entry.id for entry in self._range(stream, start, before)]):
            held = {
                each["message_id"].decode()
                for group in groups
                for each in self._pending(stream, group["name"], ids[0], ids[-1])
            }
            if done := [entry_id for entry_id in ids if entry_id not in held]:
                self.redis.xdel(stream, *done)
            start = f"({ids[-1]}"

    def _range(self, stream: str, start: str, end: str) -> list[Entry]:
        raw: Any = self.redis.xrange(stream, start, end, count=BATCH)
        return _entries(raw)

    def _pending(self, stream: str, group: bytes, first: str, last: str) -> Any:
        # More than a batch, since entries that were deleted by hand stay in this list.
        return self.redis.xpending_range(stream, group, first, last, 1_000_000)

    def send(self, replies: Sequence[Reply]) -> None:
        """Write the replies, and only with that acknowledge their entries."""
        if not replies:
            return
        lifetimes = (int(RECEIPT_LIFETIME.total_seconds()), int(RETENTION.total_seconds()))
        args: list[Any] = [self.keys.prefix, GROUP, *lifetimes]
        for reply in replies:
            # Half a surrogate pair in a reviewer's note must not hold up every later status.
            args += (reply.entry_id, reply.marked_id, _ENCODER.encode(reply.body).encode(errors="replace"))
        self._write(args=args)

    def close(self) -> None:
        self.redis.close()


def _entries(raw: list[tuple[bytes, dict[bytes, bytes] | None]]) -> list[Entry]:
    return [
        Entry(entry_id.decode(), fields or {}, sum(map(len, (fields or {}).values())))
        for entry_id, fields in raw
    ]


def fill_a_batch(entries: Sequence[Entry]) -> bool:
    return len(entries) >= BATCH or sum(each.size for each in entries) >= BATCH_BYTES


def _id_parts(entry_id: bytes) -> tuple[int, int]:
    time, _, number = entry_id.partition(b"-")
    return int(time), int(number)
