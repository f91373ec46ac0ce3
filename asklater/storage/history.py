"""Queries over past decisions. The database counts, so a sprint costs no Python for each packet."""

from collections import defaultdict
from datetime import datetime

import sqlalchemy as sa

from asklater.domain.history import Evidence, Tally
from asklater.storage.tables import packets, task_ends

ANSWERED = packets.c.overridden.is_not(None)
DIMENSIONS = {"agent": packets.c.raised_by, "category": packets.c.category, "route": packets.c.route}

_DERIVED: dict[str, sa.ColumnElement[bool]] = {
    "has_action": packets.c.tool.is_not(None),
    "was_shown": packets.c.shown_at.is_not(None),
    "outlived_by_digest": packets.c.expires_at <= packets.c.due_at,
}
_TRAITS = [_DERIVED[name] if name in _DERIVED else packets.c[name] for name in Tally._fields[1:]]
_MOST_EVIDENCE = 20_000


def sprints(db: sa.Connection) -> list[str]:
    """Every sprint with a packet or a completed task, in the order in which they began."""
    firsts = sa.select(sa.func.min(packets.c.seq)).group_by(packets.c.sprint)
    starts = db.execute(
        sa.select(packets.c.raised_at, packets.c.sprint).where(packets.c.seq.in_(firsts))
    ).all()
    completed = sa.select(sa.func.min(task_ends.c.completed_at), task_ends.c.sprint)
    ends = db.execute(
        completed.where(task_ends.c.completed_at.is_not(None)).group_by(task_ends.c.sprint)
    ).all()
    return list(dict.fromkeys(name for _, name in sorted(map(tuple, [*starts, *ends]))))


def completed_tasks(db: sa.Connection, sprint: str) -> int:
    done = sa.select(sa.func.count(task_ends.c.completed_at)).where(task_ends.c.sprint == sprint)
    return db.scalar(done) or 0


def tallies(db: sa.Connection, sprint: str, by: str | None) -> dict[str | None, list[Tally]]:
    """By the value of the dimension `by`. The service's own inquiries aren't agents' questions."""
    group = DIMENSIONS[by] if by else packets.c.sprint
    query = sa.select(group, sa.func.count(), *_TRAITS).group_by(group, *_TRAITS)
    found = defaultdict(list)
    for value, *row in db.execute(query.where(packets.c.sprint == sprint, packets.c.about_seq.is_(None))):
        found[value].append(Tally(*row))
    return found


def decision_times(db: sa.Connection, sprint: str, by: str | None) -> dict[str | None, list[int]]:
    query = sa.select(DIMENSIONS[by] if by else packets.c.sprint, packets.c.seconds_to_decide)
    found = defaultdict(list)
    for value, seconds in db.execute(
        query.where(packets.c.sprint == sprint, packets.c.seconds_to_decide >= 0)
    ):
        found[value].append(seconds)
    return found


def evidence(db: sa.Connection, since: datetime) -> list[Evidence]:
    """The oldest first."""
    query = sa.select(*(packets.c[name] for name in Evidence._fields[:-1]), packets.c.details)
    query = query.where(ANSWERED, packets.c.decided_at >= since, packets.c.bulk.is_(None))
    newest = db.execute(query.order_by(packets.c.decided_at.desc()).limit(_MOST_EVIDENCE))
    return [Evidence._make([*row, "params" in (details or {})]) for *row, details in newest][::-1]
