"""The operations that an agent can ask of the service, and the encoding of their messages."""

import json
import math
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from asklater.client import prompt
from asklater.client.drivers import AsyncDriver, Driver
from asklater.client.errors import Unreachable, WaitTimeout
from asklater.client.steps import Sleep, Steps, T, Watch
from asklater.client.transports import Transport
from asklater.domain.errors import AsklaterError
from asklater.domain.packet import BudgetQuery, Note, Packet, StatusQuery, TaskUpdate, Withdrawal
from asklater.domain.precedents import Precedent, PrecedentQuery, Precedents
from asklater.domain.status import Problem, State, Status
from asklater.domain.text import fingerprint
from asklater.domain.validation import (
    MAX_PROBLEMS,
    MAX_READ_BYTES,
    WITH_OWN_LIMITS,
    Parsed,
    Path,
    mend,
    parse,
    problem_at,
    quote,
)

RECEIPT_SECONDS = 3.0
# Only a safety net: a change is normally announced to the listener.
POLL_SECONDS = 2.0


class Operations:
    """All that an agent can ask of the service, as steps for `run` or `run_async` to carry out."""

    def __init__(self, transport: Transport, driver: Driver | AsyncDriver) -> None:
        self.transport, self._driver = transport, driver

    def run(self, steps: Steps[T]) -> T:
        return self._driver.run_blocking(steps)

    async def run_async(self, steps: Steps[T]) -> T:
        return await self._driver.run_async(steps)

    def ask(self, packet: object) -> Steps[Status]:
        return self.send("packet", Packet, packet)

    def status(self, packet_id: str) -> Steps[Status | None]:
        return self.transport.status(packet_id)

    def stored_status(self, packet_id: str) -> Steps[Status | None]:
        """Read a packet's status from the database, which knows it for longer than Redis does."""
        receipt = yield from self._about(packet_id)
        return None if receipt.errors else receipt

    def latest_of(self, identity: str) -> Steps[tuple[str, bool]]:
        """The id of a call's newest packet, or "", and whether the call has ever run."""
        receipt = yield from self._about(identity, latest=True)
        return ("", False) if receipt.errors else (str(receipt.id), getattr(receipt, "has_run", False))

    def pause_on(self, packet_id: str) -> Steps[str | None]:
        """Who has paused this decided packet, and why."""
        return getattr((yield from self._about(packet_id)), "paused", None)

    def must_ask(self, task_id: str, raised_by: str, tool: str, category: str | None) -> Steps[bool]:
        """Whether the operator's config insists on a review. Without an answer, it may."""
        query = {"task_id": task_id, "raised_by": raised_by, "tool": tool, "category": category}
        return bool(getattr((yield from self._look_up("budget", BudgetQuery, query)), "must_ask", True))

    def tell(self, packet_id: str) -> Steps[bool]:
        """Record that the model is being told how its call ended. True if it was told before."""
        return bool(getattr((yield from self._about(packet_id, telling=True)), "was_told", False))

    def wait(self, packet_id: str, timeout: float | None, after_revision: int = -1) -> Steps[Status]:
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        if timeout != 0:
            yield Watch(packet_id)
        while True:
            try:
                status = yield from self.status(packet_id)
            except Unreachable as outage:
                why = str(outage)
            else:
                if (
                    status
                    and status.status in (State.RESOLVED, State.INVALID)
                    and status.revision > after_revision
                ):
                    return status
                why = (
                    "It is still pending." if status else "The service hasn't taken in a packet with that id."
                )
            if (left := deadline - time.monotonic()) <= 0:
                raise WaitTimeout(f"No decision on {quote(packet_id)} within {timeout:g} s. {why}")
            yield Sleep(min(left, POLL_SECONDS * self.transport.polls_less))

    def withdraw(self, packet_id: str) -> Steps[Status]:
        return self.send("withdraw", Withdrawal, {"id": packet_id})

    def end_task(self, task_id: str, status: str, sprint: str | int | None = None) -> Steps[Status]:
        return self.send("task", TaskUpdate, {"task_id": task_id, "status": status, "sprint": sprint})

    def report_stop(self, task_id: str) -> Steps[None]:
        """Say that a task's agent has stopped. Only the figures need that, so a fault is ignored."""
        with suppress(AsklaterError):
            yield from self.end_task(task_id, "stopped")

    def note(self, task_id: str, decision: str, reason: str, raised_by: str, id: str | None) -> Steps[Status]:
        note = {"task_id": task_id, "raised_by": raised_by, "decision": decision, "reason": reason}
        # An id made from the content lets a replayed step send its note again harmlessly.
        note["id"] = f"note-{fingerprint(ascii(note).encode())}" if id is None else id
        return self.send("note", Note, note)

    def budget(self, task_id: str, run_id: str | None) -> Steps[int | None]:
        receipt = yield from self.policy(task_id, run_id)
        if receipt is None:
            raise _unanswered("the budget")
        return receipt.budget_remaining

    def prompt(self, task_id: str, run_id: str | None) -> Steps[str]:
        return prompt.advice(prompt.describe_policy((yield from self.policy(task_id, run_id))))

    def precedents(
        self, category: str | None, tool: str | None, task_id: str | None, limit: int
    ) -> Steps[Precedents]:
        query = {"category": category, "tool": tool, "task_id": task_id, "limit": limit}
        receipt = yield from self._look_up("precedents", PrecedentQuery, query)
        if receipt is None:
            raise _unanswered("precedents")
        reply = receipt.model_dump()
        return Precedents(map(Precedent.model_validate, reply["precedents"]), reply["text"])

    def send(self, field: str, model: type[BaseModel], message: object) -> Steps[Status]:
        """Hand over a message and return its receipt, or the best that is known without one."""
        raw, parsed = encode(model, self.transport.signed(message), field)
        if raw is None or len(raw) > MAX_READ_BYTES or (parsed.errors and model is not Packet):
            return _own_receipt(parsed)
        # An invalid packet is sent too, so that a branch parked on its id wakes.
        try:
            made = yield from self.transport.make(self.transport.exchange_for(field, raw))
        except Unreachable:
            if not parsed.errors:
                raise
            return _own_receipt(parsed)
        receipt = (yield from self.transport.receipt(made, RECEIPT_SECONDS)) or _own_receipt(parsed)
        # The service can't warn of evidence that was left out here.
        missed = [each for each in parsed.warnings if each not in receipt.warnings]
        return receipt.model_copy(update={"warnings": missed + receipt.warnings}) if missed else receipt

    def policy(self, task_id: str, run_id: str | None, raised_by: str | None = None) -> Steps[Status | None]:
        """The budget, the categories and the next digest, or None if the service doesn't answer."""
        query = {"task_id": task_id, "run_id": run_id} | ({"raised_by": raised_by} if raised_by else {})
        return self._look_up("budget", BudgetQuery, query)

    def _about(self, packet_id: str, **more: bool) -> Steps[Status]:
        receipt = yield from self.send("status", StatusQuery, {"id": packet_id, **more})
        if receipt.status == State.QUEUED:
            raise _unanswered(f"the status of {quote(packet_id)}")
        return receipt

    def _look_up(self, field: str, model: type[BaseModel], query: object) -> Steps[Status | None]:
        receipt = yield from self.send(field, model, query)
        if receipt.errors:
            raise ValueError("; ".join(map(str, receipt.errors)))
        return receipt if receipt.status == State.ACCEPTED else None


