"""Calling the user's handler, plain or async, from one of the worker's threads."""

import asyncio
import inspect
import threading
import weakref
from collections.abc import Awaitable, Callable
from typing import Any

from asklater.domain.status import Status


class Handler:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        signature = inspect.signature(function)
        self._takes_siblings = "siblings" in signature.parameters
        try:
            signature.bind(None, **self._keywords({}))
        except TypeError:
            raise TypeError("A handler takes (decision) or (decision, siblings).") from None
        # Async clients belong to one loop, so handlers share one: their maker's if there is one.
        self._loop = _running_loop()
        self._lock = threading.Lock()

    def avoid_this_thread(self) -> None:
        """The calling thread is about to block, so its loop can't run handlers."""
        if self._loop is _running_loop():
            self._loop = None

    def call(self, decision: Status, siblings: dict[str, Status]) -> BaseException | None:
        """Returns what the handler raised."""
        try:
            result = self._function(decision, **self._keywords(siblings))
            if inspect.isawaitable(result):
                return asyncio.run_coroutine_threadsafe(_outcome(result), self._live_loop()).result()
        except BaseException as error:
            return error
        return None

    def _keywords(self, siblings: dict[str, Status]) -> dict[str, Any]:
        return {"siblings": siblings} if self._takes_siblings else {}

    def _live_loop(self) -> asyncio.AbstractEventLoop:
        with self._lock:
            if self._loop is None or not self._loop.is_running():
                self._loop = loop = asyncio.new_event_loop()
                started = threading.Event()
                loop.call_soon(started.set)
                threading.Thread(target=_serve, args=[loop], name="asklater-async", daemon=True).start()
                weakref.finalize(self, loop.call_soon_threadsafe, loop.stop)
                started.wait()
            return self._loop


async def _outcome(awaitable: Awaitable[Any]) -> BaseException | None:
    try:
        await awaitable
    except BaseException as error:  # SystemExit would otherwise end the loop under other handlers
        return error
    return None


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    loop.run_forever()
    loop.close()


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
