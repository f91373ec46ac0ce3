"""The unit of work, and the context that every use case runs in. Each change goes through `save`."""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, TypeVar

import sqlalchemy as sa

from asklater.domain.config import Config
from asklater.domain.pauses import Pause
from asklater.domain.record import Record
from asklater.domain.times import Clock, utc_now
from asklater.service.batching import Batches
from asklater.service.outages import Heartbeat, OpenClicks
from asklater.storage import audit, configs, facts, feed, messages, outbox, pauses, records, workers
from asklater.storage.allowances import Allowances
from asklater.storage.audit import Event
from asklater.storage.budgets import Accounts
from asklater.storage.database import Database
from asklater.storage.tables import alerts

_ON_A_CARD = {"outcome", "votes", "details", "held_until", "assignee", "effect_state", "unfinished"}


_INCIDENTS_OF = sa.select(sa.func.coalesce(alerts.c.joins, alerts.c.packet_seq)).where(
    alerts.c.packet_seq.in_(sa.bindparam("seqs", expanding=True))
)


class Transaction:
    """A unit of work. Saves are gathered and written together, before the next query or at the commit."""

    def __init__(self, db: sa.Connection, context: "Context", now: datetime) -> None:
        self.context, self.config, self.now = context, context.config, now
        self.accounts = Accounts(db, self.config.escalation_policy.budget)
        # For a read that no save can affect, so that it doesn't break up a batch.
        self.db_without_saves = db
        self.sender: str | None = None  # the key whose message is in hand
        self.config_version = context.config_version
        self.changes: list[tuple[audit.Event, Record]] = []  # for the service's log
        self._copies = records.share_copies(db)
        self._known: dict[int, Record] = {}
        self._saved: dict[int, Record] = {}
        self._events: list[audit.Event] = []

    @property
    def db(self) -> sa.Connection:
        self.flush()
        return self.db_without_saves

    @cached_property
    def pauses(self) -> list[Pause]:
        return pauses.in_force(self.db_without_saves)

    @cached_property
    def allowances(self) -> Allowances:
        return Allowances(self.db_without_saves, self.now)

    @cached_property
    def known_workers(self) -> Collection[workers.Name]:
        """The pipelines that have had a worker lately."""
        return workers.last_seen(self.db_without_saves, self.now)

    def load(self, *seqs: int) -> list[Record]:
        """Return the records with these numbers that exist. Each is read once, so load a batch first."""
        if missing := set(seqs) - self._known.keys():
            self._known |= records.by_seq(self.db_without_saves, missing)
        return [self._known[seq] for seq in seqs if seq in self._known]

    def find(self, packet_id: str) -> Record | None:
        return records.by_id(self.db, [packet_id]).get(packet_id)

    def find_own(self, packet_id: str) -> Record | None:
        """Find a packet of the current sender's. All who come through Redis are one sender."""
        record = self.find(packet_id)
        return record if record and record.question.key == self.sender else None

    def save(self, record: Record, event: str | None = None, actor: str = audit.SERVICE, **more: Any) -> None:
        """Save a record, with its audit event and an outbox row for each destination that it concerns."""
        if self._copies.setdefault(record.seq, record) is not record:
            raise RuntimeError("a record must be read in the transaction that saves it")
        self._saved[record.seq] = self._known[record.seq] = record
        if event:
            self.log(event, actor, record, **more)

    def log(self, event: str, actor: str, about: Record | None = None, **more: Any) -> None:
        """Add an audit event that changes no packet."""
        if about:
            more = {
                "packet_seq": about.seq,
                "task_id": about.question.task_id,
                "route": about.risk.route,
            } | more
        if self.sender and actor != audit.SERVICE:
            more["detail"] = {**(more.get("detail") or {}), "key": self.sender}
        if self.context.witness:
            more["detail"] = {**(more.get("detail") or {}), **self.context.witness}
        self._events.append(audit.Event(self.now, event, actor, **more))
        if about:
            self.changes.append((self._events[-1], about))

    def flush(self) -> None:
        db, saved, events = self.db_without_saves, self._saved, self._events
        self._saved, self._events = {}, []
        changed = records.write(db, saved.values())
        audit.append(db, events)
        self.accounts.save()
        self._tell_destinations([(saved[seq], columns) for seq, columns in changed.items()])

    def _tell_destinations(self, changes: Sequence[tuple[Record, Collection[str]]]) -> None:
        """Add to the outbox what Slack, Redis, PagerDuty and each key's feed must hear of."""
        db, now = self.db_without_saves, self.now
        # A new packet has no card yet, and its status goes with its receipt.
        updates = [(record.seq, columns) for record, columns in changes if "id" not in columns]
        if redrawn := [seq for seq, columns in updates if not _ON_A_CARD.isdisjoint(columns)]:
            messages.refresh_copies(db, redrawn, now)
        outbox.add(db, outbox.REDIS, [seq for seq, columns in updates if "revision" in columns], now)
        if resolved := [seq for seq, columns in updates if "outcome" in columns]:
            outbox.add(db, outbox.PAGERDUTY, db.scalars(_INCIDENTS_OF, {"seqs": resolved}).all(), now)
        final = (
            each
            for each, columns in changes
            if each.decision and "revision" in columns and not each.passed_quietly
        )
        feed.add(
            db, [(key, each.status(self.config, now)) for each in final if (key := each.question.key)], now
        )


