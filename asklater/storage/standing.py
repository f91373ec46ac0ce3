"""Standing answers."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from asklater.domain.history import ACTIVE, StandingAnswer
from asklater.storage.tables import standing_answers


def every(db: sa.Connection) -> list[StandingAnswer]:
    """The oldest first."""
    rows = db.execute(standing_answers.select().order_by(standing_answers.c.seq))
    return [StandingAnswer(**row) for row in rows.mappings()]


def add(db: sa.Connection, **row: Any) -> int:
    insert = standing_answers.insert().returning(standing_answers.c.seq)
    seq: int = db.execute(insert, row | {"state": ACTIVE}).scalar_one()
    return seq


def end(db: sa.Connection, rule: StandingAnswer, state: str, now: datetime) -> None:
    db.execute(
        standing_answers.update().where(standing_answers.c.seq == rule.seq).values(state=state, ended_at=now)
    )
