"""An MCP server through which a model asks on behalf of one task."""

import json
import re
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from asklater.adapters.mcp_tools import INSTRUCTIONS, KEY_PATTERN, KEY_RULE, RESERVED, TOOLS, next_step
from asklater.client import prompt
from asklater.client.asynchronous import AsyncClient
from asklater.client.encoding import encode
from asklater.domain.errors import AsklaterError
from asklater.domain.packet import Packet
from asklater.domain.precedents import PrecedentQuery
from asklater.domain.status import Problem, State, Status
from asklater.domain.text import fingerprint
from asklater.domain.validation import quote

Reply = dict[str, Any]

_UNKNOWN, _ERROR = "unknown", "error"
_LONGEST_TASK_IN_AN_ID = 100


@dataclass(frozen=True)
class Asker:
    """The packet fields that come from whoever starts the server."""

    task_id: str
    raised_by: str
    run_id: str | None = None
    pipeline: str | None = None

    def packet_id(self, key: str) -> str:
        """A key has no slash, so no key of one task spells an id of another."""
        if len(self.task_id) > _LONGEST_TASK_IN_AN_ID:
            return f"mcp:{fingerprint(self.task_id.encode())}/{key}"
        return f"mcp/{self.task_id}/{key}"


class Tools:
    """The tools. They keep nothing in the process, so a restarted server carries on."""

    def __init__(self, client: AsyncClient, asker: Asker) -> None:
        self._client, self._asker = client, asker

    async def call(self, tool: str, arguments: dict[str, Any]) -> Reply:
        try:
            match tool:
                case "ask":
                    return await self._ask(arguments)
                case "check" | "withdraw":
                    return await self._look_up(arguments.get("key"), withdraw=tool == "withdraw")
                case "budget":
                    left = await self._client.budget(self._asker.task_id, self._asker.run_id)
                    return {"budget_remaining": left, "next": prompt.describe_budget(left)}
                case "precedents":
                    return await self._precedents(arguments)
        except AsklaterError as error:
            return {
                "status": _ERROR,
                "next": f"{error} Take nothing as approved. Repeating the call is safe.",
            }
        names = ", ".join(known.name for known in TOOLS)
        return {"status": _ERROR, "next": f"There is no tool {quote(tool)}. Use one of {names}."}

    async def _ask(self, arguments: dict[str, Any]) -> Reply:
        key = arguments.get("key")
        problems = _check_key(key)
        packet = {name: value for name, value in arguments.items() if name not in {"key", *RESERVED}}
        packet |= {name: value for name, value in vars(self._asker).items() if value is not None}
        packet["id"] = self._asker.packet_id("-" if problems else str(key))
        if not _check_key(follows := packet.get("follows")):
            packet["follows"] = self._asker.packet_id(str(follows))
        problems += [
            Problem(field=name, message="isn't yours to set; remove it")
            for name in RESERVED
            if name in arguments
        ]
        # The model reads the errors here, so an invalid packet needn't wake a resume worker.
        problems += encode(Packet, packet, "packet")[1].errors
        return _tell(_invalid(problems) if problems else await self._client.ask(packet))

    async def _precedents(self, arguments: dict[str, Any]) -> Reply:
        query = {name: value for name, value in arguments.items() if value is not None}
        this_task = query.pop("this_task", False)
        problems = [
            Problem(field=name, message="isn't an argument; use category, tool, this_task or limit")
            for name in sorted(query.keys() - {"category", "tool", "limit"})
        ]
        if not isinstance(this_task, bool):
            problems.append(Problem(field="this_task", message="must be true or false, without quotes"))
        if problems := problems or encode(PrecedentQuery, query, "precedents")[1].errors:
            return _tell(_invalid(problems))
        found = await self._client.precedents(task_id=self._asker.task_id if this_task else None, **query)
        return {"precedents": found.text, "next": "Let these guide your choice. Take nothing as approved."}

    async def _look_up(self, key: Any, withdraw: bool) -> Reply:
        if problems := _check_key(key):
            return _tell(_invalid(problems))
        packet_id = self._asker.packet_id(key)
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
            return types.ListToolsResult(tools=TOOLS)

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


def _check_key(key: object) -> list[Problem]:
    is_sound = isinstance(key, str) and re.fullmatch(KEY_PATTERN, key)
    return [] if is_sound else [Problem(field="key", message=f"must be {KEY_RULE}, such as export-source")]


def _invalid(problems: list[Problem]) -> Status:
    return Status(status=State.INVALID.value, errors=problems)


def _tell(status: Status) -> Reply:
    reply = status.model_dump(mode="json", exclude_unset=True, exclude={"revision", "resume", "pipeline"})
    for problem in reply.get("errors", []):
        if problem["field"] == "id" and status.id:
            problem |= {"field": "key", "message": "already names a different question; use a new key"}
    return reply | {"next": next_step(status)}
