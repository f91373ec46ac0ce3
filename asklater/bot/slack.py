"""The client for Slack's Web API: its shared rates, and what its failures mean."""

import ipaddress
import math
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from http.client import HTTPException
from time import monotonic
from typing import Any
from urllib.parse import urlsplit
from urllib.request import install_opener, proxy_bypass

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.web import SlackResponse

from asklater.service import outside
from asklater.service.transaction import Context
from asklater.storage import rate_limits

TIMEOUT_SECONDS = 10
FAULTS = (SlackClientError, OSError, HTTPException)

_REINSTALL = "Copy the Bot User OAuth Token from the app's OAuth & Permissions page into SLACK_BOT_TOKEN."
ADVICE = {
    "not_in_channel": "Invite the bot: type /invite @asklater in the channel.",
    "channel_not_found": (
        "Check the channel in the config. If it is private, give its id, not its name, "
        "and type /invite @asklater there."
    ),
    "is_archived": "Unarchive the channel, or name another in the config.",
    "missing_scope": "Give the app the scopes in `asklater init --print manifest`, and install it again.",
    "messages_tab_disabled": "For direct messages, turn on Messages Tab on the app's App Home page.",
    "no_such_subteam": "Check the user group's id in the config.",
    "plan_upgrade_required": "User groups need a paid plan; list members' ids instead.",
}
BAD_TOKEN = ("invalid_auth", "not_authed", "token_revoked", "account_inactive", "not_allowed_token_type")
ADVICE |= dict.fromkeys(BAD_TOKEN, _REINSTALL)
ADVICE |= {
    f"restricted_action{how}": "A workspace setting keeps the bot from posting there; ask an admin."
    for how in ("", "_read_only_channel", "_thread_only_channel")
}
_MAY_HAVE_WORKED = ("fatal_error", "internal_error", "request_timeout", "service_unavailable")
# As in "[json-pointer:/view/blocks/3/text]", or in the bare pointer that `blocks.validate` may give.
_BLOCK_POINTER = re.compile(r"(?:/blocks|'pointer': ')/(\d+)")
# The outbox and the chores keep their pauses in the database. A reply must work without one.
_REPLIES = ("views.open", "views.update", "views.publish", "chat.postEphemeral")


class SlackClient(WebClient):
    """A Web API client that refuses a method while its Retry-After lasts, as Slack would."""

    def __init__(self, token: str, api_url: str) -> None:
        # The SDK's own retry would send a digest twice after a dropped connection.
        super().__init__(token, base_url=api_url, timeout=TIMEOUT_SECONDS, retry_handlers=[])
        self._pauses: dict[str, float] = {}
        self.failures: Counter[str] = Counter()  # by Slack's error code, for the metrics
        self.scopes: set[str] = set()  # as Slack's latest reply named them

    def lacks(self, scope: str) -> bool:
        """Whether the app is known to lack a scope. It has only those of the manifest it was made from."""
        return bool(self.scopes) and scope not in self.scopes

    def api_call(self, api_method: str, **arguments: Any) -> SlackResponse:
        if (left := self._pauses.get(api_method, -math.inf) - monotonic()) > 0:
            refusal = SlackResponse(
                client=self,
                http_verb="POST",
                api_url=api_method,
                req_args={},
                data={"ok": False, "error": "ratelimited"},
                headers={"Retry-After": str(math.ceil(left))},
                status_code=429,
            )
            refusal.validate()  # type: ignore[no-untyped-call]
        try:
            reply = super().api_call(api_method, **arguments)
        except FAULTS as error:
            failure = Failure.of(error)
            self.failures[failure.code] += 1
            if api_method in _REPLIES and failure.retry_after:
                self._pauses[api_method] = monotonic() + failure.retry_after
            raise
        # The app-level token has scopes of its own.
        if api_method != "apps.connections.open" and (scopes := _header(reply, "x-oauth-scopes")):
            self.scopes = set(scopes.replace(",", " ").split())
        return reply


def _header(reply: SlackResponse, name: str) -> str:
    return next((str(value) for key, value in reply.headers.items() if key.lower() == name), "")


def web_client(token: str, api_url: str) -> SlackClient:
    client = SlackClient(token, api_url)
    install_opener(outside.opener())  # the SDK calls `urlopen`, unless it has a proxy
    # The SDK takes HTTPS_PROXY and ignores NO_PROXY.
    host = urlsplit(api_url).hostname or ""
    if proxy_bypass(host) or _is_loopback(host):
        client.proxy = None
    return client


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class Failure:
    code: str
    may_have_worked: bool = False
    retry_after: int | None = None
    reasons: tuple[str, ...] = ()  # what Slack found wrong with the request

    @property
    def refused_blocks(self) -> list[int]:
        return sorted({int(index) for reason in self.reasons for index in _BLOCK_POINTER.findall(reason)})

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        if not isinstance(error, SlackApiError):
            return cls(f"no answer ({type(getattr(error, 'reason', error)).__name__})", may_have_worked=True)
        # A reply that isn't JSON comes as a plain dict.
        status = getattr(error.response, "status_code", 500)
        data = body if isinstance(body := getattr(error.response, "data", None), dict) else {}
        code = str(data.get("error", ""))
        if status == 429 or code in ("ratelimited", "rate_limited"):
            wait = _header(error.response, "retry-after")
            return cls("ratelimited", retry_after=int(wait) if wait.isdecimal() else 30)
        if status >= 500 or not code.isidentifier():
            return cls(f"HTTP {status}", may_have_worked=True)
        reasons = (data.get("response_metadata") or {}).get("messages") or data.get("errors") or []
        return cls(code, may_have_worked=code in _MAY_HAVE_WORKED, reasons=tuple(map(str, reasons)))

    def __str__(self) -> str:
        said = f"{self.code}. {ADVICE[self.code]}" if self.code in ADVICE else self.code
        return f"{said} ({'; '.join(self.reasons[:5])})" if self.reasons else said


def at_most_every(seconds: float, name: str, context: Context, call: Callable[[], object]) -> None:
    with context.database.read() as db:
        if name in rate_limits.closed(db, context.clock()):
            return
    with context.database.write() as db:
        if name in rate_limits.closed(db, now := context.clock()):
            return
        rate_limits.close(db, name, now + timedelta(seconds=seconds))
    try:
        call()
    except SlackApiError as error:
        if (pause := Failure.of(error).retry_after) is None:
            raise
        with context.database.write() as db:
            rate_limits.close(db, name, context.clock() + timedelta(seconds=pause))
