"""Running a graph's threads. What happens next comes from the checkpoint, so any step can be repeated."""

import json
import uuid
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.pregel import Pregel
from langgraph.types import Command, StateSnapshot

from asklater.adapters.langgraph.questions import METADATA_KEY, Stop
from asklater.client.clients import AsyncClient, Client, operations_of
from asklater.client.gate import ask_once
from asklater.domain.errors import AsklaterError, SetupError
from asklater.domain.status import State, Status
from asklater.domain.validation import quote

T = TypeVar("T")
# Each step is a call to the graph or the client. `Threads` makes it, and `AsyncThreads` awaits it too.
Steps = Generator[Callable[[], Any], Any, T]


@dataclass(frozen=True)
class _Thread:
    """A graph's thread. `notes` go into each checkpoint: the run's token, packet fields and who drives it."""

    id: str
    state: StateSnapshot
    notes: dict[str, Any]

    @property
    def was_cut_off(self) -> bool:
        return any(task.result is None and not task.interrupts for task in self.state.tasks) or (
            bool(self.state.tasks) and not self.state.interrupts
        )


class _Conductor:
    def __init__(
        self,
        graph: Pregel[Any, Any, Any, Any],
        client: Client | AsyncClient,
        *,
        pipeline: str,
        context: Callable[[str], Any] | None = None,
    ) -> None:
        is_async = isinstance(self, AsyncThreads)
        if isinstance(client, AsyncClient) != is_async:
            raise TypeError("Threads takes a Client, and AsyncThreads takes an AsyncClient.")
        if not isinstance(saver := graph.checkpointer, BaseCheckpointSaver):
            raise SetupError("The graph needs a checkpointer, since a parked thread lives there.")
        if graph.interrupt_before_nodes or graph.interrupt_after_nodes:
            raise SetupError("A static breakpoint looks like a crash and would be passed. Call `interrupt`.")
        self._client, self._pipeline, self._context = client, pipeline, context
        self._operations = operations = operations_of(client)
        self._carry_out: Callable[..., Any] = operations.run_async if is_async else operations.run
        self._name = graph.get_name()
        self._invoke: Callable[..., Any] = graph.ainvoke if is_async else graph.invoke
        self._get_state: Callable[..., Any] = graph.aget_state if is_async else graph.get_state
        self._get_saved: Callable[..., Any] = saver.aget_tuple if is_async else saver.get_tuple

    def _run(self, thread_id: str, input: Any, fields: dict[str, Any]) -> Steps[Any]:
        thread = yield from self._read(str(thread_id))
        if thread.state.tasks:
            raise AsklaterError(
                f"Thread {quote(thread.id)} isn't finished, and new input would drop its questions. "
                "Wait for it, or call `recover` if its `run` was cut off."
            )
        notes = {"run": uuid.uuid4().hex, "fields": fields}
        output, thread = yield from self._step(_Thread(thread.id, thread.state, notes), input)
        return (yield from self._submit(thread, output))

    def _recover(self, thread_id: str) -> Steps[None]:
        thread = yield from self._read_known(str(thread_id))
        # Once a run has asked something, only a worker may move it, under the branch's lock.
        if thread.state.tasks and not thread.state.interrupts and not thread.notes.get("resumed"):
            _, thread = yield from self._step(thread, None)
        yield from self._submit(thread)

    def _resume(self, decision: Status) -> Steps[None]:
        if not isinstance(decision.resume, dict) or not {"branch", "run"} <= decision.resume.keys():
            raise AsklaterError(
                f"Packet {quote(str(decision.id))} isn't from a graph. Give the graph a pipeline of its own."
            )
        thread = yield from self._read_known(decision.resume["branch"])
        if thread.notes.setdefault("run", decision.resume["run"]) != decision.resume["run"]:
            return  # a late copy, while `run` may be driving the thread on newer input
        thread.notes["resumed"] = True
        statuses = yield from self._statuses(thread, decision)
        is_held = any(stop.held for stop in self._stops(thread))
        if not (thread.was_cut_off or is_held or self._answers(thread, statuses)):
            return
        thread = yield from self._replay(thread)
        before, statuses = statuses, (yield from self._statuses(thread, decision))
        held = {stop.held for stop in self._stops(thread)}
        for id in before.keys() - statuses.keys() - held:
            if before[id].status == State.PENDING:
                yield partial(self._client.withdraw, id)
        if answers := self._answers(thread, statuses):
            _, thread = yield from self._step(thread, Command(resume=answers))
            yield from self._submit(thread)

    def _replay(self, thread: _Thread) -> Steps[_Thread]:
        """Run on without any answer. That finishes what was cut off, and shows what today's code asks."""
        for _ in range(2):
            asked = {stop.interrupt.id: stop.ids for stop in self._stops(thread) if stop.ids}
            _, thread = yield from self._step(thread, None)
            if all(
                not stop.ids or asked.get(stop.interrupt.id, stop.ids) == stop.ids
                for stop in self._stops(thread)
            ):
                return thread
        raise AsklaterError(
            f"Thread {quote(thread.id)} asks something else each time its node runs, so no answer fits. "
            "Work out times, random values and model output in an earlier node."
        )

    def _step(self, thread: _Thread, input: Any) -> Steps[tuple[Any, _Thread]]:
        config = _config(thread.id) | {
            "metadata": {METADATA_KEY: json.dumps(thread.notes | {"graph": self._name})}
        }
        context = self._context(thread.id) if self._context else None
        # By default a checkpoint is saved while the next step runs, so a tool could outrun its own record.
        output = yield partial(self._invoke, input, config, context=context, durability="sync")
        state = yield partial(self._get_state, _config(thread.id))
        return output, _Thread(thread.id, state, thread.notes)

    def _submit(self, thread: _Thread, output: Any = None) -> Steps[Any]:
        """Send the thread's questions, and return the graph's latest output."""
        if not thread.state.tasks:
            task = thread.notes.get("fields", {}).get("task_id", thread.id)
            operations = operations_of(self._client)
            drive = operations.run_async if isinstance(self._client, AsyncClient) else operations.run
            yield partial(drive, operations.report_stop(task))
        statuses, unsent = (yield from self._statuses(thread)), {}
        for id, status in statuses.items():
            # The service never saw it, so its decision won't wake the thread.
            if status.errors and (yield partial(self._client.status, id)) is None:
                unsent[id] = status
        if not unsent:
            return output
        for stop in self._stops(thread):
            if not stop.is_for_a_model and (
                errors := [e for id in stop.ids if id in unsent for e in unsent[id].errors]
            ):
                problems = "; ".join(map(str, errors))
                raise AsklaterError(
                    f"Thread {quote(thread.id)} has a question that can't be sent. {problems}"
                )
        if len(unsent) < len(statuses):
            return output  # the others' decisions wake it
        output, thread = yield from self._step(thread, Command(resume=self._answers(thread, statuses)))
        return (yield from self._submit(thread, output))

    def _statuses(self, thread: _Thread, decision: Status | None = None) -> Steps[dict[str, Status]]:
        statuses: dict[str, Status] = {}
        for packet in (packet for stop in self._stops(thread) for packet in stop.packets):
            id = packet["id"]
            asking = partial(self._carry_out, ask_once(self._operations, id, packet.copy))
            statuses[id] = decision if decision and decision.id == id else (yield asking)
        return statuses

    def _answers(self, thread: _Thread, statuses: dict[str, Status]) -> dict[str, Any]:
        return {
            stop.interrupt.id: answer for stop in self._stops(thread) if (answer := stop.answer(statuses))
        }

    def _stops(self, thread: _Thread) -> list[Stop]:
        fields = {"task_id": thread.id, "raised_by": self._name} | thread.notes.get("fields", {})
        resume = {"branch": thread.id, "run": thread.notes.get("run")}
        address = {"pipeline": self._pipeline, "resume": resume}
        return [Stop.of(raised, fields, address) for raised in thread.state.interrupts]

    def _read(self, thread_id: str) -> Steps[_Thread]:
        state = yield partial(self._get_state, _config(thread_id), subgraphs=True)
        return _Thread(thread_id, state, json.loads((state.metadata or {}).get(METADATA_KEY, "{}")))

    def _read_known(self, thread_id: str) -> Steps[_Thread]:
        thread = yield from self._read(thread_id)
        if thread.state.created_at is None:
            raise AsklaterError(
                f"The checkpointer has no thread {quote(thread_id)}. Use the one that it was run with."
            )
        for state in _with_subgraphs(thread.state):
            saved = yield partial(self._get_saved, state.config)
            if _has_lost_a_node(state, saved.pending_writes):
                raise AsklaterError(
                    f"Thread {quote(thread_id)} is parked in a node that the graph no longer has. "
                    "Put the node's name back, then run `asklater redeliver`."
                )
        return thread


