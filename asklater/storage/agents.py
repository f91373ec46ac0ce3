"""What each agent has asked for: the facts behind quotas and shares."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import datetime

import sqlalchemy as sa

from asklater.domain.fair_shares import Candidate
from asklater.domain.keys import agent_of
from asklater.domain.posts import Topic
from asklater.storage.records import DIGEST_ORDER, PENDING
from asklater.storage.tables import audit, keys, packets

_MOST_READ_APART = 200
_AGENT = packets.c.agent
# Spelled out, since SQLite uses a partial index only for a constant.
_URGENT = packets.c.rank == sa.literal_column("0")
_PENDING_OF = sa.select(sa.func.count()).where(PENDING, sa.bindparam("agent") == _AGENT)
_LATEST_URGENT = (
    sa.select(packets.c.raised_at)
    .where(_URGENT, sa.bindparam("agent") == _AGENT)
    .order_by(packets.c.raised_at.desc())
    .limit(sa.bindparam("most"))
)
_LAST_ANSWERED = (
    sa.select(sa.func.coalesce(_AGENT, packets.c.raised_by))
    .where(packets.c.overridden.is_not(None))
    .order_by(packets.c.decided_at.desc())
    .limit(1000)
)


def count_pending(db: sa.Connection, agent: str) -> int:
    return db.scalar(_PENDING_OF, {"agent": agent}) or 0


def latest_urgent(db: sa.Connection, agent: str, most: int) -> list[datetime]:
    """Return when an agent raised its latest urgent packets, oldest first. Withdrawn ones count."""
    return sorted(db.scalars(_LATEST_URGENT, {"agent": agent, "most": most}))


def familiar(db: sa.Connection) -> set[str]:
    """Names that aren't made up: those of keys, and of agents whom a person has lately answered."""
    return {
        *db.scalars(_LAST_ANSWERED),
        *(agent_of(name, name) for name in db.scalars(sa.select(keys.c.name))),
    }


def queue(db: sa.Connection, route: str, names: Collection[str], each: int) -> list[Candidate]:
    """Return a route's pending packets in digest order: at least `each` per agent, if it has so many."""
    waiting = (
        sa.select(*DIGEST_ORDER, _AGENT).where(PENDING, packets.c.route == route).order_by(*DIGEST_ORDER)
    )
    heads = waiting.where(sa.bindparam("agent") == _AGENT).limit(each)
    if len(names) > _MOST_READ_APART:
        rows = db.execute(waiting).all()
    else:
        rows = sorted((row for name in names for row in db.execute(heads, {"agent": name})), key=tuple)
    return [Candidate(seq, rank, agent) for rank, _, seq, agent in rows]


def pending(db: sa.Connection) -> Sequence[sa.Row[str, str, int]]:
    """Return the number of pending packets for each agent and route, the largest first."""
    query = (
        sa.select(_AGENT, packets.c.route, sa.func.count()).where(PENDING).group_by(_AGENT, packets.c.route)
    )
    return db.execute(query.order_by(sa.func.count().desc())).all()


def urgent_since(db: sa.Connection, route: str, since: datetime) -> Counter[str]:
    return _by_agent(db, _URGENT, _AGENT.is_not(None), packets.c.raised_at >= since, packets.c.route == route)


def over_quota_since(db: sa.Connection, route: str, after_event: int) -> Counter[str]:
    refused = sa.select(audit.c.packet_seq).where(
        audit.c.topic.is_not(None),
        audit.c.route == route,
        audit.c.seq > after_event,
        audit.c.topic == Topic.OVER_QUOTA,
    )
    return _by_agent(db, packets.c.seq.in_(refused))


def _by_agent(db: sa.Connection, *which: sa.ColumnElement[bool]) -> Counter[str]:
    counts = db.execute(sa.select(_AGENT, sa.func.count()).where(*which).group_by(_AGENT))
    return Counter({agent: number for agent, number in counts})  # noqa: C416 - a result has keys() of its own
