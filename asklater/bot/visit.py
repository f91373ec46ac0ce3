"""One thing that a person did in Slack, and the ways to answer it."""

import json
import logging
from dataclasses import asdict, dataclass, field
from typing import Any

from slack_sdk import WebClient, WebhookClient

from asklater.blocks.frame import Frame, Origin, Surface
from asklater.blocks.kit import Json
from asklater.blocks.posts import Drawing
from asklater.blocks.replies import say
from asklater.bot.errands import Errands
from asklater.bot.home import publish_home
from asklater.bot.slack import FAULTS, TIMEOUT_SECONDS, Failure
from asklater.domain.answers import Person, Ref
from asklater.service.context import Context

log = logging.getLogger(__name__)


@dataclass
class Bot:
    context: Context
    client: WebClient
    errands: Errands = field(default_factory=Errands)
    team_id: str | None = None  # until Slack has said, everyone counts as an outsider


@dataclass(frozen=True)
class Place:
    """Where the person started. A modal's payloads don't say, so the modal carries this along."""

    surface: str = Surface.POST
    offset: int = 0
    channel: str | None = None
    thread_ts: str | None = None
    response_url: str | None = None

    @property
    def origin(self) -> Origin:
        return Origin(self.surface, self.offset)


class Visit:
    def __init__(self, bot: Bot, body: Json) -> None:
        self.bot, self.context, self.body = bot, bot.context, body
        # A click names its user in full. A command or an event gives only the id.
        user = body.get("user") or {
            "id": body.get("user_id") or body["event"]["user"],
            "team_id": body["team_id"],
        }
        team = user.get("team_id") or (body.get("team") or {}).get("id")
        self.person = Person(user["id"], outsider=bot.team_id is None or team != bot.team_id)
        self.action: Json = (body.get("actions") or [{}])[0]
        view = body.get("view") or {}
        self.modal: Json | None = view if view.get("type") == "modal" else None
        self.carried: Json = json.loads(view.get("private_metadata") or "{}")
        self.place = Place(**self.carried["place"]) if self.modal else self._place()

    def _place(self) -> Place:
        body = self.body
        origin = Origin.read(self.action["block_id"]) if self.action else Origin(Surface.ONE)
        thread_ts = (body.get("message") or body.get("container") or {}).get("thread_ts")
        # Once it has replies, a thread's first message names itself as its thread.
        in_thread = thread_ts != (body.get("message") or {}).get("ts")
        channel = (body.get("channel") or {}).get("id") or body.get("channel_id")
        url = body.get("response_url")
        return Place(origin.surface, origin.offset, channel, thread_ts if in_thread else None, url)

    @property
    def ref(self) -> Ref:
        """The packet that a button, a menu item or a form is about."""
        chosen = self.action.get("selected_option") or self.action
        return Ref.read(chosen.get("value") or self.carried.get("ref", ""))

    @property
    def inputs(self) -> dict[str, Json]:
        """What a form holds, by block id."""
        values = self.modal["state"]["values"] if self.modal else {}
        return {block_id: held["value"] for block_id, held in values.items() if "value" in held}

    @property
    def argument(self) -> int:
        return int(self.action["action_id"].split(":")[1])

    def frame(self, origin: Origin | None = None) -> Frame:
        return Frame(self.context.config, self.context.clock(), origin or self.place.origin)

    def tell(self, drawing: Drawing) -> None:
        """Say something that only this person sees."""
        self.bot.errands.run(lambda: self._tell(drawing))

    def _tell(self, drawing: Drawing) -> None:
        place = self.place
        if place.surface == Surface.HOME:
            # Home has no channel to say it in.
            publish_home(self.bot.context, self.bot.client, self.person, place.offset, above=drawing.blocks)
            return
        try:
            self.bot.client.chat_postEphemeral(
                channel=place.channel or self.person.id,
                user=self.person.id,
                thread_ts=place.thread_ts,
                text=drawing.text,
                blocks=drawing.blocks,
            )
        except FAULTS:
            # The bot needn't be in the channel where a command was typed.
            if not self.respond(drawing, replace=False):
                raise

    def respond(self, drawing: Drawing, *, replace: bool) -> bool:
        """Through the response URL, at once. Whether Slack took it."""
        if not self.place.response_url:
            return False
        hook = WebhookClient(self.place.response_url, timeout=TIMEOUT_SECONDS, retry_handlers=[])
        hook.proxy = self.bot.client.proxy
        reply = hook.send_dict(as_reply(drawing) | {"replace_original": replace})
        return reply.status_code == 200

    def with_memory(self, view: Json, **carried: Any) -> Json:
        return view | {"private_metadata": json.dumps({"place": asdict(self.place), **carried})}

    def show_modal(self, view: Json, **carried: Any) -> None:
        """Open it, or put it in place of the one that the person is in."""
        replaced = self.modal["id"] if self.modal else None
        self.bot.errands.run(lambda: self._show_modal(self.with_memory(view, **carried)), replaced)

    def _show_modal(self, view: Json) -> None:
        if self.modal:
            self.bot.client.views_update(view_id=self.modal["id"], view=view)
            return
        try:
            self.bot.client.views_open(trigger_id=self.body["trigger_id"], view=view)
        except FAULTS as error:
            # A trigger lasts three seconds, so only the person can try again.
            failure = Failure.of(error)
            log.warning("Slack didn't open a window for a reviewer: %s", failure)
            when = f" in {failure.retry_after} s" if failure.retry_after else ""
            self.tell(say(f"Slack didn't open that window. Please try again{when}."))


def as_reply(drawing: Drawing) -> Json:
    return {"response_type": "ephemeral", "text": drawing.text, "blocks": drawing.blocks}
