"""A call's identity: what lets a repeated call find its packet. Every gated packet's id is made here."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from asklater.domain.text import canonical, fingerprint

if TYPE_CHECKING:  # the hook's quick way must load neither redis nor pydantic
    from asklater.client.operations import Operations
    from asklater.client.steps import Steps


@dataclass(frozen=True)
class Identity:
    """A name for one call, which each of its packets states as `action.identity`.

    Parked branches find their packets by these names, so what is hashed can never change.
    Where it had to, `formerly` is the name that a stored packet may have.
    """

    name: str
    formerly: str | None = None

    @classmethod
    def of_function(
        cls, scope: list[str], tool: str, parts: list[Any], secrets: Callable[[str], str | None]
    ) -> "Identity":
        """Identify a guarded function's call. `secrets` gives a salted hash of what JSON leaves out."""
        name = f"{tool[:100]}-{fingerprint(canonical([*parts, *scope]))}"
        return cls(f"{name}.{digest}", name) if (digest := secrets(name)) else cls(name)

    @classmethod
    def of_tool(
        cls, scope: list[str], task_id: object, tool: str, what: object, formerly: object = None
    ) -> "Identity":
        """Identify a model's call. `what` tells it from the task's other calls of that tool."""
        prefix = re.sub(r"[^\w.-]", "_", tool[:100], flags=re.ASCII)
        name, earlier = (f"{prefix}-{_hash([task_id, tool, each, *scope])}" for each in (what, formerly))
        return cls(name, earlier if formerly not in (None, what) else None)

    @classmethod
    def of_graph_step(cls, *place: object) -> "Identity":
        """Identify a place in a graph's checkpoint. It is asked about once, under the name itself."""
        return cls(f"lg-{_hash(place)}")

    def attempt(self, number: int) -> str:
        """The id of the packet that asks about this call for the nth time."""
        return f"{self.name}-{number}"

    def number_of(self, packet_id: str) -> int:
        number = packet_id.removeprefix(f"{self.name}-")
        return int(number) if number.isdecimal() else 1

    def as_stored(self, operations: "Operations") -> "Steps[Identity]":
        """Return the identity under its former name if the service has such a packet, else its own."""
        if self.formerly and (
            yield from operations.stored_status((earlier := Identity(self.formerly)).attempt(1))
        ):
            return earlier
        return Identity(self.name)


def _hash(parts: object) -> str:
    return fingerprint(json.dumps(parts, sort_keys=True, default=repr).encode())
