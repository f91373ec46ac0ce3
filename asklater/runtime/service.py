"""The one place where the parts are wired together."""

import logging
import threading
import time
from contextlib import ExitStack
from typing import TYPE_CHECKING, Self
from urllib.parse import urlsplit

from asklater.bot.connection import Connection, SocketConnection
from asklater.bot.courier import Courier
from asklater.bot.delivery.home import refresh_homes
from asklater.bot.delivery.pagerduty import send_alerts
from asklater.bot.interaction import Bot
from asklater.bot.members import refresh_members
from asklater.bot.slack import web_client
from asklater.domain.config import Config
from asklater.domain.errors import SetupError
from asklater.domain.times import Clock, utc_now
from asklater.runtime.addresses import Address
from asklater.runtime.embedded import EmbeddedQueue
from asklater.runtime.preflight import check_redis, check_routing_keys, open_database, open_queue, required
from asklater.runtime.settings import Settings
from asklater.scheduler.jobs import Job
from asklater.scheduler.loops import Guarded, Loop, at_most
from asklater.service.admin.clock_jumps import watch_clock
from asklater.service.admin.startup import adopt_config
from asklater.service.context import Context
from asklater.service.effects.steps import sweep_leases
from asklater.service.intake.redis_inbox import Consumer, Publisher, trim_decisions
from asklater.service.notify.backups import call_backups
from asklater.service.notify.digest_slots import open_due_digests
from asklater.service.reporting.metrics import close_sprint
from asklater.service.review.expiry import keep_time, sweep
from asklater.service.review.open_clicks import OpenClicks
from asklater.wire.keys import DEFAULT_URL

if TYPE_CHECKING:
    from fastapi import APIRouter

    from asklater.runtime.web import WebServer

log = logging.getLogger(__name__)

# A catch-up digest waits this long for what was pushed during the downtime.
_BACKLOG_SECONDS = 20
# With the second that closing may take, a stop fits in the ten seconds that a container is given.
_CLICK_SECONDS, _LOOP_SECONDS, _SLACK_SECONDS = 3, 2, 2


