"""Sending to one person, by reply or on Home, with a fallback for whatever Slack refuses."""

import json
import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from slack_sdk import WebClient, WebhookClient
from slack_sdk.errors import SlackApiError, SlackClientError

from asklater.blocks import notices, replies
from asklater.blocks.card import WITHHELD, card_around, flattened
from asklater.blocks.digest import is_bulk_button
from asklater.blocks.frame import Frame, Origin, Surface
from asklater.blocks.kit import Json
from asklater.blocks.posts import Drawing
from asklater.blocks.queue import home, queue_page
from asklater.bot.bot import Bot
from asklater.bot.slack import FAULTS, TIMEOUT_SECONDS, Failure, at_most_every
from asklater.domain.answers import Person
from asklater.domain.view import View
from asklater.service.review import homes, queues
from asklater.service.transaction import Context

log = logging.getLogger(__name__)

T = TypeVar("T")


class Draft:
    """Blocks that are simplified until Slack takes them.

    A refused card loses its formatting. Refused again, it is withheld, buttons and all.
    """

    def __init__(self, blocks: Sequence[Json]) -> None:
        self._blocks = list(blocks)
        self._withheld: set[int] = set()
        self.plain: set[int] = set()  # the numbers of the packets whose cards were refused
        self.view: Json = {}  # for a modal, as Slack took it

    def send(self, call: Callable[[list[Json]], T]) -> T:
        while True:
            try:
                return call(self._blocks)
            except SlackApiError as error:
                failure, before = Failure.of(error), self._blocks
                if failure.refused_blocks:
                    self._simplify(failure.refused_blocks, may_withhold=True)
                elif failure.code == "invalid_blocks":
                    self._simplify(range(len(before)), may_withhold=False)
                if self._blocks == before:
                    raise
                log.warning("Slack refused a block, so its card goes in plainer form: %s", failure)

    def shown(self, drawn: Sequence[View]) -> list[View]:
        return [record for record in drawn if record.seq not in self._withheld]

    def _simplify(self, refused: Sequence[int], may_withhold: bool) -> None:
        blocks, done_from = list(self._blocks), len(self._blocks)
        # From the end, so that a card whose length changes moves none that is still to come.
        for index in sorted(refused, reverse=True):
            if index >= done_from or blocks[index]["type"] == "input":
                continue
            place, seqs = card_around(blocks, index)
            done_from, old = place.start, blocks[place]
            if (plainer := flattened(old)) != old:
                blocks[place] = plainer
            elif may_withhold:
                blocks[place] = [WITHHELD]
                self._withheld.update(seqs)
            if plainer != old or may_withhold:
                self.plain.update(seqs)
        # It could accept a card that nobody can read.
        self._blocks = [block for block in blocks if not (self._withheld and is_bulk_button(block))]


def update_modal(client: WebClient, view: Json, view_id: str, seen: str | None) -> Draft | None:
    """Replace a modal, unless its hash is no longer `seen`: a slow answer mustn't replace a newer one."""
    draft, update = Draft(view["blocks"]), partial(client.views_update, view_id=view_id, hash=seen)
    try:
        draft.view = draft.send(lambda blocks: update(view=view | {"blocks": blocks}))["view"]
    except FAULTS as error:
        if Failure.of(error).code not in ("hash_conflict", "not_found"):  # the second, if it was closed
            raise
        return None
    return draft


@dataclass(frozen=True)
class Place:
    """Where the person started. A modal's payloads don't say, so the modal carries this along."""

    surface: str = Surface.POST
    after: int = 0  # in `Review all`: the packet before this round
    channel: str | None = None
    thread_ts: str | None = None
    response_url: str | None = None
    steps: list[list[int]] = field(default_factory=list)  # in `Review all`: the packets of each card

    @classmethod
    def read(cls, carried: Json) -> "Place":
        """Read the place that a modal carried, ignoring any fields that another release added."""
        return cls(**{name: value for name, value in carried.items() if name in cls.__dataclass_fields__})

    @property
    def origin(self) -> Origin:
        return Origin(self.surface)


