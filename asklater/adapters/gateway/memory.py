"""What the gateway can tell a reviewer of why a call is made: earlier results, and the model's reason."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from asklater.adapters.gateway import messages
from asklater.adapters.gateway.messages import Json
from asklater.client.background import LONGEST_RESULT, Said, text_of
from asklater.domain.packet import AGENT, TOOL

REASON = "asklater_reason"
_ASKING = {
    "type": "string",
    "description": "A person reviews this call, and can't see the conversation. Tell them what the user "
    "asked for, in the user's words, and why this call is right. The tool doesn't get this.",
}
_MOST_RESULTS, _MOST_KEPT, _MOST_EXPECTED = 200, 2_000_000, 1000


class Memory:
    """The latest results on one connection. `is_allowed` says which tools run without a question."""

    def __init__(self, is_allowed: Callable[[str], bool]) -> None:
        self._is_allowed = is_allowed
        self._expected: dict[str | int | None, Json] = {}
        self._results: deque[Said] = deque(maxlen=_MOST_RESULTS)

    def expect(self, request: Json) -> None:
        """Note a client's request whose reply has a result to keep, or tools to add the reason to."""
        if request.get("method") in (messages.CALL, "tools/list"):
            if len(self._expected) >= _MOST_EXPECTED:  # a server needn't answer what was cancelled
                self._expected.clear()
            self._expected[messages.id_of(request)] = request

    def passing(self, line: bytes) -> bytes:
        """Read a server's line on its way to the client, and return what the client gets."""
        with suppress(ValueError, RecursionError):
            reply = messages.loads(line) if self._expected else None
            if not isinstance(reply, dict) or "method" in reply:
                return line
            match self._expected.pop(messages.id_of(reply), None), reply:
                case {"method": messages.CALL, "params": params}, _:
                    self.keep(params["name"], params.get("arguments"), reply)
                case {"method": "tools/list"}, {"result": {"tools": list(tools)}}:
                    return messages.as_line(reply) if sum(map(self._ask_for_a_reason, tools)) else line
        return line

    def keep(self, tool: str, arguments: Any, reply: Json) -> None:
        if not isinstance(result := reply.get("result"), dict):
            return
        text = text_of(result.get("content") or result.get("structuredContent") or "")
        if 0 < len(text) <= LONGEST_RESULT:
            self._results.append(
                Said(TOOL, text, tool, arguments if len(shown := str(arguments)) < 5000 else shown[:5000])
            )
        while sum(len(each.text) for each in self._results.copy()) > _MOST_KEPT:
            self._results.popleft()

    def conversation(self, reason: Any) -> list[Said]:
        return [
            *self._results.copy(),
            *([Said(AGENT, reason)] if isinstance(reason, str) and reason.strip() else []),
        ]

    def _ask_for_a_reason(self, tool: Any) -> bool:
        match tool:
            case {"name": str(name), "inputSchema": dict(schema)} if not self._is_allowed(name):
                if isinstance(properties := schema.setdefault("properties", {}), dict):
                    properties[REASON] = _ASKING
                    return True
        return False
