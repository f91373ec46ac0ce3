"""A server at a URL, through the MCP SDK's transport."""

import queue
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

import anyio
from anyio.from_thread import start_blocking_portal
from mcp import types
from mcp.client.streamable_http import streamable_http_client
from mcp.shared import inbound
from mcp.shared.message import ClientMessageMetadata, SessionMessage
from pydantic import ValidationError

from asklater.adapters.gateway import messages
from asklater.adapters.gateway.http_session import SessionKeeper
from asklater.adapters.gateway.messages import Json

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
        """Notes what later requests must repeat in their headers."""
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
