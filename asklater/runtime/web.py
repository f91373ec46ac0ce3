"""An HTTP server on a thread of its own. Imported only when an address is given."""

import asyncio
import socket
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress

import uvicorn
from fastapi import APIRouter, FastAPI
from fastapi.routing import APIRoute
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from asklater.runtime.settings import Address

# A click carries the whole message or form that it came from, escaped twice.
MAX_BODY_BYTES = 4 * 2**20
_MAX_HEADER_BYTES = 2**15
# Longer than the minute for which load balancers usually keep a connection.
_IDLE_SECONDS = 120
_REQUEST_SECONDS, _MOST_UNFINISHED_BYTES = 30, 48 * 2**20
_MOST_FILES = 2**16


class _Uploads:
    """The bytes of one server's unfinished requests. Past a limit, the oldest request is cut off."""

    def __init__(self) -> None:
        self._sizes: dict[asyncio.Transport, int] = {}
        self._total = 0

    def add(self, transport: asyncio.Transport, size: int) -> None:
        self._sizes[transport] = self._sizes.get(transport, 0) + size
        self._total += size
        while self._total > _MOST_UNFINISHED_BYTES:
            self.end(oldest := next(iter(self._sizes)))
            oldest.abort()

    def end(self, transport: asyncio.Transport) -> None:
        self._total -= self._sizes.pop(transport, 0)


class _Bounded(HttpToolsProtocol):
    """uvicorn's HTTP protocol, with limits on time, headers and uploads, which it would take without end."""

    uploads: _Uploads
    _deadline: asyncio.TimerHandle
    _head_bytes: int | None = 0  # None inside a body

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._deadline = self.loop.call_later(_IDLE_SECONDS, transport.abort)

    def _allow(self, seconds: float) -> None:
        self._deadline.cancel()
        self._deadline = self.loop.call_later(seconds, self.transport.abort)

    def data_received(self, data: bytes) -> None:
        if self._head_bytes is not None:
            self._head_bytes += len(data)
        super().data_received(data)
        if (self._head_bytes or 0) > _MAX_HEADER_BYTES and not self.transport.is_closing():
            self.send_400_response("The request's headers are too long.")

    def on_message_begin(self) -> None:
        self._allow(_REQUEST_SECONDS)
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        if not self.cycle.response_complete:  # what follows a refusal isn't kept
            self.uploads.add(self.transport, len(body))
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        self._allow(_IDLE_SECONDS)
        self.uploads.end(self.transport)
        super().on_message_complete()

    def on_response_complete(self) -> None:
        if self.cycle.response_complete:
            self.cycle.body = type(self.cycle.body)()
            self.uploads.end(self.transport)
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._deadline.cancel()
        self.uploads.end(self.transport)
        super().connection_lost(exc)

    def shutdown(self) -> None:
        """Shut the connection down, without waiting for the rest of a request that would be refused."""
        if self.cycle and self.cycle.more_body:
            self.transport.abort()
        else:
            super().shutdown()


class WebServer:
    """An HTTP server that listens from the start, and answers once `thread` runs."""

    def __init__(
        self, address: Address, routers: Sequence[APIRouter], otherwise: ASGIApp | None = None
    ) -> None:
        """Serve these routers at an address. `otherwise` answers every path that they don't have."""
        app = FastAPI(openapi_url=None, redirect_slashes=False, max_body_size=MAX_BODY_BYTES - 1)
        self.paths = [route.path for each in routers for route in each.routes if isinstance(route, APIRoute)]
        for router in routers:
            app.include_router(router)
        own = set(self.paths)

        async def by_path(scope: Scope, receive: Receive, send: Send) -> None:
            await (app if otherwise is None or scope["path"] in own else otherwise)(scope, receive, send)

        config = uvicorn.Config(
            by_path,
            loop="asyncio",
            http=type("Bounded", (_Bounded,), {"uploads": _Uploads()}),
            ws="none",
            lifespan="off",
            log_config=None,
            # It warns of every malformed request.
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_IDLE_SECONDS,
        )
        allow_many_connections()
        self._listener = address.bind()
        # Connections inherit it. Without it a reply's body waits 40 ms for its head to be acknowledged.
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.address = Address(address.host, self._listener.getsockname()[1])
        self._server = uvicorn.Server(config)
        self.thread = threading.Thread(
            target=self._server.run, args=[[self._listener]], name=f"HTTP on {self.address}", daemon=True
        )

    def drain(self, seconds: float) -> None:
        """Refuse new connections, which a proxy can safely take elsewhere, and answer what has arrived."""
        self._server.should_exit = True
        if self.thread.is_alive():
            self.thread.join(seconds)

    def close(self) -> None:
        self._server.force_exit = True
        self.drain(1)
        self._listener.close()


def allow_many_connections() -> None:
    """Raise the limit on open files, since at the usual 1,024 idle connections would keep clicks out."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _MOST_FILES if hard == resource.RLIM_INFINITY else min(hard, _MOST_FILES)
        if 0 <= soft < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
