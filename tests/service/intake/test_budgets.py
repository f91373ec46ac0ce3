import json
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from asklater.service.intake.batches import Incoming, take_in
from tests.support.packets import packet
from tests.support.rig import pick


def fates(receipts):
    return [(r.get("source", "pending"), r["budget_remaining"]) for r in receipts]


def test_all_agents_of_a_task_share_its_budget(each_database):
    asked = [packet(agent, raised_by=agent) for agent in ("planner", "coder", "reviewer")]
    receipts = each_database.send_all([*asked, packet("other", task_id="T-2")])
    assert fates(receipts) == [("pending", 1), ("pending", 0), ("over_budget", 0), ("pending", 1)]


def test_a_run_limits_its_tasks_together(each_database):
    rig = each_database
    rig.restart(escalation_policy={"budget": {"per_run": 3}})
    receipts = [rig.send(packet(f"p-{n}", task_id=f"T-{n}", run_id="R")) for n in range(4)]
    assert fates(receipts) == [("pending", 1), ("pending", 1), ("pending", 0), ("over_budget", 0)]
    assert (rig.budget("T-3", run_id="R"), rig.budget("T-3"), rig.budget("R")) == (0, 2, 2)


def test_the_count_that_an_agent_claims_is_ignored(rig):
    assert rig.send(packet(budget_remaining_after=99))["budget_remaining"] == 1


def test_unlimited_mode(rig):
    rig.restart(escalation_policy={"budget": "unlimited"})
    receipts = rig.send_all([packet(f"p-{n}", run_id="R") for n in range(20)])
    assert set(fates(receipts)) == {("pending", None)}
    assert rig.budget() is None


@pytest.mark.parametrize(
    ("changes", "shown", "left"), [({}, False, 2), ({}, True, 1), ({"reversible": False}, False, 2)]
)
def test_a_withdrawal_refunds_only_what_was_spent_and_never_shown(each_database, changes, shown, left):
    rig = each_database
    rig.restart(escalation_policy={"budget": {"per_run": 2}})
    rig.send(packet(run_id="R", **changes))
    if shown:
        rig.show()
    receipts = rig.send_all([{"id": "p-1"}] * 2, "withdraw")
    assert {pick(r, "outcome", "budget_remaining") for r in receipts} == {("withdrawn", left)}
    assert (rig.budget(), rig.budget("T-2", run_id="R")) == (left, left)


def test_processes_that_take_in_at_once_never_overspend(database_url, redis_url, start_rig):
    policy = {"budget": {"per_task": 3, "per_run": 5}}
    processes = [start_rig(database_url, redis_url, escalation_policy=policy) for _ in range(4)]
    together = Barrier(8)

    def ask(n):
        raw = json.dumps(packet(f"p-{n}", task_id=f"T-{n % 2}", run_id="R")).encode()
        together.wait(timeout=30)
        return take_in(processes[n % 4].context, [Incoming("packet", raw)])[0].body

    with ThreadPoolExecutor(8) as pool:
        receipts = list(pool.map(ask, range(24)))
    admitted = [r["task_id"] for r in receipts if r["status"] == "pending"]
    assert sorted(map(admitted.count, ["T-0", "T-1"])) == [2, 3]
    assert sum(r.get("source") == "over_budget" for r in receipts) == 19