def _unanswered(what: str) -> Unreachable:
    return Unreachable(
        f"The service didn't report {what} within {RECEIPT_SECONDS:g} s. "
        "Check that `asklater serve` runs, with the same Redis and prefix."
    )


def _own_receipt(parsed: Parsed[Any]) -> Status:
    return Status(
        status=(State.INVALID if parsed.errors else State.QUEUED).value,
        id=parsed.readable("id"),
        task_id=parsed.readable("task_id"),
        errors=parsed.errors,
        warnings=parsed.warnings,
    )


def encode(model: type[BaseModel], message: object, name: str) -> tuple[bytes | None, Parsed[Any]]:
    """Return a message's JSON, unless it has no JSON form, and what is wrong with the message."""
    foreign: list[Problem] = []
    warnings: list[str] = []
    try:
        data = _plain(message, (), name, foreign)
        if model is Packet and isinstance(data, dict) and not WITH_OWN_LIMITS.isdisjoint(data):
            # Here too, since the service reads no entry of over a megabyte.
            mend(data, len(json.dumps(data, ensure_ascii=False).encode(errors="replace")), warnings)
            foreign = [problem for problem in foreign if not problem.field.startswith(tuple(WITH_OWN_LIMITS))]
        text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    except RecursionError:
        return None, Parsed(
            errors=[problem_at((), "contains itself or is nested too deeply; flatten it", name)]
        )
    except ValueError as error:
        return None, Parsed(errors=[problem_at((), f"can't be written as JSON: {error}", name)])
    # A lone surrogate becomes its JSON escape, so that validation can name its field.
    raw = text.encode(errors="backslashreplace")
    parsed = parse(model, raw, name)
    parsed.warnings = list(dict.fromkeys(warnings + parsed.warnings))
    if not foreign:
        return raw, parsed
    reported = {problem.field for problem in foreign}
    others = [problem for problem in parsed.errors if problem.field not in reported]
    parsed.message, parsed.errors = None, (foreign + others)[:MAX_PROBLEMS]
    return None, parsed


def _plain(value: object, path: Path, name: str, foreign: list[Problem]) -> object:
    """Return a value as JSON data, listing what has no such form in `foreign`.

    Nothing is turned into text by guesswork, since a reviewer approves exactly what is sent.
    """
    if isinstance(value, BaseModel):
        value = value.model_dump(exclude_unset=True)
    if isinstance(value, Mapping):
        for key in value:
            if not isinstance(key, str):
                foreign.append(problem_at(path, f"has the key {key!r}; JSON keys must be strings", name))
        return {k: _plain(v, (*path, k), name, foreign) for k, v in value.items() if isinstance(k, str)}
    if isinstance(value, list | tuple):
        return [_plain(item, (*path, index), name, foreign) for index, item in enumerate(value)]
    if value is None or isinstance(value, str | int | float):
        return value
    advice = "give a string, number, boolean, list or object"
    foreign.append(problem_at(path, f"is a Python {type(value).__name__}, which isn't JSON; {advice}", name))
    return None
