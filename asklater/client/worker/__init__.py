"""`Worker`: one thread talks to the queues, and a fixed pool calls the handlers."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any, cast

from asklater.client.errors import Unreachable
from asklater.client.transports import Transport, transport_for
from asklater.client.transports.over_redis import RedisTransport
from asklater.client.worker.branch_queues import NEW, UNACKNOWLEDGED, BranchQueues, Ending, Turn
from asklater.client.worker.redis_queues import RedisQueues
from asklater.client.worker.resumer import Handler, Resumer, log
from asklater.domain.errors import AsklaterError

_REVIEW_SECONDS = 60
_LONGEST_LEASE = 86_400


class Worker:
    """Calls `handler(decision)` for each decision of a pipeline, one at a time for each branch.

    The handler may be async, and may take `siblings`: the statuses in `resume["wait_for"]`, by id.
    A failure is retried `retries` times, first after `backoff` seconds. A dead worker's branches
    pass to another after `lease` seconds.
    """

    def __init__(
        self,
        handler: Callable[..., Any],
        *,
        pipeline: str | None = None,
        redis_url: str | None = None,
        prefix: str | None = None,
        url: str | None = None,
        api_key: str | None = None,
        retries: int = 5,
        backoff: float = 2,
        concurrency: int = 8,
        lease: float = 30,
    ) -> None:
        if pipeline is not None and not (isinstance(pipeline, str) and 0 < len(pipeline) <= 200):
            raise ValueError("pipeline must be None, or a string of 1 to 200 characters")
        if not (retries >= 0 and 0 <= backoff <= 300 and concurrency >= 1 and 0 < lease <= _LONGEST_LEASE):
            raise ValueError(
                "retries must be 0 or more, backoff 0 to 300 seconds, concurrency 1 or more, "
                f"and lease above 0 and at most {_LONGEST_LEASE} seconds"
            )
        self._queues = _queues_on(transport_for(redis_url, prefix, url, api_key), pipeline, lease)
        self._resumer = Resumer(self._queues, Handler(handler), retries, backoff)
        self._concurrency, self._lease = concurrency, lease
        self._poll = min(self._queues.poll_seconds, lease / 4)
        self._in_use = threading.Lock()
        # Unlike an Event, these two are safe in a signal handler.
        self._stopping = False
        self._news: SimpleQueue[object] = SimpleQueue()
        self._held: dict[Turn, Future[Ending]] = {}
        self._review_after: str | None = None
        self._review_at = 0.0
        self._handled = 0

    def run(self) -> None:
        """Serve until `stop`, Ctrl-C or SIGTERM, riding out outages. Running handlers finish first."""
        with _on_sigterm(self.stop), self._running() as pool:
            down, calm_at = False, 0.0
            while not self._stopping:
                try:
                    more = self._step(pool, None, may_claim=not down and time.monotonic() >= calm_at)
                except Unreachable as outage:
                    if not down:
                        log.warning("The worker keeps trying. %s", outage)
                    down, more = True, False
                else:
                    if down:
                        # Leases ran out during the outage; their live holders get time to renew them.
                        down, calm_at = False, time.monotonic() + min(self._lease, 5)
                if not more:
                    self._pause()

    def drain(self) -> int:
        """Try each decision that is due now, and return how many were handled. Waits for no retry."""
        with self._running() as pool:
            horizon = self._queues.now()
            while not self._stopping:
                if not self._step(pool, horizon, may_claim=True):
                    if not self._held:
                        break
                    self._pause()
        return self._handled

    def stop(self) -> None:
        """Make `run` or `drain` return once running handlers end. Any thread or handler may call it."""
        self._stopping = True
        self._news.put(None)

    def _step(self, pool: ThreadPoolExecutor, horizon: int | None, may_claim: bool) -> bool:
        """End finished turns, read entries and start new turns. Returns whether more are left to read."""
        self._end_turns()
        more = self._read()
        free = self._concurrency - len(self._held) if may_claim and not self._review_after else 0
        for turn in self._queues.claim(self._held, free, horizon):
            self._held[turn] = pool.submit(self._resumer.take, turn)
            self._held[turn].add_done_callback(self._news.put)
        return more

    def _read(self) -> bool:
        """Queue new entries, and say whether there may be more.

        Now and then it queues all pending ones again, for those that wait for siblings or lost their keys.
        """
        if self._review_after is None and time.monotonic() >= self._review_at:
            self._review_after = UNACKNOWLEDGED
        if self._review_after is None:
            return self._queues.file(NEW) is not None
        self._review_after = self._queues.file(self._review_after)
        self._review_at = time.monotonic() + _REVIEW_SECONDS
        return True

    def _end_turns(self) -> None:
        for turn in [turn for turn, future in self._held.items() if future.done()]:
            ending = self._ending(turn)
            if not self._queues.end_turn(turn, ending):
                log.warning("A handler outlasted its lease, so its decision may be handled again.")
            self._handled += ending.handled
            del self._held[turn]

    def _ending(self, turn: Turn) -> Ending:
        if error := self._held[turn].exception():
            log.error("The worker couldn't deal with an entry.", exc_info=error)
            return Ending(retry_in=self._resumer.backoff, failures=turn.failures + 1)
        return self._held[turn].result()

    def _pause(self) -> None:
        with suppress(Empty):
            self._news.get(timeout=self._poll)
            while True:
                self._news.get_nowait()

    @contextmanager
    def _running(self) -> Iterator[ThreadPoolExecutor]:
        if not self._in_use.acquire(blocking=False):
            raise AsklaterError("This worker is already running. Make another to run two.")
        self._resumer.handler.avoid_this_thread()
        self._handled, self._review_at, self._review_after = 0, 0.0, None
        pool = ThreadPoolExecutor(self._concurrency, thread_name_prefix="asklater-handler")
        try:
            try:
                yield pool
            finally:
                self._wind_down()
        finally:
            pool.shutdown(wait=False)
            self._queues.disconnect()
            self._held, self._stopping = {}, False
            self._in_use.release()

    def _wind_down(self) -> None:
        """Keep the leases until the handlers end. What can't be recorded then is handled again later."""
        while self._held:
            all_ended = all(future.done() for future in self._held.values())
            try:
                self._end_turns()
                self._queues.claim(self._held, 0, None)
            except AsklaterError as error:
                if all_ended:
                    log.warning("Stopped with %d decisions unacknowledged. %s", len(self._held), error)
                    return
            if self._held:
                self._pause()


def _queues_on(transport: Transport, pipeline: str | None, lease: float) -> BranchQueues:
    if isinstance(transport, RedisTransport):
        return RedisQueues(transport.address, transport.keys, pipeline, lease)
    from asklater.client.worker.http_queues import HttpQueues  # urllib is slow to import

    return HttpQueues(cast(Any, transport), pipeline, lease)


@contextmanager
def _on_sigterm(stop: Callable[[], None]) -> Iterator[None]:
    """Call `stop` on SIGTERM during the block, unless the program has its own use for the signal."""
    in_main = threading.current_thread() is threading.main_thread()
    ours = in_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    if ours:
        signal.signal(signal.SIGTERM, lambda *_: stop())
    try:
        yield
    finally:
        if ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
