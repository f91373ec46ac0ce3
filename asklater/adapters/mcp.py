"""An MCP server through which a model asks on behalf of one task."""

import json
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from asklater.client import prompt
from asklater.client.asking import Asker, check_key, invalid, keyed, next_step, question
from asklater.client.clients import AsyncClient, operations_of
from asklater.client.errors import Unreachable
from asklater.client.operations import encode
from asklater.domain.errors import AsklaterError
from asklater.domain.precedents import HIGHEST_LIMIT, USUAL_LIMIT, PrecedentQuery
from asklater.domain.status import Problem, State, Status
from asklater.domain.validation import quote

INSTRUCTIONS = prompt.advice("The `budget` tool says how many questions you have left.")


_EARLIER = keyed("The key that you gave to `ask`")
_READS = types.ToolAnnotations(read_only_hint=True)
_WRITES = types.ToolAnnotations(read_only_hint=False, destructive_hint=False, idempotent_hint=True)

TOOLS = [
    types.Tool(
        name="ask",
        description="Put one decision to a human reviewer. Returns at once, usually as pending: the answer "
        "can take hours, so do other work and call `check` later. The same key with the same content "
        "costs nothing and returns the current status.",
        input_schema=question(),
        annotations=_WRITES,
    ),
    types.Tool(
        name="check",
        description="Get a question's status, with the decision if there is one. Returns at once.",
        input_schema=_EARLIER,
        annotations=_READS,
    ),
    types.Tool(
        name="withdraw",
        description="Take back a question that no longer matters. A decision that came first stands.",
        input_schema=_EARLIER,
        annotations=_WRITES,
    ),
    types.Tool(
        name="budget",
        description="Get the number of questions that this task has left. null means no limit.",
        input_schema={"type": "object", "properties": {}},
        annotations=_READS,
    ),
    types.Tool(
        name="precedents",
        description="Read what reviewers decided recently, overrides first, with their reasons and edits. "
        "It costs no budget, so call it before you ask or recommend. Every filter that you give must match.",
        input_schema={
            "type": "object",
            "properties": {
                "category": {"type": "string", "description": "Only decisions of this category"},
                "tool": {"type": "string", "description": "Only decisions on calls of this tool"},
                "this_task": {"type": "boolean", "description": "Only decisions of your own task"},
                "limit": {"type": "integer", "minimum": 1, "maximum": HIGHEST_LIMIT, "default": USUAL_LIMIT},
            },
        },
        annotations=_READS,
    ),
]


Reply = dict[str, Any]

_UNKNOWN, _ERROR = "unknown", "error"


class Tools:
    """The MCP server's tools. They keep nothing in the process, so a restarted server carries on."""

    def __init__(self, client: AsyncClient, asker: Asker) -> None:
        self._client, self._asker = client, asker
        self._operations = operations_of(client)

    async def call(self, tool: str, arguments: dict[str, Any]) -> Reply:
        try:
            match tool:
                case "ask":
                    return _tell(
                        await self._operations.run_async(self._asker.ask(self._operations, arguments))
                    )
                case "check" | "withdraw":
                    return await self._look_up(arguments.get("key"), withdraw=tool == "withdraw")
                case "budget":
                    if (policy := await self._policy()) is None:
                        raise Unreachable("The service didn't report the budget.")
                    return {
                        "budget_remaining": policy.budget_remaining,
                        "next": prompt.describe_policy(policy),
                    }
                case "precedents":
                    return await self._precedents(arguments)
        except AsklaterError as error:
            return {
                "status": _ERROR,
                "next": f"{error} Take nothing as approved. Repeating the call is safe.",
            }
        names = ", ".join(known.name for known in TOOLS)
        return {"status": _ERROR, "next": f"There is no tool {quote(tool)}. Use one of {names}."}

    async def listed(self) -> list[types.Tool]:
        """List the tools, with the operator's categories and the next digest unless the service is down."""
        with suppress(AsklaterError):
            return [
                TOOLS[0].model_copy(update={"input_schema": question(await self._policy())}),
                *TOOLS[1:],
            ]
        return TOOLS

    async def _policy(self) -> Status | None:
        asker = self._asker
        return await self._operations.run_async(
            self._operations.policy(asker.task_id, asker.run_id, asker.raised_by)
        )

    async def _precedents(self, arguments: dict[str, Any]) -> Reply:
        query = {name: value for name, value in arguments.items() if value not in (None, "")}
        this_task = query.pop("this_task", False)
        problems = [
            Problem(field=name, message="isn't an argument; use category, tool, this_task or limit")
            for name in sorted(query.keys() - {"category", "tool", "limit"})
        ]
        if not isinstance(this_task, bool):
            problems.append(Problem(field="this_task", message="must be true or false, without quotes"))
        if problems := problems or encode(PrecedentQuery, query, "precedents")[1].errors:
            return _tell(invalid(problems))
        found = await self._client.precedents(task_id=self._asker.task_id if this_task else None, **query)
        return {"precedents": found.text, "next": "Let these guide your choice. Take nothing as approved."}

    async def _look_up(self, key: Any, withdraw: bool) -> Reply:
        if problems := check_key(key):
            return _tell(invalid(problems))
        packet_id = self._asker.packet_id(self._operations, key)
        status = await self._client.status(packet_id)
        if status is None or status.task_id != self._asker.task_id:
            advice = "Check the key, or send the same question again with `ask`, which costs nothing extra."
            return {"status": _UNKNOWN, "next": f"This task has no status under {quote(key)}. {advice}"}
        if withdraw and status.status == State.PENDING:
            status = await self._client.withdraw(packet_id)
        return _tell(status)


async def serve(asker: Asker) -> None:
    """Answer on stdin and stdout until stdin closes."""
    async with AsyncClient() as client:
        tools = Tools(client, asker)

        async def list_tools(context: object, params: object) -> types.ListToolsResult:
            return types.ListToolsResult(tools=await tools.listed())

        async def call_tool(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
            reply = await tools.call(params.name, params.arguments or {})
            return types.CallToolResult(
                content=[types.TextContent(type="text", text=json.dumps(reply, ensure_ascii=False))],
                structured_content=reply,
                is_error=reply.get("status") in (State.INVALID, _UNKNOWN, _ERROR),
            )

        # The low-level server leaves arguments unchecked, so the model gets our errors, all at once.
        server: Server[Any] = Server(
            "asklater",
            version=version("asklater"),
            instructions=INSTRUCTIONS,
            on_list_tools=list_tools,
            on_call_tool=call_tool,
        )
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())


def _tell(status: Status) -> Reply:
    reply = status.model_dump(mode="json", exclude_unset=True, exclude={"revision", "resume", "pipeline"})
    return reply | {"next": next_step(status, "call `check` later, and not in a loop")}
