"""How much each task and run has spent."""

from collections.abc import Iterable

import sqlalchemy as sa

from asklater.domain.config import Budget
from asklater.domain.rules import remaining_budget
from asklater.storage.bulk import rows_with
from asklater.storage.database import upsert
from asklater.storage.tables import budgets

# One statement, where psycopg would send one for each row.
_SAVE_IN_POSTGRES = (
    "INSERT INTO budgets (account, spent) SELECT * FROM unnest(%s::text[], %s::integer[]) "
    "ON CONFLICT (account) DO UPDATE SET spent = excluded.spent"
)


def _accounts(task_id: str, run_id: str | None) -> list[str]:
    return [f"task:{task_id}"] if run_id is None else [f"task:{task_id}", f"run:{run_id}"]


class Ledger:
    """The accounts of some tasks and runs, read once and written once in a write transaction."""

    def __init__(self, db: sa.Connection, budget: Budget, owners: Iterable[tuple[str, str | None]]) -> None:
        self._db, self._budget = db, budget
        self._spent = {account: 0 for owner in owners for account in _accounts(*owner)}
        self._spent |= {row.account: row.spent for row in rows_with(db, budgets.c.account, self._spent)}
        self._changed: set[str] = set()

    def remaining(self, task_id: str, run_id: str | None) -> int | None:
        task, *run = (self._spent[account] for account in _accounts(task_id, run_id))
        return remaining_budget(self._budget, task, run[0] if run else None)

    def spend(self, task_id: str, run_id: str | None, units: int = 1) -> None:
        for account in _accounts(task_id, run_id):
            self._spent[account] += units
            self._changed.add(account)

    def save(self) -> None:
        changed = {name: self._spent[name] for name in self._changed}
        if changed and self._db.dialect.name == "postgresql":
            self._db.exec_driver_sql(_SAVE_IN_POSTGRES, (list(changed), list(changed.values())))
        else:
            upsert(self._db, budgets, [{"account": name, "spent": spent} for name, spent in changed.items()])
