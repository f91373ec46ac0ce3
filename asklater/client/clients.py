"""The agent's two clients: one for blocking code, and one for asyncio."""

import inspect
from collections.abc import Mapping
from typing import Any, Self

from asklater.client.drivers import AsyncDriver, Driver
from asklater.client.operations import Operations
from asklater.client.perform import Execution, Reconcile, Run, StillValid
from asklater.client.transports import transport_for
from asklater.domain.ledger import Effect
from asklater.domain.packet import Packet
from asklater.domain.precedents import USUAL_LIMIT, Precedents
from asklater.domain.status import Status


class Client:
    """An agent's way to reviewers. It connects on first use, and threads can share it.

    The arguments default to ASKLATER_REDIS_URL and ASKLATER_REDIS_PREFIX. With ASKLATER_URL and
    ASKLATER_API_KEY, or `url` and `api_key`, it uses HTTP instead.
    """

    def __init__(
        self,
        redis_url: str | None = None,
        *,
        prefix: str | None = None,
        url: str | None = None,
        api_key: str | None = None,
    ) -> None:
        transport = transport_for(redis_url, prefix, url, api_key)
        self._driver = Driver(transport)
        self._operations = Operations(transport, self._driver)

    def ask(self, packet: Packet | Mapping[str, Any]) -> Status:
        """Raise a question and return its receipt: pending, resolved, invalid or queued."""
        return self._driver.run(self._operations.ask(packet))

    def status(self, packet_id: str) -> Status | None:
        """The packet's current status, or None if none is known."""
        return self._driver.run(self._operations.status(packet_id))

    def wait(self, packet_id: str, timeout: float | None = None) -> Status:
        """The status once it is resolved or invalid. Raises WaitTimeout after `timeout` seconds."""
        return self._driver.run(self._operations.wait(packet_id, timeout))

    def withdraw(self, packet_id: str) -> Status:
        """Take a question back. If it was already decided, that decision is returned."""
        return self._driver.run(self._operations.withdraw(packet_id))

    def perform(
        self,
        packet_id: str,
        run: Run,
        *,
        reconcile: Reconcile | None = None,
        lease: float = 60,
        tool: str | None = None,
        params: Mapping[str, Any] | None = None,
        plan_version: str | int | float | None = None,
        still_valid: StillValid | None = None,
    ) -> Effect:
        """Call `run(params, idempotency_key)` if the action is approved and hasn't run. Never retries blind.

        After an unclear outcome, `reconcile(idempotency_key)` says True, False, or None for "can't tell".
        `tool`, `params` and `plan_version` are what you mean to run; a mismatch makes the effect stale.
        """
        if any(map(inspect.iscoroutinefunction, (run, reconcile, still_valid))):
            raise TypeError("Client.perform takes plain functions; use AsyncClient for async ones.")
        performance = Execution(self._operations, packet_id, lease, tool, params, plan_version)
        return self._driver.run(performance.steps(run, reconcile, still_valid))

    def complete_task(self, task_id: str, sprint: str | int | None = None) -> Status:
        """Record that a task is finished."""
        return self._driver.run(self._operations.end_task(task_id, "completed", sprint))

    def cancel_task(self, task_id: str) -> Status:
        """Record that a task is abandoned, which withdraws its pending packets."""
        return self._driver.run(self._operations.end_task(task_id, "cancelled"))

    def note(
        self, task_id: str, decision: str, reason: str, *, raised_by: str, id: str | None = None
    ) -> Status:
        """Log a decision that the agent took itself. It spends no budget."""
        return self._driver.run(self._operations.note(task_id, decision, reason, raised_by, id))

    def budget(self, task_id: str, run_id: str | None = None) -> int | None:
        """How many questions are left; None is unlimited. Raises Unreachable if there is no answer."""
        return self._driver.run(self._operations.budget(task_id, run_id))

    def prompt(self, task_id: str, run_id: str | None = None) -> str:
        """Text for an agent's prompt: the remaining budget, and how to ask well."""
        return self._driver.run(self._operations.prompt(task_id, run_id))

    def precedents(
        self,
        *,
        category: str | None = None,
        tool: str | None = None,
        task_id: str | None = None,
        limit: int = USUAL_LIMIT,
    ) -> Precedents:
        """People's recent decisions, overrides first. Raises Unreachable if there is no answer."""
        return self._driver.run(self._operations.precedents(category, tool, task_id, limit))

    def close(self) -> None:
        """Release the connections, and end any waits with an error."""
        self._driver.close()
        self._operations.transport.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class AsyncClient:
    """`Client` for asyncio. The tasks of one event loop can share it.

    The arguments default to ASKLATER_REDIS_URL and ASKLATER_REDIS_PREFIX. With ASKLATER_URL and
    ASKLATER_API_KEY, or `url` and `api_key`, it uses HTTP instead.
    """

    def __init__(
        self,
        redis_url: str | None = None,
        *,
        prefix: str | None = None,
        url: str | None = None,
        api_key: str | None = None,
    ) -> None:
        transport = transport_for(redis_url, prefix, url, api_key)
        self._driver = AsyncDriver(transport)
        self._operations = Operations(transport, self._driver)

    async def ask(self, packet: Packet | Mapping[str, Any]) -> Status:
        """Raise a question and return its receipt: pending, resolved, invalid or queued."""
        return await self._driver.run(self._operations.ask(packet))

    async def status(self, packet_id: str) -> Status | None:
        """The packet's current status, or None if none is known."""
        return await self._driver.run(self._operations.status(packet_id))

    async def wait(self, packet_id: str, timeout: float | None = None) -> Status:
        """The status once it is resolved or invalid. Raises WaitTimeout after `timeout` seconds."""
        return await self._driver.run(self._operations.wait(packet_id, timeout))

    async def withdraw(self, packet_id: str) -> Status:
        """Take a question back. If it was already decided, that decision is returned."""
        return await self._driver.run(self._operations.withdraw(packet_id))

    async def perform(
        self,
        packet_id: str,
        run: Run,
        *,
        reconcile: Reconcile | None = None,
        lease: float = 60,
        tool: str | None = None,
        params: Mapping[str, Any] | None = None,
        plan_version: str | int | float | None = None,
        still_valid: StillValid | None = None,
    ) -> Effect:
        """Call `run(params, idempotency_key)` if the action is approved and hasn't run. Never retries blind.

        After an unclear outcome, `reconcile(idempotency_key)` says True, False, or None for "can't tell".
        `tool`, `params` and `plan_version` are what you mean to run; a mismatch makes the effect stale.
        """
        performance = Execution(self._operations, packet_id, lease, tool, params, plan_version)
        return await self._driver.run(performance.steps(run, reconcile, still_valid))

    async def complete_task(self, task_id: str, sprint: str | int | None = None) -> Status:
        """Record that a task is finished."""
        return await self._driver.run(self._operations.end_task(task_id, "completed", sprint))

    async def cancel_task(self, task_id: str) -> Status:
        """Record that a task is abandoned, which withdraws its pending packets."""
        return await self._driver.run(self._operations.end_task(task_id, "cancelled"))

    async def note(
        self, task_id: str, decision: str, reason: str, *, raised_by: str, id: str | None = None
    ) -> Status:
        """Log a decision that the agent took itself. It spends no budget."""
        return await self._driver.run(self._operations.note(task_id, decision, reason, raised_by, id))

    async def budget(self, task_id: str, run_id: str | None = None) -> int | None:
        """How many questions are left; None is unlimited. Raises Unreachable if there is no answer."""
        return await self._driver.run(self._operations.budget(task_id, run_id))

    async def prompt(self, task_id: str, run_id: str | None = None) -> str:
        """Text for an agent's prompt: the remaining budget, and how to ask well."""
        return await self._driver.run(self._operations.prompt(task_id, run_id))

    async def precedents(
        self,
        *,
        category: str | None = None,
        tool: str | None = None,
        task_id: str | None = None,
        limit: int = USUAL_LIMIT,
    ) -> Precedents:
        """People's recent decisions, overrides first. Raises Unreachable if there is no answer."""
        return await self._driver.run(self._operations.precedents(category, tool, task_id, limit))

    async def close(self) -> None:
        """Release the connections, and end any waits with an error."""
        await self._driver.close()
        self._operations.transport.release()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


def operations_of(client: Client | AsyncClient) -> Operations:
    """A client's operations: the one interface on which the gate, the guard and the adapters are built."""
    return client._operations
