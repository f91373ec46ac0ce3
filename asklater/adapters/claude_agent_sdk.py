"""Park a Claude Agent SDK session on a deferred tool call, and resume it in any process."""

import asyncio
import json
import warnings
from collections.abc import AsyncIterator, Collection
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any, Unpack

from claude_agent_sdk import (
    AssistantMessage,
    CanUseToolShadowedWarning,
    ClaudeAgentOptions,
    HookMatcher,
    Message,
    PermissionResult,
    PermissionResultAllow,
    PermissionResultDeny,
    ResultMessage,
    TextBlock,
    ToolPermissionContext,
    ToolResultBlock,
    UserMessage,
    query,
)

from asklater.adapters.runs import BaseRuns, Settings
from asklater.adapters.runs.store import Interruption, Request
from asklater.adapters.runs.stretch import Stretch
from asklater.client.call import ALREADY_RAN
from asklater.client.clients import AsyncClient, Client
from asklater.client.errors import ActionFailed, NotPerformed
from asklater.client.gate import Ran
from asklater.domain.errors import AsklaterError, SetupError

__all__ = ["Runs"]

_NOT_IN_A_SUBAGENT = (
    "Nothing has run: this call needs a reviewer's approval, which only the main agent can wait for. "
    "Don't work around it. Report the call, so that the main agent makes it."
)


class Runs(BaseRuns[ResultMessage]):
    """Runs a session until it finishes or parks on a tool in `review`, whose names may be globs.

    `options(name)` gives fields that replace the agent's for one run.
    """

    def __init__(
        self,
        agent: ClaudeAgentOptions,
        client: Client | AsyncClient,
        *,
        review: Collection[str],
        **settings: Unpack[Settings],
    ) -> None:
        super().__init__(client, "claude", **settings)
        self._agent, self._review = agent, [review] if isinstance(review, str) else list(review)
        if agent.can_use_tool is None:
            # It would be about our callback, which a hook's "ask" reaches whatever the rules allow.
            warnings.filterwarnings("ignore", category=CanUseToolShadowedWarning)

    async def _advance(self, stretch: Stretch) -> ResultMessage | Interruption:
        agent = replace(self._agent, **stretch.options)
        if agent.resume or agent.continue_conversation or agent.session_store:
            raise SetupError(
                "Each run is a new session, kept in `store`. "
                "Leave out `resume`, `continue_conversation` and `session_store`."
            )
        return await _Session(agent, self._review, stretch).run()


class _Transcripts:
    """A session store for one stretch, so that repeating it starts from the same pause."""

    def __init__(self, saved: dict[str, list[Any]]) -> None:
        self.entries = {subpath: list(entries) for subpath, entries in saved.items()}

    async def append(self, key: Any, entries: list[Any]) -> None:
        self.entries.setdefault(key.get("subpath", ""), []).extend(entries)

    async def load(self, key: Any) -> list[Any] | None:
        return self.entries.get(key.get("subpath", ""))

    async def list_subkeys(self, key: Any) -> list[str]:
        return [subpath for subpath in self.entries if subpath]


class _RunByTheCli:
    """An approved call. The CLI runs it, so its lease lasts from one hook to another."""

    def __init__(self, stretch: Stretch, call_id: str, params: dict[str, Any]) -> None:
        self.granted: asyncio.Future[dict[str, Any]] = asyncio.Future()
        self.outcome: asyncio.Future[Any] = asyncio.Future()
        self.performing: asyncio.Task[Ran] = asyncio.create_task(
            stretch.perform(call_id, self._hand_over, params=params)
        )

    async def _hand_over(self, params: dict[str, Any]) -> Any:
        self.granted.set_result(params)
        return await self.outcome


