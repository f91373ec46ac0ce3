"""The sandbox as Python sees it: start it, act as a person, and read what the app did."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any, Self

from asklater.sandbox.model import Ack, Json, Message, View
from asklater.sandbox.server import HOST, Server
from asklater.sandbox.workspace import Workspace


class Sandbox(Workspace):
    """A local Slack. A person's actions block until the app acknowledges, and may come from any thread.

    Rates, triggers, response URLs and message timestamps follow `clock`. Acknowledgements take real time.
    """

    def __init__(self, clock: Callable[[], datetime] = lambda: datetime.now(UTC), port: int = 0) -> None:
        super().__init__(clock)
        self._port = port
        self._running: Server | None = None

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> Self:
        """Listen on loopback. After a `stop`, the port and the workspace are the same as before."""
        if self._running is None:
            self._running = Server(self, self._port)
            self._port = self._running.port
            self.url = f"http://{HOST}:{self._port}/"
        return self

    def stop(self) -> None:
        if self._running:
            self._running.stop()
            self._running = None

    @property
    def api_url(self) -> str:
        if not self.url:
            raise RuntimeError("The sandbox has no address until it is started.")
        return f"{self.url}api/"

    def click(
        self,
        user: str,
        surface: Message | View,
        element: Json,
        option: Any = None,
        values: Json | None = None,
    ) -> Ack:
        """Press a button or choose an option (by itself, its value or its label), confirming if asked.

        `surface` may be a stale copy. `values` is what has been typed into a modal so far.
        """
        return self._server.run(self._server.interactions.click(user, surface, element, option, values or {}))

    def prepare_clicks(self, user: str, buttons: Iterable[tuple[Message, Json]]) -> Callable[[], list[Ack]]:
        """Return a function that sends these clicks at once, so that timing it omits Slack's own work."""
        interactions = self._server.interactions
        payloads = [interactions.click_payload(user, *button, None, {}) for button in buttons]
        return lambda: self._server.run(interactions.send_together(payloads))

    def command(self, user: str, text: str = "", channel: str | None = None) -> Ack:
        """Type `/escalations TEXT`, by default in the first channel."""
        return self._server.run(self._server.interactions.command(user, text, channel))

    def submit(self, user: str, values: Json | None = None) -> Ack:
        """Fill in the top modal by block id and submit it. Raises `InputRefused` where Slack's form would."""
        return self._server.run(self._server.interactions.submit(user, values or {}))

    def close_modal(self, user: str, everything: bool = False) -> None:
        self._server.run(self._server.interactions.close_modal(user, everything))

    def open_home(self, user: str) -> Ack:
        return self._server.run(self._server.interactions.open_home(user))

    def drop_sockets(self, warn: bool = True) -> None:
        """Close every connection. Warned, as in Slack's refresh, Bolt is back at once; otherwise in 10 s."""
        self._server.run(self._server.sockets.drop(warn))

    def heal(self) -> None:
        """End every fault, and let stalled calls go through."""
        with self.changing():
            self.faults.clear()
            self.refused_blocks.clear()
        if self._running:
            self._running.run(self._running.api.release_stalled())

    @property
    def _server(self) -> Server:
        if self._running is None:
            raise RuntimeError("The sandbox isn't running.")
        return self._running
