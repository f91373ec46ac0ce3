"""Batches, bounded in bytes. Callers that wait at the same time share one trip to the database."""

import threading
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

import sqlalchemy as sa

from asklater.wire.queue import BATCH_BYTES

In = TypeVar("In")
Out = TypeVar("Out")

_MOST, _MOST_FROM_ONE_SENDER = 256, 128


def by_bytes(items: Iterable[In], size: Callable[[In], int], most: int = BATCH_BYTES) -> Iterator[list[In]]:
    """Cut items into runs of at most so many bytes. A larger item has a run to itself."""
    run: list[In] = []
    used = 0
    for item in items:
        if (used := used + size(item)) > most and run:
            yield run
            run, used = [], size(item)
        run.append(item)
    if run:
        yield run


def first_by_bytes(items: Iterable[In], size: Callable[[In], int], most: int = BATCH_BYTES) -> list[In]:
    return next(by_bytes(items, size, most), [])


class Batches(Generic[In, Out]):
    """Runs `work` on one thread, on whatever has been submitted since its last run.

    In a crowd, `gather` seconds give those just answered time to come back.
    """

    def __init__(
        self,
        work: Callable[[Sequence[In]], Sequence[Out]],
        gather: float = 0,
        size: Callable[[In], int] = lambda _: 0,
    ) -> None:
        self._work, self._gather, self._size = work, gather, size
        self._waiting: dict[Hashable, list[tuple[In, Future[Out]]]] = {}
        self._thread, self._lock, self._is_running = ThreadPoolExecutor(1, "batches"), threading.Lock(), False

    def submit(self, item: In, sender: Hashable = None) -> Future[Out]:
        result: Future[Out] = Future()
        result.set_running_or_notify_cancel()  # a caller that gives up can't take it back
        with self._lock:
            self._waiting.setdefault(sender, []).append((item, result))
            if not self._is_running:
                self._thread.submit(self._run)
                self._is_running = True
        return result

    def _run(self) -> None:
        while batch := self._next_batch():
            self._settle(batch)
            if self._gather and len(batch) > 1:
                time.sleep(self._gather)

    def _next_batch(self) -> list[tuple[In, Future[Out]]]:
        """Take from each sender in rotation, so that a busy one delays another by one batch at most."""
        batch: list[tuple[In, Future[Out]]] = []
        with self._lock:
            for sender in list(self._waiting):
                if len(batch) >= _MOST:
                    break
                queue = self._waiting.pop(sender)
                share = first_by_bytes(queue[:_MOST_FROM_ONE_SENDER], lambda each: self._size(each[0]))
                batch += share
                if rest := queue[len(share) :]:
                    self._waiting[sender] = rest
            self._is_running = bool(batch)
        return batch

    def _settle(self, batch: list[tuple[In, Future[Out]]]) -> None:
        try:
            done = list(zip(batch, self._work([item for item, _ in batch]), strict=True))
        except BaseException as error:
            # One item's own fault must cost no other. A database that fails would only fail each again.
            for each in batch:
                if len(batch) == 1 or isinstance(error, sa.exc.OperationalError | sa.exc.TimeoutError):
                    each[1].set_exception(error)
                else:
                    self._settle([each])
        else:
            for (_, result), value in done:
                result.set_result(value)
