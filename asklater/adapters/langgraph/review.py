"""LangChain's human-in-the-loop middleware, with the ledger between an approval and its tool."""

import json
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from langchain.agents.middleware import HumanInTheLoopMiddleware, InterruptOnConfig
from langchain.agents.middleware.types import AgentState, ModelRequest, ModelResponse, ToolCallRequest
from langchain_core.messages import AIMessage, ToolCall, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.config import get_config
from langgraph.errors import GraphInterrupt, is_invalid_resume
from langgraph.runtime import Runtime
from langgraph.types import Command
from pydantic import ValidationError

from asklater.adapters.langgraph.questions import (
    ASKED,
    CALLS,
    METADATA_KEY,
    RUN_OR_NOT,
    USUAL_TIMEOUT,
    settled,
)
from asklater.adapters.langgraph.sealed_tool import Seal, schema_of
from asklater.client.background import background_for, conversation_in
from asklater.client.call import EDITED, Call, no_effect, notice_for
from asklater.client.clients import AsyncClient, Client, operations_of
from asklater.client.errors import ActionFailed
from asklater.client.gate import Gate, with_idempotency_key
from asklater.client.identity import Identity
from asklater.client.perform import Reconcile, Run
from asklater.client.steps import Steps
from asklater.domain.ledger import Effect
from asklater.domain.phases import Phase

Result = ToolMessage | Command[Any]


