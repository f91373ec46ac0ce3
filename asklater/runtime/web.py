"""An HTTP server on threads of its own. Imported only when an address is given."""

import logging
import threading
import time
from collections.abc import Iterable, Mapping
from http import HTTPStatus
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

from waitress import wasyncore
from waitress.server import create_server

from asklater.bot.web import Reply, Route
from asklater.runtime.addresses import Address

# A click carries the whole message or form that it came from, escaped twice.
MAX_BODY_BYTES = 4 * 2**20


class WebServer:
    def __init__(self, address: Address, routes: Mapping[str, Route], threads: int) -> None:
        self._routes = routes
        self._channels: dict[int, Any] = {}
        self._closing = False
        listener = address.bind()
        self.address = Address(address.host, listener.getsockname()[1])
        # It warns of every request that waits for a thread.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        self._server: Any = create_server(
            self._answer,
            map=self._channels,
            sockets=[listener],
            threads=threads,
            max_request_body_size=MAX_BODY_BYTES,
            max_request_header_size=2**15,
            connection_limit=500,
            log_socket_errors=False,
            ident="asklater",
        )
        self.thread = threading.Thread(target=self._run, name=f"HTTP on {self.address}", daemon=True)

    def _run(self) -> None:
        # The server's own `run` ends only on an interrupt.
        while not self._closing:
            wasyncore.loop(timeout=1, use_poll=True, map=self._channels, count=1)

    def _answer(self, request: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        route, method = self._routes.get(request["PATH_INFO"]), request["REQUEST_METHOD"]
        if route is None:
            reply = Reply(404, b"Not found.")
        elif method not in route.methods:
            reply = Reply(405, b"Wrong method.")
        else:
            reply = route.answer(request)
        headers = [("Content-Type", reply.content_type), ("Content-Length", str(len(reply.body)))]
        if route and reply.status == 405:
            headers.append(("Allow", ", ".join(route.methods)))
        start_response(f"{reply.status} {HTTPStatus(reply.status).phrase}", headers)
        return [] if method == "HEAD" else [reply.body]

    def drain(self, seconds: float) -> None:
        """Refuse new connections, which a proxy can safely take elsewhere, and answer what has arrived."""
        deadline, refusing = time.monotonic() + seconds, threading.Event()

        def refuse() -> None:
            # Only the listening socket: the server's own `close` would also cut off its threads' replies.
            wasyncore.dispatcher.close(self._server)
            refusing.set()

        self._server.trigger.pull_trigger(refuse)
        refusing.wait(seconds)
        while self._is_busy() and time.monotonic() < deadline:
            time.sleep(0.01)

    def _is_busy(self) -> bool:
        channels = self._server.active_channels.copy().values()
        return any(channel.request or channel.requests or channel.total_outbufs_len for channel in channels)

    def close(self) -> None:
        self._server.task_dispatcher.set_thread_count(0)
        self._closing = True
        if self.thread.is_alive():
            self._server.pull_trigger()
            self.thread.join(1)
        wasyncore.close_all(self._channels)
