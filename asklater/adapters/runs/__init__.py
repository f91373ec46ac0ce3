"""What adapters with a paused run share: running until a pause, asking, and going on."""

import asyncio
import inspect
import json
import os
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Generic, Required, TypedDict, TypeVar, Unpack

from asklater.adapters.runs.store import Folder, Interruption, Request, Saved, Store
from asklater.adapters.runs.stretch import Approval, Stretch, with_defaults
from asklater.client.background import background_for, conversation_in
from asklater.client.call import Call, as_a_repeat, why_refused
from asklater.client.clients import AsyncClient, Client, operations_of
from asklater.client.gate import Gate
from asklater.client.perform import Reconcile
from asklater.domain.errors import AsklaterError
from asklater.domain.status import Source, State, Status
from asklater.domain.text import cut
from asklater.domain.validation import quote

R = TypeVar("R")

# A framework's own limit on turns may start afresh with each stretch.
_MOST_IDLE_PAUSES = 10
_LONGEST_REASON = 4000


class Settings(TypedDict, total=False):
    pipeline: Required[str]
    store: Store | str | os.PathLike[str]
    options: Callable[[str], Mapping[str, Any]]
    on_done: Callable[[str, Any], Any]
    packet: Callable[[str, dict[str, Any]], Mapping[str, Any]]
    reconcile: Mapping[str, Reconcile]
    lease: float
    context: bool


