"""`guard`, the decorator that makes a function ask first and run once when it is approved."""

import functools
import inspect
from collections.abc import Callable, Collection
from typing import Any, TypeVar, cast, overload

from asklater.client.call import WORDING
from asklater.client.guard.arguments import KEY, Signature
from asklater.client.guard.branches import TOOLS, GuardedCall, GuardedTool
from asklater.client.perform import Reconcile
from asklater.domain.text import nearest

R = TypeVar("R")

_FIELDS = (
    *("question", "context", "blast_radius", "already_tried", "reversible", "category", "timeout"),
    *("timeout_starts", "default_action", "urgent", "urgent_reason", "dependent_steps", "sprint"),
    *("evidence", "extendable", *WORDING),
)


@overload
def guard(function: Callable[..., R], /, **options: Any) -> Callable[..., R]: ...


@overload
def guard(**options: Any) -> Callable[[Callable[..., R]], Callable[..., R]]: ...


def guard(
    function: Callable[..., R] | None = None,
    /,
    *,
    tool: str | None = None,
    when: Callable[..., Any] | None = None,
    reconcile: Reconcile | None = None,
    still_valid: Callable[..., Any] | None = None,
    lease: float = 60,
    unreviewed: Collection[str] = (),
    **fields: Any,
) -> Any:
    """Make a function ask before it runs, and run once when it is approved.

    Inside `with branch(...)`, a call raises `Parked` or `NotPerformed`, or returns the function's result.
    `fields` fill the packet: `question`, `blast_radius` and so on. Each is a value, or a function that
    names those of the call's arguments that it needs, as `still_valid` and `when` do.
    A call for which `when` is false runs only once, and without asking unless the config insists.
    """
    for name in fields.keys() - set(_FIELDS):
        meant = nearest(name, [*_FIELDS, "tool", "when", "reconcile", "still_valid", "lease", "unreviewed"])
        raise TypeError(f"guard has no argument {name!r}; did you mean {meant!r}?")
    if when is not None and (inspect.iscoroutinefunction(when) or not callable(when)):
        raise TypeError(
            "when must be a plain function of the call's arguments, such as lambda amount: amount > 50."
        )

    def decorate(function: Callable[..., R]) -> Callable[..., R]:
        name = tool or function.__name__
        is_async = inspect.iscoroutinefunction(function)
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"{name} is a generator, so its work would come after the commit. Return a list.")
        if not is_async and any(map(inspect.iscoroutinefunction, (reconcile, still_valid))):
            raise TypeError(f"{name} is a plain function, so reconcile and still_valid must be plain too.")
        signature = Signature(function, name, unreviewed)
        for label, value in (fields | {"still_valid": still_valid, "when": when}).items():
            _check_names(label, value, name, signature)
        doc = inspect.getdoc(function) or ""
        guarded = GuardedTool(name, doc, is_async, signature, fields, when, reconcile, still_valid, lease)

        def blocking(*args: Any, **kwargs: Any) -> Any:
            call = GuardedCall(guarded, args, kwargs)
            return call.operations.run(call.steps())

        async def awaited(*args: Any, **kwargs: Any) -> Any:
            call = GuardedCall(guarded, args, kwargs)
            return await call.operations.run_async(call.steps())

        wrapper: Any = functools.wraps(function)(awaited if is_async else blocking)
        # Frameworks build a model's view of a tool from these, and the key isn't the model's to give.
        wrapper.__signature__ = signature.for_callers
        wrapper.__annotations__ = {n: kind for n, kind in wrapper.__annotations__.items() if n != KEY}
        TOOLS[wrapper] = guarded
        return cast(Callable[..., R], wrapper)

    return decorate if function is None else decorate(function)


def _check_names(label: str, value: Any, tool: str, signature: Signature) -> None:
    if not callable(value):
        return
    known = signature.for_callers.parameters
    for each in inspect.signature(value).parameters.values():
        if each.name not in known and each.default is each.empty and each.kind is not each.VAR_KEYWORD:
            raise TypeError(f"{label} takes {each.name!r}, but {tool}'s arguments are: {', '.join(known)}.")
