"""What a person does, turned into the payloads that Slack sends. The page and the driver both come here."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from asklater.sandbox import chat, views
from asklater.sandbox.delivery import SocketMode, post
from asklater.sandbox.model import (
    APP_ID,
    BOT_USER_ID,
    TEAM_ID,
    Ack,
    ApiError,
    InputRefused,
    Json,
    Message,
    NoAck,
    View,
)
from asklater.sandbox.reading import controls, with_ids
from asklater.sandbox.views import fields, refusals, reported, state
from asklater.sandbox.workspace import ResponseUrl, Trigger, Workspace

COMMAND = "/escalations"
DOMAIN = "asklater-sandbox"


class Interactions:
    def __init__(self, space: Workspace, sockets: SocketMode) -> None:
        self._space = space
        self._sockets = sockets

    async def click(
        self, user: str, surface: Message | View, element: Json, option: Any, values: Json
    ) -> Ack:
        return await self._deliver("interactive", self.click_payload(user, surface, element, option, values))

    async def send_together(self, clicks: Sequence[Json]) -> list[Ack]:
        return await asyncio.gather(*(self._deliver("interactive", payload) for payload in clicks))

    def click_payload(
        self, user: str, surface: Message | View, element: Json, option: Any, values: Json
    ) -> Json:
        with self._space.lock:
            payload = self._interactive("block_actions", user)
            payload["actions"] = [self._action(surface, element, option)]
            if isinstance(surface, View):
                payload["container"] = {"type": "view", "view_id": surface.id}
                payload["view"] = views.view_json(replace(surface, typed=surface.typed | values))
            else:
                payload |= self._from_message(user, surface)
        return payload

    async def command(self, user: str, text: str, channel: str | None) -> Ack:
        space = self._space
        with space.lock:
            if "commands" not in space.scopes:
                raise ValueError(f"{COMMAND} doesn't exist without the commands scope.")
            if not (channel := channel or next(iter(space.channels), None)):
                raise ValueError("A command is typed in a channel, and there is none.")
            payload = {
                "command": COMMAND,
                "text": text,
                "user_id": user,
                "user_name": space.user(user).name,
                "team_id": space.user(user).team_id,
                "team_domain": DOMAIN,
                "channel_id": channel,
                "channel_name": self._channel_name(channel),
                "api_app_id": APP_ID,
                "is_enterprise_install": "false",
                "response_url": self._response_url(user, channel, None),
                "trigger_id": self._trigger(user),
            }
        ack = await self._deliver("slash_commands", payload)
        if ack.payload.get("text") or ack.payload.get("blocks"):
            with self._answering():
                chat.reply(space, user, channel, ack.payload)
        return ack

    async def submit(self, user: str, values: Json) -> Ack:
        space = self._space
        with space.changing():
            view = self._modal(user)
            if "submit" not in view.raw:
                raise ValueError("This modal has no submit button.")
            if unknown := values.keys() - {block["block_id"] for block, _ in fields(view.blocks)}:
                raise ValueError(f"This modal has no inputs with the block ids {sorted(unknown)}.")
            typed = view.typed | values
            view = replace(view, typed=typed, errors=refusals(view.blocks, typed))
            payload = self._interactive("view_submission", user)
            payload |= {"view": views.view_json(view), "response_urls": []}
            views.store(space, view)
        if view.errors:
            raise InputRefused(view.errors)
        ack = await self._deliver("interactive", payload)
        with self._answering():
            views.answer_submission(space, user, view.id, ack.payload)
        return ack

    async def close_modal(self, user: str, everything: bool) -> None:
        with self._space.changing():
            view, stack = self._modal(user), self._space.stacks[user]
            everything = everything or view.raw.get("clear_on_close", False)
            closed = stack[0] if everything else view
            del stack[stack.index(closed) :]
            payload = self._interactive("view_closed", user)
            payload |= {"view": views.view_json(closed), "is_cleared": everything}
            del payload["trigger_id"]
        if closed.raw.get("notify_on_close"):
            await self._deliver("interactive", payload)

    async def open_home(self, user: str) -> Ack:
        space = self._space
        with space.lock:
            event: Json = {"type": "app_home_opened", "user": user, "channel": f"D{user}", "tab": "home"}
            event["event_ts"] = space.new_ts()
            if home := space.home(user):
                event["view"] = views.view_json(home)
        payload = {
            "type": "event_callback",
            "team_id": TEAM_ID,
            "api_app_id": APP_ID,
            "event": event,
            "event_id": space.new_id("Ev"),
            "event_time": int(space.now()),
            "authorizations": [
                {"team_id": TEAM_ID, "user_id": BOT_USER_ID, "is_bot": True, "is_enterprise_install": False}
            ],
        }
        return await self._deliver("events_api", payload)

    async def _deliver(self, kind: str, payload: Json) -> Ack:
        if url := self._space.request_url:
            return await post(self._space, url, kind, payload)
        return await self._sockets.deliver(kind, payload)

    def _interactive(self, kind: str, id: str) -> Json:
        user, grid = self._space.user(id), self._space.enterprise_id
        return {
            "type": kind,
            "user": {"id": id, "username": user.name, "name": user.name, "team_id": user.team_id},
            # These two are the installation's, whoever clicks.
            "team": {"id": TEAM_ID, "domain": DOMAIN} | ({"enterprise_id": grid} if grid else {}),
            "enterprise": {"id": grid, "name": DOMAIN} if grid else None,
            "api_app_id": APP_ID,
            "is_enterprise_install": False,
            "trigger_id": self._trigger(id),
        }

    def _action(self, surface: Message | View, element: Json, option: Any) -> Json:
        blocks, shown = with_ids(surface.blocks), controls(surface)
        places = [(block["block_id"], each["action_id"]) for block in blocks for each in controls([block])]
        # Equal elements can sit in different blocks, so the very object is looked for first.
        found = [i for i, e in enumerate(shown) if e is element] or [
            i for i, e in enumerate(shown) if e == element
        ]
        if not found:
            raise ValueError("That element isn't on this surface. Pass the copy that it came from.")
        block_id, action_id = places[found[0]]
        action = {"block_id": block_id, "action_id": action_id, "action_ts": self._space.new_ts()}
        if element["type"] == "button":
            return action | {
                key: element[key] for key in ("type", "text", "value", "style") if key in element
            }
        if option is None:
            raise ValueError(f"A click on a {element['type']} needs an option.")
        return action | reported(element, option)

    def _from_message(self, user: str, message: Message) -> Json:
        container = {"type": "message", "message_ts": message.ts, "channel_id": message.channel}
        found: Json = {
            "container": {**container, "is_ephemeral": bool(message.only_for)},
            "channel": {"id": message.channel, "name": self._channel_name(message.channel)},
            "state": state(message.blocks, {}),
            "response_url": self._response_url(user, message.channel, message),
        }
        if message.thread_ts:
            found["container"]["thread_ts"] = message.thread_ts
        return found if message.only_for else found | {"message": chat.message_json(self._space, message)}

    def _channel_name(self, id: str) -> str:
        return self._space.channels[id].name if id in self._space.channels else "directmessage"

    def _modal(self, user: str) -> View:
        if view := self._space.modal(user):
            return view
        raise ValueError(f"{user} has no modal open.")

    def _trigger(self, user: str) -> str:
        id = self._space.new_id("trigger")
        self._space.triggers[id] = Trigger(user, self._space.now())
        return id

    def _response_url(self, user: str, channel: str, source: Message | None) -> str:
        key = self._space.new_id("R")
        self._space.response_urls[key] = ResponseUrl(user, channel, source, self._space.now())
        return f"{self._space.url}respond/{key}"

    @contextmanager
    def _answering(self) -> Iterator[None]:
        """Raise NoAck for an acknowledgement that Slack refuses. Slack itself tells only the person."""
        try:
            with self._space.changing():
                yield
        except ApiError as error:
            raise NoAck(f"The app's answer was refused: {error.code} {error.details or ''}") from None
