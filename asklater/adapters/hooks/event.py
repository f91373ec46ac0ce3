"""The tool call that a host is about to make."""

import json
import os
from dataclasses import dataclass
from typing import Any, BinaryIO

from asklater.adapters.hooks.hosts import HOSTS, Host, Json
from asklater.domain.errors import AsklaterError

LARGEST_EVENT = 16 * 2**20


@dataclass(frozen=True)
class Event:
    tool: str
    arguments: Json
    folder: str
    session: str | None
    host: Host
    subagent: str | None = None


def read_event(stream: BinaryIO, host: Host) -> Event:
    if len(raw := stream.read(LARGEST_EVENT + 1)) > LARGEST_EVENT:
        raise AsklaterError(f"The event is over {LARGEST_EVENT // 2**20} MB. Make a smaller call.")
    sent = _object(raw, "Standard input")
    if "cursor_version" in sent:  # it also runs the hooks that were installed for Claude Code
        host = HOSTS["cursor"]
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
        _first_text(sent.get("conversation_id"), sent.get("session_id")),
        host,
        _first_text(sent.get("agent_id")),
    )


def _object(given: Any, name: str) -> Json:
    """As bytes, JSON may have a BOM or be UTF-16. Cursor sends an MCP tool's arguments as text."""
    try:
        value = json.loads(given) if isinstance(given, bytes | str) else given
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise AsklaterError(f"{name} isn't a JSON object.")
    return value


def _first_text(*values: Any) -> str | None:
    return next((value for value in values if isinstance(value, str) and value.strip()), None)
