"""The transport over HTTP, with a key. Nothing is ever `queued`: a message is stored, or the call raises."""

import asyncio
import json
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urlencode, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3
from pydantic import BaseModel

from asklater.client.errors import Unreachable
from asklater.client.steps import Exchange, Request, Sleep, Steps
from asklater.client.transports.base import Connections, Listener, Transport, read_status
from asklater.domain.errors import AsklaterError, SetupError
from asklater.domain.keys import may_claim, name_in
from asklater.domain.status import State, Status
from asklater.domain.text import one_line

_POSTED = {"packet": "packets", "task": "tasks", "note": "notes", "effect": "effects", "status": "statuses"}
_TRIES_WHEN_LIMITED = 5
_WAIT_SECONDS = 25  # shorter than most proxies allow
_MOST_AT_ONCE = 32


class Reply(NamedTuple):
    code: int
    body: dict[str, Any]


class HttpTransport(Transport):
    polls_less = 10

    def __init__(self, url: str, api_key: str) -> None:
        try:
            parts = urlsplit(url)
            is_sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_sound = False
        if not is_sound or set(url) & set("@?# ") or not url.isascii():
            raise SetupError(
                "With ASKLATER_API_KEY, set ASKLATER_URL to the API's address: https://HOST:PORT."
            )
        if not (name := name_in(api_key)):
            raise SetupError(
                "With ASKLATER_URL, set ASKLATER_API_KEY to a whole key from `asklater keys add`."
            )
        self._url, self._name, self.key_name = url.rstrip("/"), name, name
        self._pool, self._pid = _pool_for(self._url), os.getpid()
        self._headers = {
            "Authorization": f"Bearer {api_key}",
            "Content-Type": "application/json",
            "User-Agent": "asklater",
        }

    def connect(self) -> Connections:
        return self

    def connect_async(self) -> Connections:
        return _OnThreads(self)

    def listener(self) -> Listener:
        return _Follower(self)

    def signed(self, message: object) -> object:
        fields = message.model_dump(exclude_unset=True) if isinstance(message, BaseModel) else message
        if not (isinstance(fields, Mapping) and isinstance(name := fields.get("raised_by"), str)):
            return message
        return message if may_claim(self._name, name) else {**fields, "raised_by": f"{self._name}/{name}"}

    def exchange_for(self, kind: str, message: bytes) -> Exchange:
        if kind in _POSTED:
            return Request("POST", f"/v1/{_POSTED[kind]}", message)
        fields = {name: value for name, value in json.loads(message).items() if value is not None}
        if kind == "withdraw":
            return Request("DELETE", _path_of(str(fields.get("id"))))
        return Request("GET", f"/v1/{kind}?{urlencode(fields, errors='replace')}")

    def make(self, exchange: Exchange) -> Steps[Reply]:
        for _ in range(_TRIES_WHEN_LIMITED):
            if (reply := (yield exchange)).code != HTTPStatus.TOO_MANY_REQUESTS:
                break
            yield Sleep(1)
        return self._understood(reply)

    def receipt(self, made: Reply, seconds: float) -> Steps[Status | None]:
        yield from ()
        body = made.body
        if made.code >= HTTPStatus.BAD_REQUEST:
            body = {name: body[name] for name in body.keys() - {"type", "title", "detail"}} | {
                "status": State.INVALID
            }
        return read_status(json.dumps(body), self._not_ours)

    def status(self, packet_id: str) -> Steps[Status | None]:
        reply = yield from self.make(Request("GET", _path_of(packet_id)))
        return None if reply.code >= HTTPStatus.BAD_REQUEST else (yield from self.receipt(reply, 0))

    def fetch(self, exchange: Request) -> dict[str, Any]:
        """Make a request once, on this thread, and return its body. No caller's input may be at fault."""
        reply = self._understood(self.execute(exchange))
        if reply.code >= HTTPStatus.BAD_REQUEST:
            raise AsklaterError(f"asklater refused {exchange.path}: {reply.body.get('detail')}")
        return reply.body

    def execute(self, exchange: Request) -> Reply:
        try:
            try:
                response = self._send(exchange)
            except urllib3.exceptions.ProtocolError:
                # The server may have closed a kept connection just now. Every request is safe to repeat.
                response = self._send(exchange)
            is_json = response.headers.get("Content-Type", "").partition(";")[0].endswith("json")
            body = json.loads(response.data) if is_json else {}
            return Reply(response.status, body if isinstance(body, dict) else {})
        except (urllib3.exceptions.HTTPError, ValueError) as error:
            cause = one_line(str(error.__cause__ or error), 200)
            if "CERTIFICATE_VERIFY_FAILED" in cause:
                advice = "For a private authority, set SSL_CERT_FILE."
                raise SetupError(
                    f"{self._url} has a certificate that can't be trusted ({cause}). {advice}"
                ) from None
            raise Unreachable(
                f"asklater at {self._url} can't be reached ({cause}). Check ASKLATER_URL, and `serve --api`."
            ) from None

    def close(self) -> None:
        """Do nothing, since all of a client's drivers share the transport's connections."""

    def release(self) -> None:
        self._pool.clear()

    def _send(self, exchange: Request) -> urllib3.BaseHTTPResponse:
        if self._pid != os.getpid():  # a forked child mustn't share its parent's sockets
            self._pool, self._pid = _pool_for(self._url), os.getpid()
        return self._pool.urlopen(
            exchange.method,
            self._url + exchange.path,
            body=exchange.body,
            headers=self._headers,
            timeout=exchange.seconds,
            retries=False,
            redirect=False,  # it would take the key elsewhere
        )

    def _understood(self, reply: Reply) -> Reply:
        """Return a reply that is a success, or a refusal that names a field. Raise for any other."""
        detail = one_line(str(reply.body.get("detail", "")), 300)
        if reply.code == HTTPStatus.TOO_MANY_REQUESTS or reply.code >= HTTPStatus.INTERNAL_SERVER_ERROR:
            raise Unreachable(f"asklater at {self._url} answered {reply.code}. {detail}".strip())
        if reply.code == HTTPStatus.UNAUTHORIZED:
            raise SetupError(
                f"{self._url} refused the key {self._name}. It is revoked, or another service's."
            )
        if not (reply.body if reply.code < HTTPStatus.MULTIPLE_CHOICES else reply.body.get("errors")):
            raise SetupError(f"{self._not_ours} It answered {reply.code}.")
        return reply

    @property
    def _not_ours(self) -> str:
        return f"{self._url} isn't asklater's API, or redirects. Check ASKLATER_URL."


