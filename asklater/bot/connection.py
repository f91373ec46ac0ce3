"""Signing in to Slack, opening the socket, and noticing another installation on the same token."""

import json
import logging
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

from slack_bolt.adapter.socket_mode import SocketModeHandler

from asklater.blocks.kit import Json
from asklater.bot.app import LISTENER_THREADS, build_app
from asklater.bot.bot import Bot
from asklater.bot.interaction import refs_in
from asklater.bot.people import refresh_channels, refresh_groups
from asklater.bot.slack import BAD_TOKEN, FAULTS, Failure
from asklater.domain.errors import SetupError
from asklater.service.transaction import Context
from asklater.storage import uptimes

log = logging.getLogger(__name__)


MOST_SOCKETS = 10


def warning(sockets: int, own: int) -> str | None:
    if sockets >= MOST_SOCKETS:
        return (
            f"This app has {sockets} open connections, and Slack allows {MOST_SOCKETS}, dead ones included. "
            "A replica needs a spare one to reconnect. Run fewer, or use `serve --http`."
        )
    if sockets <= own:
        return None
    return (
        f"This app token has more open connections ({sockets}) than this installation has replicas ({own}). "
        "Unless a replica has just died, another installation shares SLACK_APP_TOKEN and takes some of "
        "the clicks. Give each installation a Slack app of its own."
    )


