"""An MCP server at a URL, through the SDK's transport, with a new session when it restarts."""

import json
import queue
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from http import HTTPStatus
from typing import Any

import anyio
import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import types
from mcp.client.streamable_http import streamable_http_client
from mcp.shared import inbound
from mcp.shared.message import ClientMessageMetadata, SessionMessage
from pydantic import ValidationError

from asklater.adapters.gateway import messages
from asklater.adapters.gateway.messages import Json

_SESSION, _VERSION = "mcp-session-id", "mcp-protocol-version"
_INITIALIZED = {"jsonrpc": "2.0", "method": "notifications/initialized"}
# With these a request has reached no tool.
_TURNED_AWAY = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.TOO_MANY_REQUESTS)


class SessionKeeper(httpx2.AsyncClient):
    def __init__(self, headers: dict[str, str]) -> None:
        # How long a tool may take is for the client to say.
        super().__init__(headers=headers, timeout=httpx2.Timeout(30, read=None))
        # By id, as the client wrote them: the SDK would round their numbers.
        self.requests: dict[str | int | None, Json] = {}
        self._initialize: Json | None = None
        self._session: str | None = None  # in place of the one that the SDK knows
        self._renewing = anyio.Lock()

    def build_request(self, method: str, url: Any, **options: Any) -> httpx2.Request:
        sent = options.get("json") or {}
        if "method" in sent and (written := self.requests.pop(messages.id_of(sent), None)):
            options |= {"json": None, "content": messages.as_line(written)}
        if sent.get("method") == "initialize":
            self._initialize, self._session = sent, None
        request = super().build_request(method, url, **options)
        request.extensions["message"] = sent
        return request

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        message = request.extensions.get("message", {})
        try:
            response = await self._in_session(request, options)
            if await _has_lost_its_session(response) and request.method == "POST":
                await self._renew(request)
                response = await self._in_session(request, options)
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            if message.get("method") != messages.CALL:
                raise
            return _refusal(request, message, "The MCP server can't be reached.")
        is_turned_away = response.status_code in _TURNED_AWAY or await _has_lost_its_session(response)
        if not (is_turned_away and message.get("method") == messages.CALL):
            return response
        await response.aclose()
        wait = response.headers.get("retry-after", "")
        when = f", and asks for {wait} s" if wait.isdecimal() else ""
        return _refusal(request, message, f"The MCP server answered {response.status_code}{when}.")

    async def _in_session(self, request: httpx2.Request, options: dict[str, Any]) -> httpx2.Response:
        if self._session and _SESSION in request.headers:
            request.headers[_SESSION] = self._session
        return await super().send(request, **options)

    async def _renew(self, failed: httpx2.Request) -> None:
        async with self._renewing:
            if self._initialize is None or self._session not in (None, failed.headers[_SESSION]):
                return
            headers = {"accept": failed.headers["accept"]}
            opening = super().build_request("POST", failed.url, json=self._initialize, headers=headers)
            if session := (await super().send(opening)).headers.get(_SESSION):
                headers |= {name: failed.headers[name] for name in (_VERSION,) if name in failed.headers}
                headers[_SESSION] = self._session = session
                await super().send(
                    super().build_request("POST", failed.url, json=_INITIALIZED, headers=headers)
                )


async def _has_lost_its_session(response: httpx2.Response) -> bool:
    """Whether a response says that the session is gone. The protocol says 404, but many servers say 400."""
    if _SESSION not in response.request.headers:
        return False
    if response.status_code not in (HTTPStatus.NOT_FOUND, HTTPStatus.BAD_REQUEST):
        return False
    return b"session" in (await response.aread()).lower() or response.status_code == HTTPStatus.NOT_FOUND


def _refusal(request: httpx2.Request, message: Json, why: str) -> httpx2.Response:
    body = json.dumps(messages.error(message, messages.TURNED_AWAY, why))
    return httpx2.Response(200, headers={"content-type": "application/json"}, content=body, request=request)


# What the transport says when a connection breaks, a proxy gives up or a reply is garbled.
_NO_REPLY = (types.CONNECTION_CLOSED, types.INTERNAL_ERROR, types.PARSE_ERROR)


class HttpServer:
    def __init__(self, url: str, authorization: str) -> None:
        self._url, self._own_headers = url, {"Authorization": authorization} if authorization else {}
        self._received: queue.SimpleQueue[tuple[bytes, bool] | None] = queue.SimpleQueue()
        self._agreed_version: str | None = None
        self._schemas: dict[str, Json] = {}

    @contextmanager
    def running(self) -> Iterator[None]:
        with start_blocking_portal() as self._portal, self._portal.wrap_async_context_manager(self._open()):
            yield

    def send(self, message: Json) -> None:
        try:
            parsed = types.jsonrpc_message_adapter.validate_python(message, by_name=False)
        except ValidationError:
            refusal = messages.error(message, messages.INVALID_REQUEST, "This isn't JSON-RPC 2.0.")
            self._received.put((messages.as_line(refusal), False))
            return
        if message.get("method") == messages.CALL:
            self._http.requests[message["id"]] = message
        sent = SessionMessage(parsed, ClientMessageMetadata(headers=self._headers(message)))
        with suppress(anyio.ClosedResourceError, anyio.BrokenResourceError, RuntimeError):
            self._portal.call(self._writing.send, sent)

    def lines(self) -> Iterator[tuple[bytes, bool]]:
        return iter(self._received.get, None)

    def finish(self) -> None:
        self._received.put(None)

    @asynccontextmanager
    async def _open(self) -> AsyncIterator[None]:
        async def receive() -> None:
            try:
                async for item in reading:
                    if isinstance(item, SessionMessage):
                        self._take(item.message.model_dump(by_alias=True, mode="json", exclude_unset=True))
            finally:
                self._received.put(None)

        http = self._http = SessionKeeper(self._own_headers)
        transport = streamable_http_client(
            self._url, http_client=http, max_sse_event_size=None, keep_open_on_network_error=True
        )
        async with http, transport as (reading, self._writing), anyio.create_task_group() as tasks:
            tasks.start_soon(receive)
            yield
            tasks.cancel_scope.cancel()

    def _take(self, message: Json) -> None:
        """Queue a message from the server, and note what later requests must repeat in their headers."""
        match message.get("result"):
            case {"protocolVersion": str(version)}:
                self._agreed_version = version
            case {"tools": list(tools)}:
                self._schemas |= {tool.get("name"): tool.get("inputSchema") for tool in tools}
        self._received.put((messages.as_line(message), message.get("error", {}).get("code") in _NO_REPLY))

    def _headers(self, message: Json) -> dict[str, str]:
        if not (version := messages.version_of(message)):
            return {inbound.MCP_PROTOCOL_VERSION_HEADER: self._agreed_version} if self._agreed_version else {}
        method, params = message.get("method", ""), message["params"]
        headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: version, inbound.MCP_METHOD_HEADER: method}
        key = "taskId" if method.startswith("tasks/") else inbound.NAME_BEARING_METHODS.get(method)
        if isinstance(name := params.get(key), str):
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
        if method == messages.CALL:
            mirrored = inbound.x_mcp_header_map(self._schemas.get(params["name"]))
            headers |= inbound.mcp_param_headers(mirrored, params.get("arguments") or {})
        return headers
