"""Guarded calls within one run of a branch: numbering them, asking, and running them alone or in order."""

import inspect
import itertools
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import count
from typing import Any
from weakref import WeakKeyDictionary

from asklater.client.call import Call, is_stale_for, not_performed
from asklater.client.clients import AsyncClient, Client, operations_of
from asklater.client.errors import ActionFailed, NotPerformed
from asklater.client.gate import Gate, Ran
from asklater.client.guard.arguments import Signature, as_json, hidden_digest, hidden_values
from asklater.client.identity import Identity
from asklater.client.perform import Reconcile
from asklater.client.steps import Steps
from asklater.domain.errors import AsklaterError
from asklater.domain.ledger import Effect
from asklater.domain.packet import MOST_STEPS
from asklater.domain.phases import Phase
from asklater.domain.reasons import Reason
from asklater.domain.status import Pieces, State, Status


@dataclass
class Branch:
    """One run of a branch. `edits` has the decision on each call that ran as edited, replays included."""

    _client: Client | AsyncClient
    _name: Any
    _fields: dict[str, Any]
    edits: list[Status] = field(default_factory=list)
    _taken: defaultdict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def in_order(self, *calls: "partial[Any]") -> Any:
        """Ask about all these guarded calls now, and run each once those before it have run.

        Each is a `functools.partial`. Returns the list of results, to be awaited if any function is async.
        If one doesn't run, neither do those after it, and their questions are taken back.
        """
        return run_in_order(calls)

    @contextmanager
    def key(self, key: str) -> Iterator[None]:
        """Tell calls in this block from identical ones by `key`, such as a tool call's id, not by order."""
        with _entered((self, key)):
            yield

    @contextmanager
    def answering(self, status: Status, answer: str, *, evidence: Pieces = ()) -> Iterator[None]:
        """Make the packet of a call to the same tool, in this block, answer `status.reviewer_question`."""
        if not status.reviewer_question:
            raise ValueError(
                f"No reviewer asked anything about {status.id!r}; check `reviewer_question` first."
            )
        token = _answers.set({**(_answers.get() or {}), status.tool: (str(status.id), answer, evidence)})
        try:
            yield
        finally:
            _answers.reset(token)

    def _with_any_answer(self, call: Call) -> Call:
        """Attach any answer to a call. It plays no part in the id, so a replay may word it differently."""
        follows, answer, evidence = (_answers.get() or {}).get(call.tool, (None, None, ()))
        return replace(call, follows=follows, answer=answer, evidence_for_answer=evidence)

    def _identify(
        self, tool: str, arguments: dict[str, Any], key: str | None, secrets: Callable[[str], str | None]
    ) -> Identity:
        parts = [self._fields["task_id"], self._fields["plan_version"], self._name, tool, arguments, key]
        return Identity.of_function(operations_of(self._client).transport.scope, tool, parts, secrets)

    def _free_number(self, identity: Identity) -> int:
        return next(n for n in itertools.count(1) if n not in self._taken[identity.name])

    @contextmanager
    def _place(self, identity: Identity, key: str | None) -> Iterator[str]:
        """A call's packet id, for as long as the call lasts.

        Identical calls are numbered. A number is used up only by a final outcome, which every replay meets
        again. So retrying after `Parked` or an outage returns to the same packet, and no new attempt can
        start before the one ahead of it is known to be over.
        """
        with self._lock:
            taken, number = self._taken[identity.name], self._free_number(identity)
            if key is None:
                taken.add(number)
        try:
            yield identity.attempt(number)
        except BaseException as error:
            is_final = isinstance(error, NotPerformed) and error.status.status == State.RESOLVED
            with self._lock:
                if isinstance(error, NotPerformed) and error.can_ask_again:
                    taken.add(number)
                elif key is None and not is_final:
                    taken.discard(number)
            raise


