"""The one place where the parts are wired together."""

import logging
import threading
import time
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import urlsplit

from asklater.bot.background_calls import BackgroundCalls
from asklater.bot.bot import Bot
from asklater.bot.connection import Connection, SocketConnection
from asklater.bot.controls import MENU
from asklater.bot.delivery.home import refresh_homes
from asklater.bot.delivery.slack_sender import SlackSender
from asklater.bot.members import refresh_members
from asklater.bot.slack import web_client
from asklater.domain.config import Config
from asklater.domain.errors import SetupError
from asklater.domain.times import Clock, utc_now
from asklater.runtime.addresses import Address
from asklater.runtime.embedded import EmbeddedQueue
from asklater.runtime.preflight import check_redis, check_routing_keys, open_database, open_queue, required
from asklater.runtime.settings import Settings
from asklater.scheduler.loops import Loop, at_most
from asklater.service.admin.clock_jumps import watch_clock
from asklater.service.admin.startup import adopt_config
from asklater.service.changes import log_changes_by_commands
from asklater.service.context import Context
from asklater.service.effects.steps import sweep_leases
from asklater.service.effects.watch import end_stale_approvals, watch_workers
from asklater.service.intake.redis_inbox import Inbox
from asklater.service.notify.backups import call_backups
from asklater.service.notify.destinations import SENDERS
from asklater.service.notify.digest_slots import open_due_digests
from asklater.service.notify.dispatcher import Dispatcher
from asklater.service.notify.redis_statuses import RedisSender
from asklater.service.notify.sender import Endpoints, Sender
from asklater.service.reporting.metrics import close_sprint
from asklater.service.review.expiry import keep_time, sweep
from asklater.service.review.open_clicks import OpenClicks
from asklater.storage import feed, outbox
from asklater.wire.keys import DEFAULT_URL
from asklater.wire.queue import RETENTION

