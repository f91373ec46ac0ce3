"""The state of the one workspace, shared by the server's thread and its callers."""

import itertools
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, TypeVar

from asklater.sandbox.limits import MAX_MESSAGE_TEXT
from asklater.sandbox.model import (
    FIRST_SCOPES,
    SCOPES,
    TEAM_ID,
    ApiError,
    Call,
    Channel,
    Json,
    Message,
    User,
    View,
)
from asklater.sandbox.reading import mentions, text_of

T = TypeVar("T")


@dataclass
class Trigger:
    user: str
    issued: float
    used: bool = False


@dataclass
class ResponseUrl:
    user: str
    channel: str
    source: Message | None
    issued: float
    uses: int = 0


@dataclass
class Fault:
    method: str
    how: str
    times: int | None


class Workspace:
    team_id = TEAM_ID

    def __init__(self, clock: Callable[[], datetime]) -> None:
        self.bot_token = "xoxb-sandbox"
        self.app_token = "xapp-sandbox"
        self.signing_secret = "sandbox-signing-secret"
        self.request_url: str | None = None  # once set, payloads go there as signed requests, not to a socket
        self.last_request: tuple[bytes, dict[str, str]] | None = None  # its body and headers
        self.scopes = set(SCOPES)
        self.messages_tab = True  # without it, the app can't send direct messages
        self.enterprise_id: str | None = None  # set where the workspace is one of an Enterprise Grid's
        self.revoked_tokens: set[str] = set()
        self.refused_blocks: list[tuple[str, str | None]] = []
        self.max_message_text = MAX_MESSAGE_TEXT
        self.page_size = 999  # lower it to make a reader of history follow cursors
        self.rate_limits = True
        self.retry_after = 1  # the seconds that an injected 429 asks for
        self.ack_timeout = 3.0
        self.url = ""  # known once the server listens
        self.connections = 0
        self.stalled = 0
        self.calls: list[Call] = []
        self.channels: dict[str, Channel] = {}
        self.users: dict[str, User] = {}
        self.away: set[str] = set()  # those whom @here passes over
        self.followers: dict[tuple[str, str], set[str]] = {}  # by channel and thread
        self.notifications: dict[tuple[str, str], set[str]] = {}  # by channel and message
        self.groups: dict[str, list[str]] = {}
        self.group_names: dict[str, str] = {}
        self.posts: dict[tuple[str, str], Message] = {}  # ephemeral ones too
        self.stacks: dict[str, list[View]] = {}
        self.homes: dict[str, View] = {}
        self.triggers: dict[str, Trigger] = {}
        self.response_urls: dict[str, ResponseUrl] = {}
        self.tickets: set[str] = set()
        self.faults: list[Fault] = []
        self.watchers: set[Callable[[], object]] = set()
        self.lock = threading.Condition()
        self._clock = clock
        self._version = 0
        self._last_micros = 0
        self._serial = itertools.count(1)

    def add_channel(self, id: str, name: str, member: bool = True) -> None:
        """Add a channel, or change whether the bot is in it. An id that starts with G is private."""
        with self.changing():
            self.channels[id] = Channel(id, name.removeprefix("#"), member)

    def add_user(
        self, id: str, name: str, team_id: str | None = None, enterprise_id: str | None = None
    ) -> None:
        """Add a user, who is in every channel until they `leave`. Grid colleagues share `enterprise_id`."""
        with self.changing():
            enterprise_id = enterprise_id or (None if team_id else self.enterprise_id)
            self.users[id] = User(id, name, team_id or TEAM_ID, enterprise_id)

    def leave(self, channel: str, *users: str) -> None:
        with self.changing():
            old = self.channels[channel]
            self.channels[channel] = replace(old, absent=old.absent.union(users))

    def join(self, channel: str, *users: str) -> None:
        with self.changing():
            old = self.channels[channel]
            self.channels[channel] = replace(old, absent=old.absent.difference(users))

    def follow(self, user: str, thread: Message) -> None:
        """Make a user follow a thread. Nobody does otherwise, so an app can't come to rely on it."""
        with self.changing():
            self.followers.setdefault((thread.channel, thread.ts), set()).add(user)

    def use_first_manifest(self) -> None:
        """Be an app made from asklater's first manifest: five scopes, and no Messages tab."""
        with self.changing():
            self.scopes, self.messages_tab = set(FIRST_SCOPES), False

    def revoke(self, token: str) -> None:
        with self.changing():
            self.revoked_tokens.add(token)

    def refuse_block(self, containing: str, kind: str | None = "rich_text") -> None:
        """Until `heal`, refuse each block of this type (None for any) that shows this text, anywhere."""
        with self.changing():
            self.refused_blocks.append((containing, kind))

    def refusals(self, blocks: list[Json], at: str = "/blocks") -> list[str]:
        """The reasons for `refuse_block`, in the form that Slack gives them."""
        return [
            f"[ERROR] failed to match all allowed schemas [json-pointer:{at}/{index}]"
            for index, block in enumerate(blocks)
            if any(
                kind in (None, block["type"]) and text in text_of(block) for text, kind in self.refused_blocks
            )
        ]

    def set_group(self, id: str, members: Iterable[str], name: str | None = None) -> None:
        with self.changing():
            self.groups[id] = list(members)
            self.group_names[id] = name or self.group_names.get(id, id)

    def archive(self, channel: str) -> None:
        with self.changing():
            self.channels[channel] = replace(self.channels[channel], archived=True)

    def unarchive(self, channel: str) -> None:
        with self.changing():
            self.channels[channel] = replace(self.channels[channel], archived=False)

    def delete_message(self, channel: str, ts: str) -> None:
        with self.changing():
            del self.posts[channel, ts]

    def fail(self, method: str, how: str, times: int | None = 1) -> None:
        """Break the next calls of a method, of "response_url", or of "*" for all.

        `how` is a Slack error code, "429", "500", "drop" (close without acting), "lose_reply" (act,
        then close) or "stall" (hang until `heal`). With `times=None` the fault lasts until `heal`.
        """
        with self.changing():
            self.faults.append(Fault(method, how, times))

    def messages(self, channel: str | None = None) -> list[Message]:
        """Posted messages, thread replies included, oldest first."""
        with self.lock:
            return [m for m in self.posts.values() if not m.only_for and channel in (None, m.channel)]

    def direct_messages(self, user: str) -> list[Message]:
        return self.messages(f"D{user}")

    def notified(self, message: Message) -> set[str]:
        """The people who were notified when this was posted."""
        with self.lock:
            return set(self.notifications.get((message.channel, message.ts), ()))

    def ephemerals(self, user: str) -> list[Message]:
        with self.lock:
            return [m for m in self.posts.values() if m.only_for == user]

    def modal(self, user: str) -> View | None:
        with self.lock:
            return stack[-1] if (stack := self.stacks.get(user)) else None

    def home(self, user: str) -> View | None:
        with self.lock:
            return self.homes.get(user)

    def pings(self, message: Message) -> set[str]:
        """Whom this mentions: user ids, user group ids, "here", "channel" or "everyone"."""
        with self.lock:
            return mentions(message, self.users.values())

    def wait_for(self, predicate: Callable[[], T | None], timeout: float = 10) -> T:
        deadline = time.monotonic() + timeout
        while True:
            seen = self._version
            if result := predicate():
                return result
            if time.monotonic() >= deadline:
                recent = [(call.method, call.error) for call in self.calls[-5:]]
                raise TimeoutError(f"Still not true after {timeout} s. The last calls were {recent}")
            with self.lock:
                if seen == self._version:
                    self.lock.wait(0.05)  # the predicate may also read things outside the sandbox

    @contextmanager
    def changing(self) -> Iterator[None]:
        with self.lock:
            try:
                yield
            finally:
                self._version += 1
                self.lock.notify_all()
                for watcher in self.watchers:
                    watcher()

    def now(self) -> float:
        return self._clock().timestamp()

    def new_id(self, prefix: str) -> str:
        return f"{prefix}{next(self._serial):08d}"

    def new_ts(self) -> str:
        """Return a message timestamp that is unique and rising, even while the clock stands still."""
        self._last_micros = max(self._last_micros + 1, round(self.now() * 1_000_000))
        return "{}.{:06d}".format(*divmod(self._last_micros, 1_000_000))

    def require(self, scope: str) -> None:
        if scope not in self.scopes:
            raise ApiError("missing_scope", needed=scope, provided=",".join(sorted(self.scopes)))

    def user(self, id: str) -> User:
        return self.users.get(id) or User(id, id)

    def post(self, channel: str, **content: Any) -> Message:
        return self.store(Message(channel, self.new_ts(), **content))

    def store(self, message: Message) -> Message:
        self.posts[message.channel, message.ts] = message
        return message

    def take_fault(self, method: str) -> str | None:
        with self.lock:
            for fault in self.faults:
                if fault.method in (method, "*") and fault.times != 0:
                    fault.times = None if fault.times is None else fault.times - 1
                    return fault.how
        return None