class BaseRuns(ABC, Generic[R]):
    """Runs an agent in stretches. The store changes only between them, so any can be repeated."""

    def __init__(self, client: Client | AsyncClient, agent_name: str | None, **settings: Unpack[Settings]):
        if "pipeline" not in settings or settings.keys() - Settings.__annotations__.keys():
            pipeline, *others = Settings.__annotations__
            raise TypeError(f"Runs needs `{pipeline}`, and also takes: {', '.join(others)}.")
        self._client, self._agent_name, self._settings = client, agent_name, settings
        store = settings.get("store", "asklater-runs")
        self._store = Folder(store) if isinstance(store, str | os.PathLike) else store

    async def run(self, name: str, input: Any, **fields: Any) -> R | None:
        """Run the agent, and return its result, or None if it parks. `fields` go into each packet."""
        name = str(name)
        if (earlier := self._load(name)) and earlier.requests:
            raise AsklaterError(
                f"The run {quote(name)} isn't finished, and new input would drop its questions. "
                "Wait for it, or call `recover` if its `run` raised."
            )
        saved = Saved(uuid.uuid4().hex, fields)
        result = await self._travel(name, saved, Stretch(self._options(name), input=input))
        return await self._go_on(name, saved) if saved.requests else result

    async def resume(self, decision: Status) -> None:
        """The handler for a `Worker`, whose lock keeps two resumes of one run apart."""
        if not isinstance(decision.resume, dict) or not {"branch", "run"} <= decision.resume.keys():
            raise AsklaterError(
                f"Packet {quote(str(decision.id))} isn't from this agent. Give it a pipeline of its own."
            )
        saved = self._load_known(name := decision.resume["branch"])
        if saved.token == decision.resume["run"]:
            await self._go_on(name, saved, has_lock=True)

    async def recover(self, name: str) -> R | None:
        """Send the questions of a `run` that raised or was killed after it had paused."""
        return await self._go_on(str(name), self._load_known(str(name)))

    @abstractmethod
    async def _advance(self, stretch: Stretch) -> R | Interruption:
        """Run the framework, with each approved call inside `stretch.perform`."""

    async def _go_on(self, name: str, saved: Saved, has_lock: bool = False) -> R | None:
        result, is_woken = None, has_lock
        while saved.requests:
            gates = [self._gate(name, saved, request) for request in saved.requests]
            statuses = [
                await gate.drive_async(gate.ask(request.packet_id))
                for gate, request in zip(gates, saved.requests, strict=True)
            ]
            if any(status.status in (State.PENDING, State.QUEUED) for status in statuses):
                break
            # A worker hears of whatever the service has seen, and only a worker has the run's lock.
            if not is_woken and any([await self._is_known(request) for request in saved.requests]):
                break
            if not has_lock:
                # Should a worker hear of these invalid packets after all, it finds nothing to do.
                self._store[self._key(name)] = Saved(saved.token).dump()
            result = await self._travel(name, saved, self._next_stretch(name, saved, gates, statuses))
            is_woken = False
        return result

    def _next_stretch(self, name: str, saved: Saved, gates: list[Gate], statuses: list[Status]) -> Stretch:
        stretch = Stretch(self._options(name), state=saved.state)
        for request, gate, status in zip(saved.requests, gates, statuses, strict=True):
            if status.approved:
                stretch.approvals[request.call_id] = Approval(request, gate, status.params or {})
                continue
            stretch.refusals[request.call_id], _ = why_refused(status)
            if status.reviewer_question:
                stretch.refusals[request.call_id] += " Give your answer in the text of that same message."
                saved.questioned.append(request)
        is_idle = not any(status.approved or status.source == Source.HUMAN for status in statuses)
        saved.idle_pauses = saved.idle_pauses + 1 if is_idle else 0
        if saved.idle_pauses > _MOST_IDLE_PAUSES:
            self._end(name, saved)
            raise AsklaterError(
                f"The run {quote(name)} was ended, since its model keeps making calls that no reviewer "
                f"answers. The last was told: {stretch.refusals.popitem()[1]}"
            )
        return stretch

    async def _travel(self, name: str, saved: Saved, stretch: Stretch) -> R | None:
        """Bring `saved` and the store to the end of this stretch. No packet is sent before that."""
        try:
            end = await self._advance(stretch)
        except Exception:
            if not stretch.halt:
                raise
        if stretch.halt:
            raise stretch.halt
        if not isinstance(end, Interruption):
            if (on_done := self._settings.get("on_done")) and inspect.isawaitable(told := on_done(name, end)):
                await told
            self._end(name, saved)
            operations = operations_of(self._client)
            await operations.run_async(operations.report_stop(saved.fields.get("task_id", name)))
            return end
        if len({request.call_id for request in end.requests}) < len(end.requests):
            raise AsklaterError("The model gave two calls one id, so no decision could tell them apart.")
        saved.state, saved.ran = end.state, saved.ran + stretch.ran
        saved.take_up(end.requests)
        conversation = conversation_in(end.messages) if self._settings.get("context", True) else []
        for request in end.requests:
            request.background = background_for(request.params, conversation)
            # Kept in the store, so it needn't be worked out again. Some models reuse call ids.
            request.packet_id = self._gate(name, saved, request).identify(uuid.uuid4().hex).attempt(1)
        self._store[self._key(name)] = saved.dump()
        return None

    def _end(self, name: str, saved: Saved) -> None:
        if saved.requests:
            self._store[self._key(name)] = Saved(saved.token).dump()
        saved.requests = []

    def _gate(self, name: str, saved: Saved, request: Request) -> Gate:
        params = with_defaults(request.params, request.schema)
        describe = self._settings.get("packet")
        fields = {
            "task_id": name,
            "raised_by": self._agent_name,
            "if_run": request.metadata
            and cut(f"The tool says: {json.dumps(request.metadata)}", _LONGEST_REASON),
            "background": request.background,
            **saved.fields,
            **(describe(request.tool, params) if describe and isinstance(params, dict) else {}),
            "pipeline": self._settings["pipeline"],
            "resume": {"branch": name, "run": saved.token},
        }
        answer = request.said.strip() or None
        call = Call(
            request.tool,
            params,
            fields,
            request.schema,
            request.description,
            answer,
            request.follows,
            identity=request.packet_id.removesuffix("-1"),
        )
        return Gate(
            self._client,
            as_a_repeat(call) if request.is_repeat else call,
            reconcile=self._settings.get("reconcile", {}).get(request.tool),
            lease=self._settings.get("lease", 60),
            fields_for=describe and partial(describe, request.tool),
        )

    async def _is_known(self, request: Request) -> bool:
        if isinstance(self._client, AsyncClient):
            return bool(await self._client.status(request.packet_id))
        return bool(await asyncio.to_thread(self._client.status, request.packet_id))

    def _options(self, name: str) -> dict[str, Any]:
        return dict(self._settings["options"](name)) if "options" in self._settings else {}

    def _key(self, name: str) -> str:
        return f"{self._settings['pipeline']}/{name}"

    def _load(self, name: str) -> Saved | None:
        text = self._store.get(self._key(name))
        return Saved.load(text) if text else None

    def _load_known(self, name: str) -> Saved:
        if saved := self._load(name):
            return saved
        raise AsklaterError(f"The store has no paused run {quote(name)}. Use the store that it was run with.")
