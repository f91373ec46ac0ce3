"""Park an OpenAI Agents SDK run on its `needs_approval` calls, and resume it in any process."""

import copy
import json
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, Unpack

from agents import (
    Agent,
    FunctionTool,
    FunctionToolResult,
    ItemHelpers,
    ModelBehaviorError,
    Runner,
    RunResult,
    RunState,
    ToolApprovalItem,
    ToolOutputFileContent,
    ToolOutputImage,
    ToolOutputText,
    ToolsToFinalOutputResult,
)
from agents.tool import set_function_tool_failure_error_function, with_function_tool_failure_error_handler
from agents.tool_context import ToolContext

from asklater.adapters.runs import BaseRuns, Settings
from asklater.adapters.runs.store import Interruption, Request
from asklater.adapters.runs.stretch import UNFIT, Stretch
from asklater.client.clients import AsyncClient, Client
from asklater.client.errors import ActionFailed, NotPerformed
from asklater.client.gate import idempotency_key
from asklater.domain.errors import SetupError

__all__ = ["Runs", "idempotency_key"]

_stretch: ContextVar[Stretch] = ContextVar("asklater_stretch")
# What the model is given for each approved call, and what the tool itself returned.
_own_results: ContextVar[list[tuple[Any, Any]]] = ContextVar("asklater_own_results")
_HAS_LEDGER = "_asklater_has_ledger"


class Runs(BaseRuns[RunResult]):
    """Runs an agent until it finishes or parks. `options(name)` gives keywords for `Runner.run`."""

    def __init__(self, agent: Agent[Any], client: Client | AsyncClient, **settings: Unpack[Settings]) -> None:
        super().__init__(client, agent.name, **settings)
        self._agent = agent

    async def _advance(self, stretch: Stretch) -> RunResult | Interruption:
        input = stretch.input if stretch.state is None else await self._decided(stretch)
        token, results_token = _stretch.set(stretch), _own_results.set([])
        try:
            result = await Runner.run(self._agent, input, **stretch.options)
        finally:
            _stretch.reset(token)
            _own_results.reset(results_token)
        if not result.interruptions:
            return result
        said = "".join(ItemHelpers.extract_text(item) or "" for item in result.raw_responses[-1].output)
        # The context may hold connections and secrets, and `options` gives it again.
        state = result.to_state().to_json(context_serializer=lambda context: {})
        return Interruption(
            state, [_request(item, said) for item in result.interruptions], result.to_input_list()
        )

    async def _decided(self, stretch: Stretch) -> RunState[Any, Any]:
        state = await RunState.from_json(
            self._agent, stretch.state, context_override=stretch.options.get("context")
        )
        for item in state.get_interruptions():
            if (call_id := _call_id(item.name, item.call_id)) in stretch.approvals:
                _put_the_ledger_around(_tool_of(item))
                _keep_notices_from_the_output(item.agent)
                state.approve(item)
            else:
                state.reject(item, rejection_message=stretch.refusals[call_id])
        return state


def _request(item: ToolApprovalItem, said: str) -> Request:
    tool = _tool_of(item)
    call_id, params = _call_id(item.name, item.call_id), _parsed(item.arguments)
    return Request(call_id, tool.qualified_name, params, tool.params_json_schema, tool.description, said)


def _call_id(tool: str | None, own_id: str | None) -> str:
    """Return a call's id with its tool's name, since an agent run as a tool numbers its calls separately."""
    return f"{tool} {own_id}"


def _parsed(arguments: str | None) -> Any:
    """Parse a call's arguments. What isn't a JSON object makes an invalid packet, and the model hears why."""
    try:
        return json.loads(arguments or "{}")
    except (ValueError, RecursionError):
        return arguments


def _tool_of(item: ToolApprovalItem) -> FunctionTool:
    for tool in (each for each in item.agent.tools if isinstance(each, FunctionTool)):
        if tool.qualified_name == item.qualified_name and tool.output_json_schema is None:
            return tool
    raise SetupError(
        f"{item.name} needs approval, but only a function tool in the agent's `tools`, with no output "
        "schema, can be made to run once. Put an MCP server behind `asklater gateway` instead."
    )


def _put_the_ledger_around(tool: FunctionTool) -> None:
    """Make a tool's approved calls go through the ledger. It is changed in place, as the SDK has no hook."""
    if getattr(tool, _HAS_LEDGER, False):
        return
    as_it_was = copy.copy(tool).on_invoke_tool
    # By default the SDK turns an exception into a result, which would count as a success.
    raising = set_function_tool_failure_error_function(copy.copy(tool), None).on_invoke_tool

    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        stretch, call_id = _stretch.get(None), _call_id(tool.name, context.tool_call_id)
        if stretch is None or call_id not in stretch.approvals:
            return await as_it_was(context, arguments)

        async def run(params: dict[str, Any]) -> Any:
            context.tool_arguments = json.dumps(params)
            try:
                return await raising(context, context.tool_arguments)
            except ModelBehaviorError as error:
                if str(error).startswith(f"Invalid JSON input for tool {context.tool_name}"):
                    raise ActionFailed(UNFIT) from error
                raise

        try:
            ran = await stretch.perform(
                call_id, run, schema=tool.params_json_schema, params=_parsed(arguments)
            )
        except NotPerformed as refusal:
            return str(refusal)
        output = _with_notice(ran.notice, ran.effect.result)
        _own_results.get().append((output, ran.effect.result))
        return output

    # With this the SDK asks whenever validation changes what a `needs_approval` function was shown.
    vars(invoke)["__agents_prepare_arguments__"] = getattr(as_it_was, "prepare_arguments", None)
    invoker: Any = with_function_tool_failure_error_handler(invoke, lambda *error: None)
    set_function_tool_failure_error_function(tool, None)
    tool.on_invoke_tool = invoker.__agents_bind_function_tool__(tool)
    setattr(tool, _HAS_LEDGER, True)


def _keep_notices_from_the_output(agent: Agent[Any]) -> None:
    """Change the agent in place, so that a tool result that becomes the run's output has no notice in it."""
    behaviour = agent.tool_use_behavior
    if behaviour == "run_llm_again" or getattr(behaviour, _HAS_LEDGER, False):
        return

    def own(result: FunctionToolResult) -> FunctionToolResult:
        known = (plain for given, plain in _own_results.get([]) if given is result.output)
        return replace(result, output=next(known, result.output))

    def decide(context: Any, results: list[FunctionToolResult]) -> Any:
        results = list(map(own, results))
        if callable(behaviour):
            return behaviour(context, results)
        names = behaviour["stop_at_tool_names"] if isinstance(behaviour, dict) else None
        last = [e for e in results if names is None or e.tool.name in names or e.tool.qualified_name in names]
        return ToolsToFinalOutputResult(bool(last), last[0].output if last else None)

    setattr(decide, _HAS_LEDGER, True)
    agent.tool_use_behavior = decide


def _with_notice(notice: str, result: Any) -> Any:
    if not notice:
        return result
    parts = result if isinstance(result, list) and result else [result]
    if all(isinstance(part, ToolOutputText | ToolOutputImage | ToolOutputFileContent) for part in parts):
        return [ToolOutputText(text=notice), *parts]
    return notice if result is None else f"{notice}\n{result}"
