"""Calls as a coding agent makes them, and what rules say of them without a service."""

from asklater.client.call import Call
from asklater.domain.config import Config
from asklater.domain.rules.model import Rule
from asklater.runtime.tryout import Tryout
from tests.support.rig import SLACK

PROJECT = "/srv/shop"
CODING = {"use": "coding"}


def tried(call, *rules, allowances=(), tool="Bash", folder=PROJECT):
    """`call` is a command, or a tool's parameters."""
    config = Config.model_validate({"slack": SLACK, "rules": list(rules or [CODING])})
    params = {"command": call} if isinstance(call, str) else call
    return Tryout(config).of(
        {"tool": tool, "params": params, "folder": folder}, [Rule(**r) for r in allowances]
    )


def gated(id, call, tool="Bash", task="T-1", agent="coder", **fields):
    """The packet that a gate sends."""
    params = {"command": call} if isinstance(call, str) else call
    asker = {"task_id": task, "raised_by": agent} | fields
    return Call(tool, params, asker, place={"folder": PROJECT}).packet(id)
