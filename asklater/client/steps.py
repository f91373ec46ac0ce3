"""Steps: the I/O that an operation can ask for.

An operation is a generator. It yields a step, and a driver sends back the step's result or throws
in its exception. So each operation is written once, for blocking code and for asyncio.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Command:
    """Run a Redis command. Those that block have a pool of their own, so they can't starve the rest."""

    words: tuple[str | bytes, ...]
    blocks: bool = False


@dataclass(frozen=True)
class Request:
    """Make an HTTP request."""

    method: str
    path: str
    body: bytes | None = None
    seconds: float = 15  # longer than the service waits for its database


Exchange = Command | Request


@dataclass(frozen=True)
class Watch:
    """Until the operation ends, cut its pauses short when this packet may have news."""

    packet_id: str


@dataclass(frozen=True)
class Sleep:
    seconds: float


@dataclass(frozen=True)
class RunFunction:
    """Run the agent's own function. Until it returns, a thread sends `renewal` every so many seconds."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    renewal: Exchange
    every: float


Step = Exchange | Watch | Sleep | RunFunction
Steps = Generator[Step, Any, T]