_current: ContextVar[tuple[Branch, str | None] | None] = ContextVar("asklater_branch", default=None)
_answers: ContextVar[dict[str | None, tuple[str, str, Pieces]] | None] = ContextVar(
    "asklater_answers", default=None
)


@contextmanager
def branch(
    client: Client | AsyncClient,
    task_id: str,
    *,
    plan_version: str | int | float | None = None,
    pipeline: str | None = None,
    resume: Any = None,
    raised_by: str = "agent",
    run_id: str | None = None,
    labels: dict[str, str] | None = None,
) -> Iterator[Branch]:
    """Run a branch from its top. Guarded calls in the block, and in asyncio tasks that it starts, are its."""
    fields = {
        "task_id": task_id,
        "plan_version": plan_version,
        "pipeline": pipeline,
        "resume": resume,
        "raised_by": raised_by,
        "run_id": run_id,
        "labels": labels,
    }
    name = resume.get("branch", task_id) if isinstance(resume, dict) else task_id
    run = Branch(client, name, fields)
    with _entered((run, None)):
        yield run


@contextmanager
def outside_any_branch() -> Iterator[None]:
    """Leave the branch for an approved function's body, which can't park half way."""
    with _entered(None):
        yield


def current(tool: str) -> tuple[Branch, str | None]:
    """The branch that a call is in, and the key that it was given."""
    if (found := _current.get()) is None:
        raise AsklaterError(
            f"{tool} is guarded, so call it inside `with branch(...)`, and not from another guarded "
            "function. A new thread needs contextvars.copy_context().run."
        )
    return found


