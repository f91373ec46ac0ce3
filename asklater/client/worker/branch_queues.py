"""What one pipeline's workers share: whose turn it is, and what is done."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from asklater.domain.status import Status

NEW, UNACKNOWLEDGED = ">", "0"


@dataclass(frozen=True, slots=True)
class Turn:
    """A lease on a branch, for its oldest entry."""

    branch: str
    entry: str
    holder: str
    body: bytes
    failures: int
    suspect: bool  # its process has died under it more than once


@dataclass(frozen=True, slots=True)
class Ending:
    """How a turn ends. By default, the entry is acknowledged and that is all."""

    handled: bool = False
    acknowledge: bool = True
    done: dict[str, int] = field(default_factory=dict)
    reports: list[dict[str, Any]] = field(default_factory=list)
    retry_in: float | None = None
    failures: int = 0


class BranchQueues(ABC):
    """A pipeline's decisions, queued by branch. Any method may raise Unreachable or SetupError."""

    poll_seconds: float

    def __init__(self, pipeline: str | None) -> None:
        self.group = f"workers:{pipeline}" if pipeline else "workers"

    @abstractmethod
    def now(self) -> int:
        """Return the time in milliseconds, by the clock that times the leases."""

    @abstractmethod
    def file(self, after: str) -> str | None:
        """Queue a batch of entries by branch. If more may follow, returns the last one's id."""

    @abstractmethod
    def claim(self, held: Collection[Turn], count: int, horizon: int | None) -> list[Turn]:
        """Renew the leases in `held`, and take up to `count` branches that were due by `horizon`."""

    @abstractmethod
    def end_turn(self, turn: Turn, ending: Ending) -> bool:
        """End a turn. Returns False if it is no longer this holder's."""

    @abstractmethod
    def is_done(self, decision: Status) -> bool: ...

    @abstractmethod
    def status(self, packet_id: str) -> Any:
        """Return a packet's status as JSON, or None."""

    @abstractmethod
    def remember(self, status: Status) -> None:
        """Keep a sibling's status for longer than the transport would."""

    @abstractmethod
    def disconnect(self) -> None: ...

    def _reports(self, ending: Ending) -> list[dict[str, Any]]:
        return [report | {"holder": self.group[:200]} for report in ending.reports]
