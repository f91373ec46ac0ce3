"""Doctor's checks of Slack and its sockets. None of them posts anything."""

import asyncio
import json
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Literal

import aiohttp
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from sqlalchemy.exc import DBAPIError

from asklater.blocks.card import card
from asklater.blocks.frame import Frame
from asklater.bot.connection import warning
from asklater.bot.controls import MENU
from asklater.bot.people import missing_from
from asklater.bot.slack import ADVICE, BAD_TOKEN, FAULTS, TIMEOUT_SECONDS, Failure, SlackClient, web_client
from asklater.domain.config import Config
from asklater.domain.config_values import ANYONE, DIRECT
from asklater.domain.errors import AsklaterError, SetupError
from asklater.domain.judge import History, on_silence
from asklater.domain.packet import Packet
from asklater.domain.record import Record
from asklater.domain.risk import assess
from asklater.domain.times import utc_now
from asklater.domain.view import View, view_of
from asklater.runtime.preflight import required
from asklater.runtime.settings import Settings
from asklater.service.reviewers import groups_in, is_group
from asklater.storage import uptimes
from asklater.storage.database import Database, sqlite_file
from asklater.storage.migrations import versions


@dataclass(frozen=True)
class Check:
    """The result of one check. The names are public: `asklater doctor --json` prints them."""

    check: str
    state: Literal["ok", "warning", "failed", "skipped"]
    message: str


_NEEDED_SCOPES = {"chat:write", "commands", "channels:history", "groups:history", "usergroups:read"}
_DIRECT_SCOPE = "im:history"
SCOPES = _NEEDED_SCOPES | {"channels:read", "groups:read", "users:read", _DIRECT_SCOPE}

_NEW_APP_TOKEN = "Create an app-level token with connections:write on the app's Basic Information page."
_TRY_AGAIN = "Try again, and check the network, HTTPS_PROXY and SLACK_API_URL."


def channels_in(config: Config) -> list[str]:
    routes = config.all_routes.values()
    return sorted({channel for route in routes for channel in (route.channel, route.channel_for("backup"))})


def check_slack(settings: Settings, config: Config | None, channel_ids: dict[str, str]) -> Iterator[Check]:
    client = web_client("", settings.slack_api_url)

    def sign_in() -> str:
        [client.token] = required(settings, "slack_bot_token")
        reply = client.auth_test()
        return f"Signed in to {reply['team']} as {reply['user']}."

    yield (signed_in := _attempt("bot token", sign_in))
    yield _check_way_in(settings, client)
    if signed_in.state != "ok":
        yield Check("scopes, channels, groups, card", "skipped", "These need a bot token that works.")
        return
    yield _check_scopes(client.scopes)
    if config is None:
        yield Check("channels, groups, card", "skipped", "These need a valid config.")
        return
    for channel in channels_in(config):
        if channel == DIRECT:
            yield _check_direct(client, _named_reviewers(config, channel))
            continue
        channel_id = channel_ids.get(channel) if channel[0] == "#" else channel
        yield _check_channel(client, channel, channel_id, _named_reviewers(config, channel))
    for group in sorted(groups_in(config)):
        yield _attempt(f"group {group}", partial(_read_group, client, group))
    advice = "Slack refuses a card that asklater draws. Upgrade asklater, or report this."
    yield _attempt("card", partial(_validate_card, client, config), {"invalid_blocks": advice})


def _attempt(check: str, act: Callable[[], str], advice: dict[str, str] | None = None) -> Check:
    try:
        return Check(check, "ok", act())
    except SetupError as error:
        return Check(check, "failed", str(error).splitlines()[0])
    except (*FAULTS, ValueError) as error:
        code = Failure.of(error).code
        return Check(check, "failed", f"{code}. {(ADVICE | (advice or {})).get(code, _TRY_AGAIN)}")


def _check_way_in(settings: Settings, client: WebClient) -> Check:
    if settings.slack_signing_secret and not settings.slack_app_token:
        return Check("signing secret", "ok", "Set, for HTTP mode. Only a request from Slack can try it.")

    trouble = None

    def ask_for_a_socket() -> str:
        nonlocal trouble
        [token] = required(settings, "slack_app_token")
        trouble = socket_trouble(settings, client.apps_connections_open(app_token=token)["url"], client.proxy)
        return "Slack offers a socket."

    refusals = (*BAD_TOKEN, "missing_scope")
    found = _attempt("app token", ask_for_a_socket, dict.fromkeys(refusals, _NEW_APP_TOKEN))
    return replace(found, state="warning", message=trouble) if trouble else found


def _check_scopes(granted: set[str]) -> Check:
    if not granted:
        return Check(
            "scopes",
            "skipped",
            "Slack's reply named none. Compare the app's with `asklater init --print manifest`.",
        )
    if missing := sorted(_NEEDED_SCOPES - granted):
        return Check("scopes", "failed", f"Missing {', '.join(missing)}. {ADVICE['missing_scope']}")
    if missing := sorted(SCOPES - granted - {_DIRECT_SCOPE}):
        message = (
            f"Missing {', '.join(missing)}, which tell who is in a channel and who is a colleague. "
            "Update the app from `asklater init --print manifest`, and install it again."
        )
        return Check("scopes", "warning", message)
    return Check("scopes", "ok", "The app has all those in `asklater init --print manifest`.")


