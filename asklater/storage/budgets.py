"""How much each task and run has spent."""

from collections.abc import Iterable

import sqlalchemy as sa

from asklater.domain.config import Budget
from asklater.domain.decision import remaining_budget
from asklater.storage.database import rows_with, upsert
from asklater.storage.tables import budgets

# One statement, where psycopg would send one for each row.
_SAVE_IN_POSTGRES = (
    "INSERT INTO budgets (account, spent) SELECT * FROM unnest(%s::text[], %s::integer[]) "
    "ON CONFLICT (account) DO UPDATE SET spent = excluded.spent"
)


def _accounts(task_id: str, run_id: str | None) -> list[str]:
    return [f"task:{task_id}"] if run_id is None else [f"task:{task_id}", f"run:{run_id}"]


class Accounts:
    """The budgets of tasks and runs. Each is read once and written once in a write transaction."""

    def __init__(self, db: sa.Connection, budget: Budget) -> None:
        self._db, self._budget = db, budget
        self._spent: dict[str, int] = {}
        self._changed: set[str] = set()

    def load(self, owners: Iterable[tuple[str, str | None]]) -> None:
        """Read what these tasks and their runs have spent. Call it first."""
        if new := {name: 0 for owner in owners for name in _accounts(*owner) if name not in self._spent}:
            self._spent |= new | {
                row.account: row.spent for row in rows_with(self._db, budgets.c.account, new)
            }

    def remaining(self, task_id: str, run_id: str | None) -> int | None:
        in_run = None if run_id is None else self._spent[f"run:{run_id}"]
        return remaining_budget(self._budget, self._spent[f"task:{task_id}"], in_run)

    def spend(self, task_id: str, run_id: str | None, units: int = 1) -> None:
        for account in _accounts(task_id, run_id):
            self._spent[account] += units
            self._changed.add(account)

    def save(self) -> None:
        changed = {name: self._spent[name] for name in self._changed}
        self._changed.clear()
        if changed and self._db.dialect.name == "postgresql":
            self._db.exec_driver_sql(_SAVE_IN_POSTGRES, (list(changed), list(changed.values())))
        else:
            upsert(self._db, budgets, [{"account": name, "spent": spent} for name, spent in changed.items()])