@contextmanager
def _entered(value: tuple[Branch, str | None] | None) -> Iterator[None]:
    token = _current.set(value)
    try:
        yield
    finally:
        _current.reset(token)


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
        self.operations = operations_of(self.run._client)
        self._identity: Identity | None = None
        # Without the defaults, so that a release which adds or changes one still finds its old calls.
        self._given = {name: value for name, value in self._params.items() if name in given}
        self._returned: list[Any] = []
        self.more_fields: dict[str, Any] = {}

    def steps(self) -> Steps[Any]:
        return self.result_of((yield from self.attempt()))

    def attempt(self) -> Steps[Ran]:
        identity, body = (yield from self._identify()), self._run_async if self.tool.is_async else self._run
        edits: list[Status] = []
        for tries in count(1):
            try:
                with self.run._place(identity, self.key) as packet_id:
                    ran = yield from self.gate().run(packet_id, body, id_covers_params=True)
                break
            except NotPerformed as refusal:
                if tries > _MOST_NEW_QUESTIONS or not self._asks_anew(refusal.effect):
                    raise
                edits += (
                    [refusal.status] if is_stale_for(refusal.effect, Reason.NEEDS_OTHER_REVIEWERS) else []
                )
        self.run.edits += [*edits, ran.status] if ran.effect.edited else edits
        return ran

    def _asks_anew(self, effect: Effect) -> bool:
        """Whether to ask again: with a new parameter shown, of a person, or as a reviewer edited it."""
        if is_stale_for(effect, Reason.NEEDS_OTHER_REVIEWERS) and effect.params is not None:
            self._arguments, self._params = self._approved(effect.params), effect.params
            self.needs_review = True
            return True
        is_unseen = effect.state == Phase.STALE and self._has_unseen(effect.params)
        return is_unseen or is_stale_for(effect, Reason.NEEDS_A_PERSON)

    def result_of(self, ran: Ran) -> Any:
        return self._returned[-1] if self._returned else self.tool.signature.restored(ran.effect.result)

    def next_id(self) -> Steps[str]:
        identity = yield from self._identify()
        return identity.attempt(self.run._free_number(identity))

    def gate(self) -> Gate:
        tool = self.tool
        given = {
            name: _apply(value, self._arguments) if callable(value) else value
            for name, value in tool.fields.items()
        }
        fields = self.run._fields | given | self.more_fields
        call = Call(
            tool.name,
            self._params,
            fields,
            tool.signature.schema,
            tool.doc,
            needs_review=self.needs_review,
            identity=self._identity.name if self._identity else None,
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
        """Whether the call needs a review. A `when` that forgot to return anything counts as true."""
        verdict = self.tool.when and _apply(self.tool.when, self._arguments)
        return verdict is None or bool(verdict)

    def _identify(self) -> Steps[Identity]:
        secrets = partial(hidden_digest, {name: self._arguments[name] for name in self._given})
        identity = self.run._identify(self.tool.name, self._given, self.key, secrets)
        self._identity = yield from identity.as_stored(self.operations)
        return self._identity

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
        """Keep the result itself for the caller, and return its JSON, if it has any, for the ledger."""
        self._returned.append(result)
        with suppress(Exception):
            return as_json(result)
        return result


def _apply(function: Callable[..., Any], arguments: Mapping[str, Any]) -> Any:
    wanted = inspect.signature(function).parameters
    takes_all = any(each.kind is each.VAR_KEYWORD for each in wanted.values())
    return function(**{name: value for name, value in arguments.items() if takes_all or name in wanted})


def run_in_order(calls: Sequence["partial[Any]"]) -> Any:
    if not 0 < len(calls) <= MOST_STEPS:
        raise ValueError(f"in_order takes 1 to {MOST_STEPS} calls, not {len(calls)}.")
    bound = list(map(_bind, calls))
    operations = bound[0].operations
    drive = operations.run_async if any(call.tool.is_async for call in bound) else operations.run
    return drive(_run(bound))


def _bind(call: "partial[Any]") -> GuardedCall:
    function, args = getattr(call, "func", None), getattr(call, "args", ())
    if inspect.ismethod(function):
        args, function = (function.__self__, *args), function.__func__
    if not (inspect.isfunction(function) and function in TOOLS):
        raise TypeError(
            "in_order takes partial(FUNCTION, ...), where guard is FUNCTION's outermost decorator."
        )
    return GuardedCall(TOOLS[function], args, call.keywords)


def _run(calls: list[GuardedCall]) -> Steps[list[Any]]:
    ids = yield from _ask_ahead(calls)
    done: list[Ran] = []
    try:
        for call, packet_id in zip(calls, ids, strict=True):
            if edit := next((ran for ran in done if call.tool.name in ran.status.invalidated_steps), None):
                raise _outdated(call, packet_id, edit.status)
            done.append((yield from call.attempt()))
    except NotPerformed:
        for call, packet_id in list(zip(calls, ids, strict=True))[len(done) :]:
            yield from call.gate().abandon(packet_id)
        raise
    return list(map(GuardedCall.result_of, calls, done))


def _ask_ahead(calls: list[GuardedCall]) -> Steps[list[str]]:
    tools, ids, may_go_on = [call.tool.name for call in calls], list[str](), True
    for number, call in enumerate(calls, 1):
        # So an approval of a later call holds only for this very attempt at the earlier one.
        call.key = f"after {ids[-1]}" if ids else call.key
        ids.append((yield from call.next_id()))
        relying = [*(call.gate().call.fields.get("dependent_steps") or []), *tools[number:]]
        call.more_fields = {
            "sequence": {"first": ids[0], "number": number, "tools": tools},
            "dependent_steps": list(dict.fromkeys(relying)) or None,
        }
        if may_go_on and call.needs_review:
            status = yield from call.gate().ask(ids[-1])
            may_go_on = status.approved or status.status in (State.PENDING, State.QUEUED)
    return ids


def _outdated(call: GuardedCall, packet_id: str, edit: Status) -> NotPerformed:
    why = f"A reviewer edited {edit.tool}, and marked this step to be done again with that in mind."
    return not_performed(call.tool.name, edit, Effect(id=packet_id, state=Phase.STALE.value, reason=why))