class _Session:
    def __init__(self, agent: ClaudeAgentOptions, review: list[str], stretch: Stretch) -> None:
        self._agent, self._review, self._stretch = agent, review, stretch
        self._handed_over: dict[str, _RunByTheCli] = {}
        self._said: list[str] = []
        self._folder = ""

    async def run(self) -> ResultMessage | Interruption:
        saved, result = self._stretch.state, None
        transcripts = _Transcripts(saved["transcripts"] if saved else {})
        try:
            prompt = _no_prompt() if saved else self._stretch.input
            async for message in query(prompt=prompt, options=self._options(transcripts)):
                self._observe(message)
                # A background task can end in a later result, while the call is still deferred.
                if isinstance(message, ResultMessage) and not (result and result.deferred_tool_use):
                    result = message
        finally:
            for each in self._handed_over.values():
                if not each.outcome.done():
                    each.performing.cancel()
            await asyncio.gather(
                *(call.performing for call in self._handed_over.values()), return_exceptions=True
            )
        if result is None:
            raise AsklaterError("Claude Code ended without a result.")
        if (call := result.deferred_tool_use) is None:
            return result
        request = Request(call.id, call.name, call.input, None, f"In {self._folder}", "\n".join(self._said))
        state = {"session_id": result.session_id, "transcripts": transcripts.entries}
        return Interruption(state, [request], transcripts.entries.get(""))

    def _options(self, transcripts: Any) -> ClaudeAgentOptions:
        hooks = dict(self._agent.hooks or {})
        # Otherwise a hook that fails lets the tool run.
        before = HookMatcher(hooks=[self._before], on_failure="block")
        hooks["PreToolUse"] = [*hooks.get("PreToolUse", []), before]
        if (saved := self._stretch.state) is None:
            return replace(self._agent, hooks=hooks, session_store=transcripts)
        for event in ("PostToolUse", "PostToolUseFailure"):
            hooks[event] = [*hooks.get(event, []), HookMatcher(hooks=[self._after])]
        return replace(
            self._agent,
            hooks=hooks,
            session_store=transcripts,
            can_use_tool=self._last_word,
            resume=saved["session_id"],
            session_id=None,
        )

    async def _before(self, event: Any, call_id: str | None, context: Any) -> Any:
        if call_id in self._stretch.refusals:
            return _decision("deny", permissionDecisionReason=self._stretch.refusals.pop(call_id))
        if call_id in self._stretch.approvals and call_id not in self._handed_over:
            return await self._hand_over(call_id, event["tool_input"])
        if not any(fnmatchcase(event["tool_name"], pattern) for pattern in self._review):
            return {}
        if event.get("agent_id"):
            return _decision("deny", permissionDecisionReason=_NOT_IN_A_SUBAGENT)
        self._folder = event["cwd"]
        return _decision("defer")

    async def _hand_over(self, call_id: str, params: dict[str, Any]) -> Any:
        call = self._handed_over[call_id] = _RunByTheCli(self._stretch, call_id, params)
        either: list[asyncio.Future[Any]] = [call.granted, call.performing]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if call.granted.done():
            # "allow" would let another hook change the input. "ask" outranks it, and leads to `_last_word`.
            return _decision("ask", updatedInput=call.granted.result())
        if isinstance(error := call.performing.exception(), NotPerformed):
            return _decision("deny", permissionDecisionReason=str(error))
        if error:
            return _decision("defer")
        # A hook can't stand in for a tool, so a replay's result comes as a refusal.
        ran = call.performing.result()
        kept = "" if ran.effect.result is None else f"Its result: {json.dumps(ran.effect.result)}"
        told = " ".join(filter(None, [ALREADY_RAN, ran.notice, kept]))
        return _decision("deny", permissionDecisionReason=told)

    async def _last_word(
        self, tool: str, input: dict[str, Any], context: ToolPermissionContext
    ) -> PermissionResult:
        if call := self._running(context.tool_use_id):
            return PermissionResultAllow(updated_input=call.granted.result())
        if self._agent.can_use_tool:
            return await self._agent.can_use_tool(tool, input, context)
        return PermissionResultDeny(message=f"You don't have permission to use {tool}.")

    async def _after(self, event: Any, call_id: str | None, context: Any) -> Any:
        """Record a tool's outcome, even an error: a failing command has run, and is an everyday result."""
        if call := self._running(call_id):
            call.outcome.set_result(event.get("tool_response", event.get("error")))
            with suppress(Exception):  # the stretch has it
                if notice := (await call.performing).notice:
                    output = {"hookEventName": event["hook_event_name"], "additionalContext": notice}
                    return {"hookSpecificOutput": output}
            if self._stretch.halt:
                return {"continue_": False}
        return {}

    def _observe(self, message: Message) -> None:
        if not isinstance(message, AssistantMessage | UserMessage) or message.parent_tool_use_id:
            return
        for block in message.content:
            if isinstance(block, TextBlock) and isinstance(message, AssistantMessage):
                self._said.append(block.text)
            elif isinstance(block, ToolResultBlock) and (call := self._running(block.tool_use_id)):
                # No hook came after it, so a rule or another hook stopped it.
                call.outcome.set_exception(ActionFailed(str(block.content)))

    def _running(self, call_id: str | None) -> _RunByTheCli | None:
        call = self._handed_over.get(call_id or "")
        return call if call and call.granted.done() and not call.outcome.done() else None


def _decision(decision: str, **more: Any) -> Any:
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": decision, **more}}


async def _no_prompt() -> AsyncIterator[dict[str, Any]]:
    """Yield no messages, since a resumed session makes its deferred call again by itself."""
    nothing: list[dict[str, Any]] = []
    for message in nothing:
        yield message
