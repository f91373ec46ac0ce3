"""The service on a real database and Redis, with a clock that moves only when a test moves it."""

import json
from contextlib import ExitStack, closing
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa

from asklater.bot.delivery.slack_sender import SlackSender
from asklater.domain.answers import Choose, Person
from asklater.domain.config import Config
from asklater.domain.times import parse_duration
from asklater.service.admin.startup import adopt_config
from asklater.service.context import Context
from asklater.service.intake.redis_inbox import Inbox
from asklater.service.notify.digest_slots import open_due_digests
from asklater.service.notify.dispatcher import Dispatcher
from asklater.service.notify.redis_statuses import RedisSender
from asklater.service.notify.sender import Endpoints
from asklater.service.review.decisions import decide
from asklater.service.review.expiry import sweep
from asklater.service.review.heartbeat import NoOutages
from asklater.service.review.resolution import mark_shown
from asklater.storage import audit, messages, outbox, records, tables
from asklater.storage.database import Database
from asklater.storage.migrations import migrate
from asklater.wire.keys import Keys
from asklater.wire.queue import Queue

# An hour before the first digest of the week.
MONDAY = datetime(2027, 1, 4, 8, tzinfo=UTC)
LONG_AGO = datetime(2024, 1, 8, 8, tzinfo=UTC)
SLACK = {"channel": "C1", "reviewers": ["U1", "U2"]}
TOOLS = {"edit_file": {"reversible": True}, "send_email": {"reversible": False}}


def action(tool, **params):
    return {"tool": tool, "params": params, "option_key": "a"}


def pick(status, *names):
    return tuple(status.get(name) for name in names)


class Rig:
    def __init__(self, database_url, redis_url, now=MONDAY, **config):
        self.now = now
        self.keys = Keys()
        self.database = Database(database_url)
        self.queue = Queue(redis_url, self.keys)
        self.redis = self.queue.redis
        migrate(self.database)
        self.restart(**config)

    def restart(self, **config):
        """Forget what a process holds in memory, and start with this config."""
        sections = {"slack": SLACK, "tools": TOOLS} | config
        self.context = Context(self.database, Config.model_validate(sections), lambda: self.now, NoOutages())
        self.statuses = Dispatcher(self.context, RedisSender(Endpoints(self.queue)))
        self.inbox = Inbox(self.context, self.queue, self.statuses)
        adopt_config(self.context)

    def close(self):
        self.queue.close()
        self.database.close()

    def push(self, message, field="packet"):
        raw = message if isinstance(message, bytes) else json.dumps(message)
        entry_id = f"{int(self.now.timestamp() * 1000)}-*"
        return self.redis.xadd(self.keys.inbox, {field: raw}, id=entry_id).decode()

    def drain(self):
        while self.inbox.step() or self.statuses.step():
            pass

    def receipt(self, entry_id):
        return json.loads(self.redis.blpop(self.keys.receipt(entry_id), 1)[1])

    def send(self, message, field="packet"):
        return self.send_all([message], field)[0]

    def send_all(self, batch, field="packet"):
        entry_ids = [self.push(message, field) for message in batch]
        self.drain()
        return [self.receipt(entry_id) for entry_id in entry_ids]

    def budget(self, task_id="T-1", **more):
        return self.send({"task_id": task_id, **more}, "budget")["budget_remaining"]

    def status(self, packet_id="p-1"):
        self.drain()
        return json.loads(self.redis.get(self.keys.status(packet_id)) or "null")

    def decisions(self):
        self.drain()
        return [json.loads(fields[b"decision"]) for _, fields in self.redis.xrange(self.keys.decisions)]

    def jump(self, duration):
        """Let time pass while the service does nothing."""
        self.now += parse_duration(duration)

    def tick(self, duration):
        self.jump(duration)
        sweep(self.context)
        open_due_digests(self.context)

    def click(self, packet_id="p-1", option=0, by="U1", outsider=False):
        return decide(self.context, packet_id, Person(by, outsider), Choose(option)).verdict

    def record(self, packet_id="p-1"):
        with self.database.read() as db:
            return records.by_id(db, [packet_id]).get(packet_id)

    def history(self, packet_id="p-1"):
        seq = self.record(packet_id).seq
        with self.database.read() as db:
            return audit.history(db, seq)

    def rows(self, table):
        with self.database.read() as db:
            return db.execute(sa.select(table).order_by(*table.primary_key)).all()

    def show(self, packet_id="p-1"):
        drawn = [self.record(packet_id)]
        with self.context.transaction() as tx:
            mark_shown(tx, drawn)

    def posts(self, kind="digest"):
        rows = self.rows(tables.messages)
        with self.database.read() as db:
            return [messages.post_of(db, row) for row in rows if row.kind == kind]

    def deliver(self):
        """Record every waiting message as posted."""
        rows = self.rows(tables.messages)
        with self.context.transaction() as tx:
            for row in rows:
                if row.ts is None:
                    messages.change(tx.db, row.seq, ts=f"{row.seq}.0")
                    outbox.remove(tx.db, outbox.SLACK, [row.seq])
                    mark_shown(tx, messages.post_of(tx.db, row).cards)

    def claim_post(self):
        """Take the next message as Slack's sender would, and send nothing."""
        return slack_dispatcher(self.context).claim_next()


def slack_dispatcher(context):
    return Dispatcher(context, SlackSender(context, None, lambda: True))


@pytest.fixture
def start_rig():
    """Starts a service, and closes it after the test."""
    with ExitStack() as stack:
        yield lambda *urls, **config: stack.enter_context(closing(Rig(*urls, **config)))


@pytest.fixture
def rig(sqlite_url, redis_url, start_rig):
    return start_rig(sqlite_url, redis_url)


@pytest.fixture
def each_database(database_url, redis_url, start_rig):
    """The same as `rig`, once on SQLite and once on PostgreSQL."""
    return start_rig(database_url, redis_url)


@pytest.fixture
def start_long_ago(monkeypatch, redis_url, start_rig):
    """Starts a service whose clock is long past, and points the commands at its database."""

    def start(url, redis_url=redis_url, **options):
        monkeypatch.setenv("ASKLATER_DATABASE_URL", url)
        return start_rig(url, redis_url, **{"now": LONG_AGO} | options)

    return start
