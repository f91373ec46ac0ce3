"""What a destination must do. `dispatcher.py` does the rest: claiming, leases and retries."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar

import sqlalchemy as sa

from asklater.storage import outbox
from asklater.storage.outbox import Owed
from asklater.wire.queue import Queue

if TYPE_CHECKING:
    from asklater.service.transaction import Transaction

Payload = TypeVar("Payload")
Changes = Mapping[int, Collection[str]]  # from a packet's number to the columns that were written


def is_new(columns: Collection[str]) -> bool:
    """A packet that intake resolves at once is new, and has an `outcome` too."""
    return "id" in columns


@dataclass(frozen=True)
class Endpoints:
    queue: Queue
    pagerduty_url: str = ""


@dataclass(frozen=True)
class Claim:
    """The right to send some rows, as they were when it was taken."""

    owed: list[Owed]
    holder: str
    at: datetime

    def is_held(self, db: sa.Connection) -> bool:
        return outbox.is_held(db, self.owed[0], self.holder)


@dataclass(frozen=True)
class Sent:
    """`then` runs in the transaction that records it."""

    then: Callable[["Transaction"], object] = lambda _: None


@dataclass(frozen=True)
class Retry:
    """`then` runs only if the claim is still held."""

    pause: timedelta
    error: str | None = None
    then: Callable[["Transaction"], object] = lambda _: None


class Sender(ABC, Generic[Payload]):
    destination: ClassVar[str]  # stored in the outbox
    activity: ClassVar[str]  # names its loop in logs and metrics
    # None where sending twice is harmless, which saves a write before each send.
    lease: ClassVar[timedelta | None] = timedelta(seconds=30)
    most_in_flight: ClassVar[int] = 1
    poll_seconds: ClassVar[float] = 3  # for the rows of other processes

    @classmethod
    def follow(cls, db: sa.Connection, changes: Changes, now: datetime) -> None:
        """In the transaction that changed these packets, add rows for what this destination must hear of."""

    def pick(self, db: sa.Connection, now: datetime) -> list[Owed]:
        return outbox.next_ready(db, self.destination, now)

    @abstractmethod
    def prepare(self, tx: "Transaction", owed: list[Owed]) -> Payload | None:
        """Draw it from the rows as they are now. None if it is no longer worth sending.

        To keep it for later instead, add it to the outbox again.
        """

    @abstractmethod
    def send(self, payload: Payload, claim: Claim) -> Sent | Retry:
        """Outside any transaction. After an exception it is tried again when its lease ends."""
