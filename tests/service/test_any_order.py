"""What must hold whatever happens, and in whichever order."""

import shutil
from collections import Counter
from contextlib import closing

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from asklater.storage import tables
from tests.support.packets import packet
from tests.support.rig import TOOLS, Rig, action

PER_TASK, PER_RUN = 2, 3
POLICY = {"budget": {"per_task": PER_TASK, "per_run": PER_RUN}}
CONFIGS = [
    {"escalation_policy": POLICY},
    {"escalation_policy": POLICY | {"must_escalate": [], "timeout_starts": "shown"}},
    {"escalation_policy": POLICY, "tools": TOOLS | {"edit_file": {"reversible": False}}},
]
KINDS = [
    {"action": action("edit_file")},
    {"timeout": "PT10M"},
    {"action": action("send_email"), "timeout": "PT10M"},
    {"urgent": True, "urgent_reason": "The site is down"},
    {"action": action("unlisted"), "category": "naming_and_style"},
]
PACKETS = [packet(f"p-{n}", task_id=f"T-{n % 2}", run_id="R", **KINDS[n % 5]) for n in range(10)]

packets = st.sampled_from(PACKETS)
events = st.one_of(
    st.tuples(st.just("push"), st.lists(packets, min_size=1, max_size=6)),
    st.tuples(st.sampled_from(["withdraw", "show", "click", "click"]), packets),
    st.tuples(st.just("cancel"), st.sampled_from(["T-0", "T-1"])),
    st.tuples(st.sampled_from(["jump", "tick"]), st.sampled_from(["PT1M", "PT10M", "PT1H", "P2D"])),
    st.tuples(st.just("restart"), st.sampled_from(CONFIGS)),
)


def play(rig, event, subject):
    match event:
        case "push":
            rig.send_all(subject)
        case "withdraw":
            rig.enqueue({"id": subject["id"]}, "withdraw")
        case "cancel":
            rig.enqueue({"task_id": subject, "status": "cancelled"}, "task")
        case "restart":
            rig.restart(**subject)
        case "jump" | "tick":
            getattr(rig, event)(subject)
        case _ if rig.record(subject["id"]):
            getattr(rig, event)(subject["id"])


def check_budgets(rig):
    spenders = {row.packet_seq for row in rig.rows(tables.audit) if row.rule == "within budget"}
    spent = Counter(
        account
        for row in rig.rows(tables.packets)
        if row.seq in spenders and (row.outcome != "withdrawn" or row.shown_at)
        for account in (f"task:{row.task_id}", "run:R")
    )
    assert spent == Counter({row.account: row.spent for row in rig.rows(tables.budgets)})
    assert max(spent["task:T-0"], spent["task:T-1"]) <= PER_TASK
    assert spent["run:R"] <= PER_RUN


@settings(max_examples=40, suppress_health_check=list(HealthCheck))
@given(first=st.sampled_from(CONFIGS), order=st.permutations(PACKETS), story=st.lists(events, min_size=8))
def test_no_order_overspends_resolves_twice_or_approves_unasked(tmp_path, redis_url, first, order, story):
    folder = tmp_path / "example"
    shutil.rmtree(folder, ignore_errors=True)
    with closing(Rig(f"sqlite:///{folder}/db", redis_url, **first)) as rig:
        rig.redis.flushall()
        for event in [("push", order[:5]), *story, ("tick", "P10D")]:
            play(rig, *event)
            check_budgets(rig)

        final = {}
        for decision in rig.decisions():
            decision.pop("warnings", None)
            assert final.setdefault(decision["id"], decision) == decision
            if decision.get("approved") and decision["tool"] != "edit_file":
                assert decision["source"] == "human"
                assert ("click", PACKETS[int(decision["id"][2:])]) in story
            if decision["source"] == "human":
                assert decision["decided_at"] < decision["expires_at"]
        check_budgets(rig)
        rows = rig.rows(tables.packets)
        assert final.keys() == {row.id for row in rows}
        resolutions = [row.packet_seq for row in rig.rows(tables.audit) if row.event == "resolved"]
        assert sorted(resolutions) == [row.seq for row in rows]
