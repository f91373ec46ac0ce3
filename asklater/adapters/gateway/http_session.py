"""The HTTP client under the MCP SDK's transport, which outlives the server's session."""

import json
from http import HTTPStatus
from typing import Any

import anyio
import httpx2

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
    """The protocol says 404. Many servers say 400, and name the session."""
    if _SESSION not in response.request.headers:
        return False
    if response.status_code not in (HTTPStatus.NOT_FOUND, HTTPStatus.BAD_REQUEST):
        return False
    return b"session" in (await response.aread()).lower() or response.status_code == HTTPStatus.NOT_FOUND


def _refusal(request: httpx2.Request, message: Json, why: str) -> httpx2.Response:
    body = json.dumps(messages.error(message, messages.TURNED_AWAY, why))
    return httpx2.Response(200, headers={"content-type": "application/json"}, content=body, request=request)