if TYPE_CHECKING:
    from fastapi import APIRouter

    from asklater.api.app import Api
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
        api: Address | None = None,
    ) -> None:
        self._http, self._health, self._api_at = http, health, api
        self._api: Api | None = None
        self._settings, self._config, self._clock = settings, config, clock
        self._embedded: EmbeddedQueue | None = None
        self.fatal: SetupError | None = None
        self.servers: dict[Address, WebServer] = {}
        self._routers: dict[Address, list[APIRouter]] = {}
        self._loops: list[Loop] = []
        self._threads: list[threading.Thread] = []

    def __enter__(self) -> Self:
        settings = self._settings
        second = "slack_signing_secret" if self._http else "slack_app_token"
        bot_token, secret = required(settings, "slack_bot_token", second)
        check_routing_keys(self._config)
        with ExitStack() as stack:
            self.context = Context(stack.enter_context(open_database(settings)), self._config, self._clock)
            self._slack = web_client(bot_token, settings.slack_api_url)
            self.bot = Bot(self.context, self._slack, MENU)
            stack.callback(self.bot.background.close)
            if settings.redis_url is None:
                port = urlsplit(DEFAULT_URL).port or 0
                self._embedded = EmbeddedQueue(
                    settings.data_dir / "queue", port, log.info, settings.redis_prefix
                )
                stack.enter_context(self._embedded)
                log.info("ASKLATER_REDIS_URL isn't set, so asklater runs a queue at %s.", self._embedded.url)
            self.queue = open_queue(settings)
            stack.callback(self.queue.close)
            check_redis(self.queue)
            self.context.clicks = OpenClicks(self.queue)
            adopt_config(self.context)
            self.connection = self._open_connection(secret)
            self.context.heartbeat.probe = self.connection.probe
            endpoints = Endpoints(self.queue, settings.pagerduty_url)
            slack = SlackSender(self.context, self._slack, lambda: self.connection.is_up)
            senders: list[Sender[Any]] = [slack, *(sender(endpoints) for sender in SENDERS)]
            self.dispatchers = {each.destination: Dispatcher(self.context, each) for each in senders}
            self.inbox = Inbox(self.context, self.queue, self.dispatchers[outbox.REDIS])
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
        if self._api_at:
            from asklater.api.app import Api

            self._api = Api(self.context)
            self._routers.setdefault(self._api_at, [])
        for address, routers in self._routers.items():
            from asklater.runtime.web import WebServer

            api = self._api.app if self._api and address == self._api_at else None
            server = self.servers[address] = WebServer(address, routers, api)
            stack.callback(server.close)
            log.info(
                "Listening at http://%s for %s.",
                server.address,
                ", ".join(server.paths + ["/v1", "/docs"] * bool(api)),
            )

    def start(self, stopping: threading.Event | None = None) -> None:
        """Agents are served first, so they don't wait for a Slack that is slow to answer.

        Returns after one try at signing in, or as soon as `stopping` is set.
        """
        context = self.context
        self._started = time.monotonic()
        context.may_be_restored = not self.inbox.reconciler.has_checked_for_restore
        for name, each in self.dispatchers.items():
            self._loops.append(Loop(each.sender.activity, each.step, each.rest))
            context.database.after_commit[name] = self._loops[-1].wake
        self._loops += [
            Loop("Intake", lambda: self.inbox.step(1000), 0),
            Loop("The heartbeat", lambda: keep_time(context), 1),
            Loop(
                "Sharing lost clicks", lambda: context.clicks.exchange(context.database, context.clock()), 1
            ),
            Loop("Expiry", lambda: sweep(context), 1),
            Loop("Watching the clock", lambda: watch_clock(context), 10),
            Loop("Comparing Redis with the database", self.inbox.reconciler.step, 2),
            Loop("Watching leases", lambda: sweep_leases(context), 2),
            Loop("Watching workers", lambda: watch_workers(context, self.queue), 2),
            Loop("Watching approvals", lambda: end_stale_approvals(context), 4),
            Loop("Logging commands' changes", lambda: log_changes_by_commands(context.database), 2),
            Loop("Opening digests", self._open_digests, 1),
            Loop("Upkeep", self._keep_up, 2),
            Loop("Refreshing App Home", lambda: refresh_homes(self.bot), 2),
            Loop("Calling backups", lambda: call_backups(context), 2),
            Loop("Closing the sprint", lambda: close_sprint(context), 60),
            Loop("Reading user groups", self._refresh_members, 10),
            Loop("Trimming decisions", self._trim_decisions, 600),
        ]
        if self._api:
            self._loops.append(following_the_feed(context, self._api))
        self._stack.callback(self._stop)
        self._threads += [*self._loops, *(server.thread for server in self.servers.values())]
        for thread in self._threads:
            thread.start()
        connecting = Loop("Connecting to Slack", self._connect, 3)
        signing_in = threading.Thread(target=connecting.try_once, daemon=True)
        signing_in.start()
        while signing_in.is_alive() and not (stopping and stopping.is_set()):
            signing_in.join(0.1)
        if self.fatal:
            raise self.fatal
        if not (self.connection.has_signed_in or signing_in.is_alive()):
            self._loops.append(connecting)
            connecting.start()

    def _refresh_members(self) -> None:
        if self.connection.has_signed_in:
            refresh_members(self.context, self.bot.client)

    def _trim_decisions(self) -> None:
        if self.inbox.caught_up.is_set():
            self.queue.trim_decisions(self.context.clock() - RETENTION)

    def _open_digests(self) -> None:
        if self.inbox.caught_up.is_set() or time.monotonic() - self._started > _BACKLOG_SECONDS:
            open_due_digests(self.context)

    def _keep_up(self) -> None:
        if not self.connection.is_stopping:
            self.connection.report_changes()
        for dispatcher in self.dispatchers.values():
            dispatcher.renew_leases()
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
        if self._api:
            self._api.waits.end_all()
        draining = [
            partial(self.servers[at].drain, _CLICK_SECONDS) for at in {self._http, self._api_at} if at
        ]
        at_most(_CLICK_SECONDS, self.connection.drain, *draining)
        self.context.clicks.share(made_before=self.context.clock())
        for loop in self._loops:
            loop.stop()
        last_statuses = Loop(RedisSender.activity, self.dispatchers[outbox.REDIS].step, 0)
        at_most(_LOOP_SECONDS, last_statuses.try_once, *(loop.join for loop in self._loops))
        finishing: list[BackgroundCalls | Dispatcher] = [self.bot.background, *self.dispatchers.values()]
        at_most(_SLACK_SECONDS, *(partial(each.finish, _SLACK_SECONDS) for each in finishing))


def following_the_feed(context: Context, api: "Api") -> Loop:
    loop = Loop("Waking agents' waits", api.waits.follow, api.waits.rest)
    context.database.after_commit[feed.NEWS] = api.waits.wake_follower = loop.wake
    return loop
