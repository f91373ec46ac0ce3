"""One thing that a person did in Slack, and the ways to answer it."""

import html
import json
import logging
from dataclasses import asdict
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from asklater.blocks import review_all
from asklater.blocks.frame import Frame, Origin, Surface
from asklater.blocks.kit import Json, modal
from asklater.blocks.modals import NOTE
from asklater.blocks.posts import Drawing
from asklater.blocks.replies import say
from asklater.bot.bot import Bot, Task
from asklater.bot.private_replies import Draft, Place, PrivateReply, update_modal
from asklater.bot.slack import FAULTS, Failure
from asklater.domain.answers import Answer, Person, Ref, Result, as_note
from asklater.domain.view import View
from asklater.service.review import decisions, queues
from asklater.service.views import viewed
from asklater.storage.uptimes import LONGEST_PAUSE

log = logging.getLogger(__name__)


def refs_in(body: Json) -> list[Ref]:
    """The packets that a click or a form is about. One button can accept several."""
    action = (body.get("actions") or [{}])[0]
    carried = json.loads((body.get("view") or {}).get("private_metadata") or "{}")
    value = (action.get("selected_option") or action).get("value") or carried.get("ref", "")
    return [ref for ref in map(Ref.read, value.split()) if ref.seq]


def with_memory(view: Json, place: Place, **carried: Any) -> Json:
    memory = {"place": asdict(place), **carried}
    return view | {"private_metadata": json.dumps(memory, separators=(",", ":"))}


