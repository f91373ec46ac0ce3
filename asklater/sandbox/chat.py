"""Messages: `chat.*`, `conversations.*`, replies to commands and clicks, and whom they notify."""

from dataclasses import replace
from decimal import Decimal

from asklater.sandbox.limits import problems, text_size
from asklater.sandbox.model import APP_ID, BOT_ID, BOT_USER_ID, TEAM_ID, ApiError, Channel, Json, Message
from asklater.sandbox.reading import with_ids
from asklater.sandbox.workspace import Workspace

_BROADCASTS = ("here", "channel", "everyone")


def notified_by(space: Workspace, message: Message) -> set[str]:
    channel = space.channels[message.channel]
    if channel.partner:
        return {channel.partner}
    people = set(space.followers.get((message.channel, message.thread_ts or ""), ()))
    for name in space.pings(message):
        if name not in _BROADCASTS:
            people.update(space.groups.get(name, []) if name.startswith("S") else [name])
        elif not message.thread_ts:
            people.update(space.users.keys() - (space.away if name == "here" else set()))
    return people - channel.absent


MAX_UPDATE_BYTES = 4000
RESPONSE_URL_USES = 5
RESPONSE_URL_SECONDS = 30 * 60


def post_message(space: Workspace, params: Json) -> Json:
    channel = _writable(space, destination(space, params))
    message = space.post(channel, thread_ts=_thread(space, channel, params), **_content(space, params))
    space.notifications[channel, message.ts] = notified_by(space, message)
    return {"channel": channel, "ts": message.ts, "message": message_json(space, message)}


def post_ephemeral(space: Workspace, params: Json) -> Json:
    channel = _writable(space, destination(space, params))
    if not params.get("user"):
        raise ApiError("user_not_found")
    if params["user"] in space.channels[channel].absent:
        raise ApiError("user_not_in_channel")
    thread_ts = _thread(space, channel, params)
    message = space.post(channel, thread_ts=thread_ts, only_for=params["user"], **_content(space, params))
    return {"message_ts": message.ts}


def update(space: Workspace, params: Json) -> Json:
    old = space.posts.get((_writable(space, params.get("channel", "")), params.get("ts", "")))
    if old is None or old.only_for:
        raise ApiError("message_not_found")
    content = _content(space, params)
    if len(content["text"].encode(errors="replace")) > MAX_UPDATE_BYTES:
        raise ApiError("msg_too_long")
    new = space.store(replace(old, **content))
    return {"channel": new.channel, "ts": new.ts, "text": new.text, "message": message_json(space, new)}


def history(space: Workspace, params: Json) -> Json:
    found = [m for m in space.messages(_readable(space, params)) if not m.thread_ts]
    return _page(space, found[::-1], params)


def replies(space: Workspace, params: Json) -> Json:
    ts = params.get("ts", "")
    found = [m for m in space.messages(_readable(space, params)) if ts in (m.ts, m.thread_ts)]
    if not found:
        raise ApiError("thread_not_found")
    return _page(space, found, params, always=ts)


def members(space: Workspace, params: Json) -> Json:
    channel = _joined(space, params.get("channel", ""))
    space.require({"G": "groups:read", "D": "im:read"}.get(channel.id[0], "channels:read"))
    if not space.users:
        # Any id can act as a member here, and with none named there is no list to give.
        raise ApiError("fetch_members_failed")
    people = [BOT_USER_ID, *sorted(set(space.users).union(*space.groups.values()) - channel.absent)]
    start = int(params.get("cursor") or 0)
    end = start + min(int(params.get("limit") or 100), space.page_size)
    return {
        "members": people[start:end],
        "response_metadata": {"next_cursor": str(end) if end < len(people) else ""},
    }


def respond(space: Workspace, key: str, params: Json) -> Json:
    """Handle a POST to a `response_url`."""
    url = space.response_urls.get(key)
    if url is None or space.now() - url.issued > RESPONSE_URL_SECONDS:
        raise ApiError("expired_url")
    if url.uses >= RESPONSE_URL_USES:
        raise ApiError("used_url")
    url.uses += 1
    # An app that doesn't say gets the worse outcome: its reply replaces the message that was clicked.
    if url.source and (params.get("delete_original") or params.get("replace_original", True)):
        old = space.posts.get((url.channel, url.source.ts))
        if old is None:
            raise ApiError("message_not_found")
        if params.get("delete_original"):
            space.delete_message(old.channel, old.ts)
        else:
            space.store(replace(old, **_content(space, params)))
    else:
        reply(space, url.user, url.channel, params)
    return {}


