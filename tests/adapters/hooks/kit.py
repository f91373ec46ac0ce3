"""Events as hosts send them, and the hook without a process."""

import io
import json

from asklater.adapters.hooks.hook import review
from asklater.adapters.hooks.hosts import HOSTS, read_event


def event(tool, arguments, **changes):
    sent = {"session_id": "s-1", "cwd": "/srv/shop", "tool_name": tool, "tool_input": arguments}
    return json.dumps(sent | changes).encode()


def hook(host, raw, task="T-1"):
    sent = read_event(io.BytesIO(raw), HOSTS[host])
    return review(sent, {"task_id": task, "raised_by": host}, 0)


def verdict(host, reply):
    """`(allow or deny, the arguments that would run, the words)`, from each host's own fields."""
    output = reply.get("hookSpecificOutput", {})
    if host == "gemini":
        return reply["decision"], output.get("tool_input"), reply.get("reason", "")
    if host == "cursor":
        return reply["permission"], reply.get("updated_input"), reply.get("agent_message", "")
    assert output["hookEventName"] == "PreToolUse"
    said = output.get("permissionDecisionReason") or output.get("additionalContext", "")
    return output["permissionDecision"], output.get("updatedInput"), said
