"""Paused runs, and where they are kept. They outlive a release, so their form can only grow."""

import json
import os
import re
import tempfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from pydantic_core import to_jsonable_python

from asklater.domain.text import fingerprint


@dataclass
class Request:
    """A call that the framework paused on. `said` is the text of the model's message that made it."""

    call_id: str
    tool: str
    params: Any
    schema: Mapping[str, Any] | None = None
    description: str = ""
    said: str = ""
    metadata: dict[str, Any] | None = None  # what the tool itself said when it asked for approval
    # The adapter leaves these to `BaseRuns`.
    packet_id: str = ""
    follows: str | None = None
    is_repeat: bool = False
    background: list[dict[str, Any]] | None = None

    def is_like(self, other: "Request") -> bool:
        return (self.tool, self.params) == (other.tool, other.params)


@dataclass
class Interruption:
    """A framework's pause: the calls that it waits on, and its own `state` as JSON values."""

    state: Any
    requests: list[Request]
    messages: Any  # the conversation so far, as JSON values


@dataclass
class Saved:
    """A run as it is stored.

    A finished run keeps only its `token`, which tells a late decision from one sent to the wrong store.
    """

    token: str
    fields: dict[str, Any] = field(default_factory=dict)
    state: Any = None
    requests: list[Request] = field(default_factory=list)
    ran: list[Request] = field(default_factory=list)
    questioned: list[Request] = field(default_factory=list)  # by a reviewer, and not answered yet
    idle_pauses: int = 0  # in a row, at which nothing was approved and no person answered

    def dump(self) -> str:
        return json.dumps(asdict(self), default=partial(to_jsonable_python, exclude_none=True))

    @classmethod
    def load(cls, text: str | bytes) -> "Saved":
        data = json.loads(text)
        for name in ("requests", "ran", "questioned"):
            data[name] = [Request(**each) for each in data[name]]
        return cls(**data)

    def take_up(self, requests: list[Request]) -> None:
        """Wait on these calls, and link each to what became of earlier ones."""
        self.requests = requests
        for request in requests:
            request.is_repeat = any(map(request.is_like, self.ran))
        # The very same call has the first claim to a reviewer's question.
        for fits in (Request.is_like, lambda one, other: one.tool == other.tool):
            for request in requests:
                earlier = next((each for each in self.questioned if fits(request, each)), None)
                if earlier and not request.follows:
                    request.follows = earlier.packet_id
                    self.questioned.remove(earlier)


class Store(Protocol):
    """Where paused runs are kept: as much of a mapping as is needed."""

    def get(self, key: str, /) -> str | bytes | None: ...

    def __setitem__(self, key: str, value: str, /) -> None: ...


class Folder:
    """A store with a file for each key, for its owner only. A crash leaves the old value or the new."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path).absolute()

    def get(self, key: str) -> bytes | None:
        try:
            return self._file(key).read_bytes()
        except FileNotFoundError:
            return None

    def __setitem__(self, key: str, value: str) -> None:
        self._path.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._path) as scratch:
            handle, draft = tempfile.mkstemp(dir=scratch)
            with open(handle, "wb") as file:
                file.write(value.encode())
                file.flush()
                os.fsync(handle)
            os.replace(draft, self._file(key))

    def _file(self, key: str) -> Path:
        legible = re.sub(r"\W", "-", key[:80], flags=re.ASCII)
        return self._path / f"{legible}-{fingerprint(key.encode())}.json"
