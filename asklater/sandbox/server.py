"""The HTTP server, on a thread and an event loop of its own."""

import asyncio
import socket
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler

from asklater.sandbox.interactions import Interactions
from asklater.sandbox.page import Page
from asklater.sandbox.socket_mode import SocketMode
from asklater.sandbox.web_api import WebApi
from asklater.sandbox.workspace import Workspace

T = TypeVar("T")

HOST = "127.0.0.1"


@web.middleware
async def _local_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Loopback alone doesn't keep out another site's page in the same browser, or a rebound DNS name."""
    origin = request.headers.get("Origin")
    if request.host.partition(":")[0] not in (HOST, "localhost") or origin not in (
        None,
        f"http://{request.host}",
    ):
        raise web.HTTPForbidden(text="The sandbox answers only its own page and local programs.")
    return await handler(request)


class Server:
    def __init__(self, space: Workspace, port: int) -> None:
        listener = socket.create_server((HOST, port))
        self.port: int = listener.getsockname()[1]
        self.api = WebApi(space)
        self.sockets = SocketMode(space)
        self.interactions = Interactions(space, self.sockets)
        page = Page(space, self.interactions)
        app = web.Application(middlewares=[_local_only], client_max_size=8 * 2**20)
        app.add_routes(
            [
                web.route("*", "/api/{method}", self.api.call),
                web.post("/respond/{key}", self.api.respond),
                web.get("/link", self.sockets.connect),
                web.get("/", page.file),
                web.get("/static/{name}", page.file),
                web.get("/page/live", page.live),
                web.post("/page/{action}", page.act),
            ]
        )
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.01)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="sandbox", daemon=True)
        self._thread.start()
        self.run(self._listen(listener))

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def stop(self) -> None:
        self.run(self._close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _listen(self, listener: socket.socket) -> None:
        await self._runner.setup()
        await web.SockSite(self._runner, listener).start()

    async def _close(self) -> None:
        await self._runner.cleanup()
        # Stalled calls and clicks that still wait would otherwise hold their callers for ever.
        rest = asyncio.all_tasks() - {asyncio.current_task()}
        for task in rest:
            task.cancel()
        await asyncio.gather(*rest, return_exceptions=True)
