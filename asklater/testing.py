"""Lets a test play the reviewer. Enable it with `pytest_plugins = ["asklater.testing"]`."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import pytest

from asklater import AsklaterError, Client, Packet, Status
from asklater.domain.answers import (
    NEEDS_INFORMATION,
    REASON_CLASSES,
    Answer,
    Choose,
    Person,
    Ref,
    Reject,
    Result,
    WriteIn,
    as_note,
    takes_edit,
)
from asklater.domain.config import Config
from asklater.domain.config_values import ANYONE
from asklater.domain.editing import as_typed, fields_of
from asklater.domain.packet import option_number
from asklater.domain.record import Record
from asklater.domain.view import view_of
from asklater.wire.keys import Keys
from asklater.wire.queue import Queue

try:
    from asklater.runtime.config_file import load_config
    from asklater.runtime.embedded import EmbeddedQueue, free_port
    from asklater.scheduler import Loop
    from asklater.service.admin.configuring import adopt_config
    from asklater.service.effects.steps import sweep_leases
    from asklater.service.intake.redis_inbox import Inbox
    from asklater.service.notify.dispatcher import Dispatcher, RedisSender
    from asklater.service.outages import NoOutages
    from asklater.service.review import decisions, edits
    from asklater.service.review.deadlines import expire_overdue, sweep
    from asklater.service.review.resolution import mark_shown
    from asklater.service.transaction import Context
    from asklater.storage import records
    from asklater.storage.database import Database
    from asklater.storage.migrations import migrate
except ModuleNotFoundError as error:
    raise ImportError(
        f"asklater.testing needs the server extra ({error.name} is missing): "
        'install asklater again as "asklater[server]".'
    ) from None

__all__ = ["Reviewer", "asklater_config", "asklater_reviewer"]


class Reviewer:
    """The reviewer that `asklater_reviewer` gives. When a method returns, Redis has the new status."""

    def __init__(self, context: Context, statuses: Dispatcher, client: Client) -> None:
        self._context, self._statuses, self._client = context, statuses, client

    def pending(self) -> list[Packet]:
        """The packets that wait for a person, oldest first."""
        self._catch_up()
        with self._context.database.read() as db:
            return [record.packet for record in records.pending_after(db, 0, sys.maxsize)]

    def answer(self, packet: Packet | str, option_key: str) -> Status:
        """Pick an option, as enough reviewers to settle it."""
        __tracebackhide__ = True
        record = self._waiting(packet)
        number = option_number(record.packet, option_key)
        if number is None:
            keys = [option.key for option in record.packet.options]
            raise AsklaterError(f"{record.id!r} has no option {option_key!r}. Its keys are {keys}.")
        return self._decide(record, Choose(number - 1))

    def reject(self, packet: Packet | str, reason_class: str = "other", note: str = "") -> Status:
        """Turn down every option."""
        __tracebackhide__ = True
        if reason_class not in REASON_CLASSES:
            raise AsklaterError(f"{reason_class!r} is no reason class. Use one of {list(REASON_CLASSES)}.")
        return self._decide(self._waiting(packet), Reject(reason_class, as_note(note)))

    def ask(self, packet: Packet | str, question: str) -> Status:
        """Ask the agent something, which it may answer in a packet that follows this one."""
        __tracebackhide__ = True
        return self.reject(packet, NEEDS_INFORMATION, question)

    def write_in(self, packet: Packet | str, text: str) -> Status:
        """Answer in words, which approves no action."""
        __tracebackhide__ = True
        return self._decide(self._waiting(packet), WriteIn(as_note(text)))

    def edit(
        self, packet: Packet | str, changes: Mapping[str, Any], invalidated_steps: Sequence[str] = ()
    ) -> Status:
        """Approve the action with these parameters changed, if Slack's form would take them."""
        __tracebackhide__ = True
        record = self._waiting(packet)
        if not (takes_edit(record) and (action := record.packet.action)):
            raise AsklaterError(f"{record.id!r} has no action to edit.")
        steps, fields = record.packet.dependent_steps or [], fields_of(view_of(record, self._context.config))
        for what, given, known in (
            ("parameter", changes, [field.name for field in fields]),
            ("dependent step", invalidated_steps, steps),
        ):
            if unknown := [name for name in given if name not in known]:
                raise AsklaterError(f"{record.id!r} has no {what} {unknown[0]!r}. It has {list(known)}.")
        typed = {}
        for position, field in enumerate(fields):
            if field.name in changes:
                try:
                    typed[position] = as_typed(field, changes[field.name])
                except ValueError as error:
                    raise AsklaterError(
                        f"The answer to {record.id!r} didn't count: {field.name}: {error}"
                    ) from None
        redo = [steps.index(name) for name in invalidated_steps]
        if _still_pending(
            record, edits.approve_edited(self._context, Ref.of(record), _reviewer(1), typed, redo, "a test")
        ):
            keys = [option.key for option in record.packet.options]
            return self._decide(record, Choose(keys.index(action.option_key)), first=2)
        return self._published(record)

    def expire(self, packet: Packet | str) -> Status:
        """Bring this packet's deadline forward to now, as if it was shown and nobody answered."""
        __tracebackhide__ = True
        waiting = self._waiting(packet)
        with self._context.transaction() as tx:
            [record] = tx.load(waiting.seq)
            mark_shown(tx, [record])
            if record.pending:
                record.review.expires_at = min(record.review.expires_at, tx.now)
                expire_overdue(tx, [record])
        return self._published(record)

    def _decide(self, record: Record, answer: Answer, first: int = 1) -> Status:
        __tracebackhide__ = True
        for number in range(first, record.risk.approvals + 1):
            result = decisions.decide(self._context, record.id, _reviewer(number), answer, "a test")
            if not _still_pending(record, result):
                break
        return self._published(record)

    def _waiting(self, packet: Packet | str) -> Record:
        __tracebackhide__ = True
        packet_id = packet.id if isinstance(packet, Packet) else packet
        self._catch_up()
        with self._context.database.read() as db:
            record = records.by_id(db, [packet_id]).get(packet_id)
        if record and record.pending:
            return record
        if record and record.decision:
            why = f"It is resolved as {record.outcome}, from {record.decision.source}."
        elif status := self._client.status(packet_id):
            why = f"It is invalid: {'; '.join(map(str, status.errors))}."
        else:
            why = f"No packet has that id. Pending: {[each.id for each in self.pending()]}."
        raise AsklaterError(f"{packet_id!r} isn't pending. {why}")

    def _catch_up(self) -> None:
        # The inbox is answered in order, so this receipt means that everything before it is in.
        self._client.budget("-")

    def _published(self, record: Record) -> Status:
        self._statuses.drain()
        return self._client.wait(record.id, timeout=0)


