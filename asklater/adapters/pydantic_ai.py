"""Park a pydantic-ai run on the calls that require approval, and resume it in any process."""

import json
from dataclasses import dataclass, field, replace
from typing import Any, Unpack

from pydantic import ValidationError
from pydantic_ai import (
    AgentRunResult,
    ApprovalRequired,
    DeferredToolRequests,
    DeferredToolResults,
    ModelRetry,
    RunContext,
    ToolApproved,
    ToolDefinition,
    ToolDenied,
    ToolFailed,
)
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.messages import ModelMessagesTypeAdapter, ToolReturn
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset
from pydantic_core import to_jsonable_python

from asklater.adapters.runs import BaseRuns, Settings
from asklater.adapters.runs.store import Interruption, Request
from asklater.adapters.runs.stretch import UNFIT, Stretch
from asklater.client.clients import AsyncClient, Client
from asklater.client.errors import ActionFailed, NotPerformed
from asklater.client.gate import idempotency_key
from asklater.domain.errors import SetupError

__all__ = ["Runs", "idempotency_key"]


_ASKS_AGAIN = "asklater_asks_again"


class Runs(BaseRuns[AgentRunResult[Any]]):
    """Runs an agent until it finishes or parks. `options(name)` gives keywords for `agent.run`."""

    def __init__(
        self, agent: AbstractAgent[Any, Any], client: Client | AsyncClient, **settings: Unpack[Settings]
    ) -> None:
        super().__init__(client, agent.name, **settings)
        self._agent = agent

    async def _advance(self, stretch: Stretch) -> AgentRunResult[Any] | Interruption:
        ledger = _Ledger(stretch)
        options = dict(stretch.options)
        options["capabilities"] = [*options.get("capabilities", ()), ledger]
        output_type = options.get("output_type", self._agent.output_type)
        # An agent with output validators takes no other type for one run, so it must list this one itself.
        if not (isinstance(output_type, list | tuple) and DeferredToolRequests in output_type):
            options["output_type"] = [output_type, DeferredToolRequests]
        if stretch.state is not None:
            # With the edit here, validators and hooks see what will run.
            approved = {id: ToolApproved(override_args=each.params) for id, each in stretch.approvals.items()}
            denied = {id: ToolDenied(why) for id, why in stretch.refusals.items()}
            said = {
                id: each.request.metadata for id, each in stretch.approvals.items() if each.request.metadata
            }
            options["deferred_tool_results"] = DeferredToolResults(
                approvals={**approved, **denied}, metadata=said
            )
            options["message_history"] = ModelMessagesTypeAdapter.validate_json(stretch.state)
        result: AgentRunResult[Any] = await self._agent.run(stretch.input, infer_name=False, **options)
        if not isinstance(deferred := result.output, DeferredToolRequests):
            return result
        if deferred.calls:
            raise SetupError(
                f"{deferred.calls[0].tool_name} waits for a result from outside, not an approval."
            )
        requests = []
        for call in deferred.approvals:
            tool = ledger.definitions[call.tool_name]
            about = tool.parameters_json_schema, tool.description or "", result.response.text or ""
            # One that asks again keeps any edit, which the history doesn't have.
            earlier = (
                stretch.approvals.get(call.tool_call_id) if call.tool_call_id in ledger.asked_again else None
            )
            params = earlier.params if earlier else call.args_as_dict()
            metadata = _as_json(deferred.metadata.get(call.tool_call_id)) or None
            requests.append(Request(call.tool_call_id, call.tool_name, params, *about, metadata))
        history = result.all_messages_json().decode()
        return Interruption(history, requests, json.loads(history))


@dataclass
class _Ledger(AbstractCapability[Any]):
    """The capability that puts the ledger around tools. It is innermost, so no retry or rewrite gets past."""

    stretch: Stretch
    definitions: dict[str, ToolDefinition] = field(default_factory=dict)

    asked_again: set[str] = field(default_factory=set)  # by call id

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _LedgerToolset(toolset, self)


@dataclass
class _LedgerToolset(WrapperToolset[Any]):
    ledger: _Ledger

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        tools = await super().get_tools(ctx)
        self.ledger.definitions |= {name: tool.tool_def for name, tool in tools.items()}
        return tools

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        stretch, call_id = self.ledger.stretch, str(ctx.tool_call_id)
        if not (ctx.tool_call_approved and call_id in stretch.approvals):
            return await self.wrapped.call_tool(name, tool_args, ctx, tool)

        async def run(params: dict[str, Any]) -> Any:
            # Not `tool_args`, which a hook may have changed since the approval.
            try:
                arguments = tool.args_validator.validate_json(
                    json.dumps(params), context=ctx.validation_context
                )
            except ValidationError as error:
                raise ActionFailed(UNFIT) from error
            try:
                return await self.wrapped.call_tool(name, arguments, ctx, tool)
            except (ModelRetry, ToolFailed) as error:
                raise ActionFailed(error.message) from error
            except ApprovalRequired as again:
                # As a result, so that a repeated stretch finds it in the ledger and asks the same.
                return {_ASKS_AGAIN: _as_json(again.metadata)}

        try:
            ran = await stretch.perform(call_id, run, schema=tool.tool_def.parameters_json_schema)
        except NotPerformed as refusal:
            raise ToolFailed(str(refusal)) from None
        if isinstance(result := ran.effect.result, dict) and _ASKS_AGAIN in result:
            stretch.ran[:] = [each for each in stretch.ran if each.call_id != call_id]
            self.ledger.asked_again.add(call_id)
            raise ApprovalRequired(metadata=result[_ASKS_AGAIN])
        return _with_notice(ran.notice, result)


def _as_json(metadata: dict[str, Any] | None) -> Any:
    return to_jsonable_python(metadata, fallback=str)


def _with_notice(notice: str, result: Any) -> Any:
    if not notice:
        return result
    if isinstance(result, ToolReturn):
        return replace(result, return_value=_with_notice(notice, result.return_value))
    return notice if result is None else [notice, *(result if isinstance(result, list) else [result])]
