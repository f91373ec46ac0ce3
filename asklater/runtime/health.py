"""/healthz, /readyz and /metrics. Imported only when an address is given for them."""

import json
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Generic, TypeVar

from fastapi import APIRouter, Request, Response
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector

from asklater.bot.connection import Connection
from asklater.bot.http_connection import HttpConnection
from asklater.bot.slack import BAD_TOKEN
from asklater.scheduler import Task
from asklater.service.reporting.status import Backlog, measure
from asklater.service.transaction import Context
from asklater.storage import facts
from asklater.wire.queue import Entry, Queue

T = TypeVar("T")

_PROBED_AT = "readiness_probed_at"
_DATABASE_SECONDS = 2
_MOST_PIPELINES = 20  # agents choose the names
# Under a probe's usual second, so that a Redis that hangs doesn't fail the probe by slowing it.
_REDIS_SECONDS = 0.5
# Prometheus sees no increase in a counter that first appears at 1.
_ALERTED_CODES = dict.fromkeys(("is_archived", "not_in_channel", "channel_not_found", *BAD_TOKEN), 0)


class _Reading(Generic[T]):
    """A read that gives None if it fails or is late. One that hangs holds one thread, however many ask."""

    def __init__(self, read: Callable[[], T], seconds: float) -> None:
        self._read, self._seconds = read, seconds
        self._reader, self._lock = ThreadPoolExecutor(1, "health"), threading.Lock()
        self._latest: Future[T] | None = None

    def __call__(self) -> T | None:
        with self._lock:
            if self._latest is None or self._latest.done():
                self._latest = self._reader.submit(self._read)
            latest = self._latest
        try:
            return latest.result(self._seconds)
        except Exception:
            # The loops log the cause.
            return None


