"""What every use case needs."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime

import sqlalchemy as sa

from asklater.domain.config import Config
from asklater.domain.times import Clock, utc_now
from asklater.service.changes import leave_for_the_service, log_changes
from asklater.service.review.group_commit import GroupCommit
from asklater.service.review.heartbeat import Heartbeat
from asklater.service.review.open_clicks import OpenClicks
from asklater.service.transaction import Transaction
from asklater.storage import audit, configs
from asklater.storage.database import Database

log = logging.getLogger(__name__)


@dataclass
class Context:
    database: Database
    config: Config
    clock: Clock = utc_now
    heartbeat: Heartbeat = field(default_factory=Heartbeat)
    clicks: OpenClicks = field(default_factory=OpenClicks)
    may_be_restored: bool = False  # from a start until Redis has been compared with the database
    config_version: int | None = None  # once this process has put its config into force
    is_a_command: bool = False
    witness: dict[str, str] = field(default_factory=dict)  # where a command answers in a reviewer's name

    def __post_init__(self) -> None:
        self.together = GroupCommit(self.transaction)
        self._unreadable_version = 0

    @contextmanager
    def transaction(self, at: datetime | None = None) -> Iterator[Transaction]:
        """Under the config in force. Its time is `at`, or else when it gets its turn to write."""
        with self.database.write() as db:
            if self.config_version not in (None, newest := configs.version(db)):
                self._follow(db, newest)
            before = audit.last_seq(db) if self.is_a_command else 0
            yield (tx := Transaction(db, self, at or self.clock()))
            tx.flush()
            if self.is_a_command and tx.changes:
                leave_for_the_service(db, before)
        log_changes([] if self.is_a_command else tx.changes)

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        """For the same checks without the writer's turn. Nothing may be saved in it."""
        with self.database.read() as db:
            yield Transaction(db, self, self.clock())

    def _follow(self, db: sa.Connection, version: int) -> None:
        try:
            self.config, self.config_version = configs.read(db) or self.config, version
        except ValueError:
            if self._unreadable_version != version:
                log.error("The config in force needs a newer asklater. Upgrade this replica.", exc_info=True)
            self._unreadable_version = version
        else:
            log.info("Version %d of the config is in force.", version)
