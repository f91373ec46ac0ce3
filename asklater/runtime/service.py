"""The one place where the parts are wired together."""

import logging
import time
from contextlib import ExitStack
from typing import Self
from urllib.parse import urlsplit

from asklater.bot.courier import Courier
from asklater.bot.groups import keep_groups_fresh
from asklater.bot.home import refresh_homes
from asklater.bot.link import Link
from asklater.bot.pagerduty import send_alerts
from asklater.bot.slack import web_client
from asklater.bot.visit import Bot
from asklater.domain.config import Config
from asklater.domain.errors import SetupError
from asklater.domain.times import Clock, utc_now
from asklater.runtime.embedded import EmbeddedQueue
from asklater.runtime.preflight import check_redis, check_routing_keys, open_database, open_queue, required
from asklater.runtime.settings import Settings
from asklater.runtime.workers import Guarded, Worker
from asklater.scheduler.jobs import Job, schedule
from asklater.service.backup import call_backups
from asklater.service.context import Context
from asklater.service.digesting import open_due_digests
from asklater.service.expiry import sweep
from asklater.service.measuring import close_sprint
from asklater.service.performing import sweep_leases
from asklater.service.startup import adopt_config
from asklater.service.transport import Consumer, Publisher, trim_decisions
from asklater.wire.keys import DEFAULT_URL

log = logging.getLogger(__name__)

# A catch-up digest waits this long for what was pushed during the downtime.
_BACKLOG_SECONDS = 20
_STOP_SECONDS = 3


class Service:
    """Entering opens the database, Redis and Slack. `start` then sets it running."""

    def __init__(self, settings: Settings, config: Config, clock: Clock = utc_now) -> None:
        self._settings, self._config, self._clock = settings, config, clock
        self._embedded: EmbeddedQueue | None = None
        self.fatal: SetupError | None = None

    def __enter__(self) -> Self:
        settings = self._settings
        bot_token, app_token = required(settings, "slack_bot_token", "slack_app_token")
        check_routing_keys(self._config)
        with ExitStack() as stack:
            self.context = Context(stack.enter_context(open_database(settings)), self._config, self._clock)
            self.bot = Bot(self.context, web_client(bot_token, settings.slack_api_url))
            stack.callback(self.bot.errands.close)
            if settings.redis_url is None:
                port = urlsplit(DEFAULT_URL).port or 0
                self._embedded = EmbeddedQueue(settings.data_dir / "queue", port, log.info)
                stack.enter_context(self._embedded)
                log.info("ASKLATER_REDIS_URL isn't set, so asklater runs a queue at %s.", self._embedded.url)
            self.queue = open_queue(settings)
            stack.callback(self.queue.close)
            check_redis(self.queue)
            adopt_config(self.context)
            self.publisher = Publisher(self.context, self.queue)
            self.consumer = Consumer(self.context, self.queue, self.publisher)
            self.courier = Courier(self.context, self.bot.client)
            self.link = Link(self.bot, app_token)
            stack.callback(self.link.close)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def start(self) -> None:
        """Agents are served first, so they don't wait for a Slack that is slow to answer."""
        context = self.context
        self._started = time.monotonic()
        publishing = Worker(Guarded("Writing to Redis", self.publisher.step), rest=1)
        # The agent hears of a click before the card is redrawn.
        sending = Worker(Guarded("Sending to Slack", self._send), rest=0.5, lag=0.02)
        context.database.after_commit += [publishing.wake, sending.wake]
        self.workers = [
            Worker(Guarded("Intake", lambda: self.consumer.step(1000)), rest=0),
            publishing,
            sending,
        ]
        jobs = [
            Job(1, Guarded("Expiry", lambda: sweep(context))),
            Job(1, Guarded("Watching leases", lambda: sweep_leases(context))),
            Job(1, Guarded("Opening digests", self._open_digests)),
            Job(2, Guarded("Upkeep", self._keep_up)),
            Job(2, Guarded("Refreshing App Home", lambda: refresh_homes(context, self.bot.client))),
            Job(2, Guarded("Calling backups", lambda: call_backups(context))),
            Job(2, Guarded("PagerDuty", lambda: send_alerts(context, self._settings.pagerduty_url))),
            Job(60, Guarded("Closing the sprint", lambda: close_sprint(context))),
            Job(10, Guarded("Reading user groups", lambda: keep_groups_fresh(context, self.bot.client))),
            Job(600, Guarded("Trimming decisions", lambda: trim_decisions(context, self.queue))),
        ]
        self._scheduler = schedule(jobs)
        self._stack.callback(self._stop)
        for worker in self.workers:
            worker.start()
        self._scheduler.start()
        self.link.connect()
        if not self.link.has_signed_in:
            self._scheduler.add_job(Guarded("Connecting to Slack", self._connect), "interval", seconds=3)

    def _send(self) -> bool:
        self.context.database.give_way()
        # Buttons are no use until their clicks can arrive.
        return self.link.is_up and self.courier.step()

    def _open_digests(self) -> None:
        if self.consumer.caught_up.is_set() or time.monotonic() - self._started > _BACKLOG_SECONDS:
            open_due_digests(self.context)

    def _keep_up(self) -> None:
        self.link.report_changes()
        self.courier.renew_leases()
        if self._embedded:
            self._embedded.ensure_running()

    def _connect(self) -> None:
        try:
            self.link.connect()
        except SetupError as error:
            self.fatal = error

    def _stop(self) -> None:
        if self._scheduler.running:
            self._scheduler.shutdown(wait=False)
        for worker in self.workers:
            worker.stop()
        for worker in self.workers:
            worker.join(_STOP_SECONDS)
        self.courier.finish(_STOP_SECONDS)
        self.bot.errands.finish(_STOP_SECONDS)
