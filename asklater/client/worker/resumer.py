"""Calling the user's handler with one decision, and what follows from how it ends."""

import asyncio
import inspect
import logging
import threading
import weakref
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from asklater.client.errors import Parked, Unreachable
from asklater.client.perform import handling
from asklater.client.worker.branch_queues import BranchQueues, Ending, Turn
from asklater.domain.errors import SetupError
from asklater.domain.status import Outcome, State, Status
from asklater.domain.text import one_line
from asklater.domain.validation import quote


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
        """Stop running handlers on the calling thread's loop, since that thread is about to block."""
        if self._loop is _running_loop():
            self._loop = None

    def call(self, decision: Status, siblings: dict[str, Status]) -> BaseException | None:
        """Call the handler, and return what it raised, if anything."""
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


log = logging.getLogger("asklater.worker")

_LONGEST_BACKOFF = 300


@dataclass(frozen=True)
class Resumer:
    queues: BranchQueues
    handler: Handler
    retries: int
    backoff: float

    def take(self, turn: Turn) -> Ending:
        decision = _final(turn.body)
        if decision is None:
            log.warning("Skipped an entry that was trimmed or isn't a final status: %r", turn.body[:200])
            return Ending()
        try:
            return self._resume(decision, turn.failures)
        except (Unreachable, SetupError) as outage:
            return self._postpone(decision, turn.failures, outage)

    def _resume(self, decision: Status, failures: int) -> Ending:
        # The caller of an unasked call is still running. Only news of its action wakes the branch.
        if (decision.outcome, decision.revision) == (Outcome.UNASKED, 1) or self.queues.is_done(decision):
            return Ending()
        if failures > self.retries:
            return _give_up(decision, failures, "The worker died or lost its lease while handling it.")
        awaited = _resume_field(decision, "wait_for") or []
        if not (isinstance(awaited, list) and all(isinstance(id, str) for id in awaited)):
            return _give_up(decision, failures, 'resume["wait_for"] must be a list of packet ids.')
        if (siblings := self._gather(decision, awaited)) is None:
            # It leaves its branch's queue and stays pending, so each review looks at it again.
            return Ending(acknowledge=False)

        with handling(decision) as unanswered:
            error = self.handler.call(decision, dict(siblings))
        faults = [leaf for leaf in _leaves(error) if not isinstance(leaf, Parked)]
        faults += [Unreachable(f"The service didn't answer about {quote(id)}.") for id in unanswered]
        covered = [*(other for other in siblings.values() if _waits_alike(decision, other)), decision]
        done = _revisions(covered)
        if not faults:
            reports = [
                {"id": id, "step": "resumed", "run": failures, "revision": n} for id, n in done.items()
            ]
            return Ending(handled=True, done=done, reports=reports)
        fault = next((fault for fault in faults if not isinstance(fault, Unreachable)), None)
        if fault is None:
            return self._postpone(decision, failures, faults[0])
        log.error("The handler failed on %s (try %d).", quote(decision.id), failures + 1, exc_info=error)
        if failures >= self.retries:
            return _give_up(decision, failures + 1, f"{type(fault).__name__}: {fault}", done)
        pause = min(self.backoff * 2 ** min(failures, 30), _LONGEST_BACKOFF)
        return Ending(retry_in=pause, failures=failures + 1)

    def _gather(self, decision: Status, awaited: list[str]) -> dict[str, Status] | None:
        """The awaited statuses, or None while any is open."""
        if not awaited:
            return {}
        self.queues.remember(decision)
        found = {id: status for id in awaited if (status := _final(self.queues.status(id)))}
        for status in found.values():
            self.queues.remember(status)
        return found if len(found) == len(set(awaited)) else None

    def _postpone(self, decision: Status, failures: int, outage: BaseException) -> Ending:
        """Put a decision off during an outage, which is no fault of the branch's and so costs no retry."""
        log.warning("%s waits for an outage to end. %s", quote(decision.id), outage)
        return Ending(retry_in=self.backoff, failures=failures)


def _give_up(decision: Status, failures: int, why: str, done: dict[str, int] | None = None) -> Ending:
    reason = one_line(why.encode(errors="replace").decode().replace("\0", " "), 300)
    log.error("Gave up on %s, which is now a dead letter. %s", quote(decision.id), reason)
    report = {
        "id": decision.id,
        "step": "gave_up",
        "run": failures,
        "reason": reason,
        "revision": decision.revision,
    }
    return Ending(done=done or _revisions([decision]), reports=[report])


def _final(raw: bytes | None) -> Status | None:
    try:
        status = Status.model_validate_json(raw or b"")
    except ValidationError:
        return None
    return status if status.id and status.status in (State.RESOLVED, State.INVALID) else None


def _revisions(statuses: list[Status]) -> dict[str, int]:
    return {str(status.id): status.revision for status in statuses}


def _resume_field(status: Status, name: str) -> Any:
    return status.resume.get(name) if isinstance(status.resume, dict) else None


def _waits_alike(decision: Status, other: Status) -> bool:
    """Whether the other status's own entry would lead to the same call of the handler."""

    def place(status: Status) -> Any:
        branch = _resume_field(status, "branch")
        return status.pipeline, status.task_id if branch is None else branch

    theirs = _resume_field(other, "wait_for")
    return (
        place(other) == place(decision)
        and isinstance(theirs, list)
        and {*map(str, theirs), other.id} == {*decision.resume["wait_for"], decision.id}
    )


def _leaves(error: BaseException | None) -> list[BaseException]:
    """Return the exceptions inside any groups, since a task group wraps what its tasks raise."""
    if isinstance(error, BaseExceptionGroup):
        return [leaf for inner in error.exceptions for leaf in _leaves(inner)]
    return [] if error is None else [error]
