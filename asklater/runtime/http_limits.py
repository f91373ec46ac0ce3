"""Limits on how long an HTTP request may take to arrive, and how much of it is held meanwhile."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_MAX_HEADER_BYTES = 2**15
# Longer than the minute for which load balancers usually keep a connection.
IDLE_SECONDS = 120
_REQUEST_SECONDS, _MOST_UNFINISHED_BYTES = 30, 48 * 2**20


class _Uploads:
    """The bytes of one server's unfinished requests. Past a limit, the oldest request is cut off."""

    def __init__(self) -> None:
        self._sizes: dict[asyncio.Transport, int] = {}
        self._total = 0

    def add(self, transport: asyncio.Transport, size: int) -> None:
        self._sizes[transport] = self._sizes.get(transport, 0) + size
        self._total += size
        while self._total > _MOST_UNFINISHED_BYTES:
            self.end(oldest := next(iter(self._sizes)))
            oldest.abort()

    def end(self, transport: asyncio.Transport) -> None:
        self._total -= self._sizes.pop(transport, 0)


class _Bounded(HttpToolsProtocol):
    """uvicorn's HTTP protocol, with limits on time, headers and uploads, which it would take without end."""

    uploads: _Uploads
    _deadline: asyncio.TimerHandle
    _head_bytes: int | None = 0  # None inside a body

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._deadline = self.loop.call_later(IDLE_SECONDS, transport.abort)

    def _allow(self, seconds: float) -> None:
        self._deadline.cancel()
        self._deadline = self.loop.call_later(seconds, self.transport.abort)

    def data_received(self, data: bytes) -> None:
        if self._head_bytes is not None:
            self._head_bytes += len(data)
        super().data_received(data)
        if (self._head_bytes or 0) > _MAX_HEADER_BYTES and not self.transport.is_closing():
            self.send_400_response("The request's headers are too long.")

    def on_message_begin(self) -> None:
        self._allow(_REQUEST_SECONDS)
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        if not self.cycle.response_complete:  # what follows a refusal isn't kept
            self.uploads.add(self.transport, len(body))
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        self._allow(IDLE_SECONDS)
        self.uploads.end(self.transport)
        super().on_message_complete()

    def on_response_complete(self) -> None:
        if self.cycle.response_complete:
            self.cycle.body = type(self.cycle.body)()
            self.uploads.end(self.transport)
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._deadline.cancel()
        self.uploads.end(self.transport)
        super().connection_lost(exc)

    def shutdown(self) -> None:
        """Shut the connection down, without waiting for the rest of a request that would be refused."""
        if self.cycle and self.cycle.more_body:
            self.transport.abort()
        else:
            super().shutdown()


def bounded_protocol() -> type[HttpToolsProtocol]:
    """Return the protocol for one server, whose connections share a limit on uploads."""
    return type("Bounded", (_Bounded,), {"uploads": _Uploads()})
