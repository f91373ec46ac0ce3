"""What the two harnesses that run in the test's process share: a clock, an agent's view and the rows."""

import json
import tempfile
from contextlib import closing
from functools import cache
from pathlib import Path

import redis
import sqlalchemy as sa

from asklater.domain.times import parse_duration
from asklater.service.views import views
from asklater.storage import audit, records
from asklater.storage.database import Database, sqlite_file
from asklater.storage.migrations import migrate
from asklater.wire.keys import Keys


class InProcess:
    """A subclass gives it the service's `context`, its `inbox` and the dispatcher of its `statuses`."""

    def __init__(self, database_url, redis_url, now, prefix=None):
        self.now, self.keys = now, Keys.from_environment(prefix)
        self.redis = redis.Redis.from_url(redis_url, protocol=2)
        # Copying is far quicker than migrating.
        if (file := sqlite_file(database_url)) and not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(migrated_sqlite())

    def clock(self):
        return self.now

    def jump(self, duration):
        """Let time pass while the service does nothing."""
        self.now += parse_duration(duration)

    def enqueue(self, message, field="packet"):
        """Add an entry to the inbox, as an agent in any language would, and return its id."""
        raw = message if isinstance(message, bytes) else json.dumps(message)
        return self.redis.xadd(self.keys.inbox, {field: raw}, id=self._entry_id()).decode()

    def drain(self):
        while self.inbox.step() or self.statuses.step():
            pass

    def receipt(self, entry_id):
        return json.loads(self.redis.blpop(self.keys.receipt(entry_id), 1)[1])

    def send(self, message, field="packet"):
        return self.send_all([message], field)[0]

    def send_all(self, batch, field="packet"):
        """Returns their receipts."""
        entry_ids = [self.enqueue(message, field) for message in batch]
        self.drain()
        return [self.receipt(entry_id) for entry_id in entry_ids]

    def published(self, packet_id="p-1"):
        """The status that Redis holds at this instant."""
        return json.loads(self.redis.get(self.keys.status(packet_id)) or "null")

    def record(self, packet_id="p-1"):
        with self.context.database.read() as db:
            return records.by_id(db, [packet_id]).get(packet_id)

    def view(self, packet_id="p-1"):
        with self.context.reading() as tx:
            return views(tx, [tx.find(packet_id)])[0]

    def history(self, packet_id="p-1"):
        seq = self.record(packet_id).seq
        with self.context.database.read() as db:
            return audit.history(db, seq)

    def rows(self, table):
        with self.context.database.read() as db:
            return db.execute(sa.select(table).order_by(*table.primary_key)).all()

    def _entry_id(self):
        return "*"


@cache
def migrated_sqlite():
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "template.sqlite3")
        with closing(Database(f"sqlite:///{file}")) as database:
            migrate(database)
        return file.read_bytes()
