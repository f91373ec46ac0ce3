"""The MCP server behind the gateway: starting one on stdio, and awaiting its replies."""

import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import count
from typing import Protocol

from asklater.adapters.gateway.messages import Json, as_line, id_of, loads, meta_of
from asklater.domain.errors import AsklaterError, SetupError

_LISTING_SECONDS = 30
_MOST_PAGES = 1000


class NoReply(AsklaterError):
    """A request got no reply. It may have reached the server, and nobody can say what came of it."""


class Server(Protocol):
    def running(self) -> AbstractContextManager[None]: ...

    def send(self, message: Json) -> None:
        """Send a message to the server, from any thread. If the server is gone, `lines` ends."""

    def lines(self) -> Iterator[tuple[bytes, bool]]:
        """Each message, and whether it is an error that only stands in for the server's reply."""

    def finish(self) -> None:
        """Say that no more will be sent."""


class Upstream:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._awaited: dict[str | int | None, Future[Json]] = {}
        self._lock = threading.Lock()
        self._has_ended = False
        # Some servers take only 32-bit integers. Clients count from zero, so they never get this far.
        self._ids = count(2**30 + secrets.randbelow(2**29))

    def pump(self, to_client: Callable[[bytes], None]) -> None:
        """Read the server's lines until it ends, passing any that nobody awaits to the client unchanged."""
        try:
            for line, is_stand_in in self._server.lines():
                if not (self._awaited and self._took(line, is_stand_in)):
                    to_client(line)
        finally:
            with self._lock:
                self._has_ended = True
            for request_id in list(self._awaited):
                self.abandon(request_id, "The MCP server stopped before it replied.")

    def request(self, message: Json) -> Future[Json]:
        reply: Future[Json] = Future()
        with self._lock:
            if self._has_ended:
                reply.set_exception(NoReply("The MCP server has stopped."))
                return reply
            self._awaited[message["id"]] = reply
        self._server.send(message)
        return reply

    def abandon(self, request_id: str | int | None, why: str) -> None:
        if reply := self._awaited.pop(request_id, None):
            reply.set_exception(NoReply(why))

    def tool_for(self, call: Json) -> Json | None:
        """Look up a call's tool in a fresh listing, since clients needn't list, and tools can change."""
        meta = {key: value for key, value in meta_of(call).items() if key != "progressToken"}
        params: Json = {"_meta": meta} if meta else {}
        for _ in range(_MOST_PAGES):
            asked = {"jsonrpc": "2.0", "id": next(self._ids), "method": "tools/list", "params": params}
            try:
                reply = self.request(asked).result(_LISTING_SECONDS)
            except TimeoutError:
                raise NoReply("The MCP server didn't list its tools in time.") from None
            if not isinstance(page := reply.get("result"), dict):
                raise AsklaterError(
                    f"The MCP server didn't list its tools: {json.dumps(reply.get('error'))}."
                )
            tools: list[Json] = page.get("tools", [])
            if found := next((tool for tool in tools if tool.get("name") == call["params"]["name"]), None):
                return found
            if page.get("nextCursor") is None:
                break
            params = params | {"cursor": page["nextCursor"]}
        return None

    def _took(self, line: bytes, is_stand_in: bool) -> bool:
        with suppress(ValueError, RecursionError):
            message = loads(line.decode("utf-8-sig", "replace"))
            # The server numbers its own requests, so one of those can have the same id.
            is_reply = isinstance(message, dict) and "method" not in message
            if is_reply and (reply := self._awaited.pop(id_of(message), None)):
                if is_stand_in:
                    reply.set_exception(
                        NoReply(f"The MCP server gave no reply ({message['error']['message']}).")
                    )
                else:
                    reply.set_result(message)
                return True
        return False


_SECONDS_TO_END = 2


class StdioServer:
    def __init__(self, command: Sequence[str]) -> None:
        self._command = command
        self._lock = threading.Lock()

    @contextmanager
    def running(self) -> Iterator[None]:
        name, *arguments = self._command
        # The server has no use for the gateway's address or keys.
        environment = {key: value for key, value in os.environ.items() if not key.startswith("ASKLATER_")}
        try:
            # On Windows, `npx` is `npx.cmd`.
            command = [shutil.which(name) or name, *arguments]
            process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=environment,
                start_new_session=True,
            )
        except OSError as error:
            raise SetupError(f"Can't start the MCP server {name}: {error.strerror}.") from None
        assert process.stdin and process.stdout
        self._input, self._output = process.stdin, process.stdout
        try:
            yield
        finally:
            _end(process)

    def send(self, message: Json) -> None:
        # Written afresh, so that the server reads what the gateway did, whatever was repeated or odd.
        line = as_line(message)
        with self._lock, suppress(OSError, ValueError):
            self._input.write(line)
            self._input.flush()

    def lines(self) -> Iterator[tuple[bytes, bool]]:
        # A line that its death cut short would run into the next one to the client.
        return ((line if line.endswith(b"\n") else line + b"\n", False) for line in self._output)

    def finish(self) -> None:
        with self._lock, suppress(OSError):
            self._input.close()


def _end(process: subprocess.Popen[bytes]) -> None:
    """End a process with its whole group, since a launcher such as npx leaves the server itself running."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(process.pid)], capture_output=True)
        return
    deadline = time.monotonic() + _SECONDS_TO_END
    with suppress(ProcessLookupError, PermissionError):  # the group is gone
        os.killpg(process.pid, signal.SIGTERM)
        while time.monotonic() < deadline:
            process.poll()
            os.killpg(process.pid, 0)
            time.sleep(0.02)
        os.killpg(process.pid, signal.SIGKILL)
