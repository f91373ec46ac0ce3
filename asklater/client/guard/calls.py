"""One call of a guarded function, on its way through the gate."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any
from weakref import WeakKeyDictionary

from asklater.client.branches import current, outside_any_branch
from asklater.client.errors import ActionFailed, NotPerformed
from asklater.client.gate import Call, Gate, Ran, words
from asklater.client.guard.arguments import hidden_digest, hidden_values
from asklater.client.guard.signature import Signature, as_json
from asklater.client.perform import Reconcile
from asklater.client.steps import Steps
from asklater.domain.effects import NEEDS_A_PERSON, NEEDS_OTHERS, Effect, EffectState
from asklater.domain.status import Status

_MOST_NEW_QUESTIONS = 10  # in one call, so that a fault can't make it ask for ever


@dataclass(frozen=True)
class GuardedTool:
    name: str
    doc: str
    is_async: bool
    signature: Signature
    fields: Mapping[str, Any]
    when: Callable[..., Any] | None
    reconcile: Reconcile | None
    still_valid: Callable[..., Any] | None
    lease: float


# By the very function that `guard` returned: another decorator around it must never be skipped.
TOOLS: WeakKeyDictionary[Callable[..., Any], GuardedTool] = WeakKeyDictionary()


class GuardedCall:
    def __init__(self, tool: GuardedTool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.tool = tool
        self._arguments, given = tool.signature.bind(args, kwargs)
        self._params = tool.signature.params(self._arguments)
        self.run, self.key = current(tool.name)
        # Without the defaults, so that a release which adds or changes one still finds its old calls.
        self._identity = {name: value for name, value in self._params.items() if name in given}
        self._returned: list[Any] = []
        self.more_fields: dict[str, Any] = {}

    def steps(self) -> Steps[Any]:
        return self.result_of((yield from self.attempt()))

    def attempt(self) -> Steps[Ran]:
        stem, body = (yield from self._stem()), self._run_async if self.tool.is_async else self._run
        edits: list[Status] = []
        for tries in count(1):
            try:
                with self.run._place(stem, self.key) as packet_id:
                    ran = yield from self.gate().run(packet_id, body, id_covers_params=True)
                break
            except NotPerformed as refusal:
                if tries > _MOST_NEW_QUESTIONS or not self._asks_anew(refusal.effect):
                    raise
                edits += [refusal.status] if words.is_stale_for(refusal.effect, NEEDS_OTHERS) else []
        self.run.edits += [*edits, ran.status] if ran.effect.edited else edits
        return ran

    def _asks_anew(self, effect: Effect) -> bool:
        """Under the next number: with a new parameter shown, of a person, or as a reviewer edited it."""
        if words.is_stale_for(effect, NEEDS_OTHERS) and effect.params is not None:
            self._arguments, self._params = self._approved(effect.params), effect.params
            self.needs_review = True
            return True
        is_unseen = effect.state == EffectState.STALE and self._has_unseen(effect.params)
        return is_unseen or words.is_stale_for(effect, NEEDS_A_PERSON)

    def result_of(self, ran: Ran) -> Any:
        return self._returned[-1] if self._returned else self.tool.signature.restored(ran.effect.result)

    def next_id(self) -> Steps[str]:
        stem = yield from self._stem()
        return f"{stem}-{self.run._free_number(stem)}"

    def gate(self) -> Gate:
        tool = self.tool
        given = {
            name: _apply(value, self._arguments) if callable(value) else value
            for name, value in tool.fields.items()
        }
        fields = self.run._fields | given | self.more_fields
        call = Call(
            tool.name, self._params, fields, tool.signature.schema, tool.doc, needs_review=self.needs_review
        )
        return Gate(
            self.run._client,
            self.run._with_any_answer(call),
            tool.reconcile,
            self._is_still_valid,
            tool.lease,
            self._fields_for,
            {"secret": list(hidden_values(self._arguments)), "arguments": self._unreviewed},
        )

    @property
    def _unreviewed(self) -> dict[str, str]:
        others = ((name, value) for name, value in self._arguments.items() if name not in self._params)
        return {name: value for name, value in others if isinstance(value, str)}

    def _fields_for(self, params: dict[str, Any]) -> dict[str, Any]:
        try:
            arguments = self._approved(params)
        except ActionFailed:
            return {}  # the run fails for the same reason, and records it
        risks = ((name, self.tool.fields.get(name)) for name in ("category", "reversible"))
        return {name: _apply(value, arguments) for name, value in risks if callable(value)}

    @cached_property
    def needs_review(self) -> bool:
        """A `when` that forgot to return anything mustn't let every call through."""
        verdict = self.tool.when and _apply(self.tool.when, self._arguments)
        return verdict is None or bool(verdict)

    def _stem(self) -> Steps[str]:
        stem = self.run._stem(self.tool.name, self._identity, self.key)
        hidden = hidden_digest({name: self._arguments[name] for name in self._identity}, stem)
        # The first release's ids took no account of secrets, and its branches must find their packets.
        if hidden is None or (yield from self.run._client._operations.stored_status(f"{stem}-1")):
            return stem
        return f"{stem}.{hidden}"

    def _has_unseen(self, approved: dict[str, Any] | None) -> bool:
        """Whether the function has gained a parameter since the question was asked."""
        return approved is not None and not self._params.keys() <= approved.keys()

    def _approved(self, params: dict[str, Any]) -> dict[str, Any]:
        return self.tool.signature.approved(self._arguments, self._params, params)

    def _is_still_valid(self, params: dict[str, Any]) -> Any:
        if self._has_unseen(params) or not self.tool.still_valid:
            return not self._has_unseen(params)
        try:
            arguments = self._approved(params)
        except ActionFailed:
            return True  # the run fails for the same reason, and records it
        return _apply(self.tool.still_valid, arguments)

    def _run(self, params: dict[str, Any], idempotency_key: str) -> Any:
        with outside_any_branch():
            return self._keep(self.tool.signature.call(self._approved(params), idempotency_key))

    async def _run_async(self, params: dict[str, Any], idempotency_key: str) -> Any:
        with outside_any_branch():
            return self._keep(await self.tool.signature.call(self._approved(params), idempotency_key))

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
