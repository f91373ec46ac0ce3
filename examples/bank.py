"""A bank in one SQLite file. It books a repeated key again, so any double payment would show."""

import sqlite3
from contextlib import closing
from pathlib import Path


class Bank:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._sql("CREATE TABLE IF NOT EXISTS transfers (key TEXT, account TEXT, cents INTEGER)")

    def book(self, key: str, account: str, cents: int) -> None:
        self._sql("INSERT INTO transfers VALUES (?, ?, ?)", key, account, cents)

    def has(self, key: str) -> bool:
        return bool(self._sql("SELECT 1 FROM transfers WHERE key = ?", key))

    def statement(self) -> list[tuple[str, int]]:
        return self._sql("SELECT account, cents FROM transfers ORDER BY rowid")

    def _sql(self, statement: str, *values: object) -> list:
        with closing(sqlite3.connect(self._path)) as db, db:
            return db.execute(statement, values).fetchall()
