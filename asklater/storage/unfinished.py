"""Finding the decisions that nobody has acted on."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa

from asklater.domain.config import Config
from asklater.domain.ledger import Unfinished
from asklater.domain.times import parse_duration
from asklater.storage import workers
from asklater.storage.tables import packets

Condition = sa.ColumnElement[bool]

# Past the approval's lifetime. A dead letter stays until it is delivered again.
_LISTED_FOR = timedelta(days=7)
_ROW = packets.c
_WORKER = (sa.func.coalesce(_ROW.key, ""), sa.func.coalesce(_ROW.pipeline, ""))
MOST_PRESSING = sa.case({kind.value: n for n, kind in enumerate(Unfinished)}, value=_ROW.unfinished)


@dataclass(frozen=True)
class Tally:
    counts: dict[str, int]  # by kind
    oldest: datetime | None  # of those that can still be done
    deserted: dict[workers.Name, int]  # the pipelines that have no worker, and how many wait for each


def of_kind(kind: Unfinished) -> Condition:
    return _ROW.unfinished == kind.value


def has_no_worker(db: sa.Connection, now: datetime) -> Condition:
    return sa.tuple_(*_WORKER).not_in(list(workers.present(db, now)))


def condition(db: sa.Connection, config: Config, now: datetime) -> Condition:
    since = now - parse_duration(config.escalation_policy.approval_lifetime) - _LISTED_FOR
    return sa.and_(
        _ROW.unfinished.is_not(None),
        of_kind(Unfinished.DEAD_LETTER) | (_ROW.decided_at > since),
        ~of_kind(Unfinished.NO_WORKER) | has_no_worker(db, now),
    )


def tally(db: sa.Connection, which: Condition, now: datetime) -> Tally:
    counts, deserted = dict.fromkeys(map(str, Unfinished), 0), dict[workers.Name, int]()
    present, times = workers.present(db, now), []
    parts = (_ROW.unfinished, _ROW.key, _ROW.pipeline)
    query = sa.select(*parts, sa.func.count(), sa.func.min(_ROW.decided_at)).where(which).group_by(*parts)
    for kind, key, pipeline, number, first in db.execute(query):
        counts[kind] += number
        times += [first] if kind != Unfinished.STALE else []
        name = (key or "", pipeline or "")
        needs_one = kind == Unfinished.NO_WORKER or (kind == Unfinished.UNRUN and pipeline)
        if needs_one and name not in present:
            deserted[name] = deserted.get(name, 0) + number
    return Tally(counts, min(times, default=None), deserted)
