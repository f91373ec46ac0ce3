"""An agent as earlier releases ran it, and its config."""

import json
import os
import subprocess
import sys

from asklater import branch, guard

CONFIG = {
    "escalation_policy": {"budget": {"per_task": 5}, "approval_lifetime": "P7D"},
    "tools": {"edit_file": {"reversible": True}},
    "routes": [{"tool": "grant", "approvals": 2}],
}
HOOKED = [
    ("Bash", {"command": "make deploy", "timeout": 60000}),
    ("Write", {"file_path": "/srv/shop/notes.txt", "content": "Hello"}),
]
refunds = []


@guard()
def refund(order: str, cents: int):
    refunds.append((order, cents))


def handle_ticket(client):
    with branch(client, task_id="T-9", pipeline="shop", resume={"ticket": 9}):
        refund("A-17", 1250)


def through_the_hook(redis_url, tool, arguments):
    event = {"session_id": "s-1", "cwd": "/srv/shop", "tool_name": tool, "tool_input": arguments}
    command = [sys.executable, "-m", "asklater", "hook", "--for", "claude-code"]
    environment = os.environ | {"ASKLATER_REDIS_URL": redis_url}
    said = subprocess.run(command, input=json.dumps(event), env=environment, capture_output=True, text=True)
    return json.loads(said.stdout)["hookSpecificOutput"]["permissionDecision"]
