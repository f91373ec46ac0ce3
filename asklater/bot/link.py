"""Signing in to Slack and opening the socket."""

import logging

from slack_bolt.adapter.socket_mode import SocketModeHandler

from asklater.bot.app import LISTENER_THREADS, build_app
from asklater.bot.groups import refresh_groups
from asklater.bot.slack import BAD_TOKEN, FAULTS, Failure
from asklater.bot.visit import Bot
from asklater.domain.errors import SetupError

log = logging.getLogger(__name__)

_APP_TOKEN_ADVICE = "Create an app-level token with connections:write on the app's Basic Information page."


class Link:
    """Once the socket has been open, the SDK keeps it so."""

    def __init__(self, bot: Bot, app_token: str) -> None:
        self._bot = bot
        self._handler = SocketModeHandler(
            build_app(bot), app_token, web_client=bot.client, concurrency=LISTENER_THREADS, ping_interval=5
        )
        self._handler.client.proxy = bot.client.proxy
        # The SDK recurses once for each read, so with its 1 KB many clicks at once would overflow the stack.
        self._handler.client.receive_buffer_size = 2**17
        self.has_signed_in = self._was_up = False

    @property
    def is_up(self) -> bool:
        """Whether clicks can arrive. A firewall can refuse the socket while the Web API works."""
        return self.has_signed_in and self._handler.client.is_connected()

    def report_changes(self) -> None:
        if self.has_signed_in and self.is_up != self._was_up:
            self._report()

    def _report(self) -> None:
        self._was_up = self.is_up
        if self._was_up:
            log.info("Connected to Slack.")
        else:
            log.warning(
                "The socket to Slack is closed, so posts wait. If this lasts, allow outgoing WebSockets."
            )

    def connect(self) -> None:
        """A refused token is the operator's to fix. An outage is only logged: call this again later."""
        if self.has_signed_in:
            return
        variable, advice = "SLACK_BOT_TOKEN", ""
        try:
            self._bot.team_id = self._bot.client.auth_test()["team_id"]
            refresh_groups(self._bot.context, self._bot.client)
            variable, advice = "SLACK_APP_TOKEN", _APP_TOKEN_ADVICE
            socket = self._handler.client
            socket.wss_uri = self._bot.client.apps_connections_open(app_token=socket.app_token)["url"]
            socket.connect()
        except FAULTS as error:
            failure = Failure.of(error)
            if failure.code in (*BAD_TOKEN, "missing_scope"):
                why = f"{failure.code}. {advice}" if advice else failure
                raise SetupError(f"Slack refused {variable}: {why}") from None
            log.warning("Can't reach Slack yet: %s. Agents are served meanwhile.", failure)
            return
        self.has_signed_in = True
        self._report()

    def close(self) -> None:
        # The SDK's reader would otherwise finish a one-second wait for a message.
        self._handler.client.closed = True
        self._handler.client.message_queue.put(None)
        self._handler.close()  # type: ignore[no-untyped-call]