class Interaction:
    def __init__(self, bot: Bot, body: Json) -> None:
        self.bot, self.context, self.body = bot, bot.context, body
        # A click names its user in full. A command or an event gives only the id.
        user = body.get("user") or {
            "id": body.get("user_id") or body["event"]["user"],
            "team_id": body["team_id"],
        }
        self.user: str = user["id"]
        self._team = user.get("team_id") or (body.get("team") or {}).get("id")
        self.action: Json = (body.get("actions") or [{}])[0]
        view = body.get("view") or {}
        self.modal: Json | None = view if view.get("type") == "modal" else None
        self.carried: Json = json.loads(view.get("private_metadata") or "{}")
        self.place = Place.read(self.carried["place"]) if self.modal else self._place()

        tap = (
            self.action.get("action_id"),
            self.action.get("selected_option"),
            self.action.get("value"),
            view.get("hash"),
        )
        self.is_a_second_tap = bot.repeats(self.user, tap)

    def _place(self) -> Place:
        body = self.body
        origin = Origin.read(self.action["block_id"]) if self.action else Origin(Surface.ONE)
        thread_ts = (body.get("message") or body.get("container") or {}).get("thread_ts")
        # Once it has replies, a thread's first message names itself as its thread.
        in_thread = thread_ts != (body.get("message") or {}).get("ts")
        channel = (body.get("channel") or {}).get("id") or body.get("channel_id")
        url = body.get("response_url")
        return Place(origin.surface, 0, channel, thread_ts if in_thread else None, url)

    @cached_property
    def person(self) -> Person:
        return self.bot.people.acting(self.user, self._team)

    @property
    def value(self) -> str:
        return str((self.action.get("selected_option") or self.action)["value"])

    @cached_property
    def refs(self) -> list[Ref]:
        """The packets that a button, a menu item or a form is about."""
        return refs_in(self.body) or [Ref(0, "")]

    @property
    def ref(self) -> Ref:
        return self.refs[0]

    @property
    def is_in_review(self) -> bool:
        """Whether the person acted in `Review all` itself, and not in a view on top of it."""
        return self.modal is not None and self.modal["callback_id"] == review_all.CALLBACK

    @property
    def made_at(self) -> datetime:
        """When the person acted. A form doesn't say, so it gets the longest delay short of an outage."""
        stamp = self.action.get("action_ts")
        return datetime.fromtimestamp(float(stamp), UTC) if stamp else self.context.clock() - LONGEST_PAUSE

    def look(self, target: Ref | str | None = None) -> Result[View]:
        return viewed(self.context, [decisions.look(self.context, target or self.ref, self.person)])[0]

    def decide(self, answer: Answer) -> Result:
        return decisions.decide(self.context, self.ref, self.person, answer, made_at=self.made_at)

    @property
    def inputs(self) -> dict[str, Json]:
        """What a form holds, by block id."""
        values = self.modal["state"]["values"] if self.modal else {}
        return {block_id: held["value"] for block_id, held in values.items() if "value" in held}

    def text(self, block_id: str) -> str:
        """Return what was typed or selected in a block."""
        held = self.inputs.get(block_id, {})
        return str((held.get("selected_option") or held).get("value") or "")

    @property
    def note(self) -> str:
        return as_note(self.text(NOTE))

    @property
    def argument(self) -> int:
        return int(self.action["action_id"].split(":")[1])

    def frame(self, origin: Origin | None = None) -> Frame:
        return self.bot.frame(origin or self.place.origin)

    def tell(self, drawing: Drawing) -> None:
        """Say something that only this person sees. It follows the acknowledgement, which must stay small."""
        if self.action and self.place.surface in (Surface.HOME, Surface.REVIEW):
            # There is no channel to say it in, and the top of a long page is out of sight.
            self.show_modal(modal("asklater", drawing.blocks))
        elif self.action:
            # A new message can scroll the channel.
            self.bot.background.run_when_still(lambda: self.reply(drawing))
        else:
            self.bot.background.run(lambda: self.reply(drawing))

    def redraw(self, task: Task) -> None:
        """Schedule a task that changes the view that the person started from."""
        place, container = self.place, self.body.get("container") or {}
        view = "" if place.surface == Surface.HOME else container.get("message_ts") or place.response_url
        view = self.modal["root_view_id"] if self.modal and place.surface == Surface.REVIEW else view
        self.bot.background.run_when_still(task, f"{self.user} {place.surface} {view}")

    def reply(self, drawing: Drawing, *, replace: bool = False) -> None:
        """Send a private reply at once. Its cards count as shown when Slack has taken them."""
        shown = PrivateReply(self.bot.client, self.user, self.place, drawing, replace).send()
        queues.note_shown(self.context, shown, self.context.clock())

    def show_modal(self, view: Json, **carried: Any) -> None:
        """Open a modal: on top of `Review all`, and in place of any other modal."""
        replaced = self.modal["id"] if self.modal and not self.is_in_review else None
        if self.is_in_review and self.is_a_second_tap:
            return  # or the same view would lie on top twice
        self.bot.background.run(
            lambda: self.send_modal(with_memory(view, self.place, **carried), replaced), replaced
        )

    def send_modal(self, view: Json, replaced: str | None) -> Draft | None:
        """Open or replace a modal at once. Returns None if it didn't open."""
        client, draft = self.bot.client, Draft(view["blocks"])
        if replaced:
            seen = self.modal["hash"] if self.modal and self.modal["id"] == replaced else None
            return update_modal(client, view, replaced, seen)
        try:
            trigger, opening = self.body["trigger_id"], client.views_push if self.modal else client.views_open
            draft.view = draft.send(
                lambda blocks: opening(trigger_id=trigger, view=view | {"blocks": blocks})
            )["view"]
        except FAULTS as error:
            # A trigger lasts three seconds, so only the person can try again.
            failure = Failure.of(error)
            log.warning("Slack didn't open a window for a reviewer: %s", failure, exc_info=True)
            when = f" in {failure.retry_after} s" if failure.retry_after else ""
            self.reply(say(f"Slack didn't open that window. Please try again{when}."))
            return None
        return draft


# Phones curl quotes, and a name copied from a message may come as code.
_QUOTES = "\"'`“”‘’"


def spellings(typed: str) -> list[str]:
    """Return the typed text as it came, and then without Slack's escapes and any quotes around it."""
    return list(dict.fromkeys([typed, html.unescape(typed).strip(_QUOTES)]))
