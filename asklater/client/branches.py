"""One run of a branch: whom its guarded calls ask, and which packet id each of them gets."""

import itertools
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from asklater.client.asynchronous import AsyncClient
from asklater.client.blocking import Client
from asklater.client.errors import NotPerformed
from asklater.domain.errors import AsklaterError
from asklater.domain.follow_up import Pieces, answered
from asklater.domain.status import State, Status
from asklater.domain.text import canonical, fingerprint


@dataclass
class Branch:
    """`edits` has the decision on each call that ran with a reviewer's parameters, replays included."""

    _client: Client | AsyncClient
    _name: Any
    _fields: dict[str, Any]
    edits: list[Status] = field(default_factory=list)
    _taken: defaultdict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @contextmanager
    def key(self, key: str) -> Iterator[None]:
        """Tell calls in this block from identical ones by `key`, such as a tool call's id, not by order."""
        with _entered((self, key)):
            yield

    @contextmanager
    def answering(self, status: Status, answer: str, *, evidence: Pieces = ()) -> Iterator[None]:
        """Call the tool again in this block, and its packet answers `status.reviewer_question`."""
        if not status.reviewer_question:
            raise ValueError(
                f"No reviewer asked anything about {status.id!r}; check `reviewer_question` first."
            )
        token = _answers.set({**(_answers.get() or {}), status.tool: (str(status.id), answer, evidence)})
        try:
            yield
        finally:
            _answers.reset(token)


_current: ContextVar[tuple[Branch, str | None] | None] = ContextVar("asklater_branch", default=None)
_answers: ContextVar[dict[str | None, tuple[str, str, Pieces]] | None] = ContextVar(
    "asklater_answers", default=None
)


def with_any_answer(tool: str, packet: dict[str, Any]) -> dict[str, Any]:
    """An answer plays no part in a call's id, so a replay may word it differently."""
    answer = (_answers.get() or {}).get(tool)
    return answered(packet, *answer) if answer else packet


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
) -> Iterator[Branch]:
    """Run a branch from its top. Guarded calls in the block, and in asyncio tasks that it starts, are its."""
    fields = {
        "task_id": task_id,
        "plan_version": plan_version,
        "pipeline": pipeline,
        "resume": resume,
        "raised_by": raised_by,
        "run_id": run_id,
    }
    name = resume.get("branch", task_id) if isinstance(resume, dict) else task_id
    run = Branch(client, name, fields)
    with _entered((run, None)):
        yield run


@contextmanager
def outside_any_branch() -> Iterator[None]:
    """For an approved function's body, which can't park half way."""
    with _entered(None):
        yield


@contextmanager
def place(tool: str, arguments: dict[str, Any]) -> Iterator[tuple[Branch, str]]:
    """The branch of a call, and its packet's id for as long as the call lasts.

    Identical calls are numbered. A number is used up only by a final outcome, which every replay meets
    again. So retrying after `Parked` or an outage returns to the same packet, and no new attempt can
    start before the one ahead of it is known to be over.
    """
    if (current := _current.get()) is None:
        raise AsklaterError(
            f"{tool} is guarded, so call it inside `with branch(...)`, and not from another guarded "
            "function. A new thread needs contextvars.copy_context().run."
        )
    run, key = current
    # Packets in users' databases have these ids. Any change here would ask for their actions again.
    identity = [run._fields["task_id"], run._fields["plan_version"], run._name, tool, arguments, key]
    stem = f"{tool[:100]}-{fingerprint(canonical(identity))}"
    with run._lock:
        taken = run._taken[stem]
        number = next(n for n in itertools.count(1) if n not in taken)
        if key is None:
            taken.add(number)
    try:
        yield run, f"{stem}-{number}"
    except BaseException as error:
        is_final = isinstance(error, NotPerformed) and error.status.status == State.RESOLVED
        with run._lock:
            if isinstance(error, NotPerformed) and error.can_ask_again:
                taken.add(number)
            elif key is None and not is_final:
                taken.discard(number)
        raise


@contextmanager
def _entered(value: tuple[Branch, str | None] | None) -> Iterator[None]:
    token = _current.set(value)
    try:
        yield
    finally:
        _current.reset(token)
