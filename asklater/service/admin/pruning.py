"""Removing old text and finished rows, in batches short enough for a running service."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from asklater.domain.pruning import remove_text
from asklater.domain.times import parse_duration
from asklater.service.context import Context
from asklater.storage import feed, pruning, records
from asklater.storage.pruning import Condition
from asklater.storage.tables import digests, messages, packets, refusals

_BATCH, _NAMED = 200, 100

Removal = Callable[[sa.Connection, Sequence[Any]], object]


@dataclass(frozen=True)
class Counts:
    """The names are public: `asklater prune --json` prints them."""

    packets: int
    refusals: int
    threads: int
    digests: int
    kept: int


class Pruning:
    def __init__(self, context: Context, age: timedelta) -> None:
        self._context, now = context, context.clock()
        self.cutoff = cutoff = now - age
        lifetime = parse_duration(context.config.escalation_policy.approval_lifetime)
        old, needed = pruning.old_packets(cutoff), pruning.needed_packets(cutoff, now - lifetime, now)
        self._kept, prunable = old & needed, old & ~needed
        with context.database.read() as db:
            old_digests = pruning.finished_digests(db, cutoff)
        threads = pruning.finished_threads(cutoff, records.PRUNED | prunable)
        self._kinds: dict[str, tuple[sa.Column[Any], Condition, Removal]] = {
            "packets": (packets.c.seq, prunable, _remove_text),
            "refusals": (refusals.c.id, refusals.c.at < cutoff, _forget_refusals),
            "threads": (messages.c.seq, threads, pruning.delete_threads),
            "digests": (digests.c.seq, old_digests, _deleting(digests.c.seq)),
        }

    def plan(self) -> Counts:
        found = {name: self._count(key, wanted) for name, (key, wanted, _) in self._kinds.items()}
        return Counts(**found, kept=self._count(packets.c.seq, self._kept))

    def run(self) -> Counts:
        done = {name: self._in_batches(*kind) for name, kind in self._kinds.items()}
        if any(done.values()):
            with self._context.transaction() as tx:
                tx.log("pruned", "operator", detail=done)
        return Counts(**done, kept=self._count(packets.c.seq, self._kept))

    def unfinished(self) -> list[str]:
        """The ids of the first that are kept because their agents have yet to act on them."""
        owed = self._kept & (packets.c.unfinished.is_not(None) | pruning.untaken())
        with self._context.database.read() as db:
            return list(db.scalars(sa.select(packets.c.id).where(owed).order_by(packets.c.seq).limit(_NAMED)))

    def _count(self, key: sa.Column[Any], wanted: Condition) -> int:
        with self._context.database.read() as db:
            return db.scalar(sa.select(sa.func.count(key)).where(wanted)) or 0

    def _in_batches(self, key: sa.Column[Any], wanted: Condition, remove: Removal) -> int:
        """The search holds no lock, so the service writes meanwhile and each find is checked again."""
        database, total = self._context.database, 0
        search = first = sa.select(key).where(wanted).order_by(key).limit(_BATCH)
        while True:
            with database.read() as db:
                found = db.scalars(search).all()
            if not found:
                return total
            with database.write() as db:
                still = db.scalars(sa.select(key).where(key.in_(found), wanted)).all()
                remove(db, still)
            total, search = total + len(still), first.where(key > found[-1])
            database.let_others_write()


def _remove_text(db: sa.Connection, seqs: Sequence[int]) -> None:
    found = records.by_seq(db, seqs).values()
    for record in found:
        remove_text(record)
    # Not through `save`: what Slack and Redis have stays as it is.
    records.write(db, found)
    feed.forget(db, [record.id for record in found])


def _forget_refusals(db: sa.Connection, ids: Sequence[str]) -> None:
    _deleting(refusals.c.id)(db, ids)
    feed.forget(db, ids)


def _deleting(key: sa.Column[Any]) -> Removal:
    return lambda db, keys: db.execute(key.table.delete().where(key.in_(keys)))
