"""Drivers, which carry out an operation's steps on the caller's thread or on its event loop."""

import asyncio
import inspect
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from http import HTTPStatus
from typing import Any

import redis

from asklater.client.steps import Command, Request, RunFunction, Sleep, Step, Steps, T, Watch
from asklater.client.transports import Transport
from asklater.client.transports.base import Listener
from asklater.domain.errors import AsklaterError


class _Run(ExitStack):
    """One operation in progress, with the watches that end when it does."""

    def __init__(self, steps: Steps[Any], listener: Listener) -> None:
        super().__init__()
        self._steps, self._listener = steps, listener
        self.callback(steps.close)
        self.result: Any = None
        self.error: Exception | None = None

    def next(self) -> Step | None:
        """Hand over the last step's result or error. At the end, `result` is the operation's own."""
        result, error, self.result, self.error = self.result, self.error, None, None
        if error:
            # Closing pulls connections from under commands, which then fail in arbitrary ways.
            self._refuse_if_closed()
        try:
            step = self._steps.throw(error) if error else self._steps.send(result)
        except StopIteration as end:
            self.result = end.value
            return None
        self._refuse_if_closed()
        return step

    def _refuse_if_closed(self) -> None:
        if self._listener.closed.is_set():
            raise AsklaterError("This client is closed. Make a new one.")


class Driver:
    def __init__(self, transport: Transport) -> None:
        self._transport, self._listener, self._connections = (
            transport,
            transport.listener(),
            transport.connect(),
        )

    def run(self, steps: Steps[T]) -> T:
        news = threading.Event()
        with _Run(steps, self._listener) as run:
            while step := run.next():
                try:
                    match step:
                        case Command() | Request():
                            run.result = self._connections.execute(step)
                        case Watch(packet_id):
                            run.enter_context(self._listener.watching(packet_id, news.set))
                        case Sleep(seconds):
                            news.wait(seconds)
                            news.clear()
                        case RunFunction():
                            with renewing_lease(self._transport, step):
                                run.result = _call(step)
                except Exception as error:
                    run.error = error
        result: T = run.result
        return result

    run_blocking = run

    async def run_async(self, steps: Steps[T]) -> T:
        """Run steps from asyncio, on new connections, since this driver's would block the loop."""
        own = AsyncDriver(self._transport)
        try:
            return await own.run(steps)
        finally:
            await own.close()

    def close(self) -> None:
        self._listener.close()
        self._connections.close()


class AsyncDriver:
    def __init__(self, transport: Transport) -> None:
        self._transport, self._listener = transport, transport.listener()
        self._connections = transport.connect_async()

    async def run(self, steps: Steps[T]) -> T:
        news = asyncio.Event()
        wake = partial(_set_from_thread, asyncio.get_running_loop(), news)
        with _Run(steps, self._listener) as run:
            while step := run.next():
                try:
                    match step:
                        case Command() | Request():
                            run.result = await self._connections.execute(step)
                        case Watch(packet_id):
                            run.enter_context(self._listener.watching(packet_id, wake))
                        case Sleep(seconds):
                            with suppress(TimeoutError):
                                async with asyncio.timeout(seconds):
                                    await news.wait()
                            news.clear()
                        case RunFunction():
                            with renewing_lease(self._transport, step):
                                run.result = await _call_async(self._transport, step)
                except Exception as error:
                    run.error = error
        result: T = run.result
        return result

    run_async = run

    def run_blocking(self, steps: Steps[T]) -> T:
        """Run steps from blocking code, on new connections, since this driver's belong to the loop."""
        with closing(Driver(self._transport)) as own:
            return own.run(steps)

    async def close(self) -> None:
        self._listener.close()
        await self._connections.close()


def _call(call: RunFunction) -> Any:
    result = call.function(*call.arguments)
    if inspect.isawaitable(result):
        # Nothing has awaited it, so it mustn't count as done.
        raise TypeError("The function returned an awaitable; use AsyncClient for it.")
    return result


async def _call_async(transport: Transport, call: RunFunction) -> Any:
    def on_thread() -> Any:
        # Cancelling the caller doesn't stop a thread, so the thread keeps the lease itself.
        with renewing_lease(transport, call):
            return call.function(*call.arguments)

    if inspect.iscoroutinefunction(call.function):
        return await call.function(*call.arguments)
    result = await asyncio.to_thread(on_thread)
    # As from a lambda around a coroutine function.
    return await result if inspect.isawaitable(result) else result


def _set_from_thread(loop: asyncio.AbstractEventLoop, event: asyncio.Event) -> None:
    with suppress(RuntimeError):  # the loop was closed under its waiter
        loop.call_soon_threadsafe(event.set)


_RETRY_SECONDS = 0.1


@contextmanager
def renewing_lease(transport: Transport, call: RunFunction) -> Iterator[None]:
    """Renew a call's lease during the block.

    It has its own thread and connection, so neither a blocked event loop nor a full pool stops it.
    """
    over = threading.Event()

    def renew() -> None:
        pause = call.every
        if over.wait(pause):
            return
        with closing(transport.connect()) as connection:
            while not over.is_set():
                try:
                    # An HTTP reply has a code, and a refusal renews nothing.
                    is_renewed = (
                        getattr(connection.execute(call.renewal), "code", HTTPStatus.OK) == HTTPStatus.OK
                    )
                except (redis.RedisError, AsklaterError):
                    is_renewed = False
                over.wait(pause if is_renewed else min(pause, _RETRY_SECONDS))

    threading.Thread(target=renew, name="asklater-lease", daemon=True).start()
    try:
        yield
    finally:
        over.set()
