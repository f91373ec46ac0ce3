"""Fills an empty SQLite or PostgreSQL database with a year of decisions, and a queue.

A seeded sample goes through the real service, and SQL copies it under new ids into later sprints.
Slack's and Redis's outboxes are left empty. A copy keeps its original's fingerprint, so it can be
shown and decided, but sending it again is refused.
"""

import json
import math
import random
from contextlib import closing
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from asklater.domain.answers import Choose, Person, Reject, Verdict
from asklater.domain.config import Config
from asklater.domain.record import Edit
from asklater.domain.times import utc_now
from asklater.service.admin.configuring import adopt_config
from asklater.service.intake.batches import Incoming, take_in
from asklater.service.outages import NoOutages
from asklater.service.review.deadlines import sweep
from asklater.service.review.decisions import decide
from asklater.service.review.resolution import mark_shown
from asklater.service.transaction import Context
from asklater.storage import audit, records, tables
from asklater.storage.database import Database
from asklater.storage.migrations import migrate
from tests.support.packets import packet

SPRINTS = 26
REVIEWERS = ["U0REVIEWER", "U0SECOND"]
CONFIG = Config.model_validate(
    {
        "slack": {"channel": "C0REVIEW", "reviewers": REVIEWERS},
        "tools": {"edit_file": {"reversible": True}, "pay": {"reversible": False, "mask": ["token"]}},
        "routes": [{"name": "payments", "tool": "pay", "channel": "C0PAYMENTS"}],
    }
)

_LARGEST_SAMPLE = 2000
_ASKING_DAYS = 10
_AGENTS = ["planner", "coder", "tester", "releaser", "support"]
_CATEGORIES = ["api_design", "data_model", "dependency", "scope", "naming_and_style", "security_boundary"]
_WORDS = "the export holds a replica connection while nightly checkout queries wait behind its lock"


def fill(url, resolved, pending=0, now=None):
    """`resolved` packets in the 26 sprints before the current one, and `pending` ones raised at `now`.

    The pending ones are neither urgent nor shown, and expire in 30 days. `CONFIG` is left in force.
    Ids are `past{copy}x{n}` and `open{copy}x{n}`. A million packets take about 3 GB.
    """
    now = now or utc_now()
    current = datetime.fromisoformat(CONFIG.sprint_at(now)).replace(tzinfo=UTC)
    with closing(Database(url, seconds=600)) as database:
        migrate(database)
        with database.read() as db:
            assert records.last_seq(db) == 0, "the database must be empty"
        sample = _Sample(database, current - timedelta(CONFIG.sprints.days * SPRINTS))
        adopt_config(sample.context)
        if resolved:
            size = math.ceil(resolved / SPRINTS / math.ceil(resolved / SPRINTS / _LARGEST_SAMPLE))
            sample.live_a_sprint(size)
            _multiply(database, "past", 0, 0, resolved, SPRINTS)
        if pending:
            with database.read() as db:
                last_event = audit.last_seq(db)
            sample.now = now
            sample.queue_up(min(pending, _LARGEST_SAMPLE))
            _multiply(database, "open", resolved, last_event, pending, 1)
        with database.write() as db:
            for outbox in (tables.outbox, tables.cards, tables.messages):
                db.execute(outbox.delete())
            # Otherwise the next digest would report the whole year.
            db.execute(tables.digests.update().values(opened_at=now, reported_up_to=audit.last_seq(db)))
            db.execute(tables.facts.delete().where(tables.facts.c.name == "sprint"))
        adopt_config(Context(database, CONFIG, lambda: now))
        if not database.is_sqlite:  # as the server would have, over a year
            with database.read() as db:
                db.exec_driver_sql("VACUUM ANALYZE")
                db.exec_driver_sql("CHECKPOINT")


