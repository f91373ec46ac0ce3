"""A tool with which a model asks a reviewer, for a loop on the Anthropic or OpenAI SDK. It needs no extra."""

from collections.abc import Mapping
from typing import Any, Literal

from asklater.client import prompt
from asklater.client.asking import Asker, in_words, question, strict
from asklater.client.clients import AsyncClient, Client, operations_of
from asklater.client.steps import Steps
from asklater.domain.status import Status

__all__ = ["AskTool", "AsyncAskTool", "in_words"]

Format = Literal["anthropic", "openai", "openai-chat"]

_DESCRIPTION = (
    "Put one decision to a human reviewer. Returns at once, usually as undecided: the answer can take hours, "
    "so do other work or end your turn. The same key with the same content costs nothing, and returns the "
    "decision if there is one."
)


class _Tool:
    name = "ask_reviewer"

    def __init__(
        self,
        client: Client | AsyncClient,
        task_id: str,
        *,
        raised_by: str = "agent",
        run_id: str | None = None,
        pipeline: str | None = None,
        resume: Any = None,
    ) -> None:
        self._operations = operations_of(client)
        self._asker = Asker(task_id, raised_by, run_id, pipeline, resume, namespace="ask")

    def _policy(self) -> Steps[Status | None]:
        return self._operations.policy(self._asker.task_id, self._asker.run_id, self._asker.raised_by)

    def _definition(self, format: Format) -> Steps[dict[str, Any]]:
        common = {"name": self.name, "description": _DESCRIPTION, "strict": True}
        arguments = strict(question((yield from self._policy())))
        formats: dict[str, dict[str, Any]] = {
            "anthropic": common | {"input_schema": arguments},
            "openai": common | {"type": "function", "parameters": arguments},
            "openai-chat": {"type": "function", "function": common | {"parameters": arguments}},
        }
        if format not in formats:
            raise ValueError(f"format must be one of {', '.join(formats)}, not {format!r}.")
        return formats[format]

    def _prompt(self) -> Steps[str]:
        return prompt.advice(prompt.describe_policy((yield from self._policy())))


class AskTool(_Tool):
    """The ask tool for one task. Its fields are fixed, so the model can't pick another task or budget."""

    def definition(self, format: Format) -> dict[str, Any]:
        """Return the entry for `tools`. "openai" is the Responses API, "openai-chat" Chat Completions."""
        return self._operations.run(self._definition(format))

    def prompt(self) -> str:
        """Return system prompt text: the budget, the categories, the next digest and how to ask well."""
        return self._operations.run(self._prompt())

    def ask(self, arguments: Mapping[str, Any] | str) -> Status:
        """Send the model's arguments, parsed or as JSON. Give the model `in_words` of the result."""
        return self._operations.run(self._asker.ask(self._operations, arguments))


class AsyncAskTool(_Tool):
    """`AskTool` for asyncio."""

    async def definition(self, format: Format) -> dict[str, Any]:
        return await self._operations.run_async(self._definition(format))

    async def prompt(self) -> str:
        return await self._operations.run_async(self._prompt())

    async def ask(self, arguments: Mapping[str, Any] | str) -> Status:
        return await self._operations.run_async(self._asker.ask(self._operations, arguments))