@dataclass(frozen=True)
class PrivateReply:
    client: WebClient
    user: str
    place: Place
    drawing: Drawing
    replaces: bool = False  # the view that the person clicked in

    def send(self) -> Sequence[View]:
        """Send the reply, and return the cards that Slack took. Raises the last failure if no way works."""
        ways: list[Callable[[list[Json]], object]] = [self._in_channel] if self.place.channel else []
        if self.place.response_url:
            # Only the URL can replace a view, or reach a channel that the bot isn't in. It knows no threads.
            ways.insert(
                len(ways) if self.place.surface == Surface.POST and not self.replaces else 0,
                self._by_response_url,
            )
        draft = Draft(self.drawing.blocks)
        for way in ways:
            try:
                draft.send(way)
            except FAULTS as error:
                log.warning("A reply to a reviewer takes another way: %s", Failure.of(error), exc_info=True)
            else:
                return draft.shown(self.drawing.shown)
        draft.send(self._directly)
        return draft.shown(self.drawing.shown)

    def _by_response_url(self, blocks: list[Json]) -> None:
        hook = WebhookClient(str(self.place.response_url), timeout=TIMEOUT_SECONDS, retry_handlers=[])
        hook.proxy = self.client.proxy
        body = {"response_type": "ephemeral", "text": self.drawing.text, "blocks": blocks}
        if (status := hook.send_dict(body | {"replace_original": self.replaces}).status_code) != 200:
            # A response URL doesn't say which block it refused. If it refused one, this raises and does.
            self.client.api_call("blocks.validate", data={"blocks": json.dumps(blocks)})
            raise ResponseUrlError(f"HTTP {status} from the response URL")

    def _in_channel(self, blocks: list[Json]) -> None:
        self.client.chat_postEphemeral(
            channel=str(self.place.channel),
            user=self.user,
            thread_ts=self.place.thread_ts,
            text=self.drawing.text,
            blocks=blocks,
        )

    def _directly(self, blocks: list[Json]) -> None:
        self.client.chat_postMessage(
            channel=self.user, text=self.drawing.text, blocks=blocks, unfurl_links=False, unfurl_media=False
        )


class ResponseUrlError(SlackClientError):
    pass


# This leaves most of Slack's hundred a minute for people's own clicks.
_REFRESH_SECONDS = 1.5
# So that a slow, older drawing doesn't land after a newer one.
_one_at_a_time: dict[str, threading.Lock] = defaultdict(threading.Lock)


def draw_queue(
    context: Context, person: Person, at: int, frame: Frame, above: Sequence[Json] = ()
) -> Drawing:
    """Draw the page of a person's queue that has this packet, or the first, under any pauses."""
    if (page := queues.page_at(context, person, at)) is None:
        return replies.say(replies.NOT_A_REVIEWER)
    return queue_page(page, frame, [*above, *notices.holding(queues.pauses_for(context, person), frame)])


def publish_home(bot: Bot, person: Person, at: int, above: Sequence[Json] = (), in_use: bool = True) -> None:
    """Draw a person's Home. Without `in_use` nobody may be looking, so its card doesn't count as shown."""
    context, client, frame = bot.context, bot.client, bot.frame(Origin(Surface.HOME))
    with _one_at_a_time[person.id]:
        queue = draw_queue(context, person, at, frame, above)
        shown = [each.seq for each in queue.shown]
        recent = [each for each in queues.recent_decisions(context, person) if each.seq not in shown]
        view = home(queue.blocks, recent, frame)
        remember = partial(homes.remember, context, person.id, queue.shown, in_use=in_use)
        draft = Draft(view["blocks"])
        try:
            draft.send(lambda blocks: client.views_publish(user_id=person.id, view=view | {"blocks": blocks}))
        except FAULTS as error:
            # A limited Home stays outdated. A refused one mustn't be tried for ever ahead of the others.
            if not Failure.of(error).retry_after:
                remember()
            raise
        remember()
    if in_use:
        queues.note_shown(context, draft.shown(queue.shown), context.clock())


def refresh_homes(bot: Bot) -> None:
    for reviewer, at in list(homes.outdated(bot.context, still=True).items())[:1]:
        # Only the workspace's own members have its apps' Homes.
        refresh = partial(publish_home, bot, Person(reviewer), at, in_use=False)
        at_most_every(_REFRESH_SECONDS, "views.publish", bot.context, refresh)