class _Sample:
    """Scripted agents and reviewers, on the real service."""

    def __init__(self, database, now):
        self.now, self._random = now, random.Random(0)
        self.context = Context(database, CONFIG, lambda: self.now, NoOutages())

    def live_a_sprint(self, size):
        start = self.now
        for day in range(_ASKING_DAYS):
            self.now = start + timedelta(days=day, hours=8)
            sweep(self.context)
            numbers = range(size * day // _ASKING_DAYS, size * (day + 1) // _ASKING_DAYS)
            asked = [
                self._packet("past0x", n, self._random.randrange(n // 12 * 5, n // 12 * 5 + 5))
                for n in numbers
            ]
            for each in asked:
                if self._random.random() < 0.03:
                    each |= {"urgent": True, "urgent_reason": "A customer is waiting"}
            self._send("packet", asked)
            self._send("withdraw", [{"id": each["id"]} for each in asked if self._random.random() < 0.03])
            self.now += timedelta(hours=1)
            with self.context.transaction() as tx:
                found = records.by_id(tx.db, [each["id"] for each in asked]).values()
                waiting = sorted((record for record in found if record.pending), key=lambda r: r.seq)
                mark_shown(tx, waiting)
            for record in waiting:
                self.now += timedelta(seconds=self._random.randrange(5, 120))
                if self._random.random() < 0.88:
                    person = Person(self._random.choice(REVIEWERS))
                    assert (
                        decide(self.context, record.id, person, self._answer(record)).verdict
                        is Verdict.DECIDED
                    )
            tasks = sorted({each["task_id"] for each in asked})
            self._send("task", [{"task_id": task, "status": "completed"} for task in tasks])
        self.now += timedelta(days=2)
        sweep(self.context)

    def queue_up(self, size):
        waits = {"timeout": "P30D", "category": "api_design"}
        self._send("packet", [self._packet("open0x", n, n // 2) | waits for n in range(size)])

    def _packet(self, prefix, number, task):
        pick = self._random.choice
        made = packet(
            f"{prefix}{number}",
            task_id=f"{prefix}task{task}",
            raised_by=pick(_AGENTS),
            category=pick(_CATEGORIES),
            question=f"Should job {number} read from the replica or the primary?",
            context=" ".join(self._random.choices(_WORDS.split(), k=105)),
            timeout="P1D",
            resume={"step": number},
        )
        made["recommendation"]["confidence"] = pick(["low", "medium", "high", "high"])
        if tool := pick([None] * 6 + ["edit_file"] * 3 + ["pay"]):
            params = {"target": f"item-{number}", "amount": 100, "token": "not-a-real-token"}
            made["action"] = {"tool": tool, "params": params, "option_key": "a"}
        return made

    def _answer(self, record):
        edit = Edit(record.params | {"amount": 50}, ()) if record.question.tool else Choose(1)
        answers = [Choose(0), Choose(1), Reject("wrong_target", "Not this one"), edit]
        return self._random.choices(answers, [75, 13, 6, 6])[0]

    def _send(self, field, messages):
        take_in(self.context, [Incoming(field, json.dumps(each).encode()) for each in messages])


def _multiply(database, prefix, after_packet, after_event, total, sprints):
    """Copy what follows these two numbers until there are `total` packets, spread over the sprints."""
    packets, events = tables.packets.c, tables.audit.c
    original = f"{prefix}0x"
    with database.read() as db:
        size, last_event = records.last_seq(db) - after_packet, audit.last_seq(db)
        first_sprint = db.scalar(sa.select(packets.sprint).where(packets.seq == after_packet + 1))

    def starts(column, text):
        return column.between(text, text + "z")

    copies = math.ceil(total / size)
    for copy in range(1, copies):
        days = copy * sprints // copies * CONFIG.sprints.days
        sprint = (datetime.fromisoformat(first_sprint) + timedelta(days)).date().isoformat()
        last = after_packet + min(size, total - copy * size)
        wanted = {
            tables.packets: packets.seq.between(after_packet + 1, last),
            tables.audit: events.seq.between(after_event + 1, last_event)
            & (sa.func.coalesce(events.packet_seq, 0) <= last),
            tables.task_ends: starts(tables.task_ends.c.task_id, original),
            tables.budgets: starts(tables.budgets.c.account, f"task:{original}"),
        }
        with database.write() as db:
            for table, rows in wanted.items():
                values = {}
                for name, column in table.c.items():
                    if column is events.seq or column is packets.phase:
                        continue
                    if name in ("seq", "packet_seq"):
                        values[name] = column + copy * size
                    elif name in ("id", "task_id", "account", "body"):
                        values[name] = sa.func.replace(column, original, f"{prefix}{copy}x")
                    elif isinstance(column.type, tables.Moment):
                        values[name] = _later(column, days, database.is_sqlite)
                    else:
                        values[name] = sa.literal(sprint) if name == "sprint" else column
                source = sa.select(*values.values()).where(rows).order_by(*table.primary_key)
                db.execute(table.insert().from_select(list(values), source))


def _later(column, days, is_sqlite):
    if is_sqlite:  # its datetime() would drop the microseconds
        return sa.func.date(sa.func.substr(column, 1, 10), f"+{days} days").concat(sa.func.substr(column, 11))
    return column + sa.literal(timedelta(days), sa.Interval)
