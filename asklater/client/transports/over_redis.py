"""The default transport: messages go into Redis's inbox, and statuses are read from their keys."""

import os
import time
from typing import Any
from urllib.parse import urlsplit

import redis
import redis.asyncio
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.connection import parse_url

from asklater.client.errors import Unreachable
from asklater.client.steps import Command, Exchange, Sleep, Steps
from asklater.client.transports.base import Connections, Listener, Transport, read_status
from asklater.domain.errors import AsklaterError, SetupError
from asklater.domain.status import Status
from asklater.wire.keys import DEFAULT_URL, Keys
from asklater.wire.queue import CONNECTION_OPTIONS

# Callers beyond this many take turns for a connection.
POOL_OPTIONS: dict[str, Any] = CONNECTION_OPTIONS | {"max_connections": 32}


class RedisAddress:
    def __init__(self, url: str | None) -> None:
        self.url = (url or os.environ.get("ASKLATER_REDIS_URL", "")).strip() or DEFAULT_URL
        try:
            parts = urlsplit(self.url)
            parse_url(self.url)  # type: ignore[no-untyped-call]
            # A bare / ? or # in a password ends the host early, and the password would be shown as one.
            if parts.scheme != "unix" and "@" in parts.path + parts.query + parts.fragment:
                raise ValueError
        except ValueError:
            raise SetupError(
                "The Redis URL (ASKLATER_REDIS_URL) must look like redis://USER:PASSWORD@HOST:PORT/0, "
                "with any special characters in the password percent-encoded."
            ) from None
        self._shown = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    def pool_options(self, patience: float | None) -> dict[str, Any]:
        """Return the pool's options. `patience` is how long a caller waits for a free connection."""
        over_tcp = not self.url.startswith("unix:")
        options = POOL_OPTIONS | {"timeout": patience} | ({"socket_keepalive": True} if over_tcp else {})
        # Before version 6, redis-py takes a certificate for any host.
        return options | ({"ssl_check_hostname": True} if self.url.startswith("rediss:") else {})

    def connect(self, patience: float | None) -> redis.Redis:
        return redis.Redis.from_pool(
            redis.BlockingConnectionPool.from_url(self.url, **self.pool_options(patience))
        )

    def explain(self, error: redis.RedisError) -> AsklaterError:
        cause = str(error).rstrip(".")
        if isinstance(error, redis.AuthenticationError | redis.exceptions.NoPermissionError):
            return SetupError(
                f"Redis at {self._shown} refused this client ({cause}). "
                "Check the user and password in ASKLATER_REDIS_URL, and that user's ACL."
            )
        if "CERTIFICATE_VERIFY_FAILED" in cause:
            return SetupError(
                f"Redis at {self._shown} has a certificate that can't be trusted ({cause}). Use the host "
                "that it names in ASKLATER_REDIS_URL, and for a private authority add ?ssl_ca_certs=PATH."
            )
        if isinstance(error, redis.exceptions.OutOfMemoryError):
            return Unreachable(
                f"Redis at {self._shown} is full. Try again once `asklater serve` has emptied the inbox, "
                "or raise its maxmemory."
            )
        return Unreachable(
            f"Redis at {self._shown} can't be used ({cause}). "
            "Start `asklater serve`, or set ASKLATER_REDIS_URL to the Redis that it uses."
        )


# How long a command waits for a connection, by whether it blocks.
_PATIENCE = {False: 30.0, True: 3.0}
_RETRY_SECONDS = 0.1
# The longest that a new waiter goes unsubscribed. A message is passed on as it arrives.
_TICK_SECONDS = 0.02
_MAX_UNWATCHED = 1000
_FOREIGN = "Redis holds something that isn't a status. Check that nothing else uses asklater's key prefix."


class RedisTransport(Transport):
    def __init__(self, url: str | None, prefix: str | None) -> None:
        self.address, self.keys = RedisAddress(url), Keys.from_environment(prefix)

    def connect(self) -> Connections:
        return _Pools(self.address)

    def connect_async(self) -> Connections:
        return _AsyncPools(self.address)

    def listener(self) -> Listener:
        return _Subscriber(self.address, self.keys)

    def exchange_for(self, kind: str, message: bytes) -> Exchange:
        return Command(("XADD", self.keys.inbox, "*", kind, message))

    def make(self, exchange: Exchange) -> Steps[Any]:
        try:
            try:
                return (yield exchange)
            except redis.ConnectionError:
                # A pooled connection may have died unnoticed. Every message is safe to send twice.
                return (yield exchange)
        except redis.RedisError as error:
            raise self.address.explain(error) from None

    def receipt(self, made: bytes, seconds: float) -> Steps[Status | None]:
        deadline = time.monotonic() + seconds
        # Redis reads a timeout that rounds to 0 as "for ever".
        while (left := deadline - time.monotonic()) > 0.01:
            try:
                popped = yield Command(
                    ("BLPOP", self.keys.receipt(made.decode()), f"{left:.3f}"), blocks=True
                )
            except (redis.ConnectionError, redis.TimeoutError):
                yield Sleep(_RETRY_SECONDS)
            except redis.RedisError as error:
                raise self.address.explain(error) from None
            else:
                return read_status(popped[1], _FOREIGN) if popped else None
        return None

    def status(self, packet_id: str) -> Steps[Status | None]:
        raw = yield from self.make(Command(("GET", self.keys.status(packet_id))))
        return None if raw is None else read_status(raw, _FOREIGN)


class _Pools:
    def __init__(self, address: RedisAddress) -> None:
        self._redis: dict[bool, Any] = {blocks: address.connect(wait) for blocks, wait in _PATIENCE.items()}

    def execute(self, exchange: Command) -> Any:
        return self._redis[exchange.blocks].execute_command(*exchange.words)

    def close(self) -> Any:
        for pool in self._redis.values():
            pool.close()


class _AsyncPools(_Pools):
    def __init__(self, address: RedisAddress) -> None:
        self._redis = {
            blocks: redis.asyncio.Redis.from_pool(
                redis.asyncio.BlockingConnectionPool.from_url(
                    address.url, **address.pool_options(wait) | {"retry": Retry(NoBackoff(), 0)}
                )
            )
            for blocks, wait in _PATIENCE.items()
        }

    async def close(self) -> None:
        for pool in self._redis.values():
            await pool.aclose()


class _Subscriber(Listener):
    def __init__(self, address: RedisAddress, keys: Keys) -> None:
        super().__init__()
        self._redis, self._keys = address.connect(None), keys

    def _listen(self) -> bool:
        """Follow the watched packets' channels on one connection.

        Ending it sheds old channels where an ACL forbids UNSUBSCRIBE.
        """
        subscribed: set[str] = set()
        try:
            with self._redis.pubsub() as connection:
                while (wanted := self._wanted()) and not self.closed.is_set():
                    if len(subscribed) > len(wanted) + _MAX_UNWATCHED:
                        break
                    if new := wanted - subscribed:
                        connection.subscribe(*map(self._keys.status, new))
                        subscribed |= new
                    # A confirmation wakes too, since a change may have come before the subscription did.
                    if message := connection.get_message(timeout=_TICK_SECONDS):
                        self._wake([message["channel"].decode().removeprefix(self._keys.status(""))])
        except redis.RedisError:
            return False
        return True
