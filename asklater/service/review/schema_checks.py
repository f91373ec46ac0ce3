"""Checking an edit in a process that can be killed: a pattern or a loop of references can take for ever."""

import atexit
import json
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

from asklater.domain.text import canonical

# Slack waits three seconds for the answer to a submission.
_CHECK_SECONDS = 2.3
_IDLE_SECONDS = 600
_COMMAND = [sys.executable, "-P", str(Path(__file__).with_name("schema_checker.py")), str(_IDLE_SECONDS + 10)]


class SchemaChecks:
    """One process is kept for the next edit. While it is busy, other edits start their own."""

    def __init__(self) -> None:
        self._spare: tuple[Popen[bytes], float] | None = None
        self._lock = threading.Lock()

    def warm_up(self) -> None:
        self._keep(self._take())

    def broken_rules(self, schema: dict[str, Any], value: dict[str, Any]) -> list[Any] | None:
        """None if the schema is broken. Raises TimeoutError if the check doesn't end in time."""
        process, deadline = self._take(), time.monotonic() + _CHECK_SECONDS
        assert process.stdin and process.stdout
        (limit := threading.Timer(_CHECK_SECONDS, process.kill)).start()
        with suppress(OSError):
            process.stdin.write(canonical([schema, value]) + b"\n")
            process.stdin.flush()
        answer = process.stdout.readline()
        limit.cancel()
        if not answer.endswith(b"\n"):
            _end(process)
            if time.monotonic() >= deadline:
                raise TimeoutError
            return None
        self._keep(process)
        rules: list[Any] | None = json.loads(answer)
        return rules

    def close(self) -> None:
        self._keep(None)

    def _take(self) -> Popen[bytes]:
        with self._lock:
            spare, self._spare = self._spare, None
        if spare and spare[0].poll() is None and time.monotonic() < spare[1]:
            return spare[0]
        if spare:
            _end(spare[0])
        return Popen(_COMMAND, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)

    def _keep(self, process: Popen[bytes] | None) -> None:
        with self._lock:
            other, self._spare = self._spare, (process, time.monotonic() + _IDLE_SECONDS) if process else None
        if other:
            _end(other[0])


def _end(process: Popen[bytes]) -> None:
    with suppress(OSError), process:
        process.kill()


CHECKS = SchemaChecks()
atexit.register(CHECKS.close)
