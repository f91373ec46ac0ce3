"""How each coding agent speaks to its hooks, and the event that it sends."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO, ClassVar

from asklater.domain.errors import AsklaterError

Json = dict[str, Any]


class Host(ABC):
    event = "PreToolUse"
    ends: Sequence[str] = ("SessionEnd",)  # the events after which the task is over, the usual one first
    resume: Sequence[str]  # the command that goes on with a session, given its id and a prompt
    limit = 600  # seconds, after which the host stops waiting and runs the tool
    matcher: str  # the tools that run commands or change files
    # By tool, the argument that only describes the call. In any other tool, such a name may be the payload.
    labels: ClassVar[Mapping[str, str]] = {}
    # By tool, the arguments that say only how patient the host is. A model changes them when it tries again.
    patience: ClassVar[Mapping[str, Collection[str]]] = {}
    # The tools whose folder the event may not tell, as the call can choose another.
    roaming: Collection[str] = ()

    @abstractmethod
    def allow(self, arguments: Json, notice: str) -> Json: ...

    @abstractmethod
    def deny(self, reason: str) -> Json: ...

    def let_pass(self) -> Json | None:
        """Return the reply that leaves the call to the host's own permissions."""
        return None

    def takes_edit(self, tool: str, given: Json, edited: Json) -> bool:
        """Whether the host, handed `edited`, is known to run just that."""
        return True

    def settings(self, command: str) -> Json:
        hook = {"type": "command", "command": _blocking(command), "timeout": self.limit}
        at_the_end = [{"hooks": [{"type": "command", "command": command}]}]
        return {"hooks": {self.event: [{"matcher": self.matcher, "hooks": [hook]}], self.ends[0]: at_the_end}}


def _blocking(command: str) -> str:
    """Have the shell cover what no program can: being uninstalled, or killed outright."""
    return f"{command} || exit 2"


class ClaudeCode(Host):
    ends: Sequence[str] = ("SessionEnd", "Stop")
    resume: Sequence[str] = ("claude", "-p", "--resume")
    matcher = "Bash|PowerShell|Monitor|Edit|MultiEdit|Write|NotebookEdit"
    labels: ClassVar = dict.fromkeys(("Bash", "PowerShell", "Monitor"), "description")
    patience: ClassVar = dict.fromkeys(("Bash", "PowerShell", "Monitor"), ("timeout", "timeout_ms"))

    def allow(self, arguments: Json, notice: str) -> Json:
        # Always with the input, since Codex takes an `allow` without it for a fault.
        told = {"additionalContext": notice} if notice else {}
        return self._reply(permissionDecision="allow", updatedInput=arguments, **told)

    def deny(self, reason: str) -> Json:
        return self._reply(permissionDecision="deny", permissionDecisionReason=reason)

    def _reply(self, **fields: Any) -> Json:
        return {"hookSpecificOutput": {"hookEventName": self.event, **fields}}


class Codex(ClaudeCode):
    ends = ("Stop", "SessionEnd")
    resume = ("codex", "exec", "resume")
    matcher = "Bash|apply_patch"
    roaming = ("Bash",)


class _WhenItWouldPrompt(ClaudeCode):
    """The event that comes only for a call about which the host would prompt its user."""

    event = "PermissionRequest"

    def allow(self, arguments: Json, notice: str) -> Json:
        # Codex takes any `updatedInput` here for a fault, so it is sent only after an edit.
        return self._reply(decision={"behavior": "allow"} | ({"updatedInput": arguments} if notice else {}))

    def deny(self, reason: str) -> Json:
        return self._reply(decision={"behavior": "deny", "message": reason})

    def let_pass(self) -> Json:
        return self.allow({}, "")  # silence would show the prompt


class _WhenCodexWouldPrompt(_WhenItWouldPrompt, Codex):
    def takes_edit(self, tool: str, given: Json, edited: Json) -> bool:
        return False


class Gemini(Host):
    event = "BeforeTool"
    ends = ("SessionEnd", "AfterAgent")
    resume = ("gemini", "--resume")
    limit = 60
    matcher = "^(run_shell_command|write_file|replace)$"
    labels: ClassVar = {"run_shell_command": "description", "replace": "instruction"}
    patience: ClassVar = {"*": ("wait_for_previous",)}

    def allow(self, arguments: Json, notice: str) -> Json:
        output = {"hookEventName": self.event, "tool_input": arguments}
        return {"decision": "allow", "hookSpecificOutput": output} | (
            {"systemMessage": notice} if notice else {}
        )

    def deny(self, reason: str) -> Json:
        return {"decision": "deny", "reason": reason}

    def takes_edit(self, tool: str, given: Json, edited: Json) -> bool:
        """Whether the edit keeps every argument. Gemini merges the two, which would restore a removed one."""
        return given.keys() <= edited.keys()

    def settings(self, command: str) -> Json:
        settings = super().settings(command)
        settings["hooks"][self.event][0]["hooks"][0]["timeout"] *= 1000
        return settings


