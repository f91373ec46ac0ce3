"""Allowances, the rules that reviewers add with `Allow…`, and how often each rule has been used."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from asklater.domain.history import ACTIVE, scopes_of
from asklater.domain.record import Record
from asklater.domain.rules.model import Allowance, Rule
from asklater.storage.tables import rule_uses, standing_answers

_ROW = standing_answers.c
_ACTIVE = sa.select(_ROW.seq, _ROW.accepted_by, _ROW.terms).where(
    _ROW.question_key.in_(sa.bindparam("scopes", expanding=True)),
    _ROW.route == sa.bindparam("route"),
    _ROW.state == ACTIVE,
    _ROW.expires_at > sa.bindparam("now"),
)


class Allowances:
    """Those in force at one moment, read once for each task."""

    def __init__(self, db: sa.Connection, now: datetime) -> None:
        self._db, self._now = db, now
        self._found: dict[tuple[str, ...], list[Allowance]] = {}

    def of(self, record: Record) -> list[Allowance]:
        """Return those for this packet's task or agent, made by a reviewer of its route."""
        if not record.question.tool:
            return []
        scopes, route = scopes_of(record), record.risk.route
        if (route, *scopes) not in self._found:
            rows = self._db.execute(_ACTIVE, {"scopes": list(scopes), "route": route, "now": self._now})
            self._found[route, *scopes] = [
                Allowance(number=n, by=by, **terms["rule"]) for n, by, terms in rows
            ]
        return self._found[route, *scopes]

    def forget(self) -> None:
        self._found.clear()


def uses_in_task(db: sa.Connection, record: Record, rule: Rule) -> int:
    own = (rule_uses.c.rule == rule.key, rule_uses.c.task == record.question.spenders[0])
    return db.scalar(sa.select(sa.func.count()).where(*own)) or 0


def note_uses(db: sa.Connection, record: Record, keys: Collection[str]) -> None:
    rows: list[dict[str, Any]] = [
        {"rule": key, "task": record.question.spenders[0], "packet_seq": record.seq} for key in set(keys)
    ]
    if rows:
        db.execute(rule_uses.insert(), rows)


def rules_that_allowed(db: sa.Connection, record: Record) -> set[str]:
    return set(db.scalars(sa.select(rule_uses.c.rule).where(rule_uses.c.packet_seq == record.seq)))


def uses_by_rule(db: sa.Connection) -> dict[str, int]:
    counts = db.execute(sa.select(rule_uses.c.rule, sa.func.count()).group_by(rule_uses.c.rule))
    return {row[0]: row[1] for row in counts}