class Health(Collector):
    def __init__(
        self,
        context: Context,
        queue: Queue,
        connection: Connection,
        slack_failures: Mapping[str, int],
        loops: Sequence[Task],
        threads: Sequence[threading.Thread],
    ) -> None:
        self._context, self._queue, self._connection = context, queue, connection
        self._slack_failures, self._loops, self._threads = slack_failures, loops, threads
        self._database_takes_writes = _Reading(self._write_to_database, _DATABASE_SECONDS)
        self._backlog = _Reading(self._read_backlog, _DATABASE_SECONDS)
        self._inbox = _Reading(self._read_inbox, _REDIS_SECONDS)
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        answers: dict[str, Callable[..., Response]] = {
            "/healthz": self._alive,
            "/readyz": self._ready,
            "/metrics": self._metrics,
        }
        self.router = APIRouter()
        for path, answer in answers.items():
            self.router.add_api_route(path, answer, methods=["GET", "HEAD"])

    def _alive(self) -> Response:
        ended = [thread.name for thread in self._threads if thread.ident and not thread.is_alive()]
        dead = [] if self._connection.is_stopping else ended
        return _verdict(not dead, {"alive": not dead, "dead": dead})

    def _ready(self) -> Response:
        """Answer whether a click can be recorded. That takes the database, but not Redis or Slack's API."""
        connection = self._connection
        works = {"database": self._database_takes_writes(), "redis": self._inbox(), "slack": connection.is_up}
        clicks_are_taken = not connection.is_stopping and (
            connection.is_up or not isinstance(connection, HttpConnection)
        )
        ready = bool(works["database"]) and clicks_are_taken
        parts = {name: "ok" if result else "failing" for name, result in works.items()}
        return _verdict(ready, {"ready": ready, **parts})

    def _metrics(self, request: Request) -> Response:
        encode, content_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(self._registry), media_type=content_type)

    def collect(self) -> Iterator[Metric]:
        """Yield the metrics. What can't be read is left out, since a zero would look healthy."""
        stored, inbox, now = self._backlog(), self._inbox(), self._context.clock().timestamp()
        yield _gauge("database_up", "Whether the database answered.", stored is not None)
        yield _gauge("redis_up", "Whether Redis answered.", inbox is not None)
        yield _gauge("slack_connected", "Whether clicks can arrive.", self._connection.is_up)
        failing = {loop.name: loop.fault is not None for loop in self._loops}
        yield _gauges("loop_failing", "Whether a loop's last try failed.", "loop", failing)
        yield _counters(
            "slack_errors", "Calls to Slack that failed.", "code", _ALERTED_CODES | dict(self._slack_failures)
        )
        if inbox:
            length, oldest = inbox
            lag = max(0, now - oldest.unix_time) if oldest else 0
            yield _gauge("queue_entries", "Entries in Redis that have no receipt yet.", length)
            yield _gauge("queue_lag_seconds", "The age of the oldest such entry.", lag)
        if stored:
            late = max(0, now - stored.unsent_since.timestamp()) if stored.unsent_since else 0
            digests = {route: at.timestamp() for route, at in stored.last_digests.items()}
            yield _gauge("listening_replicas", "Replicas that can record a click.", stored.listening)
            yield _gauge(
                "recent_outage_seconds",
                "The length of the outages that ended in the last day.",
                stored.outage_seconds,
            )
            yield _gauges("pending_packets", "Packets that wait for an answer.", "route", stored.pending)
            yield _gauge("unsent_messages", "Posts and updates that Slack doesn't have yet.", stored.unsent)
            yield _gauge("oldest_unsent_message_seconds", "How long the oldest has been due.", late)
            unsent = {each.key: each.unsent for each in stored.receivers}
            yield _gauges("unsent_webhooks", "Decisions that a key's receiver hasn't taken.", "key", unsent)
            dead = {each.key: each.error is not None for each in stored.receivers}
            yield _gauges("webhook_failing", "Whether the last try to reach it failed.", "key", dead)
            yield _gauge("unpublished_statuses", "Changes that Redis doesn't have yet.", stored.unpublished)
            yield _gauges(
                "last_digest_timestamp_seconds", "When a digest was last drawn up.", "route", digests
            )
            yield from _operating(stored, now)

    def _write_to_database(self) -> bool:
        """Write to the database as a click would. A locked or read-only database still answers reads."""
        database = self._context.database
        with database.person_waiting(), database.write() as db:
            facts.put(db, _PROBED_AT, self._context.clock().isoformat())
        return True

    def _read_backlog(self) -> Backlog:
        with self._context.database.read() as db:
            return measure(db, self._context.config, self._context.clock())

    def _read_inbox(self) -> tuple[int, Entry | None]:
        redis: Any = self._queue.redis
        oldest = redis.xrange(self._queue.keys.inbox, count=1)
        return redis.xlen(self._queue.keys.inbox), Entry(oldest[0][0].decode(), {}) if oldest else None


def _operating(stored: Backlog, now: float) -> Iterator[Metric]:
    owed, deserted = stored.unfinished, Counter[str]()
    age = max(0, now - owed.oldest.timestamp()) if owed.oldest else 0
    for (_, pipeline), number in owed.deserted.items():
        deserted[pipeline] += number
    yield _gauges("unfinished_decisions", "Decisions that nobody has acted on.", "kind", owed.counts)
    yield _gauge("oldest_unfinished_seconds", "The age of the oldest that isn't stale.", age)
    most = dict(deserted.most_common(_MOST_PIPELINES))
    yield _gauges("decisions_without_worker", "Those whose pipeline has no worker.", "pipeline", most)
    yield _gauge("unsent_pages", "Events that PagerDuty doesn't have yet.", stored.unpaged)
    yield _gauge("pauses", "Pauses in force.", len(stored.pauses))
    yield _gauge("config_version", "The version of the config that is in force.", stored.config_version)


def _verdict(good: bool, details: Mapping[str, object]) -> Response:
    return Response(json.dumps(details), 200 if good else 503, media_type="application/json")


def _gauge(name: str, meaning: str, value: float) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"asklater_{name}", meaning, value)


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"asklater_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _counters(name: str, meaning: str, label: str, values: Mapping[str, float]) -> CounterMetricFamily:
    family = CounterMetricFamily(f"asklater_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
