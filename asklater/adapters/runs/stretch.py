"""One stretch of a run, from its start or an interruption to its end or the next."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from asklater.adapters.runs.store import Request
from asklater.client.errors import NotPerformed
from asklater.client.gate import Gate, Ran, with_idempotency_key
from asklater.domain.errors import AsklaterError

UNFIT = "The arguments don't fit the tool."


def with_defaults(params: Any, schema: Mapping[str, Any] | None) -> Any:
    """Fill in the schema's defaults, so that the reviewer sees them and a later change is noticed."""
    if not isinstance(params, dict):
        return params
    properties = (schema or {}).get("properties", {})
    return params | {
        name: rules["default"]
        for name, rules in properties.items()
        if name not in params and isinstance(rules, dict) and "default" in rules
    }


@dataclass(frozen=True)
class Approval:
    """An approved call. `params` are the reviewer's, edits included."""

    request: Request
    gate: Gate
    params: dict[str, Any]


@dataclass
class Stretch:
    """One stretch of a run, from `input` or else `state`. `approvals` and `refusals` are by call id."""

    options: dict[str, Any]
    input: Any = None
    state: Any = None
    approvals: dict[str, Approval] = field(default_factory=dict)
    refusals: dict[str, str] = field(default_factory=dict)
    ran: list[Request] = field(default_factory=list)
    # Why the stretch doesn't count, even if the framework hid it from its caller.
    halt: Exception | None = None
    _under_way: list[asyncio.Event] = field(default_factory=list)

    async def perform(
        self,
        call_id: str,
        tool: Callable[[dict[str, Any]], Awaitable[Any]],
        *,
        schema: Mapping[str, Any] | None = None,
        params: Any = None,
    ) -> Ran:
        """Run an approved call once. `schema` and `params` are today's, if the framework has them.

        Raises NotPerformed, whose text is for the model. Any other exception must end the stretch.
        """
        if not self.halt:
            self._under_way.append(ended := asyncio.Event())
            try:
                return await self._through_the_gate(self.approvals[call_id], tool, schema, params)
            except NotPerformed:
                raise
            except asyncio.CancelledError:
                # As by a tool's time limit. The worker tries again, and the ledger knows how far it got.
                self.halt = self.halt or AsklaterError(f"The approved call {call_id} was cut off.")
                raise
            except Exception as error:
                self.halt = self.halt or error
            finally:
                ended.set()
        # The framework would cancel the call's siblings half way.
        for sibling in self._under_way:
            await sibling.wait()
        raise self.halt

    async def _through_the_gate(
        self,
        approval: Approval,
        tool: Callable[[dict[str, Any]], Awaitable[Any]],
        schema: Mapping[str, Any] | None,
        params: Any,
    ) -> Ran:
        async def body(approved: dict[str, Any], key: str) -> Any:
            with with_idempotency_key(key):
                return await tool(approved)

        request = approval.request
        meant = with_defaults(request.params if params is None else params, schema)
        gate = replace(approval.gate, call=replace(approval.gate.call, params=meant))
        ran = await gate.drive_async(gate.run(request.packet_id, body))
        self.ran.append(
            Request(request.call_id, request.tool, approval.params if ran.effect.edited else request.params)
        )
        return ran