class ToolReview(HumanInTheLoopMiddleware[Any, Any, Any]):
    """Asks about tool calls, and runs each approved one through `perform`.

    `reconcile` has a check for each tool name, and `packet(tool_call)` returns fields for the call's packet.
    With `context=False`, no packet quotes the messages. Other keywords are HumanInTheLoopMiddleware's.
    """

    def __init__(
        self,
        client: Client | AsyncClient,
        interrupt_on: dict[str, bool | InterruptOnConfig],
        *,
        reconcile: Mapping[str, Reconcile] | None = None,
        packet: Callable[[ToolCall], Mapping[str, Any]] | None = None,
        lease: float = 60,
        context: bool = True,
        **options: Any,
    ) -> None:
        worded: dict[str, Any] = {"edit_notice": EDITED} | options
        super().__init__(interrupt_on, **worded)
        # A deadline can reject any call.
        self.interrupt_on = {
            name: {
                **config,
                "allowed_decisions": list(dict.fromkeys([*config["allowed_decisions"], "reject"])),
            }
            for name, config in self.interrupt_on.items()
        }
        for config in self.interrupt_on.values():
            if (when := config.get("when")) is not None:
                config["when"] = partial(self._needs_review, when)
        self._client, self._reconcile, self._packet, self._lease = client, reconcile or {}, packet, lease
        self._offered: dict[str, object] = {}
        self._has_context = context

    def _needs_review(self, when: Callable[[ToolCallRequest], bool], request: ToolCallRequest) -> bool:
        """Whether to ask about a call: the author's `when` says so, or the operator's config insists."""
        if when(request):
            return True
        fields, operations = self._fields_of(call := request.tool_call), operations_of(self._client)
        about = (fields["task_id"], fields["raised_by"], call["name"], fields.get("category"))
        return operations.run(operations.must_ask(*about))

    def _fields_of(self, call: ToolCall) -> dict[str, Any]:
        """The packet's fields that the thread, its `run` and `packet` give."""
        config = get_config()
        notes = json.loads(config.get("metadata", {}).get(METADATA_KEY, "{}"))
        fields = {
            "task_id": str(config["configurable"]["thread_id"]),
            "raised_by": notes.get("graph", "agent"),
        }
        return {**fields, **notes.get("fields", {}), **(self._packet(call) if self._packet else {})}

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[..., ModelResponse[Any]]) -> Any:
        return self._after_a_turn(request, handler(request))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[..., Awaitable[ModelResponse[Any]]]
    ) -> Any:
        return self._after_a_turn(request, await handler(request))

    def _after_a_turn(self, request: ModelRequest[Any], response: ModelResponse[Any]) -> ModelResponse[Any]:
        # A batch is asked about where the tools themselves are out of reach.
        self._offered |= {tool.name: tool for tool in request.tools if isinstance(tool, BaseTool)}
        # LangChain matches answers, edits and results to calls by id, and some models repeat one.
        for message in response.result:
            seen: Counter[str | None] = Counter()
            for call in getattr(message, "tool_calls", []):
                seen[call["id"]] += 1
                if seen[call["id"]] > 1:
                    call["id"] = f"{call['id']}_{seen[call['id']]}"
        return response

    def after_model(self, state: AgentState[Any], runtime: Runtime[Any]) -> dict[str, Any] | None:
        try:
            return super().after_model(state, runtime)
        except GraphInterrupt as stop:
            batch = stop.args[0][0].value
            # A batch lists the calls in their order, but without their ids.
            calls = iter(_proposal(state).tool_calls)
            batch[CALLS] = []
            for asked in batch["action_requests"]:
                call = next(c for c in calls if (c["name"], c["args"]) == (asked["name"], asked["args"]))
                batch[CALLS].append(
                    self._describe(call, state, asked["description"], self._offered.get(call["name"]))
                )
            raise

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Result]
    ) -> Result:
        if request.tool_call["name"] not in self.interrupt_on:
            return super().wrap_tool_call(request, handler)
        if not isinstance(client := self._client, Client):
            raise TypeError("In a graph that Threads runs, ToolReview takes a Client.")
        call = _ReviewedCall(self, request)

        def run_once(approved: ToolCallRequest) -> Result:
            def run(params: dict[str, Any], key: str) -> Any:
                with call.running(params, key) as granted:
                    return call.keep(handler(granted))

            if operations_of(client).run(call.was_never_asked()):
                return handler(approved)
            return call.report(operations_of(client).run(call.perform(approved, run)), approved)

        with call.asking():
            return super().wrap_tool_call(request, run_once)
        return call.message("Not run: the reviewer's edit doesn't fit the tool's arguments.")

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Result]]
    ) -> Result:
        if request.tool_call["name"] not in self.interrupt_on:
            return await super().awrap_tool_call(request, handler)
        if not isinstance(client := self._client, AsyncClient):
            raise TypeError("In a graph that AsyncThreads runs, ToolReview takes an AsyncClient.")
        call = _ReviewedCall(self, request)

        async def run_once(approved: ToolCallRequest) -> Result:
            async def run(params: dict[str, Any], key: str) -> Any:
                with call.running(params, key) as granted:
                    return call.keep(await handler(granted))

            if await operations_of(client).run_async(call.was_never_asked()):
                return await handler(approved)
            return call.report(await operations_of(client).run_async(call.perform(approved, run)), approved)

        with call.asking():
            return await super().awrap_tool_call(request, run_once)
        return call.message("Not run: the reviewer's edit doesn't fit the tool's arguments.")

    def _describe(self, call: ToolCall, state: Any, description: str, tool: object) -> dict[str, Any]:
        config = self.interrupt_on[call["name"]]
        # The stock description only repeats the arguments, which the card shows.
        fields = ({"context": description} if "description" in config else {}) | self._fields_of(call)
        if self._has_context:
            said = conversation_in([message.model_dump() for message in state["messages"]])
            fields = {"background": background_for(call["args"], said)} | fields
        answer, packet_id = _proposal(state).text.strip(), _id_of(call, state)
        asked = Call(
            call["name"],
            call["args"],
            {"timeout": USUAL_TIMEOUT} | ({} if "options" in fields else RUN_OR_NOT) | fields,
            schema_of(tool),
            answer=answer,
            follows=_questioned_before(call, state) if answer else None,
            identity=packet_id,
        )
        return {"packet": asked.packet(packet_id), "allowed": config["allowed_decisions"]}


