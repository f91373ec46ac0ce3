"""The ways to tell one person something. Where one fails, the next is tried."""

import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from slack_sdk import WebClient, WebhookClient
from slack_sdk.errors import SlackClientError

from asklater.blocks.frame import Origin, Surface
from asklater.blocks.kit import Json
from asklater.blocks.posts import Drawing
from asklater.bot.delivery.refusals import Draft
from asklater.bot.slack import FAULTS, TIMEOUT_SECONDS, Failure
from asklater.domain.view import View

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Place:
    """Where the person started. A modal's payloads don't say, so the modal carries this along."""

    surface: str = Surface.POST
    after: int = 0
    channel: str | None = None
    thread_ts: str | None = None
    response_url: str | None = None
    steps: list[list[int]] = field(default_factory=list)  # in `Review all`: the packets of each card

    @classmethod
    def read(cls, carried: Json) -> "Place":
        """A form may have been opened by another release."""
        return cls(**{name: value for name, value in carried.items() if name in cls.__dataclass_fields__})

    @property
    def origin(self) -> Origin:
        return Origin(self.surface, self.after)


@dataclass(frozen=True)
class PrivateReply:
    client: WebClient
    user: str
    place: Place
    drawing: Drawing
    replaces: bool = False  # the view that the person clicked in

    def send(self) -> Sequence[View]:
        """Returns the cards that Slack took. Raises the last failure if no way works."""
        ways: list[Callable[[list[Json]], object]] = [self._in_channel] if self.place.channel else []
        if self.place.response_url:
            # Only the URL can replace a view, or reach a channel that the bot isn't in. It knows no threads.
            ways.insert(len(ways) if self.place.surface == Surface.POST else 0, self._by_response_url)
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
