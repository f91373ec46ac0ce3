"""The running service: where its parts are wired together, and its table of jobs and loops."""

import logging
import threading
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import urlsplit

from asklater.bot.bot import BackgroundCalls, Bot
from asklater.bot.connection import Connection, SocketConnection
from asklater.bot.controls import MENU
from asklater.bot.people import refresh_members
from asklater.bot.private_replies import refresh_homes
from asklater.bot.review_all import follow_sittings
from asklater.bot.slack import web_client
from asklater.bot.slack_sender import SlackSender
from asklater.domain.config import Config
from asklater.domain.errors import SetupError
from asklater.domain.times import Clock, utc_now
from asklater.runtime.config_file import load_config
from asklater.runtime.embedded import EmbeddedQueue
from asklater.runtime.memory import return_free_memory, share_one_heap
from asklater.runtime.preflight import check_redis, check_routing_keys, open_database, open_queue, required
from asklater.runtime.settings import Address, Settings
from asklater.scheduler import Jobs, Loop, Task, at_most, every, on_the_minute
from asklater.service.admin.clock_jumps import watch_clock
from asklater.service.admin.configuring import adopt_config, changes_to, replace_config
from asklater.service.admin.erasure import erase_in_redis
from asklater.service.admin.pruning import keep_to_retention
from asklater.service.effects.steps import sweep_leases
from asklater.service.effects.unrun import end_stale_approvals, watch_workers
from asklater.service.intake.redis_inbox import Inbox
from asklater.service.notify.backups import call_backups
from asklater.service.notify.digests import is_requested, open_due_digests
from asklater.service.notify.dispatcher import Dispatcher, RedisSender, Sender
from asklater.service.notify.pagerduty import PagerDutySender
from asklater.service.notify.webhooks import WebhookSender
from asklater.service.outages import OpenClicks
from asklater.service.reporting.metrics import close_sprint
from asklater.service.review.deadlines import keep_time, sweep
from asklater.service.transaction import Context, log_changes_by_commands
from asklater.storage import feed, outbox
from asklater.storage.database import cause_of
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
    """The service's parts. Entering opens the database, Redis and Slack, and `start` sets them running."""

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
        self._tasks: list[Task] = []
        self._owes_a_digest = False
        self._threads: list[threading.Thread] = []

    def __enter__(self) -> Self:
        share_one_heap()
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
            slack = SlackSender(self.context, self._slack, lambda: self.connection.is_up)
            senders: list[Sender[Any]] = [
                slack,
                RedisSender(self.queue),
                PagerDutySender(settings.pagerduty_url),
                WebhookSender(),
            ]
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
            health = Health(self.context, self.queue, self.connection, failures, self._tasks, self._threads)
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
                ", ".join(server.paths + (["/v1", "/docs"] if api else [])),
            )

    def start(self, stopping: threading.Event | None = None) -> None:
        """Start the service, agents' side first, so that they don't wait for a slow Slack.

        Returns after one try at signing in, or as soon as `stopping` is set.
        """
        context = self.context
        self._started = time.monotonic()
        context.may_be_restored = not self.inbox.reconciler.has_checked_for_restore
        for name, each in self.dispatchers.items():
            self._loops.append(Loop(each.sender.activity, each.step, each.rest))
            context.database.after_commit[name] = self._loops[-1].wake
        jobs = self._jobs = self._table_of_jobs()
        self._loops += [
            Loop("Intake", lambda: self.inbox.step(1000), 0),
            Loop("The heartbeat", self._beat, 1),
            Loop(
                "Sharing lost clicks", lambda: context.clicks.exchange(context.database, context.clock()), 1
            ),
            Loop("Expiry", lambda: sweep(context), 1),
        ]
        if self._api:
            self._loops.append(following_the_feed(context, self._api))
        self._tasks += [*self._loops, *jobs.tasks]
        self._threads += [each.thread for each in self._loops] + [
            each.thread for each in self.servers.values()
        ]
        for thread in self._threads:
            thread.start()
        self._threads.append(jobs.start())
        self._stack.callback(self._stop)
        connecting = Loop("Connecting to Slack", self._connect, 3)
        signing_in = threading.Thread(target=connecting.try_once, daemon=True)
        signing_in.start()
        while signing_in.is_alive() and not (stopping and stopping.is_set()):
            signing_in.join(0.1)
        if self.fatal:
            raise self.fatal
        if not (self.connection.has_signed_in or signing_in.is_alive()):
            self._loops.append(connecting)
            self._tasks.append(connecting)
            connecting.thread.start()

    def _table_of_jobs(self) -> Jobs:
        context = self.context
        return Jobs(
            [
                ("Opening digests", self._open_digests, on_the_minute()),
                ("Opening requested digests", self._open_digests_out_of_turn, every(1)),
                ("Closing the sprint", lambda: close_sprint(context), on_the_minute()),
                ("Calling backups", lambda: call_backups(context), every(2)),
                ("Comparing Redis with the database", self.inbox.reconciler.step, every(2)),
                ("Watching leases", lambda: sweep_leases(context), every(2)),
                ("Watching workers", lambda: watch_workers(context, self.queue), every(2)),
                ("Watching approvals", lambda: end_stale_approvals(context), every(4)),
                ("Watching the clock", lambda: watch_clock(context), every(10)),
                ("Logging commands' changes", lambda: log_changes_by_commands(context.database), every(2)),
                ("Upkeep", self._keep_up, every(2)),
                ("Refreshing App Home", lambda: refresh_homes(self.bot), every(2)),
                ("Following sittings", lambda: follow_sittings(self.bot), every(2)),
                ("Reading user groups", self._refresh_members, every(10)),
                ("Erasing in Redis", lambda: erase_in_redis(context, self.queue), every(2)),
                ("Pruning", lambda: keep_to_retention(context), every(4)),
                ("Trimming decisions", self._trim_decisions, every(600)),
                ("Returning free memory", return_free_memory, every(30)),
            ]
        )

    def _beat(self) -> None:
        self._jobs.follow_the_clock()
        keep_time(self.context)

    def _refresh_members(self) -> None:
        if self.connection.has_signed_in:
            refresh_members(self.context, self.bot.client)

    def _trim_decisions(self) -> None:
        if self.inbox.caught_up.is_set():
            self.queue.trim_decisions(self.context.clock() - RETENTION)

    def _open_digests(self) -> None:
        self._owes_a_digest = True
        if self.inbox.caught_up.is_set() or time.monotonic() - self._started > _BACKLOG_SECONDS:
            self._owes_a_digest = not open_due_digests(self.context)

    def _open_digests_out_of_turn(self) -> None:
        """Open the digests that someone asked for, or that couldn't be opened on their minute."""
        if self._owes_a_digest or is_requested(self.context):
            self._open_digests()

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
        """Stop the service. Clicks end first, so that the loops are still there to pass on the last."""
        if self._api:
            self._api.waits.end_all()
        draining = [
            partial(self.servers[at].drain, _CLICK_SECONDS) for at in {self._http, self._api_at} if at
        ]
        at_most(_CLICK_SECONDS, self.connection.drain, *draining)
        self.context.clicks.share(made_before=self.context.clock())
        for loop in self._loops:
            loop.stop()
        last_statuses = Task(RedisSender.activity, self.dispatchers[outbox.REDIS].step)
        at_most(
            _LOOP_SECONDS,
            last_statuses.try_once,
            self._jobs.finish,
            *(loop.thread.join for loop in self._loops),
        )
        finishing: list[BackgroundCalls | Dispatcher] = [self.bot.background, *self.dispatchers.values()]
        at_most(_SLACK_SECONDS, *(partial(each.finish, _SLACK_SECONDS) for each in finishing))


def following_the_feed(context: Context, api: "Api") -> Loop:
    loop = Loop("Waking agents' waits", api.waits.follow, api.waits.rest)
    context.database.after_commit[feed.NEWS] = api.waits.wake_follower = loop.wake
    return loop


def reload_config(context: Context, file: Path) -> None:
    """Put the config file into force. No fault in it stops the service."""
    config: Config | str
    try:
        check_routing_keys(config := load_config(file))
    except (SetupError, OSError) as error:
        config = str(error)
    if isinstance(config, str):  # out here, since a traceback would read as a crash
        log.error("The config wasn't reloaded, and nothing changed: %s", config)
        return
    try:
        changes = changes_to(context, config)
        log.info("Reloading the config, which changes %s.", ", ".join(changes.settings) or "no setting")
        for line in changes.effects_in_words():
            log.info("%s", line)
        replace_config(context, config)
    except Exception as error:
        log.error("Reloading the config failed, so send the signal again: %s", cause_of(error))
