"""Answering agents' requests. What writes goes through the same intake as Redis's inbox."""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Generic, TypeVar

import anyio
import sqlalchemy as sa
from starlette.applications import Starlette
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from asklater.api import openapi
from asklater.api.callers import Caller, Callers, still_valid
from asklater.api.inputs import Refused, announced_size, body_of, checked, no_key, parameters_of, try_later
from asklater.api.operations import LONGEST_WAIT, OPERATIONS, DecisionsQuery, Operation, PacketQuery
from asklater.api.waits import Topic, Waits
from asklater.domain.status import Problem, State
from asklater.service.batching import Batches
from asklater.service.effects.http_workers import end_turn, take_turns
from asklater.service.intake.batches import Incoming, size_of, take_in
from asklater.service.intake.receipts import decisions_after, statuses_of, unknown_id
from asklater.service.transaction import Context, Transaction
from asklater.storage.database import cause_of

log = logging.getLogger(__name__)

Json = dict[str, Any]
Look = Callable[[Transaction], Json]

_WORKERS_CALLS: dict[str, Callable[..., Json]] = {"takeTurns": take_turns, "endTurn": end_turn}
_WORKERS_THREADS = 4
_GATHER_SECONDS = 0.003  # a batch costs as much as a dozen packets

In = TypeVar("In")
Out = TypeVar("Out")


class _AnyId(PathConvertor):
    regex = "(?s:.+)"  # even one with a line break


register_url_convertor("any", _AnyId())


class _ForKeys(Generic[In, Out]):
    """Does requests' work in batches, and only for callers whose key holds at that moment."""

    def __init__(
        self,
        context: Context,
        work: Callable[[Sequence[In]], Sequence[Out]],
        size: Callable[[In], int] = lambda _: 0,
    ) -> None:
        self._context, self._work = context, work
        self._batches = Batches(self._do, _GATHER_SECONDS, lambda each: size(each[1]))

    async def __call__(self, caller: Caller, item: In) -> Out:
        if (result := await asyncio.wrap_future(self._batches.submit((caller, item), caller))) is None:
            raise no_key()
        return result

    def _do(self, batch: Sequence[tuple[Caller, In]]) -> list[Out | None]:
        with self._context.database.read() as db:
            valid = still_valid(db, {caller for caller, _ in batch}, self._context.clock())
        results = iter(self._work([item for caller, item in batch if caller in valid]) if valid else ())
        return [next(results) if caller in valid else None for caller, _ in batch]