class Threads(_Conductor):
    """Runs a graph's threads until they finish or park. `context(thread_id)` gives the runtime context."""

    def run(self, thread_id: str, input: Any, **fields: Any) -> Any:
        """Invoke the graph, send its questions, and return its output. `fields` go into each packet."""
        return _drive(self._run(thread_id, input, fields))

    def resume(self, decision: Status) -> None:
        """The handler for a `Worker`, whose lock keeps two resumes of one thread apart."""
        _drive(self._resume(decision))

    def recover(self, thread_id: str) -> None:
        """Finish a `run` that raised or was killed, and send any question that is missing."""
        _drive(self._recover(thread_id))


class AsyncThreads(_Conductor):
    """`Threads` for async nodes, tools and checkpointers."""

    async def run(self, thread_id: str, input: Any, **fields: Any) -> Any:
        return await _drive_async(self._run(thread_id, input, fields))

    async def resume(self, decision: Status) -> None:
        await _drive_async(self._resume(decision))

    async def recover(self, thread_id: str) -> None:
        await _drive_async(self._recover(thread_id))


def _config(thread_id: str) -> dict[str, Any]:
    return {"configurable": {"thread_id": thread_id}}


def _has_lost_a_node(state: StateSnapshot, writes: list[tuple[str, str, Any]]) -> bool:
    """Whether the thread is parked in a node that the graph no longer has.

    A `@task` is no node either, but its caller has saved the same interrupt.
    """
    nodes = {task.id for task in state.tasks}
    asked = [
        (task in nodes, each.id)
        for task, kind, raised in writes
        if kind == "__interrupt__"
        for each in raised
    ]
    by_others = {id for is_node, id in asked if not is_node}
    return bool(by_others) and by_others.isdisjoint(id for is_node, id in asked if is_node)


def _with_subgraphs(state: StateSnapshot) -> Iterator[StateSnapshot]:
    yield state
    for task in state.tasks:
        if isinstance(task.state, StateSnapshot) and task.state.created_at:
            yield from _with_subgraphs(task.state)


def _drive(steps: Steps[Any]) -> Any:
    result = None
    while True:
        try:
            call = steps.send(result)
        except StopIteration as end:
            return end.value
        result = call()


async def _drive_async(steps: Steps[Any]) -> Any:
    result = None
    while True:
        try:
            call = steps.send(result)
        except StopIteration as end:
            return end.value
        result = await call()
