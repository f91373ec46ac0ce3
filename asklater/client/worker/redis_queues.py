"""Workers' queues in Redis. Each Lua script is one atomic step, with times in Redis's milliseconds.

Under the pipeline's prefix:
  due            branches, by when each may next be taken: at once, after a backoff, or as a lease ends
  queue:BRANCH   its unacknowledged entries, in stream order
  turn:BRANCH    the entry in hand, its holder, and how often it has failed
  done:ID        the highest revision that was handled
  final:ID       a status that a branch still waits with, which may outlive the service's copy

The group's pending list is the record; `due` and the queues can be rebuilt from it.
"""

import json
import math
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import redis

from asklater.client.transports.over_redis import RedisAddress
from asklater.client.worker.branch_queues import BranchQueues, Ending, Turn
from asklater.domain.errors import SetupError
from asklater.domain.status import Status
from asklater.wire.keys import EVEN_WHEN_FULL, Keys

_SHARED = (
    EVEN_WHEN_FULL
    + """
local a = cjson.decode(ARGV[1])
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local due = a.own .. 'due'

local function schedule(branch, at, mode)
  redis.call('ZADD', due, mode or 'CH', at, branch)
  for _, key in ipairs({due, a.own .. 'queue:' .. branch, a.own .. 'turn:' .. branch}) do
    redis.call('EXPIRE', key, a.keep)
  end
end

-- Padded, so that a queue's order by text is the stream's order.
local function padded(entry)
  local ms, n = string.match(entry, '(%d+)-(%d+)')
  return string.rep('0', 20 - #ms) .. ms .. '-' .. string.rep('0', 20 - #n) .. n
end

local function arrival(entry) return math.min(now, tonumber(string.match(entry, '%d+'))) end

local function first(branch) return redis.call('ZRANGE', a.own .. 'queue:' .. branch, 0, 0)[1] end

local function body(entry)
  local fields = entry and entry[2] or {}
  for i = 1, #fields, 2 do
    if fields[i] == 'decision' then return fields[i + 1] end
  end
  return ''
end
"""
)

# Reading and queueing are one step, or two processes could queue a branch's entries out of order.
# Everyone reads under one consumer name, so a dead process leaves no consumer behind.
FILE = (
    _SHARED
    + """
local function given(value) if value ~= cjson.null then return value end end

local function canonical(value)
  if type(value) ~= 'table' then return tostring(given(value)) end
  local parts = {}
  for key, item in pairs(value) do parts[#parts + 1] = key .. '=' .. canonical(item) end
  table.sort(parts)
  return '{' .. table.concat(parts, ',') .. '}'
end

local function branch_of(text)
  local ok, status = pcall(cjson.decode, text)
  if not ok or type(status) ~= 'table' or type(status.id) ~= 'string' then return 'unreadable' end
  if status.inquiry == true or (given(status.pipeline) or '') ~= a.pipeline then return nil end
  local named = type(status.resume) == 'table' and given(status.resume.branch)
  return redis.sha1hex(canonical(named or given(status.task_id) or status.id))
end

local reply = redis.call(
  'XREADGROUP', 'GROUP', a.group, 'worker', 'COUNT', a.count, 'STREAMS', a.stream, a.after)
local entries = reply and reply[1][2] or {}
for _, entry in ipairs(entries) do
  local branch = branch_of(body(entry))
  if branch then
    redis.call('ZADD', a.own .. 'queue:' .. branch, 0, padded(entry[1]))
    schedule(branch, arrival(entry[1]), 'NX')
  else
    redis.call('XACK', a.stream, a.group, entry[1])
  end
end
return #entries == a.count and entries[#entries][1]
"""
)

# Renewing comes first, so that a process never takes a branch from itself, even if Redis lost its data.
CLAIM = (
    _SHARED
    + """
for branch, holder in pairs(a.held) do
  local turn = a.own .. 'turn:' .. branch
  if (redis.call('HGET', turn, 'holder') or holder) == holder then
    redis.call('HSET', turn, 'holder', holder)
    schedule(branch, now + a.lease)
  end
end

local taken, has_suspect, horizon = {}, a.has_suspect, math.min(now, a.horizon or now)
while #taken < a.count do
  local branch = redis.call('ZRANGE', due, '-inf', horizon, 'BYSCORE', 'LIMIT', 0, 1)[1]
  if not branch then break end
  local turn = a.own .. 'turn:' .. branch
  local was = redis.call('HMGET', turn, 'entry', 'holder', 'failures', 'crashes')
  local entry, lapsed = was[1] or first(branch), was[2] and 1 or 0
  local failures, crashes = (was[3] or 0) + lapsed, (was[4] or 0) + lapsed
  local suspect = crashes >= 2
  if not entry then
    redis.call('ZREM', due, branch)
    redis.call('DEL', turn)
  elseif a.held[branch] or (suspect and has_suspect) then
    -- Suspects run one at a time, so that the one which kills its process takes no other to a dead letter.
    schedule(branch, now + 250)
  else
    has_suspect = has_suspect or suspect
    redis.call('HSET', turn, 'entry', entry, 'holder', a.holder, 'failures', failures, 'crashes', crashes)
    schedule(branch, now + a.lease)
    local text = body(redis.call('XRANGE', a.stream, entry, entry)[1])
    taken[#taken + 1] = {branch, entry, text, failures, suspect and 1 or 0}
  end
end
return taken
"""
)

