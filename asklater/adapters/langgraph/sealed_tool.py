"""The tool as the middleware after ToolReview gets it: good for one run, with the approved arguments."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from langchain.agents.middleware.types import ToolCallRequest
from langchain_core.tools import BaseTool
from pydantic import BaseModel, ValidationError

from asklater.client.errors import ActionFailed
from asklater.domain.errors import AsklaterError


class Seal:
    """A tool sealed for one approved run. `error` is what it raised, which later middleware may hide."""

    def __init__(self, tool: BaseTool | None, approved: dict[str, Any]) -> None:
        self._tool, self._approved = tool, approved
        self._unused = threading.Lock()
        self.error: Exception | None = None
        self.sealed: Any = None
        if tool:
            self._take(tool, tool.name)

    def around(self, request: ToolCallRequest) -> ToolCallRequest:
        """A request whose every copy has the sealed tool, whichever one later middleware puts in."""
        seal, name = self, request.tool_call["name"]

        class Sealed(ToolCallRequest):
            def __setattr__(self, field: str, value: Any) -> None:
                if field == "tool" and seal.sealed is None and value is not None:
                    seal._take(value, name)
                object.__setattr__(self, field, seal.sealed if field == "tool" else value)

        call: Any = {**request.tool_call, "args": dict(self._approved)}
        return Sealed(call, self.sealed, request.state, request.runtime)

    def _take(self, tool: BaseTool, name: str) -> None:
        """Seal this tool. The graph may not know a tool until some middleware supplies it."""
        if tool.name != name:
            raise ActionFailed(f"later middleware put {tool.name} in the place of {name}")
        self._tool = tool
        self.sealed = tool.model_copy(update={"invoke": self._invoke, "ainvoke": self._ainvoke})

    def _invoke(self, call: dict[str, Any], *more: Any, **options: Any) -> Any:
        with self._only_run() as tool:
            return tool.invoke(self._as_approved(tool, call), *more, **options)

    async def _ainvoke(self, call: dict[str, Any], *more: Any, **options: Any) -> Any:
        with self._only_run() as tool:
            return await tool.ainvoke(self._as_approved(tool, call), *more, **options)

    @contextmanager
    def _only_run(self) -> Iterator[BaseTool]:
        assert self._tool
        if not self._unused.acquire(blocking=False):
            raise self.error or AsklaterError("One approval is one run, and this call has had it.")
        try:
            yield self._tool
        except ValidationError:
            raise  # of its arguments, so it didn't begin
        except Exception as error:
            self.error = error
            raise

    def _as_approved(self, tool: BaseTool, call: dict[str, Any]) -> dict[str, Any]:
        """Return the call with the approved arguments, plus what the graph injects, such as its state."""
        own = (schema_of(tool) or {}).get("properties", {}).keys()
        signature = getattr(tool.args_schema, "model_fields", {}).keys() | tool._injected_args_keys
        injected = {name: value for name, value in call["args"].items() if name in signature - own}
        return call | {"args": self._approved | injected}


def schema_of(tool: object) -> dict[str, Any] | None:
    schema: Any = tool.tool_call_schema if isinstance(tool, BaseTool) else None
    if isinstance(schema, type):
        return dict(schema.model_json_schema() if issubclass(schema, BaseModel) else schema.schema())  # type: ignore[attr-defined]
    return schema and dict(schema)