def reply(space: Workspace, user: str, channel: str, params: Json) -> None:
    """Answer a person. This works where the bot is no member, and is private unless it says otherwise."""
    only_for = None if params.get("response_type") == "in_channel" else user
    space.post(
        channel, thread_ts=_thread(space, channel, params), only_for=only_for, **_content(space, params)
    )


def destination(space: Workspace, params: Json) -> str:
    """The channel id for an id, a name, or a user id (their direct messages with the bot)."""
    wanted = str(params.get("channel", ""))
    if wanted in space.users or wanted.startswith(("U", "W")):
        if not space.messages_tab:
            raise ApiError("messages_tab_disabled")
        direct = Channel(f"D{wanted}", "directmessage", partner=wanted)
        return space.channels.setdefault(direct.id, direct).id
    # Reports differ on whether a name finds a private channel, so here it doesn't.
    public = (each for each in space.channels.values() if not each.id.startswith("G"))
    return next((each.id for each in public if each.name == wanted.removeprefix("#")), wanted)


def message_json(space: Workspace, message: Message, all_metadata: bool = True) -> Json:
    found: Json = {"type": "message", "ts": message.ts, "text": message.text}
    found |= {"user": BOT_USER_ID, "bot_id": BOT_ID, "app_id": APP_ID, "team": TEAM_ID}
    if message.blocks:
        found["blocks"] = with_ids(message.blocks)
    if message.metadata:
        found["metadata"] = (
            message.metadata if all_metadata else {"event_type": message.metadata["event_type"]}
        )
    if message.thread_ts:
        found["thread_ts"] = message.thread_ts
    elif count := sum(m.thread_ts == message.ts for m in space.messages(message.channel)):
        found |= {"thread_ts": message.ts, "reply_count": count}
    return found


def check_blocks(space: Workspace, blocks: list[Json]) -> None:
    if found := problems(blocks, max_text=None) or space.refusals(blocks):
        raise ApiError("invalid_blocks", errors=found, response_metadata={"messages": found})
    if text_size(blocks) > space.max_message_text:
        raise ApiError("msg_blocks_too_long")


def _content(space: Workspace, params: Json) -> Json:
    text, blocks = str(params.get("text") or ""), params.get("blocks") or []
    if not text and not blocks:
        raise ApiError("no_text")
    check_blocks(space, blocks)
    link_names = is_true(params.get("link_names")) or params.get("parse") == "full"
    content = {"text": text, "blocks": blocks, "link_names": link_names}
    match params.get("metadata"):
        case None:
            return content  # an update keeps the old metadata
        case {"event_type": str(), "event_payload": dict()} as metadata:
            return content | {"metadata": metadata}
    raise ApiError("invalid_metadata_format")


def is_true(value: object) -> bool:
    return value in (True, "1", "true")


def _joined(space: Workspace, id: str) -> Channel:
    channel = space.channels.get(id)
    if channel is None or (id.startswith("G") and not channel.member):
        raise ApiError("channel_not_found")
    if not channel.member:
        raise ApiError("not_in_channel")
    return channel


def _writable(space: Workspace, id: str) -> str:
    if _joined(space, id).archived:
        raise ApiError("is_archived")
    return id


def _readable(space: Workspace, params: Json) -> str:
    id = _joined(space, params.get("channel", "")).id
    space.require({"G": "groups:history", "D": "im:history"}.get(id[0], "channels:history"))
    return id


def _thread(space: Workspace, channel: str, params: Json) -> str | None:
    """The thread that `thread_ts` names. If there is none, the message lands in the channel."""
    if ts := params.get("thread_ts"):
        return next((m.thread_ts or m.ts for m in space.messages(channel) if ts in (m.ts, m.thread_ts)), None)
    return None


def _page(space: Workspace, found: list[Message], params: Json, always: str | None = None) -> Json:
    try:
        oldest, latest = Decimal(str(params.get("oldest") or 0)), Decimal(str(params.get("latest") or "inf"))
        limit = min(max(int(params.get("limit") or 100), 1), 999)
    except (ArithmeticError, ValueError):
        raise ApiError("invalid_arguments") from None
    edges = (oldest, latest) if is_true(params.get("inclusive")) else ()
    found = [m for m in found if oldest < Decimal(m.ts) < latest or Decimal(m.ts) in edges or m.ts == always]
    cursors = [f"next_ts:{m.ts}" for m in found]
    if params.get("cursor") and params["cursor"] not in cursors:
        raise ApiError("invalid_cursor")
    start = cursors.index(params["cursor"]) if params.get("cursor") else 0
    end = start + min(limit, space.page_size)
    all_metadata = is_true(params.get("include_all_metadata"))
    return {
        "messages": [message_json(space, m, all_metadata) for m in found[start:end]],
        "has_more": end < len(found),
        "response_metadata": {"next_cursor": cursors[end] if end < len(found) else ""},
    }