def _named_reviewers(config: Config, channel: str) -> set[str]:
    listed = (
        name for route in config.all_routes.values() if route.channel == channel for name in route.reviewers
    )
    return {name for name in listed if name != ANYONE and not is_group(name)}


def _check_channel(client: WebClient, channel: str, channel_id: str | None, reviewers: set[str]) -> Check:
    if channel_id is None:
        message = (
            "The app's scopes can't look up a name. Put the channel's id in the config, "
            "or run this again after the first post there."
        )
        return Check(f"channel {channel}", "skipped", message)

    def read_history() -> str:
        # Slack gives a bot the history only of channels that it is in.
        client.conversations_history(channel=channel_id, limit=1)
        return "The bot is a member."

    found = _attempt(f"channel {channel}", read_history)
    with suppress(*FAULTS):  # a missing scope has its own finding
        if found.state == "ok" and reviewers and (absent := missing_from(client, channel_id, reviewers)):
            message = f"Mentions don't reach {', '.join(absent)}. Invite them to the channel."
            return replace(found, state="warning", message=message)
    return found


def _check_direct(client: SlackClient, reviewers: set[str]) -> Check:
    def look_up() -> str:
        for person in [] if client.lacks("users:read") else sorted(reviewers):
            try:
                profile = client.users_info(user=person)["user"]
            except SlackApiError as error:
                if Failure.of(error).code != "user_not_found":
                    raise
                profile = None
            if not profile or profile.get("deleted") or profile.get("is_bot"):
                raise SetupError(
                    f"{person} is no active member, so gets no digest. Check the id in the config."
                )
        return "They need the app's Messages tab, which only a post can try: run `asklater digest`."

    found = _attempt("direct messages", look_up)
    if found.state == "ok" and client.lacks(_DIRECT_SCOPE):
        message = (
            f"Missing {_DIRECT_SCOPE}, so a digest may repeat after a lost reply. Update the app from "
            "`asklater init --print manifest`, which also turns on the Messages tab that they need, "
            "and install it again."
        )
        return replace(found, state="warning", message=message)
    return found


def _read_group(client: WebClient, group: str) -> str:
    if not (members := client.usergroups_users_list(usergroup=group)["users"]):
        raise SetupError("It has no members. Add some in Slack, or name other reviewers in the config.")
    return f"Members: {len(members)}."


def _validate_card(client: WebClient, config: Config) -> str:
    now = utc_now()
    blocks = card(sample_view(config, now), Frame(config, now, MENU))
    client.api_call("blocks.validate", data={"blocks": json.dumps(blocks)})
    return "Slack accepts a sample card."


def socket_trouble(settings: Settings, url: str, proxy: str | None) -> str | None:
    if (own := _replicas(settings)) is None:
        return None
    try:
        others = asyncio.run(_count_sockets(url, proxy)) - 1
    except (aiohttp.ClientError, OSError, TypeError, ValueError) as error:
        return (
            f"Slack offers a socket, but it didn't open ({type(error).__name__}). Allow outgoing WebSockets."
        )
    return warning(others, max(own, _replicas(settings) or 0))


async def _count_sockets(url: str, proxy: str | None) -> int:
    """Return Slack's count of sockets. This one closes at the greeting, since a click on it would fail."""
    async with (
        asyncio.timeout(TIMEOUT_SECONDS),
        aiohttp.ClientSession() as session,
        session.ws_connect(url, proxy=proxy) as socket,
    ):
        return int((await socket.receive_json()).get("num_connections", 1))


def _replicas(settings: Settings) -> int | None:
    """Count the listening replicas, or None where the database can't say, which its own check reports."""
    try:
        if (file := sqlite_file(settings.database)) and not file.exists():
            return 0
        with closing(Database(settings.database, read_only=True)) as database, database.read() as db:
            current, newest = versions(db)
            return uptimes.count_listening(db, utc_now()) if current == newest else None if current else 0
    except (AsklaterError, DBAPIError, OSError):
        return None


_PACKET = {
    "id": "sample",
    "task_id": "SAMPLE-1",
    "raised_by": "doctor",
    "question": "Drop the unused table?",
    "context": "Nothing has read it for a year:\n```SELECT max(read_at) FROM old_orders```",
    "options": [
        {"key": "drop", "description": "Drop it", "consequence": "Its rows are gone"},
        {"key": "keep", "description": "Keep it", "consequence": "Backups stay large"},
    ],
    "recommendation": {"option_key": "drop", "confidence": "high", "reason": "It has no readers"},
    "safe_option_key": "keep",
    "already_tried": ["Searched the code for its name"],
    "blast_radius": "One table",
    "reversible": False,
    "timeout": "P1D",
    "default_action": "abort_branch",
    "action": {"tool": "drop_table", "params": {"name": "old_orders"}, "option_key": "drop"},
}


def sample_view(config: Config, now: datetime) -> View:
    packet = Packet.model_validate(_PACKET)
    record = Record.new(0, packet, json.dumps(_PACKET), "sample", assess(packet, config), now, config)
    record.review.escalated = True
    return view_of(record, config, on_silence(record, config, History()))
