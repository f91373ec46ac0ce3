"""What one pipeline's workers share in Redis: whose turn it is, and what is done."""

import json
import math
import uuid
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

import redis

from asklater.client.address import RedisAddress
from asklater.client.worker import scripts
from asklater.domain.errors import AsklaterError, SetupError
from asklater.domain.status import Status
from asklater.wire.keys import Keys

# Twice as long as the service can restore a decision.
_KEEP = int(timedelta(days=14).total_seconds())
# Longer than a sibling's longest timeout.
_KEEP_FINAL = timedelta(days=120)
_BATCH = 256
NEW, UNACKNOWLEDGED = ">", "0"


@dataclass(frozen=True, slots=True)
class Turn:
    """A lease on a branch, for its oldest entry."""

    branch: str
    entry: str
    holder: str
    body: bytes
    failures: int
    suspect: bool  # its process has died under it more than once


@dataclass(frozen=True, slots=True)
class Ending:
    """How a turn ends. By default, the entry is acknowledged and that is all."""

    handled: bool = False
    acknowledge: bool = True
    done: dict[str, int] = field(default_factory=dict)
    reports: list[dict[str, Any]] = field(default_factory=list)
    retry_in: float | None = None
    failures: int = 0


class BranchQueues:
    def __init__(self, address: RedisAddress, keys: Keys, pipeline: str | None, lease: float) -> None:
        self.group = f"workers:{pipeline}" if pipeline else "workers"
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
        return int(self._run(scripts.NOW))

    def file(self, after: str) -> str | None:
        """Queue a batch of entries by branch. If more may follow, returns the last one's id."""
        try:
            last = self._run(scripts.FILE, after=after, count=_BATCH)
        except redis.ResponseError as error:
            if "NOGROUP" not in str(error):
                raise
            self._create_group()
            last = self._run(scripts.FILE, after=after, count=_BATCH)
        return last.decode() if last else None

    def claim(self, held: Collection[Turn], count: int, horizon: int | None) -> list[Turn]:
        """Renew the leases in `held`, and take up to `count` branches that were due by `horizon`."""
        holder = uuid.uuid4().hex
        taken = self._run(
            scripts.CLAIM,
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
        """End the turn. False means that it is no longer this holder's."""
        ended = self._run(
            scripts.END_TURN,
            branch=turn.branch,
            entry=turn.entry,
            holder=turn.holder,
            acknowledge=ending.acknowledge,
            done=ending.done,
            reports=[json.dumps(report | {"holder": self.group[:200]}) for report in ending.reports],
            retry_in=None if ending.retry_in is None else max(1, math.ceil(ending.retry_in * 1000)),
            failures=ending.failures,
        )
        return bool(ended)

    def is_done(self, decision: Status) -> bool:
        revision: Any = self._redis.get(self._keys.handled(self._pipeline, decision.id))
        return revision is not None and decision.revision <= int(revision)

    def status(self, packet_id: str) -> Any:
        return self._redis.get(self._keys.status(packet_id)) or self._redis.get(self._final(packet_id))

    def remember(self, status: Status) -> None:
        self._redis.set(self._final(status.id), status.model_dump_json(exclude_unset=True), ex=_KEEP_FINAL)

    def explain(self, error: redis.RedisError) -> AsklaterError:
        # A refusal inside a script comes back as a plain error, in words that differ by version.
        if any(words in str(error) for words in ("ACL failure", "NOPERM", "user executing the script")):
            return SetupError(
                f"Redis refused the worker ({error}). Give its user the ACL in deploy/users.acl."
            )
        return self._address.explain(error)

    def disconnect(self) -> None:
        self._redis.close()

    def _final(self, packet_id: str | None) -> str:
        return f"{self._own}final:{packet_id}"

    def _create_group(self) -> None:
        try:
            self._run(scripts.CREATE_GROUP)
        except redis.ResponseError as error:
            if "BUSYGROUP" not in str(error):
                raise

    def _run(self, script: str, **arguments: Any) -> Any:
        given = {name: value for name, value in arguments.items() if value is not None}
        return self._redis.eval(script, 0, json.dumps(self._constants | given))
