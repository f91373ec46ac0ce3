"""The service without Slack, on a real database and Redis. A test steps it, or lets it run live."""

import json
import os
import threading
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from typing import ClassVar

import pytest
import redis

from asklater.bot.slack_sender import SlackSender
from asklater.domain.answers import Choose, Person, Ref, Reject
from asklater.domain.config import Config
from asklater.domain.decision import Decision
from asklater.domain.packet import option_number
from asklater.domain.reasons import Reason
from asklater.domain.record import Edit
from asklater.domain.status import Source
from asklater.domain.times import utc_now
from asklater.service.admin.configuring import adopt_config
from asklater.service.effects.steps import sweep_leases
from asklater.service.intake.redis_inbox import Inbox
from asklater.service.notify.digests import open_due_digests
from asklater.service.notify.dispatcher import Dispatcher, RedisSender
from asklater.service.outages import NoOutages
from asklater.service.review import decisions, deferring
from asklater.service.review.deadlines import sweep
from asklater.service.review.resolution import mark_shown, resolve
from asklater.service.transaction import Context
from asklater.storage import messages, outbox, tables
from asklater.storage.database import Database
from asklater.storage.migrations import migrate
from asklater.storage.posts import post_of
from asklater.wire.queue import Queue
from tests.support.api import over_http
from tests.support.configs import at_once
from tests.support.in_process import InProcess

# An hour before the first digest of the week.
MONDAY = datetime(2027, 1, 4, 8, tzinfo=UTC)
REVIEWER = "U0REVIEWER"
LONG_AGO = datetime(2024, 1, 8, 8, tzinfo=UTC)
SLACK = {"channel": "C1", "reviewers": ["U1", "U2"]}
TOOLS = {"edit_file": {"reversible": True}, "send_email": {"reversible": False}}


def action(tool, **params):
    return {"tool": tool, "params": params, "option_key": "a"}


def pick(status, *names):
    return tuple(status.get(name) for name in names)


class Rig(InProcess):
    """Nothing happens, and no time passes, but by the test's doing. Keywords are sections of the config."""

    default_config: ClassVar = {"slack": SLACK, "tools": TOOLS}

    def __init__(self, database_url, redis_url, now=MONDAY, *, prefix=None, **config):
        super().__init__(database_url, redis_url, now, prefix)
        self.database = Database(database_url)
        self.queue = Queue(redis_url, self.keys)
        migrate(self.database)
        self.restart(**config)

    def restart(self, **config):
        """Forget what a process holds in memory, and start with this config."""
        self._sections = at_once(self.default_config | config)
        self.context = Context(self.database, Config.model_validate(self._sections), self.clock, NoOutages())
        self.statuses = Dispatcher(self.context, RedisSender(self.queue))
        self.inbox = Inbox(self.context, self.queue, self.statuses)
        adopt_config(self.context)

    def close(self):
        self.redis.close()
        self.queue.close()
        self.database.close()

    def budget(self, task_id="T-1", **more):
        return self.send({"task_id": task_id, **more}, "budget")["budget_remaining"]

    def status(self, packet_id="p-1"):
        self.drain()
        return self.published(packet_id)

    def decisions(self):
        self.drain()
        return [json.loads(fields[b"decision"]) for _, fields in self.redis.xrange(self.keys.decisions)]

    def tick(self, duration):
        self.jump(duration)
        sweep(self.context)
        open_due_digests(self.context)

    def click(self, packet_id="p-1", option=0, by="U1", outsider=False):
        return decisions.decide(self.context, packet_id, Person(by, outsider), Choose(option)).verdict

    def reject(self, packet_id="p-1", reason_class="other", note="", reviewer="U1"):
        return decisions.decide(self.context, packet_id, Person(reviewer), Reject(reason_class, note))

    def undo(self, packet_id="p-1", by="U1"):
        return decisions.undo(self.context, [Ref.of(self.record(packet_id))], Person(by), self.now)[0].verdict

    def extend(self, packet_id="p-1", by="U1"):
        return deferring.extend(self.context, Ref.of(self.record(packet_id)), Person(by)).verdict

    def show(self, packet_id="p-1"):
        drawn = [self.record(packet_id)]
        with self.context.transaction() as tx:
            mark_shown(tx, drawn)

    def posts(self, kind="digest"):
        rows = self.rows(tables.messages)
        with self.database.read() as db:
            return [post_of(db, row) for row in rows if row.kind == kind]

    def deliver(self):
        """Record every waiting message as posted."""
        rows = self.rows(tables.messages)
        with self.context.transaction() as tx:
            for row in rows:
                if row.ts is None:
                    messages.change(tx.db, row.seq, ts=f"{row.seq}.0")
                    outbox.remove(tx.db, outbox.SLACK, [row.seq])
                    mark_shown(tx, post_of(tx.db, row).cards)

    def claim_post(self):
        """Take the next message as Slack's sender would, and send nothing."""
        return slack_dispatcher(self.context).claim_next()

    def _entry_id(self):
        return f"{int(self.now.timestamp() * 1000)}-*"


