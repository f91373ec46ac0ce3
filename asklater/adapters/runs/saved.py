"""A paused run, as the store holds it. Parked runs outlive a release, so fields can only be added."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

from pydantic_core import to_jsonable_python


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

    def is_like(self, other: "Request") -> bool:
        return (self.tool, self.params) == (other.tool, other.params)


@dataclass
class Pause:
    """`state` is the framework's own, as JSON values."""

    state: Any
    requests: list[Request]


@dataclass
class Saved:
    """A finished run keeps only its `token`, which tells a late decision from one sent to the wrong store."""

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