class Service:
    """Entering opens the database, Redis and Slack. `start` then sets it running."""

    def __init__(
        self,
        settings: Settings,
        config: Config,
        clock: Clock = utc_now,
        *,
        http: Address | None = None,
        health: Address | None = None,
    ) -> None:
        self._http, self._health = http, health
        self._settings, self._config, self._clock = settings, config, clock
        self._embedded: EmbeddedQueue | None = None
        self.fatal: SetupError | None = None
        self.servers: dict[Address, WebServer] = {}
        self._routers: dict[Address, list[APIRouter]] = {}
        self._loops: list[Guarded] = []
        self._threads: list[threading.Thread] = []

    def __enter__(self) -> Self:
        settings = self._settings
        second = "slack_signing_secret" if self._http else "slack_app_token"
        bot_token, secret = required(settings, "slack_bot_token", second)
        check_routing_keys(self._config)
        with ExitStack() as stack:
            self.context = Context(stack.enter_context(open_database(settings)), self._config, self._clock)
            self._slack = web_client(bot_token, settings.slack_api_url)
            self.bot = Bot(self.context, self._slack)
            stack.callback(self.bot.background.close)
            if settings.redis_url is None:
                port = urlsplit(DEFAULT_URL).port or 0
                self._embedded = EmbeddedQueue(settings.data_dir / "queue", port, log.info)
                stack.enter_context(self._embedded)
                log.info("ASKLATER_REDIS_URL isn't set, so asklater runs a queue at %s.", self._embedded.url)
            self.queue = open_queue(settings)
            stack.callback(self.queue.close)
            check_redis(self.queue)
            self.context.clicks = OpenClicks(self.queue)
            adopt_config(self.context)
            self.publisher = Publisher(self.context, self.queue)
            self.consumer = Consumer(self.context, self.queue, self.publisher)
            self.courier = Courier(self.context, self.bot.client)
            self.connection = self._open_connection(secret)
            self.context.heartbeat.is_listening = self.connection.is_listening
            stack.callback(at_most, 1, self.connection.close)
            self._bind(stack)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def _open_connection(self, secret: str) -> Connection:
        if not self._http:
            return SocketConnection(self.bot, secret)
        from asklater.bot.http_connection import HttpConnection

        connection = HttpConnection(self.bot, secret)
        self._routers[self._http] = [connection.router]
        return connection

    def _bind(self, stack: ExitStack) -> None:
        if self._health:
            from asklater.runtime.health import Health

            failures = self._slack.failures
            health = Health(self.context, self.queue, self.connection, failures, self._loops, self._threads)
            self._routers.setdefault(self._health, []).append(health.router)
        for address, routers in self._routers.items():
            from asklater.runtime.web import WebServer

            server = self.servers[address] = WebServer(address, routers)
            stack.callback(server.close)
            log.info("Listening at http://%s for %s.", server.address, ", ".join(server.paths))

    def start(self, stopping: threading.Event | None = None) -> None:
        """Agents are served first, so they don't wait for a Slack that is slow to answer.

        Returns after one try at signing in, or as soon as `stopping` is set.
        """
        context = self.context
        self._started = time.monotonic()
        context.may_be_restored = not self.consumer.reconciler.has_checked_for_restore
        publishing = Loop(Guarded("Writing to Redis", self.publisher.step), rest=1)
        # The agent hears of a click before the card is redrawn.
        sending = Loop(Guarded("Sending to Slack", self._send), rest=0.5, lag=0.02)
        context.database.after_commit += [publishing.wake, sending.wake]
        self.workers = [
            Loop(Guarded("Intake", lambda: self.consumer.step(1000)), rest=0),
            publishing,
            sending,
        ]
        timed = [
            (1, Guarded("The heartbeat", lambda: keep_time(context))),
            (1, Guarded("Pinging Slack", self.connection.ping)),
            (1, Guarded("Expiry", lambda: sweep(context))),
            (10, Guarded("Watching the clock", lambda: watch_clock(context))),
            (1, Guarded("Comparing Redis with the database", self.consumer.reconciler.step)),
            (1, Guarded("Watching leases", lambda: sweep_leases(context))),
            (1, Guarded("Opening digests", self._open_digests)),
            (2, Guarded("Upkeep", self._keep_up)),
            (2, Guarded("Refreshing App Home", lambda: refresh_homes(context, self.bot.client))),
            (2, Guarded("Calling backups", lambda: call_backups(context))),
            (2, Guarded("PagerDuty", lambda: send_alerts(context, self._settings.pagerduty_url))),
            (60, Guarded("Closing the sprint", lambda: close_sprint(context))),
            (10, Guarded("Reading user groups", lambda: refresh_members(context, self.bot.client))),
            (600, Guarded("Trimming decisions", lambda: trim_decisions(context, self.queue))),
        ]
        self._jobs = [Job(seconds, task.name, task) for seconds, task in timed]
        self._stack.callback(self._stop)
        self._loops += [worker.step for worker in self.workers]
        self._loops += [task for _, task in timed]
        self._threads += [*self.workers, *self._jobs, *(server.thread for server in self.servers.values())]
        for thread in self._threads:
            thread.start()
        signing_in = threading.Thread(target=Guarded("Connecting to Slack", self._connect), daemon=True)
        signing_in.start()
        while signing_in.is_alive() and not (stopping and stopping.is_set()):
            signing_in.join(0.1)
        if self.fatal:
            raise self.fatal
        if not (self.connection.has_signed_in or signing_in.is_alive()):
            self._jobs.append(Job(3, "Connecting to Slack", Guarded("Connecting to Slack", self._connect)))
            self._jobs[-1].start()

    def _send(self) -> bool:
        self.context.database.give_way()
        # Buttons are no use until their clicks can arrive.
        return self.connection.is_up and self.courier.step()

    def _open_digests(self) -> None:
        if self.consumer.caught_up.is_set() or time.monotonic() - self._started > _BACKLOG_SECONDS:
            open_due_digests(self.context)

    def _keep_up(self) -> None:
        if not self.connection.is_stopping:
            self.connection.report_changes()
        self.courier.renew_leases()
        if self._embedded:
            self._embedded.ensure_running()

    def _connect(self) -> None:
        if self.connection.has_signed_in:
            return
        try:
            self.connection.connect()
        except SetupError as error:
            self.fatal = error
        keep_time(self.context)

    def _stop(self) -> None:
        """Clicks end first, so that the loops are still there to pass on the last of them."""
        draining = [lambda: self.servers[http].drain(_CLICK_SECONDS)] if (http := self._http) else []
        at_most(_CLICK_SECONDS, self.connection.drain, *draining)
        for job in self._jobs:
            job.stop()
        for worker in self.workers:
            worker.stop()
        last_statuses = Guarded("Writing to Redis", self.publisher.step)
        at_most(_LOOP_SECONDS, last_statuses, *(worker.join for worker in self.workers))
        at_most(
            _SLACK_SECONDS,
            lambda: self.courier.finish(_SLACK_SECONDS),
            lambda: self.bot.background.finish(_SLACK_SECONDS),
        )
