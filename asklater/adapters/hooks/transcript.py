"""Reading a host's transcript, of any size, in a bounded time. A call never depends on it."""

import json
import os
import stat
from contextlib import suppress
from typing import Any

from asklater.client.background import LONGEST_RESULT, Said, conversation_in

# The start has the first request, and the end all that is recent.
_START, _END = 256 * 1024, 3 * 2**20


def read_transcript(path: str | None) -> list[Said]:
    entries: list[Any] = []
    with suppress(OSError, ValueError):
        for line in _ends_of(path).splitlines() if path else ():
            with suppress(ValueError, RecursionError):
                entries += [json.loads(line)] if line[:1] == b"{" and len(line) <= 2 * LONGEST_RESULT else []
    # Gemini CLI writes a message again each time that it grows.
    by_id = {each["id"] if isinstance(each.get("id"), str) else n: each for n, each in enumerate(entries)}
    return conversation_in(list(by_id.values()))


def _ends_of(path: str) -> bytes:
    # Opening a pipe would otherwise wait for its writer.
    with open(os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0)), "rb") as file:
        if not stat.S_ISREG((found := os.fstat(file.fileno())).st_mode):
            return b""
        if found.st_size <= _START + _END:
            return file.read(_START + _END)
        start = file.read(_START)
        file.seek(found.st_size - _END)
        return start + b"\n" + file.read(_END)
