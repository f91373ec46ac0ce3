"""Standing answers."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from asklater.domain.history import ACTIVE, REVOKED, SUSPENDED, Ending, StandingAnswer
from asklater.domain.masking import hidden
from asklater.storage.tables import audit, standing_answers


def every(db: sa.Connection) -> list[StandingAnswer]:
    """The oldest first."""
    rows = db.execute(standing_answers.select().order_by(standing_answers.c.seq))
    return [StandingAnswer(**row) for row in rows.mappings()]


def add(db: sa.Connection, **row: Any) -> int:
    insert = standing_answers.insert().returning(standing_answers.c.seq)
    seq: int = db.execute(insert, row | {"state": ACTIVE}).scalar_one()
    return seq


def set_state(db: sa.Connection, rule: StandingAnswer, state: str, ended_at: datetime | None) -> None:
    own = standing_answers.update().where(standing_answers.c.seq == rule.seq)
    db.execute(own.values(state=state, ended_at=ended_at))


def endings(db: sa.Connection, rules: Sequence[StandingAnswer]) -> dict[int, Ending]:
    """For each of these that was stopped, by its number."""
    ended = {rule.seq: rule.example_seq for rule in rules if rule.state != ACTIVE}
    query = sa.select(audit.c.actor, audit.c.detail).order_by(audit.c.seq)
    stops = audit.c.event.in_([f"rule_{SUSPENDED}", f"rule_{REVOKED}"])
    rows = db.execute(query.where(stops, audit.c.packet_seq.in_(list(ended.values()))))
    return {
        said["rule"]: Ending(actor, said.get("graded_id") and hidden(said["graded_id"]))
        for actor, said in rows
        if said["rule"] in ended
    }
