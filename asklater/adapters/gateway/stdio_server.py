"""A server that the gateway starts, in its own folder and environment."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from asklater.adapters.gateway.messages import Json, as_line
from asklater.domain.errors import SetupError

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
    """With its whole group, since a launcher such as npx leaves the server itself running."""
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
