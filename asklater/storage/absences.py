"""Each reviewer's latest absence. One that is over is kept, since a deadline in it may be applied later."""

from datetime import datetime

import sqlalchemy as sa

from asklater.storage import facts

_ABSENCES = "absences"


def at(db: sa.Connection, moment: datetime) -> dict[str, datetime]:
    """Who is away, and when each is back."""
    return {person: until for person, (since, until) in _spells(db).items() if since <= moment < until}


def ends_after(db: sa.Connection, moment: datetime) -> list[datetime]:
    return [until for _, until in _spells(db).values() if until > moment]


def set_return(db: sa.Connection, person: str, until: datetime, now: datetime) -> None:
    spells = facts.get(db, _ABSENCES) or {}
    since = spells[person][0] if person in at(db, now) else now.isoformat()
    facts.put(db, _ABSENCES, spells | {person: [since, until.isoformat()]})


def _spells(db: sa.Connection) -> dict[str, list[datetime]]:
    stored = facts.get(db, _ABSENCES) or {}
    return {person: list(map(datetime.fromisoformat, spell)) for person, spell in stored.items()}