class Cursor(Host):
    event = "preToolUse"
    ends = ("sessionEnd", "stop")
    resume = ("cursor-agent", "-p", "--resume")
    limit = 60
    matcher = "Shell|Write|Delete"
    labels: ClassVar = {"Shell": "description"}
    patience: ClassVar = {"Shell": ("timeout",)}

    def allow(self, arguments: Json, notice: str) -> Json:
        told = {"agent_message": notice} if notice else {}
        return {"permission": "allow", "updated_input": arguments} | told

    def deny(self, reason: str) -> Json:
        return {"permission": "deny", "agent_message": reason, "user_message": reason}

    def takes_edit(self, tool: str, given: Json, edited: Json) -> bool:
        """Whether this is a Shell edit that keeps every argument, which is Cursor's documented case.

        No test runs Cursor, so nothing else is trusted.
        """
        return tool == "Shell" and given.keys() <= edited.keys()

    def settings(self, command: str) -> Json:
        hook = {
            "command": _blocking(command),
            "matcher": self.matcher,
            "timeout": self.limit,
            "failClosed": True,
        }
        return {"version": 1, "hooks": {self.event: [hook], self.ends[0]: [{"command": command}]}}


HOSTS: dict[str, Host] = {
    "claude-code": ClaudeCode(),
    "codex": Codex(),
    "gemini": Gemini(),
    "cursor": Cursor(),
}


WHEN_PROMPTING: dict[str, Host] = {"claude-code": _WhenItWouldPrompt(), "codex": _WhenCodexWouldPrompt()}

LARGEST_EVENT = 16 * 2**20


@dataclass(frozen=True)
class Event:
    tool: str
    arguments: Json
    folder: str
    session: str | None
    host: Host
    subagent: str | None = None
    transcript: str | None = None

    def essence(self, arguments: Json) -> Json:
        """Return the arguments without those that only describe the call, or say how long to wait."""
        host = self.host
        incidental = {
            host.labels.get(self.tool),
            *host.patience.get(self.tool, ()),
            *host.patience.get("*", ()),
        }
        return {name: value for name, value in arguments.items() if name not in incidental}

    @property
    def what(self) -> list[Any]:
        """What tells this call from its task's other calls of the tool."""
        return [self.folder, self.essence(self.arguments), *filter(None, [self.subagent])]


@dataclass(frozen=True)
class End:
    """The end of a session, or of its agent's turn."""

    session: str | None
    host: Host


def read_event(stream: BinaryIO, host: Host) -> Event | End:
    if len(raw := stream.read(LARGEST_EVENT + 1)) > LARGEST_EVENT:
        raise AsklaterError(f"The event is over {LARGEST_EVENT // 2**20} MB. Make a smaller call.")
    sent = _object(raw, "Standard input")
    if "cursor_version" in sent:  # it also runs the hooks that were installed for Claude Code
        host = HOSTS["cursor"]
    elif sent.get("hook_event_name") == _WhenItWouldPrompt.event:
        host = next((each for name, each in WHEN_PROMPTING.items() if HOSTS[name] is host), host)
    session = _first_text(sent.get("conversation_id"), sent.get("session_id"))
    if sent.get("hook_event_name") in host.ends:
        return End(session, host)
    # One host would take another's reply for no objection.
    if (name := sent.get("hook_event_name", host.event)) != host.event:
        raise AsklaterError(f"The event is {name!r}, not {host.event}. Check --for, and the host's settings.")
    if not (tool := _first_text(sent.get("tool_name"))):
        raise AsklaterError("The event has no tool_name.")
    roots = sent.get("workspace_roots")
    return Event(
        tool,
        _object(sent.get("tool_input"), "The event's tool_input"),
        _first_text(sent.get("cwd"), *(roots if isinstance(roots, list) else [])) or os.getcwd(),
        session,
        host,
        _first_text(sent.get("agent_id")),
        _first_text(sent.get("transcript_path")),
    )


def name_of(host: Host) -> str:
    return next(name for hosts in (HOSTS, WHEN_PROMPTING) for name, each in hosts.items() if each is host)


def _object(given: Any, name: str) -> Json:
    """Read a JSON object from a value, text or bytes. Cursor sends an MCP tool's arguments as text."""
    try:
        value = json.loads(given) if isinstance(given, bytes | str) else given
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise AsklaterError(f"{name} isn't a JSON object.")
    return value


def _first_text(*values: Any) -> str | None:
    return next((value for value in values if isinstance(value, str) and value.strip()), None)