class Api:
    """The HTTP API for agents. `app` is the ASGI application, and a loop must run `waits.follow`."""

    def __init__(self, context: Context) -> None:
        self._context, self._callers, self.waits = context, Callers(context), Waits(context)
        self._take_in = _ForKeys(context, partial(take_in, context), size_of)
        self._look = _ForKeys(context, self._look_at_all)
        self._threads = anyio.CapacityLimiter(_WORKERS_THREADS)
        by_path: dict[str, dict[str, Operation]] = {}
        for operation in OPERATIONS:
            by_path.setdefault(operation.path.replace("{id}", "{id:any}"), {})[operation.method] = operation
        routes = [Route(path, self._endpoint(each), methods=list(each)) for path, each in by_path.items()]
        routes += [
            Route("/openapi.json", self._page(lambda: _json(openapi.document()))),
            *(Route(path, self._page(lambda: HTMLResponse(openapi.page()))) for path in ("/", "/docs")),
        ]
        self.app = Starlette(routes=routes, exception_handlers={HTTPException: _no_such_route})
        self.app.router.redirect_slashes = False

    def _page(self, draw: Callable[[], Response]) -> Callable[[Request], Awaitable[Response]]:
        async def answer(request: Request) -> Response:
            try:
                self._callers.admit_without_a_key()
            except Refused as refused:
                return refused.response()
            return await anyio.to_thread.run_sync(draw)

        return answer

    def _endpoint(self, by_method: dict[str, Operation]) -> Callable[[Request], Awaitable[Response]]:
        async def answer(request: Request) -> Response:
            try:
                caller = await self._callers.admit(request.headers.get("authorization", ""))
                with self._callers.uploading(caller, announced_size(request)):
                    return await self._answer(
                        by_method[request.method.replace("HEAD", "GET")], caller, request
                    )
            except Refused as refused:
                return refused.response()
            except ClientDisconnect:
                return Response(status_code=400)
            except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
                log.debug("An agent's request was turned away: %s", cause_of(error))  # the loops say it once
                return try_later(503, "The database didn't answer. Make the same request again.").response()

        return answer

    async def _answer(self, operation: Operation, caller: Caller, request: Request) -> Response:
        if operation.method == "POST":
            body = await body_of(request)
        elif isinstance(given := parameters_of(request, operation.given), PacketQuery):
            return _receipt(await self._status(request, caller, given), is_a_refusal=False)
        elif isinstance(given, DecisionsQuery):
            return _json(await self._decisions(request, caller, given))
        else:
            body = given.model_dump_json(exclude_unset=True).encode()
        if operation.kind is None:
            work = partial(self._for_a_worker, operation, caller, body)
            return _json(await anyio.to_thread.run_sync(work, limiter=self._threads))
        receipt = await self._take_in(caller, Incoming(operation.kind, body, sender=caller.name))
        return _receipt(receipt.body, status=201 if receipt.is_new else 200)

    async def _status(self, request: Request, caller: Caller, query: PacketQuery) -> Json:
        def look(tx: Transaction) -> Json:
            return statuses_of(tx, caller.name, [query.id]).get(query.id) or unknown_id()

        topic = (caller.name, query.id)
        return await self._poll(
            request, caller, topic, query.wait, look, lambda s: s["status"] != State.PENDING
        )

    async def _decisions(self, request: Request, caller: Caller, query: DecisionsQuery) -> Json:
        cursor = None if query.after == "now" else int(query.after or 0)

        def look(tx: Transaction) -> Json:
            nonlocal cursor
            cursor = int((page := decisions_after(tx, caller.name, cursor))["cursor"])
            return page

        return await self._poll(
            request, caller, (caller.name, None), query.wait, look, lambda p: p["decisions"]
        )

    async def _poll(
        self,
        request: Request,
        caller: Caller,
        topic: Topic,
        wait: float,
        look: Look,
        is_news: Callable[[Json], object],
    ) -> Json:
        if not wait:
            return await self._look(caller, look)
        deadline = asyncio.get_running_loop().time() + min(wait, LONGEST_WAIT)
        with self._callers.waiting(caller), self.waits.on(topic) as news:
            # A caller that has hung up mustn't keep its place.
            hang_up = asyncio.ensure_future(_hang_up(request))
            hang_up.add_done_callback(lambda _: news.set())
            try:
                is_over = False
                while not (
                    is_news(found := await self._look(caller, look)) or is_over or self.waits.is_ending
                ):
                    with suppress(TimeoutError):
                        async with asyncio.timeout_at(deadline):
                            await news.wait()
                    is_over = hang_up.done() or not news.is_set()
                    news.clear()
                return found
            finally:
                hang_up.cancel()

    def _look_at_all(self, looks: Sequence[Look]) -> list[Json]:
        with self._context.reading() as tx:
            return [look(tx) for look in looks]

    def _for_a_worker(self, operation: Operation, caller: Caller, body: bytes) -> Json:
        with self._context.database.read() as db:
            if not still_valid(db, {caller}, self._context.clock()):
                raise no_key()
        return _WORKERS_CALLS[operation.name](self._context, caller.name, checked(operation.given, body))


async def _hang_up(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


def _receipt(receipt: Json, status: int = 200, is_a_refusal: bool = True) -> Response:
    """Return a receipt as a response, or raise Refused for an invalid one.

    Reading the stored status of an invalid packet is no fault. A refusal that isn't stored always is.
    """
    if receipt["status"] == State.INVALID and (is_a_refusal or not receipt["revision"]):
        rest = {name: value for name, value in receipt.items() if name not in ("status", "errors")}
        raise Refused.because_of([Problem(**each) for each in receipt["errors"]], **rest)
    return _json(receipt, status)


def _json(body: Json, status: int = 200) -> Response:
    return Response(json.dumps(body), status, {"Cache-Control": "no-store"}, "application/json")


def _no_such_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return Refused(error.status_code, "/docs lists the routes and their methods.", error.headers).response()
