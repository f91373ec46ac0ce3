"""The unit of work. Every change to a packet goes through `Transaction.save`."""

from collections.abc import Collection
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from asklater.domain.pauses import Pause
from asklater.domain.record import Record
from asklater.service.notify.destinations import SENDERS
from asklater.service.notify.sender import is_new
from asklater.storage import audit, feed, messages, pauses, records, workers
from asklater.storage.budgets import Accounts

if TYPE_CHECKING:
    from asklater.service.context import Context

_ON_A_CARD = {"outcome", "votes", "details", "held_until", "assignee", "effect_state", "unfinished"}


class Transaction:
    """Saves are gathered and written together, before the next query or at the commit."""

    def __init__(self, db: sa.Connection, context: "Context", now: datetime) -> None:
        self.context, self.config, self.now = context, context.config, now
        self.accounts = Accounts(db, self.config.escalation_policy.budget)
        # For a read that no save can affect, so that it doesn't break up a batch.
        self.db_without_saves = db
        self.sender: str | None = None  # the key whose message is in hand
        self.config_version = context.config_version
        self.changes: list[tuple[audit.Event, Record]] = []  # for the service's log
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
    def known_workers(self) -> Collection[workers.Name]:
        """The pipelines that have had one lately."""
        return workers.last_seen(self.db_without_saves, self.now)

    def load(self, *seqs: int) -> list[Record]:
        """Those that exist. Each is read once, so load a batch first."""
        if missing := set(seqs) - self._known.keys():
            self._known |= records.by_seq(self.db_without_saves, missing)
        return [self._known[seq] for seq in seqs if seq in self._known]

    def find(self, packet_id: str) -> Record | None:
        return records.by_id(self.db, [packet_id]).get(packet_id)

    def find_own(self, packet_id: str) -> Record | None:
        """To a sender, another's packet doesn't exist. All who come through Redis are one sender."""
        record = self.find(packet_id)
        return record if record and record.question.key == self.sender else None

    def save(self, record: Record, event: str | None = None, actor: str = audit.SERVICE, **more: Any) -> None:
        """Its row, its audit event, and an outbox row for each destination that the change concerns."""
        self._saved[record.seq] = self._known[record.seq] = record
        if event:
            self.log(event, actor, record, **more)

    def log(self, event: str, actor: str, about: Record | None = None, **more: Any) -> None:
        """An audit event that changes no packet."""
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
        if redrawn := [
            seq
            for seq, columns in changed.items()
            if not is_new(columns) and not _ON_A_CARD.isdisjoint(columns)
        ]:
            messages.refresh_copies(db, redrawn, self.now)
        revised = (saved[seq] for seq, columns in changed.items() if "revision" in columns)
        feed.add(
            db,
            [
                (r.question.key, r.status(self.config, self.now))
                for r in revised
                if r.question.key and r.decision
            ],
            self.now,
        )
        for sender in SENDERS if changed else ():
            sender.follow(db, changed, self.now)