def _reviewer(number: int) -> Person:
    return Person(f"U0REVIEWER{number}")


def _still_pending(record: Record, result: Result) -> bool:
    """Whether the packet is still pending after an answer. Raises if the answer didn't count."""
    __tracebackhide__ = True
    if not result.took_effect:
        why = "; ".join(map(str, result.conflicts)) or result.verdict.name
        raise AsklaterError(f"The answer to {record.id!r} didn't count: {why}")
    return bool(result.record and result.record.pending)


@pytest.fixture
def asklater_config() -> Mapping[str, Any] | str | os.PathLike[str]:
    """The test service's config. Override or parametrize it with an asklater.yml's path, or a dict."""
    return {}


@pytest.fixture(scope="session")
def _asklater_queue(tmp_path_factory: pytest.TempPathFactory) -> Iterator[EmbeddedQueue]:
    with EmbeddedQueue(tmp_path_factory.mktemp("asklater-queue"), free_port(), print) as queue:
        yield queue


@pytest.fixture
def asklater_reviewer(
    asklater_config: Mapping[str, Any] | str | os.PathLike[str],
    _asklater_queue: EmbeddedQueue,
    tmp_path_factory: pytest.TempPathFactory,
) -> Iterator[Reviewer]:
    """An empty service without Slack, which `Client()` finds, and the means to answer its packets."""
    config, url, keys = _open_to_anyone(asklater_config), _asklater_queue.url, Keys()
    database_url = f"sqlite:///{tmp_path_factory.mktemp('asklater') / 'asklater.sqlite3'}"
    with ExitStack() as stack:
        # Not the test's own `monkeypatch`, whose `undo` would point agents at the real service again.
        environment = stack.enter_context(pytest.MonkeyPatch.context())
        environment.setenv("ASKLATER_REDIS_URL", url)
        environment.setenv("ASKLATER_REDIS_PREFIX", keys.prefix)
        environment.setenv("ASKLATER_DATABASE_URL", database_url)
        for name in ("ASKLATER_URL", "ASKLATER_API_KEY"):
            environment.delenv(name, raising=False)
        queue = stack.enter_context(closing(Queue(_asklater_queue.service_url, keys)))
        queue.redis.flushall()
        context = Context(stack.enter_context(closing(Database(database_url))), config, heartbeat=NoOutages())
        migrate(context.database)
        adopt_config(context)
        statuses = Dispatcher(context, RedisSender(queue))
        inbox = Inbox(context, queue, statuses)

        def serve() -> None:
            inbox.step(wait_ms=20)
            sweep(context)
            sweep_leases(context)
            statuses.step()

        service = Loop("The test's asklater service", serve, rest=0)
        service.thread.start()
        stack.callback(service.thread.join)
        stack.callback(service.stop)
        yield Reviewer(context, statuses, stack.enter_context(Client()))


def _open_to_anyone(given: Mapping[str, Any] | str | os.PathLike[str]) -> Config:
    """Return the config with every route open to anyone. Without Slack, groups' members aren't known."""
    slack = {"channel": "#review", "reviewers": [ANYONE]}
    config = (
        Config.model_validate({"slack": slack, **given})
        if isinstance(given, Mapping)
        else load_config(Path(given))
    )
    sections = config.model_dump(mode="json", exclude_unset=True)
    for section in (sections["slack"], *sections.get("routes", [])):
        section |= slack
    return Config.model_validate(sections)
