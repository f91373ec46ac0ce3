"""Who is calling, and how much they may call."""

import hmac
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

import anyio
import sqlalchemy as sa

from asklater.api.inputs import no_key, try_later
from asklater.domain.keys import digest_of, name_in
from asklater.service.transaction import Context
from asklater.storage import keys

_BURST_SECONDS, _STRANGERS_A_SECOND = 5, 20
_UNANSWERED_MB = 16


@dataclass(eq=False)
class Caller:
    name: str
    digest: str
    allowance: float = 0
    counted_at: float = 0
    waits: int = 0
    unanswered_bytes: int = 0
    is_known_revoked: bool = False


class Callers:
    """The known callers and their rate limits. Only the event loop counts, so nothing needs a lock."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._seen: dict[str, Caller] = {}
        self._strangers, self._read_at = Caller("", ""), 0.0  # all without a valid key share one allowance

    async def admit(self, authorization: str) -> Caller:
        """Identify and rate-limit a caller, from memory if possible.

        So whatever then reads or writes must call `still_valid`.
        """
        scheme, _, token = authorization.strip().partition(" ")
        name, digest = (
            name_in(token.strip()) if scheme.lower() == "bearer" else None,
            digest_of(token.strip()),
        )
        if not name or (caller := self._seen.get(digest)) is None:
            caller = await self._look_up(Caller(name, digest) if name else None)
        if caller.is_known_revoked:
            self.admit_without_a_key()
            raise no_key()
        rate = self._context.config.api.requests_per_second
        if not self._takes_one(caller, rate):
            raise try_later(429, f"This key may make {rate:,} requests a second (api.requests_per_second).")
        return caller

    def admit_without_a_key(self) -> None:
        if not self._takes_one(self._strangers, _STRANGERS_A_SECOND):
            raise try_later(429, "There are too many requests without a valid key.")

    async def _look_up(self, caller: Caller | None) -> Caller:
        """Look up a caller's key in the database.

        Past the strangers' rate, one reading of all keys a second lets a new one in.
        """
        now = self._context.clock().timestamp()
        has_room = self._takes_one(self._strangers, _STRANGERS_A_SECOND)
        if caller and (has_room or abs(now - self._read_at) >= 1):
            self._read_at = now
            for each in await anyio.to_thread.run_sync(self._active, caller.name if has_room else None):
                self._seen.setdefault(each.digest, each)
            if caller.digest in self._seen:
                self._strangers.allowance += has_room
                return self._seen[caller.digest]
        raise no_key() if has_room else try_later(429, "There are too many requests without a valid key.")

    def _takes_one(self, caller: Caller, rate: int) -> bool:
        now = self._context.clock().timestamp()
        earned = abs(now - caller.counted_at) * rate
        caller.allowance, caller.counted_at = min(caller.allowance + earned, rate * _BURST_SECONDS), now
        if has_room := caller.allowance >= 1:
            caller.allowance -= 1
        return has_room

    @contextmanager
    def waiting(self, caller: Caller) -> Iterator[None]:
        if caller.waits >= (most := self._context.config.api.open_waits):
            advice = "One wait on /v1/decisions covers all its packets."
            raise try_later(429, f"This key may have {most:,} waits open (api.open_waits). {advice}")
        caller.waits += 1
        try:
            yield
        finally:
            caller.waits -= 1

    @contextmanager
    def uploading(self, caller: Caller, size: int) -> Iterator[None]:
        if caller.unanswered_bytes + size > _UNANSWERED_MB * 2**20:
            raise try_later(
                429, f"This key may have {_UNANSWERED_MB} MB of requests that aren't answered yet."
            )
        caller.unanswered_bytes += size
        try:
            yield
        finally:
            caller.unanswered_bytes -= size

    def _active(self, name: str | None) -> list[Caller]:
        with self._context.database.read() as db:
            found = keys.active(db, [name]).values() if name else keys.everyone(db)
        now, active = self._context.clock(), (key for key in found if key.revoked_at is None)
        return [Caller(key.name, digest) for key in active for digest in keys.digests_of(key, now)]


def still_valid(db: sa.Connection, callers: set[Caller], now: datetime) -> set[Caller]:
    active = keys.active(db, {caller.name for caller in callers})
    for caller in callers:
        key = active.get(caller.name)
        caller.is_known_revoked = not (
            key and any(hmac.compare_digest(each, caller.digest) for each in keys.digests_of(key, now))
        )
    return {caller for caller in callers if not caller.is_known_revoked}
