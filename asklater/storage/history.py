"""Queries over past decisions, for figures, suggestions and precedents."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from asklater.domain.history import WRONG, Evidence, Tally
from asklater.domain.posts import Kind
from asklater.domain.precedents import PrecedentQuery
from asklater.domain.record import Record
from asklater.domain.status import Outcome
from asklater.domain.text import slug
from asklater.storage import records
from asklater.storage.records import PRUNED
from asklater.storage.tables import SHORT_CATEGORY, digests, messages, packets, task_ends

Group = tuple[str | None, ...]

ANSWERED = packets.c.overridden.is_not(None)
DIMENSIONS = {
    "agent": packets.c.raised_by,
    "category": packets.c.category,
    "route": packets.c.route,
    "tool": packets.c.tool,
}

_DERIVED: dict[str, sa.ColumnElement[bool]] = {
    "has_action": packets.c.tool.is_not(None),
    "was_shown": packets.c.shown_at.is_not(None),
    "outlived_by_digest": packets.c.expires_at <= packets.c.due_at,
}
_TRAITS = [_DERIVED[name] if name in _DERIVED else packets.c[name] for name in Tally._fields[1:]]
_MOST_EVIDENCE = 20_000
_RECENT = 200
# PostgreSQL expects as many groups as packets, so it would compile the query and then sort on disk.
_GROUP_IN_MEMORY = "SELECT set_config('work_mem', '64MB', true), set_config('jit', 'off', true)"


def sprints(db: sa.Connection) -> list[str]:
    """Every sprint, in the order of its first packet or, if it has none, of its first completed task."""
    names = _distinct(packets.c.sprint)
    first = sa.select(packets.c.raised_at).where(packets.c.sprint == names.c.name).order_by(packets.c.seq)
    query = sa.select(names.c.name, first.limit(1).scalar_subquery())
    began = {name: at for name, at in db.execute(query) if at}
    for name in set(db.scalars(_distinct(task_ends.c.sprint).select())) - {None, *began}:
        if at := db.scalar(
            sa.select(sa.func.min(task_ends.c.completed_at)).where(task_ends.c.sprint == name)
        ):
            began[name] = at
    return sorted(began, key=lambda name: (began[name], name))


def recent_sprints(db: sa.Connection) -> list[str]:
    """Return the sprint of each of the latest packets, the oldest first."""
    return list(db.scalars(sa.select(packets.c.sprint).order_by(packets.c.seq.desc()).limit(_RECENT)))[::-1]


def _distinct(column: sa.ColumnElement[str]) -> sa.CTE:
    """Select a column's values and then a null, by hopping along its index. DISTINCT would read all of it."""
    values = sa.select(sa.func.min(column).label("name")).cte(recursive=True)
    following = sa.select(sa.func.min(column)).where(column > values.c.name).scalar_subquery()
    return values.union_all(sa.select(following).where(values.c.name.is_not(None)))


def completed_tasks(db: sa.Connection, sprint: str) -> int:
    done = sa.select(sa.func.count(task_ends.c.completed_at)).where(task_ends.c.sprint == sprint)
    return db.scalar(done) or 0


def tallies(db: sa.Connection, sprint: str, by: Sequence[str]) -> dict[Group, list[Tally]]:
    """Tally a sprint's packets by the dimensions in `by`. Inquiries and unasked calls are left out."""
    group = [DIMENSIONS[name] for name in by]
    alike = [*group, *_TRAITS]
    if db.dialect.name == "sqlite":  # it groups by sorting, and sorts one key faster than many
        alike = [sa.func.json_array(*alike)]
    else:
        db.exec_driver_sql(_GROUP_IN_MEMORY)
    kinds = (
        sa.select(sa.func.min(packets.c.seq).label("example"), sa.func.count().label("size"))
        .where(packets.c.sprint == sprint, packets.c.about_seq.is_(None))
        .where(packets.c.outcome.is_distinct_from(Outcome.UNASKED.value))
        .group_by(*alike)
        .subquery()
    )
    query = sa.select(*group, kinds.c.size, *_TRAITS).join_from(
        kinds, packets, packets.c.seq == kinds.c.example
    )
    found = defaultdict(list)
    for row in db.execute(query):
        found[row[: len(by)]].append(Tally(*row[len(by) :]))
    return found


def decision_times(db: sa.Connection, sprint: str, by: Sequence[str]) -> dict[Group, list[int]]:
    group, seconds = [DIMENSIONS[name] for name in by], packets.c.seconds_to_decide
    # One text for each group, since a row for each packet costs more than the query does.
    query = sa.select(*group, sa.func.aggregate_strings(sa.cast(seconds, sa.Text), ",")).group_by(*group)
    rows = db.execute(query.where(packets.c.sprint == sprint, seconds >= 0))
    return {tuple(values): list(map(int, text.split(","))) for *values, text in rows if text}


def spot_checking(db: sa.Connection, packet_seq: int, decided_at: datetime) -> list[int]:
    """The messages that ask for this packet's grade."""
    later = sa.select(digests.c.seq).where(digests.c.opened_at >= decided_at)
    query = sa.select(messages.c.seq, messages.c.content["spot_checks"])
    rows = db.execute(query.where(messages.c.kind == Kind.DIGEST, messages.c.digest_seq.in_(later)))
    return [seq for seq, sampled in rows if packet_seq in (sampled or ())]


def evidence(db: sa.Connection, since: datetime, *, of_calls: bool = False) -> list[Evidence]:
    """Return the answers that people have given one by one since then, the oldest first."""
    query = sa.select(*(packets.c[name] for name in Evidence._fields[:-1]), packets.c.details)
    query = query.where(ANSWERED, packets.c.decided_at >= since, packets.c.bulk.is_(None), ~PRUNED)
    query = query.where(packets.c.tool.is_not(None)) if of_calls else query
    newest = db.execute(query.order_by(packets.c.decided_at.desc()).limit(_MOST_EVIDENCE))
    return [Evidence._make([*row, "params" in (details or {})]) for *row, details in newest][::-1]


_LOOKED_AT = 1000


def matching(db: sa.Connection, query: PrecedentQuery, key: str | None) -> list[Record]:
    """Return the decisions that match a query for precedents: overrides first, then the newest."""
    given = {"tool": query.tool, "category": query.category and slug(query.category)}
    kinds = [packets.c[name] == value for name, value in given.items() if value is not None]
    task = [packets.c.task_id == query.task_id] if query.task_id else []
    considered = ANSWERED & packets.c.bulk.is_(None) & packets.c.grade.is_distinct_from(WRONG)
    considered &= ~records.PRUNED & (packets.c.key == key)
    # Selected and not filtered on, or a search with few matches would read on without end.
    wanted = sa.and_(considered, *kinds, *task).label("wanted")
    some = sa.select(wanted, packets.c.overridden, packets.c.decided_at, packets.c.seq).limit(_LOOKED_AT)
    rows = db.execute(some.where(*task).order_by(packets.c.outcome)).all() if task else []
    # A task's index isn't in order of time, so it serves only a task that it gives whole.
    if not task or len(rows) == _LOOKED_AT:
        indexed = some.where(ANSWERED, *([packets.c.key == key] if key else kinds[:1]))
        if query.category and not (query.tool or key):
            indexed = indexed.where(sa.text(SHORT_CATEGORY))
        rows = db.execute(indexed.order_by(packets.c.decided_at.desc())).all()
    best = sorted((tuple(row) for row in rows if row[0]), reverse=True)
    seqs = [seq for *_, seq in best[: query.limit]]
    found = records.by_seq(db, seqs)
    return [found[seq] for seq in seqs]