class LiveRig(Rig):
    """For real clients: inside a `with` block, intake, publishing and expiry run on threads in real time.

    Entering again, or making another on the same URLs, is a restart.
    """

    default_config: ClassVar = {"slack": {"channel": "C0REVIEW", "reviewers": [REVIEWER]}}

    def __init__(self, database_url, redis_url, *, clock=utc_now, **options):
        self.clock = clock
        self._stopping = threading.Event()
        self._threads, self._faults, self._api = [], [], ExitStack()
        super().__init__(database_url, redis_url, clock(), **options)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()

    def start(self):
        if self._threads:
            self.restart(**self._sections)
        jobs = (lambda: self.inbox.step(wait_ms=50), self.statuses.step, self._sweep)
        self._stopping.clear()
        self._threads = [threading.Thread(target=self._repeat, args=[job], daemon=True) for job in jobs]
        for thread in self._threads:
            thread.start()
        if "ASKLATER_URL" in os.environ:
            self._api.enter_context(over_http(self.context))

    def stop(self):
        self._api.close()
        self._stopping.set()
        for thread in self._threads:
            thread.join()
        self.close()
        if self._faults:
            raise self._faults.pop()

    def choose(self, packet_id, option_key, reviewer=REVIEWER):
        """Pick an option as a reviewer. This works while the rig is stopped, too."""
        record = decisions.look(self.context, packet_id, Person(reviewer)).record
        answer = Choose(option_number(record.packet, option_key) - 1)
        return decisions.decide(self.context, packet_id, Person(reviewer), answer)

    def reject(self, packet_id, reason_class="other", note="", reviewer=REVIEWER):
        return super().reject(packet_id, reason_class, note, reviewer)

    def store(self, packet_id, outcome, option_key=None, note=None, **edit):
        """A person's answer, unchecked, so that a bad edit reaches the agent."""
        with self.context.transaction() as tx:
            record = tx.find(packet_id)
            record.review.edit = Edit(edit.get("params"), tuple(edit.get("invalidated_steps", ())))
            resolve(
                tx,
                record,
                Decision(outcome, Source.HUMAN, Reason.OTHER, option_key, (REVIEWER,), note=note),
                as_edited=True,
            )

    def _sweep(self):
        sweep(self.context)
        sweep_leases(self.context)
        self._stopping.wait(0.05)

    def _repeat(self, job):
        while not self._stopping.is_set():
            try:
                busy = job()
            except redis.RedisError:
                busy = False  # tests stop Redis on purpose
            except Exception as fault:
                self._faults.append(fault)
                return
            if not busy:
                self._stopping.wait(0.01)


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


@pytest.fixture(params=["sqlite", "migrated_postgres"], ids=["sqlite", "postgres"])
def each_database(request, redis_url, start_rig):
    """The same as `rig`, once on SQLite and once on PostgreSQL."""
    return start_rig(request.getfixturevalue(f"{request.param}_url"), redis_url)


@pytest.fixture
def live_rig(sqlite_url, redis_url):
    with LiveRig(sqlite_url, redis_url) as rig:
        yield rig


@pytest.fixture
def start_long_ago(monkeypatch, redis_url, start_rig):
    """Starts a service whose clock is long past, and points the commands at its database."""

    def start(url, redis_url=redis_url, **options):
        monkeypatch.setenv("ASKLATER_DATABASE_URL", url)
        return start_rig(url, redis_url, **{"now": LONG_AGO} | options)

    return start


@pytest.fixture
def operated(each_database, monkeypatch, redis_url):
    """The same as `each_database`, with the commands pointed at it and on its clock."""
    point_commands_at(each_database, monkeypatch, redis_url)
    return each_database


def point_commands_at(harness, monkeypatch, redis_url):
    monkeypatch.setenv("ASKLATER_DATABASE_URL", harness.context.database.engine.url.render_as_string(False))
    monkeypatch.setenv("ASKLATER_REDIS_URL", redis_url)
    monkeypatch.setattr("asklater.cli.database.utc_now", harness.clock)
