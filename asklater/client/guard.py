"""A decorator that makes a function ask first, and run once when it is approved."""

import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from asklater.client import guard_text, missed_receipts
from asklater.client.branches import Branch, outside_any_branch, place, with_any_answer
from asklater.client.drivers import AsyncDriver, Driver
from asklater.client.errors import ActionFailed, Parked, Unreachable
from asklater.client.guard_signature import KEY, Signature, as_json
from asklater.client.perform import Performance, Reconcile
from asklater.client.steps import Steps
from asklater.domain.effects import Effect, EffectState
from asklater.domain.status import State, Status
from asklater.domain.text import nearest

R = TypeVar("R")

_NO_EFFECT = (EffectState.NOT_APPROVED, EffectState.STALE, EffectState.FAILED)


def guard(
    *,
    tool: str | None = None,
    reconcile: Reconcile | None = None,
    still_valid: Callable[..., Any] | None = None,
    lease: float = 60,
    unreviewed: Collection[str] = (),
    **fields: Any,
) -> Callable[[Callable[..., R]], Callable[..., R]]:
    """Inside `with branch(...)`, a call raises `Parked` or `NotPerformed`, or returns the function's result.

    `fields` fill the packet: `question`, `blast_radius` and so on. Each is a value, or a function that
    names those of the call's arguments that it needs, as `still_valid` does.
    """
    for name in fields.keys() - set(guard_text.FIELDS):
        meant = nearest(name, [*guard_text.FIELDS, "tool", "reconcile", "still_valid", "lease", "unreviewed"])
        raise TypeError(f"guard has no argument {name!r}; did you mean {meant!r}?")

    def decorate(function: Callable[..., R]) -> Callable[..., R]:
        name = tool or function.__name__
        is_async = inspect.iscoroutinefunction(function)
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"{name} is a generator, so its work would come after the commit. Return a list.")
        if not is_async and any(map(inspect.iscoroutinefunction, (reconcile, still_valid))):
            raise TypeError(f"{name} is a plain function, so reconcile and still_valid must be plain too.")
        signature = Signature(function, name, unreviewed)
        for label, value in (fields | {"still_valid": still_valid}).items():
            _check_names(label, value, name, signature)
        doc = inspect.getdoc(function) or ""
        guarded = _Tool(name, doc, is_async, signature, fields, reconcile, still_valid, lease)

        def blocking(*args: Any, **kwargs: Any) -> Any:
            call = _Call(guarded, args, kwargs)
            with place(name, call.identity) as (run, packet_id):
                if isinstance(driver := run._client._driver, Driver):
                    return driver.run(call.steps(run, packet_id))
                with closing(Driver(driver._address)) as own:
                    return own.run(call.steps(run, packet_id))

        async def awaited(*args: Any, **kwargs: Any) -> Any:
            call = _Call(guarded, args, kwargs)
            with place(name, call.identity) as (run, packet_id):
                if isinstance(driver := run._client._driver, AsyncDriver):
                    return await driver.run(call.steps(run, packet_id))
                own = AsyncDriver(driver._address)
                try:
                    return await own.run(call.steps(run, packet_id))
                finally:
                    await own.close()

        wrapper: Any = functools.wraps(function)(awaited if is_async else blocking)
        # Frameworks build a model's view of a tool from these, and the key isn't the model's to give.
        wrapper.__signature__ = signature.for_callers
        wrapper.__annotations__ = {n: kind for n, kind in wrapper.__annotations__.items() if n != KEY}
        return cast(Callable[..., R], wrapper)

    return decorate


@dataclass(frozen=True)
class _Tool:
    name: str
    doc: str
    is_async: bool
    signature: Signature
    fields: Mapping[str, Any]
    reconcile: Reconcile | None
    still_valid: Callable[..., Any] | None
    lease: float


