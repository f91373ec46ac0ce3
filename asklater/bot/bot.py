"""What the listeners and the delivery share."""

from collections.abc import Sequence

from asklater.blocks.frame import Frame, MenuItem, Origin
from asklater.bot.background_calls import BackgroundCalls
from asklater.bot.people import People
from asklater.bot.slack import SlackClient
from asklater.service.context import Context


class Bot:
    def __init__(self, context: Context, client: SlackClient, menu: Sequence[MenuItem]) -> None:
        self.context, self.client, self._menu = context, client, menu
        self.background, self.people = BackgroundCalls(), People(client)

    def frame(self, origin: Origin) -> Frame:
        return Frame(self.context.config, self.context.clock(), self._menu, origin)
