"""An HTTP server on a thread of its own. Imported only when an address is given."""

import socket
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress

import uvicorn
from fastapi import APIRouter, FastAPI
from fastapi.routing import APIRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from asklater.runtime.http_limits import IDLE_SECONDS, bounded_protocol
from asklater.runtime.settings import Address

# A click carries the whole message or form that it came from, escaped twice.
MAX_BODY_BYTES = 4 * 2**20
_MOST_FILES = 2**16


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
            http=bounded_protocol(),
            ws="none",
            lifespan="off",
            log_config=None,
            # It warns of every malformed request.
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=IDLE_SECONDS,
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
