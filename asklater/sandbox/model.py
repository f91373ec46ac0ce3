"""What the sandbox holds. Records are replaced, never changed, so a copy stays as it was seen."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

Json = dict[str, Any]

TEAM_ID = "T0SANDBOX"
APP_ID = "A0SANDBOX"
BOT_ID = "B0SANDBOX"
BOT_USER_ID = "U0ASKLATER"
BOT_NAME = "asklater"

FIRST_SCOPES = frozenset({"chat:write", "commands", "channels:history", "groups:history", "usergroups:read"})
SCOPES = FIRST_SCOPES | {"channels:read", "groups:read", "users:read", "im:history"}


@dataclass(frozen=True)
class Channel:
    id: str
    name: str
    member: bool = True
    archived: bool = False
    absent: frozenset[str] = frozenset()  # everyone else is a member
    partner: str | None = None  # in the bot's direct messages: the person


@dataclass(frozen=True)
class User:
    id: str
    name: str
    team_id: str = TEAM_ID
    enterprise_id: str | None = None


@dataclass(frozen=True)
class Message:
    channel: str
    ts: str
    thread_ts: str | None = None
    text: str = ""
    blocks: list[Json] = field(default_factory=list)
    metadata: Json | None = None
    only_for: str | None = None  # the reader of an ephemeral message
    link_names: bool = False


@dataclass(frozen=True)
class View:
    id: str
    hash: str
    raw: Json
    root_id: str
    previous_id: str | None = None
    errors: dict[str, str] = field(default_factory=dict)
    typed: Json = field(default_factory=dict)  # what the person has entered, by block id

    @property
    def blocks(self) -> list[Json]:
        return list(self.raw["blocks"])


class Call(NamedTuple):
    method: str
    params: Json
    error: str | None


class Ack(NamedTuple):
    payload: Json
    seconds: float


class NoAck(TimeoutError):
    """The app didn't acknowledge in time, or its acknowledgement was one that Slack refuses."""


class InputRefused(ValueError):
    """Slack's own form check stopped a submission before it reached the app."""


class ApiError(Exception):
    """A Web API call that ends in `"ok": false`."""

    def __init__(self, code: str, **details: Any) -> None:
        super().__init__(code)
        self.code = code
        self.details = details


class RateLimited(ApiError):
    def __init__(self, retry_after: int) -> None:
        super().__init__("ratelimited")
        self.retry_after = retry_after
