"""The service as agents meet it: real intake, publishing and expiry on threads, with no Slack."""

import threading

import redis

from asklater.domain.answers import Choose, Person, Reject
from asklater.domain.config import Config
from asklater.domain.packet import option_number
from asklater.domain.record import Edit
from asklater.domain.rules import Decision
from asklater.domain.status import Source
from asklater.domain.times import utc_now
from asklater.service.admin.startup import adopt_config
from asklater.service.context import Context
from asklater.service.effects.steps import sweep_leases
from asklater.service.intake.redis_inbox import Inbox
from asklater.service.notify.dispatcher import Dispatcher
from asklater.service.notify.redis_statuses import RedisSender
from asklater.service.notify.sender import Endpoints
from asklater.service.review import decisions
from asklater.service.review.expiry import sweep
from asklater.service.review.heartbeat import NoOutages
from asklater.service.review.resolution import resolve
from asklater.storage.database import Database
from asklater.storage.migrations import migrate
from asklater.wire.keys import Keys
from asklater.wire.queue import Queue

REVIEWER = "U0REVIEWER"


class Backend:
    """Runs inside a `with` block. Entering again, or making another on the same URLs, is a restart.

    Further keywords are sections of the config, such as `escalation_policy={"budget": "unlimited"}`.
    """

    def __init__(self, redis_url, database_url, *, prefix=None, clock=utc_now, **sections):
        self.config = Config.model_validate(
            {"slack": {"channel": "C0REVIEW", "reviewers": [REVIEWER]}} | sections
        )
        self.context = Context(Database(database_url), self.config, clock, NoOutages())
        self._queue = Queue(redis_url, Keys.from_environment(prefix))
        self._stopping = threading.Event()
        self._threads, self._faults = [], []

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()

    def start(self):
        migrate(self.context.database)
        adopt_config(self.context)
        statuses = Dispatcher(self.context, RedisSender(Endpoints(self._queue)))
        inbox = Inbox(self.context, self._queue, statuses)
        jobs = (lambda: inbox.step(wait_ms=20), statuses.step, self._sweep)
        self._stopping.clear()
        self._threads = [threading.Thread(target=self._repeat, args=[job], daemon=True) for job in jobs]
        for thread in self._threads:
            thread.start()

    def stop(self):
        self._stopping.set()
        for thread in self._threads:
            thread.join()
        self._queue.close()
        self.context.database.close()
        if self._faults:
            raise self._faults.pop()

    def choose(self, packet_id, option_key, reviewer=REVIEWER):
        """Pick an option as a reviewer. This works while the backend is stopped, too."""
        record = decisions.look(self.context, packet_id, Person(reviewer)).record
        answer = Choose(option_number(record.packet, option_key) - 1)
        return decisions.decide(self.context, packet_id, Person(reviewer), answer)

    def reject(self, packet_id, reason_class="other", note="", reviewer=REVIEWER):
        return decisions.decide(self.context, packet_id, Person(reviewer), Reject(reason_class, note))

    def store(self, packet_id, outcome, option_key=None, note=None, **edit):
        """A person's answer, unchecked, so that a bad edit reaches the agent."""
        with self.context.transaction() as tx:
            record = tx.find(packet_id)
            record.review.edit = Edit(edit.get("params"), tuple(edit.get("invalidated_steps", ())))
            resolve(
                tx,
                record,
                Decision(outcome, Source.HUMAN, "a test", option_key, (REVIEWER,), note=note),
                as_edited=True,
            )

    def _sweep(self):
        sweep(self.context)
        sweep_leases(self.context)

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
