"""The two ways to reach an app: an envelope on its socket, or a signed POST."""

import asyncio
import hashlib
import hmac
import json
import time
from collections import deque
from contextlib import suppress
from urllib.parse import urlencode

import aiohttp
from aiohttp import WSCloseCode, WSMsgType, web

from asklater.sandbox.model import APP_ID, Ack, Json, NoAck
from asklater.sandbox.workspace import Workspace

MAX_CONNECTIONS = 10
# Slack doesn't document this one. Other apps have measured it.
DROPPED_FROM_BYTES = 20_480


class SocketMode:
    def __init__(self, space: Workspace) -> None:
        self._space = space
        self._sockets: deque[web.WebSocketResponse] = deque()
        self._connected = asyncio.Event()
        self._awaited: dict[str, asyncio.Future[Json]] = {}

    async def connect(self, request: web.Request) -> web.WebSocketResponse:
        if (ticket := request.query.get("ticket", "")) not in self._space.tickets:
            raise web.HTTPUnauthorized(text="invalid_ticket")
        self._space.tickets.remove(ticket)
        if len(self._sockets) >= MAX_CONNECTIONS:
            raise web.HTTPTooManyRequests(text="too_many_websockets")
        socket = web.WebSocketResponse(timeout=0.1, compress=False)
        await socket.prepare(request)
        count = len(self._sockets) + 1
        await socket.send_json(
            {"type": "hello", "num_connections": count, "connection_info": {"app_id": APP_ID}}
        )
        self._sockets.append(socket)
        self._recount()
        try:
            async for frame in socket:
                if frame.type is WSMsgType.TEXT:
                    await self._take(socket, frame.data)
        finally:
            with suppress(ValueError):
                self._sockets.remove(socket)
            self._recount()
        return socket

    async def _take(self, socket: web.WebSocketResponse, frame: str) -> None:
        ack, size = json.loads(frame), len(frame.encode())
        if (future := self._awaited.get(ack.get("envelope_id"))) and not future.done():
            if size < DROPPED_FROM_BYTES:
                future.set_result(ack.get("payload") or {})
            else:
                future.set_exception(NoAck(f"The app's acknowledgement of {size:,} bytes was dropped."))
        if size >= DROPPED_FROM_BYTES:
            await socket.close(code=WSCloseCode.MESSAGE_TOO_BIG)

    async def deliver(self, kind: str, payload: Json) -> Ack:
        id, started = self._space.new_id("envelope"), time.monotonic()
        envelope: Json = {"envelope_id": id, "type": kind, "payload": payload}
        envelope["accepts_response_payload"] = (
            kind == "slash_commands" or payload["type"] == "view_submission"
        )
        self._awaited[id] = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(self._space.ack_timeout):
                while not self._sockets:
                    await self._connected.wait()
                self._sockets.rotate()  # taking turns exposes an app that keeps state in one replica
                await self._sockets[0].send_json(envelope)
                return Ack(await self._awaited[id], time.monotonic() - started)
        except NoAck:
            raise
        except (TimeoutError, ConnectionError):
            why = "didn't acknowledge" if self._sockets else "didn't connect"
            raise NoAck(f"The app {why} within {self._space.ack_timeout:g} s.") from None
        finally:
            del self._awaited[id]

    async def drop(self, warn: bool) -> None:
        dropped = list(self._sockets)
        self._sockets.clear()
        self._recount()
        for socket in dropped:
            if warn:
                with suppress(ConnectionError):
                    await socket.send_json({"type": "disconnect", "reason": "refresh_requested"})
            await socket.close()

    def _recount(self) -> None:
        if self._sockets:
            self._connected.set()
        else:
            self._connected.clear()
        with self._space.changing():
            self._space.connections = len(self._sockets)


_FORM = "application/x-www-form-urlencoded"


def signed_headers(secret: str, timestamp: float, body: bytes) -> dict[str, str]:
    # Not the SDK's signer, so that the app's check is tested against a second reading of the scheme.
    digest = hmac.new(secret.encode(), b"v0:%d:%b" % (timestamp, body), hashlib.sha256).hexdigest()
    return {"X-Slack-Request-Timestamp": str(int(timestamp)), "X-Slack-Signature": f"v0={digest}"}


async def post(space: Workspace, url: str, kind: str, payload: Json) -> Ack:
    if kind == "events_api":
        body, content_type = json.dumps(payload).encode(), "application/json"
    else:
        fields = payload if kind == "slash_commands" else {"payload": json.dumps(payload)}
        body, content_type = urlencode(fields).encode(), _FORM
    headers = signed_headers(space.signing_secret, space.now(), body) | {"Content-Type": content_type}
    space.last_request, started = (body, headers), time.monotonic()
    try:
        timeout = aiohttp.ClientTimeout(space.ack_timeout)
        async with aiohttp.request("POST", url, data=body, headers=headers, timeout=timeout) as response:
            if response.status != 200:
                raise NoAck(f"The app answered with HTTP {response.status}.")
            text = await response.text()
    except NoAck:
        raise
    except (TimeoutError, aiohttp.ClientError):
        raise NoAck(f"The app didn't acknowledge within {space.ack_timeout:g} s.") from None
    is_json = response.content_type == "application/json"
    answer = {} if not text else json.loads(text) if is_json else {"text": text}
    return Ack(answer, time.monotonic() - started)
