"""A PostgreSQL connection that waits only so long. Imported only for a PostgreSQL URL."""

from contextlib import suppress
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

_CANCEL_SECONDS = 1


class TimedConnection(psycopg.Connection[Any]):
    """A connection with its own time limit: a frozen server enforces none, and TCP sees no fault."""

    seconds: float | None = None

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        try:
            return super().wait(gen, interval, self.seconds if timeout is None else timeout)
        except psycopg.OperationalError as error:
            if error.sqlstate or self.pgconn.transaction_status != TransactionStatus.ACTIVE:
                raise
        # A statement that waits for a lock would otherwise keep its place among the server's connections.
        with suppress(psycopg.Error):
            self.cancel_safe(timeout=_CANCEL_SECONDS)
        self.pgconn.finish()
        raise psycopg.OperationalError(f"the database gave no answer in {self.seconds:g} s")


def connect(seconds: float, *arguments: Any, **options: Any) -> TimedConnection:
    connection = TimedConnection.connect(*arguments, **options)
    connection.seconds = seconds
    return connection