def _pool_for(url: str) -> urllib3.PoolManager:
    """Connections that are kept between requests, through the environment's proxy if it has one."""
    target = urlsplit(url)
    if not (proxy := getproxies().get(target.scheme)) or proxy_bypass(target.netloc):
        return urllib3.PoolManager(maxsize=_MOST_AT_ONCE)
    login = urllib3.util.parse_url(proxy := proxy if "://" in proxy else f"http://{proxy}").auth
    headers = urllib3.make_headers(proxy_basic_auth=login and unquote(login))
    return urllib3.ProxyManager(proxy, proxy_headers=headers, maxsize=_MOST_AT_ONCE)


def _path_of(packet_id: str) -> str:
    # No packet has an empty id, and no route has an empty name. An id of dots mustn't read as a folder.
    return "/v1/packets/" + quote(packet_id or "\0", safe="", errors="replace").replace(".", "%2E")


class _OnThreads:
    """HTTP for asyncio. No request waits for a person, so a few threads serve any number of tasks."""

    def __init__(self, transport: HttpTransport) -> None:
        self._transport, self._threads = transport, ThreadPoolExecutor(_MOST_AT_ONCE, "asklater-http")

    async def execute(self, exchange: Request) -> Reply:
        return await asyncio.wrap_future(self._threads.submit(self._transport.execute, exchange))

    async def close(self) -> None:
        self._threads.shutdown(wait=False)


class _Follower(Listener):
    """The listener over HTTP, with one long poll for all waiters."""

    def __init__(self, transport: HttpTransport) -> None:
        super().__init__()
        self._transport = transport

    def _listen(self) -> bool:
        try:
            page = self._transport.fetch(Request("GET", "/v1/decisions?after=now"))
            self._wake(self._wanted())  # a decision may have come before this cursor
            while self._wanted() and not self.closed.is_set():
                path = "/v1/decisions?" + urlencode({"after": page["cursor"], "wait": _WAIT_SECONDS})
                page = self._transport.fetch(Request("GET", path, seconds=_WAIT_SECONDS + Request.seconds))
                self._wake(each["id"] for each in page["decisions"])
        except (AsklaterError, KeyError):
            return False
        return True