# Reports are written first: if Redis refuses one, nothing is acknowledged.
END_TURN = (
    _SHARED
    + """
local turn = a.own .. 'turn:' .. a.branch
local is_known = redis.call('EXISTS', turn) == 1  -- not if Redis has lost its data
if is_known and redis.call('HGET', turn, 'holder') ~= a.holder then return 0 end
if a.retry_in then
  if not is_known then return 0 end
  redis.call('HDEL', turn, 'holder')
  redis.call('HSET', turn, 'failures', a.failures)
  schedule(a.branch, now + a.retry_in)
  return 1
end
for _, report in ipairs(a.reports) do redis.call('XADD', a.inbox, '*', 'effect', report) end
for id, revision in pairs(a.done) do
  local key = a.own .. 'done:' .. id
  redis.call('SET', key, math.max(revision, redis.call('GET', key) or 0), 'EX', a.keep)
end
if a.acknowledge then redis.call('XACK', a.stream, a.group, a.entry) end
redis.call('ZREM', a.own .. 'queue:' .. a.branch, a.entry)
redis.call('DEL', turn)
local following = first(a.branch)
if following then schedule(a.branch, arrival(following)) else redis.call('ZREM', due, a.branch) end
return 1
"""
)

# From 0, so that decisions made before the first worker ran are resumed too.
CREATE_GROUP = _SHARED + "redis.call('XGROUP', 'CREATE', a.stream, a.group, 0, 'MKSTREAM')"

NOW = _SHARED + "return now"


# Twice as long as the service can restore a decision.
_KEEP = int(timedelta(days=14).total_seconds())
# Longer than a sibling's longest timeout.
_KEEP_FINAL = timedelta(days=120)
_BATCH = 256


class RedisQueues(BranchQueues):
    poll_seconds = 0.2

    def __init__(self, address: RedisAddress, keys: Keys, pipeline: str | None, lease: float) -> None:
        super().__init__(pipeline)
        self._address, self._keys, self._own = address, keys, keys.worker(pipeline)
        self._pipeline = pipeline
        self._redis = address.connect(30)
        self._constants = {
            "own": self._own,
            "stream": keys.decisions,
            "inbox": keys.inbox,
            "group": self.group,
            "pipeline": pipeline or "",
            "lease": math.ceil(lease * 1000),
            "keep": _KEEP,
        }

    def now(self) -> int:
        return int(self._run(NOW))

    def file(self, after: str) -> str | None:
        last = self._run(FILE, after=after, count=_BATCH)
        return last.decode() if last else None

    def claim(self, held: Collection[Turn], count: int, horizon: int | None) -> list[Turn]:
        holder = uuid.uuid4().hex
        taken = self._run(
            CLAIM,
            held={turn.branch: turn.holder for turn in held},
            has_suspect=any(turn.suspect for turn in held),
            holder=holder,
            count=count,
            horizon=horizon,
        )
        return [
            Turn(branch.decode(), entry.decode(), holder, body, failures, bool(suspect))
            for branch, entry, body, failures, suspect in taken
        ]

    def end_turn(self, turn: Turn, ending: Ending) -> bool:
        ended = self._run(
            END_TURN,
            branch=turn.branch,
            entry=turn.entry,
            holder=turn.holder,
            acknowledge=ending.acknowledge,
            done=ending.done,
            reports=list(map(json.dumps, self._reports(ending))),
            retry_in=None if ending.retry_in is None else max(1, math.ceil(ending.retry_in * 1000)),
            failures=ending.failures,
        )
        return bool(ended)

    def is_done(self, decision: Status) -> bool:
        with self._explained():
            revision: Any = self._redis.get(self._keys.handled(self._pipeline, decision.id))
        return revision is not None and decision.revision <= int(revision)

    def status(self, packet_id: str) -> Any:
        with self._explained():
            return self._redis.get(self._keys.status(packet_id)) or self._redis.get(self._final(packet_id))

    def remember(self, status: Status) -> None:
        with self._explained():
            self._redis.set(
                self._final(status.id), status.model_dump_json(exclude_unset=True), ex=_KEEP_FINAL
            )

    def disconnect(self) -> None:
        self._redis.close()

    def _final(self, packet_id: str | None) -> str:
        return f"{self._own}final:{packet_id}"

    def _run(self, script: str, **arguments: Any) -> Any:
        given = json.dumps(
            self._constants | {name: each for name, each in arguments.items() if each is not None}
        )
        with self._explained():
            try:
                return self._redis.eval(script, 0, given)
            except redis.ResponseError as error:
                if not (script == FILE and "NOGROUP" in str(error)):
                    raise
            self._create_group(given)
            return self._redis.eval(script, 0, given)

    def _create_group(self, given: str) -> None:
        try:
            self._redis.eval(CREATE_GROUP, 0, given)
        except redis.ResponseError as error:
            if "BUSYGROUP" not in str(error):
                raise

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            # A refusal inside a script comes back as a plain error, in words that differ by version.
            if any(words in str(error) for words in ("ACL failure", "NOPERM", "user executing the script")):
                advice = "Give its user the ACL of `asklater init --print acl`."
                raise SetupError(f"Redis refused the worker ({error}). {advice}") from None
            raise self._address.explain(error) from None