class SharedTokenWatch:
    """A watch for another installation on the token, by Slack's count of sockets against known replicas."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._before_first_socket: int | None = None
        self._unchecked: tuple[int, int, datetime] | None = None

    def before_connecting(self) -> None:
        self._before_first_socket = self._replicas()

    def hear(self, client: object, message: Json, raw: str | None) -> None:
        if message.get("type") != "hello":
            return
        known, self._before_first_socket = self._before_first_socket, None
        if (sockets := message.get("num_connections", 1)) > 1:
            # The new socket is one more, even in a refresh, which closes the old one afterwards.
            own = 1 + (self._replicas() if known is None else known)
            self._unchecked = (sockets, own, self._context.clock())

    def check(self) -> None:
        """Warn of extra sockets, once replicas that started at the same moment have had time to appear."""
        if self._unchecked and self._context.clock() - self._unchecked[2] >= uptimes.LONGEST_PAUSE:
            (sockets, own, _), self._unchecked = self._unchecked, None
            if said := warning(sockets, max(own, self._replicas())):
                log.warning(said)

    def _replicas(self) -> int:
        with self._context.database.read() as db:
            return uptimes.count_listening(db, self._context.clock())


_PONG_SECONDS, _PONG_POLL_SECONDS = 1.5, 0.03
_APP_TOKEN_ADVICE = "Create an app-level token with connections:write on the app's Basic Information page."


class Connection:
    """The way that clicks arrive. Either way, Slack must first say which workspace the bot is in."""

    def __init__(self, bot: Bot) -> None:
        self._bot = bot
        self.has_signed_in = self.is_stopping = self._was_up = False

    @property
    def is_up(self) -> bool:
        """Whether clicks can arrive."""
        return self.has_signed_in

    def probe(self) -> bool:
        """Whether every click made before this call has arrived."""
        # After a freeze, those that queued up need a moment to be read.
        time.sleep(_PONG_POLL_SECONDS)
        return self.is_up and not self.is_stopping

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
        """Sign in to Slack and connect.

        A refused token is the operator's to fix. An outage is only logged: call this again later.
        """
        if self.has_signed_in:
            return
        try:
            with _checking("SLACK_BOT_TOKEN"):
                signed_in, people = self._bot.client.auth_test(), self._bot.people
                people.team_id, people.enterprise_id = signed_in["team_id"], signed_in.get("enterprise_id")
                refresh_groups(self._bot.context, self._bot.client)
                refresh_channels(self._bot.context, self._bot.client)
            if self.is_stopping:
                return
            self._open()
        except FAULTS as error:
            log.warning(
                "Can't reach Slack yet: %s. Agents are served meanwhile.", Failure.of(error), exc_info=True
            )
            return
        self.has_signed_in = True
        self._report()

    def _open(self) -> None:
        pass

    def drain(self) -> None:
        """Take no more clicks. A link with threads of its own waits for those in flight."""
        self.is_stopping = True

    def close(self) -> None:
        pass


class SocketConnection(Connection):
    """A Socket Mode connection. Once the socket has been open, the SDK keeps it so."""

    def __init__(self, bot: Bot, app_token: str) -> None:
        super().__init__(bot)
        self._handler = SocketModeHandler(
            build_app(bot), app_token, web_client=bot.client, concurrency=LISTENER_THREADS, ping_interval=5
        )
        self._socket = self._handler.client
        self._socket.proxy = bot.client.proxy
        # The SDK recurses once for each read, so with its 1 KB many clicks at once would overflow the stack.
        self._socket.receive_buffer_size = 2**17
        self._token_watch = SharedTokenWatch(bot.context)
        self._socket.message_listeners.append(self._token_watch.hear)

    @property
    def is_up(self) -> bool:
        """Whether the socket is connected. A firewall can refuse it while the Web API works."""
        return self.has_signed_in and self._socket.is_connected()

    def probe(self) -> bool:
        """Ping Slack, and say whether the pong came, which it does after any earlier click.

        A cut line looks open to the SDK for twenty seconds.
        """
        session, sent_at, give_up_at = (
            self._socket.current_session,
            time.time(),
            time.monotonic() + _PONG_SECONDS,
        )
        if session is None:
            return False
        with suppress(*FAULTS):
            # In the SDK's own form, from which it reads the time back.
            session.ping(f"{session.session_id}:{sent_at}")
            while super().probe() and time.monotonic() < give_up_at:
                if 0 <= (session.last_ping_pong_time or 0) - sent_at < _PONG_SECONDS:
                    return True
        return False

    def report_changes(self) -> None:
        super().report_changes()
        self._token_watch.check()

    def _open(self) -> None:
        self._token_watch.before_connecting()
        with _checking("SLACK_APP_TOKEN", _APP_TOKEN_ADVICE):
            self._socket.wss_uri = self._bot.client.apps_connections_open(app_token=self._socket.app_token)[
                "url"
            ]
            self._socket.connect()

    def drain(self) -> None:
        super().drain()
        self._stop_reading()
        self._socket.message_processor.shutdown()  # type: ignore[no-untyped-call]
        # The socket stays open for their acknowledgements, and no longer: Slack would go on using it.
        self._socket.message_workers.shutdown()
        self._socket.auto_reconnect_enabled = False
        if (session := self._socket.current_session) and (wire := session.sock):
            # The SDK's `disconnect` would wait three seconds for its reader. This wakes it, with an error.
            session.on_error_listener = lambda _: None
            with suppress(OSError):
                wire.shutdown(socket.SHUT_RDWR)
        context = self._bot.context
        for unread in filter(None, list(self._socket.message_queue.queue)):
            context.clicks.lose(refs_in(json.loads(unread).get("payload") or {}), context.clock())

    def close(self) -> None:
        self._stop_reading()
        self._handler.close()  # type: ignore[no-untyped-call]

    def _stop_reading(self) -> None:
        self._socket.closed = True
        # The SDK's reader would otherwise finish a one-second wait for a message.
        self._socket.message_queue.put(None)


@contextmanager
def _checking(variable: str, advice: str = "") -> Iterator[None]:
    try:
        yield
    except FAULTS as error:
        failure = Failure.of(error)
        if failure.code in (*BAD_TOKEN, "missing_scope"):
            why = f"{failure.code}. {advice}" if advice else failure
            raise SetupError(f"Slack refused {variable}: {why}") from None
        raise