log = logging.getLogger(__name__)

T = TypeVar("T")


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
        self.click_batches = Batches(self._commit_clicks)
        self._unreadable_version = 0

    @contextmanager
    def transaction(self, at: datetime | None = None) -> Iterator[Transaction]:
        """Open a write transaction under the config in force, timed `at` or when it gets the write lock."""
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
        """Open a transaction for reading, without the write lock. Nothing may be saved in it."""
        with self.database.read() as db:
            yield Transaction(db, self, self.clock())

    def together(self, work: Callable[[Transaction], T], packet_seq: int = 0) -> T:
        """Run a click's work in a transaction that others may share, and return after its commit."""
        result: T = self.click_batches.submit((work, packet_seq)).result()
        return result

    def _commit_clicks(self, clicks: Sequence[tuple[Callable[[Transaction], Any], int]]) -> list[Any]:
        with self.transaction() as tx:
            # Read ahead, in one query for them all.
            tx.accounts.load(each.question.spenders for each in tx.load(*(seq for _, seq in clicks if seq)))
            return [work(tx) for work, _ in clicks]

    def _follow(self, db: sa.Connection, version: int) -> None:
        try:
            self.config, self.config_version = configs.read(db) or self.config, version
        except ValueError:
            if self._unreadable_version != version:
                log.error("The config in force needs a newer asklater. Upgrade this replica.", exc_info=True)
            self._unreadable_version = version
        else:
            log.info("Version %d of the config is in force.", version)


_packets_log = logging.getLogger("asklater.packets")

_UNLOGGED = "unlogged_events"
# Other details can hold what a person typed.
_TOLD = ("outcome", "source", "approved", "state")


def log_changes(changes: Sequence[tuple[Event, Record]]) -> None:
    """Log changes as one record, which the formatter splits into lines. A record each would slow intake."""
    if changes and _packets_log.isEnabledFor(logging.INFO):
        _packets_log.info("Packets changed.", extra={"changes": [_fields(*each) for each in changes]})


def leave_for_the_service(db: sa.Connection, after_event: int) -> None:
    """Note a command's events for the service to log, since a command's output is in nobody's log."""
    facts.put(db, _UNLOGGED, [*(facts.get(db, _UNLOGGED) or []), [after_event, audit.last_seq(db)]])


def log_changes_by_commands(database: Database) -> bool:
    """Log the changes of one transaction that a command made, and say whether there was one."""
    with database.read() as db:
        if not facts.get(db, _UNLOGGED):
            return False
    with database.write() as db:
        spans = facts.get(db, _UNLOGGED)
        facts.put(db, _UNLOGGED, spans[1:])
        events = [each for span in spans[:1] for each in audit.between(db, *span)]
        found = records.by_seq(db, {each.packet_seq for each in events if each.packet_seq})
    log_changes([(each, found[each.packet_seq]) for each in events if each.packet_seq])
    return True


def _fields(event: Event, record: Record) -> dict[str, Any]:
    fields: dict[str, Any] = {"event": event.event, "id": record.id, "task_id": record.question.task_id}
    if event.detail:
        fields |= {name: event.detail[name] for name in _TOLD if name in event.detail}
    if record.packet.labels and record.labels:
        fields["labels"] = record.labels
    return fields
