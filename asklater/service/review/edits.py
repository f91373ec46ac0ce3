"""Approving an action with changes, which a process of its own checks against the schema."""

import atexit
import json
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import IO, Any, cast

from asklater.domain.answers import Person, Ref, Result, Verdict, repeats, takes_edit
from asklater.domain.config import Config
from asklater.domain.editing import Field, fields_of, new_secrets, read_typed
from asklater.domain.limits import BrokenRule, Conflict, beyond_limits, in_plain_words
from asklater.domain.record import Edit
from asklater.domain.text import canonical
from asklater.domain.view import view_of
from asklater.service.review import decisions
from asklater.service.transaction import Context

_SLOW = Conflict(None, "Checking this against the agent's schema took too long. Try again, or reject it.")
_BROKEN = Conflict(
    None, "The agent's schema is broken or refers to another document, so no edit can be checked."
)


def approve_edited(
    context: Context,
    ref: Ref,
    person: Person,
    typed: Mapping[int, str],
    steps: Sequence[int],
    via: str = decisions.SLACK,
    made_at: datetime | None = None,
) -> Result:
    """Check and approve an edit. `typed` and `steps` go by position among parameters and dependent steps."""
    result = decisions.look(context, ref, person)
    if result.verdict is Verdict.TOO_LATE:  # it may have been sent in time, and its default must know
        return decisions.decide(context, ref, person, Edit(), via, made_at)
    if (
        (record := result.record)
        and record.review.edit.number == ref.edits + 1
        and record.review.edit.by == person.id
        and repeats(record, person, Edit())
    ):
        return Result(Verdict.RECORDED, record)  # the same form, sent twice
    if result.verdict is not Verdict.ALLOWED or not (record := result.record):
        return result
    if not (takes_edit(record) and (action := record.packet.action)):
        return Result(Verdict.UNKNOWN)
    if ref != Ref.of(record):
        return Result(Verdict.EDITED_SINCE, record)
    fields = fields_of(view := view_of(record, context.config))
    by_name = {field.name: typed[n] for n, field in enumerate(fields) if n in typed}
    params, conflicts = read_typed(fields, by_name, record.params)
    conflicts += new_secrets(fields, params, view)
    # A cleared parameter takes the tool's default, which no limit could check.
    conflicts += beyond_limits(context.config, record.question.tool, dict.fromkeys(record.params) | params)
    if action.params_schema is not None and canonical(params) != canonical(record.params):
        conflicts += _against_schema(action.params_schema, fields, params, action.tool, context.config, via)
    if conflicts:
        return Result(Verdict.CONFLICT, record, tuple(conflicts))
    redo = tuple(name for n, name in enumerate(record.packet.dependent_steps or []) if n in steps)
    return decisions.decide(context, ref, person, Edit(params, redo), via, made_at)


def _against_schema(
    schema: dict[str, Any], fields: list[Field], params: dict[str, Any], tool: str, config: Config, via: str
) -> list[Conflict]:
    try:
        broken = CHECKS.broken_rules(schema, params, hurried=via == decisions.SLACK)
    except TimeoutError:
        return [_SLOW]
    if broken is None:
        return [_BROKEN]
    edited = {field.name: field for field in fields if field.value != params.get(field.name)}
    conflicts = []
    for each in map(BrokenRule._make, broken):
        field = edited.get(str(each.path[0])) if each.path else None
        if field and len(each.path) == 1:
            each = each._replace(description=field.description or each.description)
        # Few tools hold their own values to a format: pydantic writes times without an offset.
        if field or each.keyword != "format":
            conflicts.append(in_plain_words(each, "the agent's schema", params, tool, config))
    return conflicts


# Slack waits three seconds for the answer to a submission. A start leaves some of them for the check.
_CHECK_SECONDS = 2.3
_HURRIED_START_SECONDS = 1.8
_START_SECONDS = 60
_IDLE_SECONDS = 600
_COMMAND = [sys.executable, "-P", str(Path(__file__).with_name("schema_checker.py")), str(_IDLE_SECONDS + 10)]


class _Checker:
    def __init__(self) -> None:
        self.process = Popen(_COMMAND, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
        self._questions = cast(IO[bytes], self.process.stdin)
        self._answers = cast(IO[bytes], self.process.stdout)
        self.started = threading.Event()
        threading.Thread(target=self._await_start, name="schema-checker", daemon=True).start()

    def _await_start(self) -> None:
        with suppress(ValueError):  # it was ended first
            self._answers.readline()
        self.started.set()

    def answer(self, question: bytes, seconds: float) -> bytes:
        """Send a question and return the reply's line, cut short if the process dies or runs out of time."""
        (limit := threading.Timer(seconds, self.process.kill)).start()
        with suppress(OSError):
            self._questions.write(question + b"\n")
            self._questions.flush()
        line = self._answers.readline()
        limit.cancel()
        return line

    def end(self) -> None:
        with suppress(OSError), self.process:
            self.process.kill()


class SchemaChecks:
    """The processes that check edits. One is kept ready, and while it is busy other edits start their own."""

    def __init__(self) -> None:
        self._spare: tuple[_Checker, float] | None = None
        self._lock = threading.Lock()

    def warm_up(self) -> None:
        self._keep(self._take())

    def finish_warming_up(self) -> None:
        """Wait for the spare process to start, for scripted reviewers, who take no time to type."""
        if spare := self._spare:
            spare[0].started.wait(_START_SECONDS)

    def broken_rules(self, schema: dict[str, Any], value: dict[str, Any], hurried: bool) -> list[Any] | None:
        """Return the rules that a value breaks, or None if the schema is broken.

        Raises TimeoutError if the check doesn't end in time. The process's start counts only when `hurried`.
        """
        checker, asked_at = self._take(), time.monotonic()
        if not checker.started.wait(_HURRIED_START_SECONDS if hurried else _START_SECONDS):
            self._keep(checker)  # or else each try would start from nothing, and fail alike
            raise TimeoutError
        deadline = (asked_at if hurried else time.monotonic()) + _CHECK_SECONDS
        answer = checker.answer(canonical([schema, value]), deadline - time.monotonic())
        if not answer.endswith(b"\n"):
            checker.end()
            if time.monotonic() >= deadline:
                raise TimeoutError
            return None
        self._keep(checker)
        rules: list[Any] | None = json.loads(answer)
        return rules

    def close(self) -> None:
        self._keep(None)

    def _take(self) -> _Checker:
        with self._lock:
            spare, self._spare = self._spare, None
        if spare and spare[0].process.poll() is None and time.monotonic() < spare[1]:
            return spare[0]
        if spare:
            spare[0].end()
        return _Checker()

    def _keep(self, checker: _Checker | None) -> None:
        with self._lock:
            other, self._spare = self._spare, (checker, time.monotonic() + _IDLE_SECONDS) if checker else None
        if other:
            other[0].end()


CHECKS = SchemaChecks()
atexit.register(CHECKS.close)