class _ReviewedCall:
    """One pass over a call to a tool in `interrupt_on`: what the sync and async hooks share."""

    def __init__(self, review: ToolReview, request: ToolCallRequest) -> None:
        self._review, self._request, self._call = review, request, request.tool_call
        self._result: Result | None = None
        self._seal: Seal | None = None
        self.id = _id_of(self._call, request.state)

    @contextmanager
    def asking(self) -> Iterator[None]:
        """Adds the packet to a per-call interrupt, and swallows an edit that could never be resumed with."""
        try:
            yield
        except GraphInterrupt as stop:
            value = stop.args[0][0].value
            if (
                isinstance(value, dict)
                and value.get("tool_call_id") == self._call["id"]
                and CALLS not in value
            ):
                value[CALLS] = [
                    self._review._describe(
                        self._call, self._request.state, value["description"], self._request.tool
                    )
                ]
            raise
        except ValidationError as error:
            if not is_invalid_resume(error):
                raise

    def was_never_asked(self) -> Steps[bool]:
        """Whether `when` let this call pass unasked.

        The service must confirm that, since `when` may have changed its mind after a rejection.
        """
        is_optional = "when" in self._review.interrupt_on[self._call["name"]]
        return is_optional and not (yield from operations_of(self._review._client).stored_status(self.id))

    def perform(self, approved: ToolCallRequest, run: Run) -> Steps[Effect]:
        review, call = self._review, Call(approved.tool_call["name"], approved.tool_call["args"], {})
        describe = review._packet
        fields_for = (lambda args: describe({**self._call, "args": args})) if describe else None
        gate = Gate(review._client, call, review._reconcile.get(call.tool), None, review._lease, fields_for)
        return gate.perform(self.id, run)

    @contextmanager
    def running(self, params: dict[str, Any], key: str) -> Iterator[ToolCallRequest]:
        self._seal = Seal(self._request.tool, params)
        with with_idempotency_key(key):
            yield self._seal.around(self._request)

    def keep(self, result: Result) -> Any:
        """Keep the tool's result, and return what the ledger stores for a replay."""
        if self._seal and self._seal.error:
            raise self._seal.error  # it may have had its effect first
        self._result = result
        if not isinstance(result, ToolMessage):
            return None
        if result.status == "error":
            raise ActionFailed(result.text)
        return {"content": result.content, "artifact": result.artifact}

    def report(self, effect: Effect, approved: ToolCallRequest) -> Result:
        if settled(effect).state != Phase.COMMITTED:
            return self.message(no_effect(self._call["name"], effect))
        notice = notice_for(
            Call(self._call["name"], approved.tool_call["args"], {}), effect, not self._result
        )
        result = self._result or self.message(**effect.result or {"content": notice}, status="success")
        if effect.edited and effect.params != approved.tool_call["args"] and isinstance(result, ToolMessage):
            # `when` turned false, so the parent class knows of no edit.
            return result.model_copy(update={"content": f"{notice}\n{result.text.removeprefix(notice)}"})
        return result

    def message(self, content: Any, artifact: Any = None, status: str = "error") -> ToolMessage:
        name, id = self._call["name"], self._call["id"]
        return ToolMessage(content, artifact=artifact, status=status, name=name, tool_call_id=id)


def _proposal(state: Any) -> AIMessage:
    return next(message for message in reversed(state["messages"]) if isinstance(message, AIMessage))


def _id_of(call: ToolCall, state: Any) -> str:
    """Return a call's packet id, from its thread, its message and its own id.

    Some models reuse call ids in later messages. The arguments stay out, so that changed ones are stale.
    """
    return Identity.of_graph_step(
        str(get_config()["configurable"]["thread_id"]), _proposal(state).id, call["id"]
    ).name


def _questioned_before(call: ToolCall, state: Any) -> str | None:
    """The packet on which a reviewer asked something, from the last message that called this tool."""
    history = state["messages"]
    for place in reversed(range(history.index(_proposal(state)))):
        if alike := [c for c in getattr(history[place], "tool_calls", []) if c["name"] == call["name"]]:
            results = (each for each in history[place:] if isinstance(each, ToolMessage))
            asked = {result.tool_call_id for result in results if ASKED in result.text}
            same = [each for each in alike if each["args"] == call["args"]]
            found = next((each for each in same or alike if each["id"] in asked), None)
            return _id_of(found, {"messages": [history[place]]}) if found else None
    return None
