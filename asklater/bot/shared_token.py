"""Noticing another installation on the same app token. Slack hands each click to any one socket."""

import logging
from datetime import datetime

from asklater.blocks.kit import Json
from asklater.service.context import Context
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
    """Compares the count in Slack's greeting with the replicas that this database knows."""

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
        """A little later, when replicas that started at the same moment have made themselves known."""
        if self._unchecked and self._context.clock() - self._unchecked[2] >= uptimes.LONGEST_PAUSE:
            (sockets, own, _), self._unchecked = self._unchecked, None
            if said := warning(sockets, max(own, self._replicas())):
                log.warning(said)

    def _replicas(self) -> int:
        with self._context.database.read() as db:
            return uptimes.count_listening(db, self._context.clock())
