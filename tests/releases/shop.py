"""An agent that was written against the first release, and the config that it ran under."""

from asklater import branch, guard

CONFIG = {
    "escalation_policy": {"budget": {"per_task": 5}, "approval_lifetime": "P7D"},
    "tools": {"edit_file": {"reversible": True}},
    "routes": [{"tool": "grant", "approvals": 2}],
}
refunds = []


@guard()
def refund(order: str, cents: int):
    refunds.append((order, cents))


def handle_ticket(client):
    with branch(client, task_id="T-9", pipeline="shop", resume={"ticket": 9}):
        refund("A-17", 1250)