class _Call:
    def __init__(self, tool: _Tool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._tool = tool
        self._arguments, given = tool.signature.bind(args, kwargs)
        self._params = tool.signature.params(self._arguments)
        # Without the defaults, so that a release which adds or changes one still finds its old calls.
        self.identity = {name: value for name, value in self._params.items() if name in given}
        self._returned: list[Any] = []

    def steps(self, run: Branch, packet_id: str) -> Steps[Any]:
        tool, operations = self._tool, run._client._operations
        performance = Performance(operations, packet_id, tool.lease, tool.name, None, None)
        status = yield from operations.status(packet_id)
        if status is None or status.status == State.INVALID:
            status = yield from operations.ask(self._packet(run, packet_id))
        # Redis has forgotten the packet, and its wording has changed since. The database still has it.
        is_reworded = any(problem.field == "id" for problem in status.errors)
        if status.status == State.QUEUED:
            # It may be an old packet whose status has expired, with no decision left to come.
            missed_receipts.note(packet_id)
        if status.status in (State.PENDING, State.QUEUED):
            raise Parked(packet_id)
        if not status.approved and not is_reworded:
            effect = Effect(id=packet_id, state=EffectState.NOT_APPROVED.value)
            raise guard_text.not_performed(tool.name, status, effect)

        body = self._run_async if tool.is_async else self._run
        effect = yield from performance.steps(body, tool.reconcile, tool.still_valid and self._is_still_valid)
        if effect.state not in (EffectState.COMMITTED, *_NO_EFFECT):
            raise Parked(packet_id, effect.state)
        if is_reworded:
            status = yield from self._decision(run, packet_id)
        if effect.state != EffectState.COMMITTED:
            raise guard_text.not_performed(tool.name, status, effect)
        if effect.edited:
            run.edits.append(status)
        return self._returned[-1] if self._returned else tool.signature.restored(effect.result)

    def _decision(self, run: Branch, packet_id: str) -> Steps[Status]:
        """Withdrawing a packet that is already decided changes nothing, and returns its status."""
        status = yield from run._client._operations.withdraw(packet_id)
        if status.status != State.RESOLVED:
            raise Unreachable(f"The service didn't report the decision on {packet_id}. Make the call again.")
        return status

    def _packet(self, run: Branch, packet_id: str) -> dict[str, Any]:
        tool = self._tool
        given = {
            name: _apply(value, self._arguments) if callable(value) else value
            for name, value in tool.fields.items()
        }
        action = {"params": self._params, "params_schema": tool.signature.schema}
        packet = {"id": packet_id} | run._fields | guard_text.packet(tool.name, tool.doc, given, action)
        return with_any_answer(tool.name, packet)

    def _approved(self, params: dict[str, Any]) -> dict[str, Any]:
        return self._tool.signature.approved(self._arguments, self._params, params)

    def _is_still_valid(self, params: dict[str, Any]) -> Any:
        assert self._tool.still_valid
        try:
            arguments = self._approved(params)
        except ActionFailed:
            return True  # the run fails for the same reason, and records it
        return _apply(self._tool.still_valid, arguments)

    def _run(self, params: dict[str, Any], idempotency_key: str) -> Any:
        with outside_any_branch():
            return self._keep(self._tool.signature.call(self._approved(params), idempotency_key))

    async def _run_async(self, params: dict[str, Any], idempotency_key: str) -> Any:
        with outside_any_branch():
            return self._keep(await self._tool.signature.call(self._approved(params), idempotency_key))

    def _keep(self, result: Any) -> Any:
        """The caller gets the object itself, and the ledger its JSON if it has any."""
        self._returned.append(result)
        with suppress(Exception):
            return as_json(result)
        return result


def _apply(function: Callable[..., Any], arguments: Mapping[str, Any]) -> Any:
    wanted = inspect.signature(function).parameters
    takes_all = any(each.kind is each.VAR_KEYWORD for each in wanted.values())
    return function(**{name: value for name, value in arguments.items() if takes_all or name in wanted})


def _check_names(label: str, value: Any, tool: str, signature: Signature) -> None:
    if not callable(value):
        return
    known = signature.for_callers.parameters
    for each in inspect.signature(value).parameters.values():
        if each.name not in known and each.default is each.empty and each.kind is not each.VAR_KEYWORD:
            raise TypeError(f"{label} takes {each.name!r}, but {tool}'s arguments are: {', '.join(known)}.")
