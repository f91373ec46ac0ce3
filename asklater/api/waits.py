"""Waking long polls. One thread follows the feed for all of them, whichever replica adds to it."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from asklater.service.transaction import Context
from asklater.storage import feed

Topic = tuple[str, str | None]  # a key, and one of its packets or any

_WHILE_WAITING, _OTHERWISE = 0.05, 2


class Waits:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._waiting: defaultdict[Topic, set[asyncio.Event]] = defaultdict(set)
        self._loop: asyncio.AbstractEventLoop | None = None
        self.wake_follower: Callable[[], None] = lambda: None
        self.is_ending = False
        with context.database.read() as db:
            self._seen = feed.last_seq(db)

    @contextmanager
    def on(self, topic: Topic) -> Iterator[asyncio.Event]:
        """Yield an event that is set on a topic's news. Enter this before looking, so none is missed."""
        self._loop, was_idle = asyncio.get_running_loop(), not self._waiting
        self._waiting[topic].add(news := asyncio.Event())
        if was_idle:
            self.wake_follower()
        try:
            yield news
        finally:
            self._waiting[topic].discard(news)
            if not self._waiting[topic]:
                del self._waiting[topic]

    def follow(self) -> None:
        with self._context.database.read() as db:
            entries = feed.since(db, self._seen)
        if entries:
            self._seen = max(entry.seq for entry in entries)
            self._wake({(entry.key, id) for entry in entries for id in (entry.packet_id, None)})

    def rest(self) -> float:
        """Seconds until the follower looks again. This process's own commits wake it sooner."""
        return _WHILE_WAITING if self._waiting else _OTHERWISE

    def end_all(self) -> None:
        """End every long poll. Each answers with things as they stand, and its caller asks elsewhere."""
        self.is_ending = True
        self._wake(None)

    def _wake(self, topics: set[Topic] | None) -> None:
        def in_the_loop() -> None:
            for topic in list(self._waiting) if topics is None else topics:
                for news in self._waiting.get(topic, ()):
                    news.set()

        if self._loop:
            with suppress(RuntimeError):  # it has closed
                self._loop.call_soon_threadsafe(in_the_loop)
