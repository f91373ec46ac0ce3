"""People's latest answers. Intake waits for this, so it reads a fixed number of rows from one index."""

import sqlalchemy as sa

from asklater.domain.history import WRONG
from asklater.domain.precedents import PrecedentQuery
from asklater.domain.record import Record
from asklater.domain.text import slug
from asklater.storage import records
from asklater.storage.history import ANSWERED
from asklater.storage.tables import packets

_LOOKED_AT = 1000


def matching(db: sa.Connection, query: PrecedentQuery) -> list[Record]:
    """Overrides first, then the newest."""
    # The narrowest first.
    given = {
        "task_id": query.task_id,
        "tool": query.tool,
        "category": query.category and slug(query.category),
    }
    filters = [packets.c[name] == value for name, value in given.items() if value is not None]
    latest = sa.select(packets.c.seq).where(*filters[:1]).limit(_LOOKED_AT)
    if query.task_id:
        latest = latest.order_by(packets.c.seq.desc())
    else:
        latest = latest.where(ANSWERED).order_by(packets.c.decided_at.desc())
    # The tests are selected and not filtered on, or the database might walk their index instead.
    wanted = sa.and_(
        ANSWERED, packets.c.bulk.is_(None), packets.c.grade.is_distinct_from(WRONG), *filters[1:]
    )
    rows = db.execute(
        latest.add_columns(packets.c.overridden, packets.c.decided_at, wanted.label("wanted"))
    ).all()
    best = sorted(((row.overridden, row.decided_at, row.seq) for row in rows if row.wanted), reverse=True)
    seqs = [seq for *_, seq in best[: query.limit]]
    found = records.by_seq(db, seqs)
    return [found[seq] for seq in seqs]
