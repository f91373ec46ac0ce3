"""The sandbox's HTTP server, and the endpoints of its browser page."""

import asyncio
import json
import socket
import threading
from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler

from asklater.sandbox.delivery import SocketMode
from asklater.sandbox.interactions import Interactions
from asklater.sandbox.model import InputRefused, Json, Message, NoAck, View
from asklater.sandbox.reading import controls
from asklater.sandbox.web_api import WebApi
from asklater.sandbox.workspace import Workspace

STATIC = Path(__file__).parent / "static"
# Named here because some systems' own tables call .js plain text, which browsers won't run as a module.
CONTENT_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
POLICY = "default-src 'self'; img-src data:; frame-ancestors 'none'"


class Page:
    def __init__(self, space: Workspace, interactions: Interactions) -> None:
        self._space = space
        self._interactions = interactions

    async def file(self, request: web.Request) -> web.Response:
        name = request.match_info.get("name", "index.html")
        path = next((p for p in STATIC.iterdir() if p.name == name and p.suffix in CONTENT_TYPES), None)
        if path is None:
            raise web.HTTPNotFound
        headers = {"Content-Security-Policy": POLICY, "Cache-Control": "no-cache"}
        return web.Response(
            text=path.read_text("utf-8"), content_type=CONTENT_TYPES[path.suffix], headers=headers
        )

    async def live(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(timeout=0.1, compress=False)
        await socket.prepare(request)
        feed = asyncio.create_task(self._feed(socket, request.query.get("user")))
        try:
            async for _ in socket:
                pass
        finally:
            feed.cancel()
        return socket

    async def act(self, request: web.Request) -> web.Response:
        try:
            await self._act(request.match_info["action"], await request.json())
        except InputRefused:
            pass  # the feed shows the errors beside their fields
        except NoAck as error:
            return web.json_response({"error": str(error)}, status=504)
        except (ValueError, LookupError, TypeError) as error:
            return web.json_response({"error": str(error)}, status=400)
        return web.json_response({})

    async def _act(self, action: str, body: Json) -> None:
        people, user = self._interactions, body["user"]
        match action:
            case "click":
                # The page sends its own copy, so a click can race an update as it does in Slack.
                surface = View(**body["surface"]) if "raw" in body["surface"] else Message(**body["surface"])
                element = controls([surface.blocks[body["block"]]])[body["element"]]
                await people.click(user, surface, element, body.get("option"), body.get("values", {}))
            case "command":
                await people.command(user, body["text"], body["channel"])
            case "submit":
                await people.submit(user, body["values"])
            case "close":
                await people.close_modal(user, body["everything"])
            case "home":
                await people.open_home(user)
            case _:
                raise web.HTTPNotFound

    async def _feed(self, socket: web.WebSocketResponse, user: str | None) -> None:
        changed = asyncio.Event()
        watcher = partial(asyncio.get_running_loop().call_soon_threadsafe, changed.set)
        with self._space.lock:
            self._space.watchers.add(watcher)
        try:
            with suppress(ConnectionError):
                while True:
                    changed.clear()
                    await socket.send_json(self._seen_by(user), dumps=partial(json.dumps, default=vars))
                    await changed.wait()
        finally:
            with self._space.lock:
                self._space.watchers.remove(watcher)

    def _seen_by(self, user: str | None) -> Json:
        space = self._space
        with space.lock:
            user = user if user in space.users else next(iter(space.users), "U0VISITOR")
            channels = {
                id: {"id": id, "name": c.name, "archived": c.archived}
                for id, c in space.channels.items()
                if c.partner in (None, user) and not (id.startswith("G") and user in c.absent)
            }
            return {
                "user": user,
                "users": list((space.users | {user: space.user(user)}).values()),
                "groups": dict(space.group_names),
                "channels": list(channels.values()),
                "messages": [
                    m for m in space.posts.values() if m.channel in channels and m.only_for in (None, user)
                ],
                "modals": list(space.stacks.get(user, [])),
                "home": space.home(user),
                "connections": space.connections or int(bool(space.request_url)),
                "now": space.now(),
            }


T = TypeVar("T")

HOST = "127.0.0.1"


@web.middleware
async def _local_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Refuse a foreign Host or Origin. Loopback alone lets in other sites' pages, and rebound DNS names."""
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
