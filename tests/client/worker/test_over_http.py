"""What Lua scripts give workers in Redis, the service gives them over HTTP."""

import threading

import pytest

from asklater import SetupError, Worker
from asklater.service.admin.keys import revoke_key
from asklater.service.effects.ledgers import redeliver
from tests.support.packets import packet
from tests.support.waiting import eventually


@pytest.fixture
def agent(door, monkeypatch):
    agent = door.agent()
    monkeypatch.setenv("ASKLATER_URL", door.url)
    monkeypatch.setenv("ASKLATER_API_KEY", agent.key)
    return agent


def decided(agent, id, **fields):
    """The policy answers it at once."""
    assert agent("POST", "/v1/packets", packet(id, category="test_structure", **fields)).code == 201


def test_a_worker_gets_its_own_keys_and_pipelines_decisions_once_and_in_order(agent, door):
    decided(door.agent("other"), "foreign", raised_by="other", pipeline="shop")
    for id in "abcde":
        decided(agent, id, pipeline="shop")
    decided(agent, "plain")
    agent("POST", "/v1/packets", packet("bad", question="", pipeline="shop"))
    seen = []
    worker = Worker(lambda decision: seen.append(decision.id), pipeline="shop")
    assert (worker.drain(), worker.drain(), seen) == (6, 0, [*"abcde", "bad"])


def test_a_failing_branch_holds_up_only_itself_and_ends_as_a_dead_letter(agent, rig):
    seen = []

    def handler(decision):
        seen.append(decision.id)
        assert decision.id != "bad" or len(seen) > 4

    for id, task in [("bad", "T-1"), ("behind", "T-1"), ("free", "T-2")]:
        decided(agent, id, task_id=task)
    worker = Worker(handler, retries=1, backoff=60, concurrency=1)
    assert (worker.drain(), seen) == (1, ["bad", "free"])
    rig.jump("PT61S")
    assert (worker.drain(), seen[2:], rig.record("bad").resumed) == (1, ["bad", "behind"], "dead_letter")
    redeliver(rig.context, "bad")
    assert (worker.drain(), rig.record("bad").resumed) == (1, "after_errors")


def test_a_branch_waits_for_all_of_its_questions(agent, rig):
    calls, resume = [], {"wait_for": ["a", "b"]}
    worker = Worker(lambda decision, siblings: calls.append(sorted(siblings)))
    decided(agent, "a", resume=resume)
    agent("POST", "/v1/packets", packet("b", resume=resume))
    assert worker.drain() == 0
    rig.click("b")
    assert (worker.drain(), worker.drain(), calls) == (1, 0, [["a", "b"]])


def test_a_dead_workers_turn_passes_on_when_its_lease_ends(agent, rig):
    decided(agent, "a")
    [turn] = agent("POST", "/v1/turns", {"holder": "dead", "lease": 30}).body["turns"]
    worker = Worker(lambda decision: None)
    assert worker.drain() == 0
    rig.jump("PT31S")
    assert worker.drain() == 1
    assert agent("POST", "/v1/turns/end", {"entry": turn["entry"], "holder": "dead"}).body == {"ended": False}


def test_racing_workers_keep_each_branch_in_order_and_alone(agent, start):
    locks, seen = [threading.Lock(), threading.Lock()], [[], []]

    def handler(decision):
        branch = decision.resume["branch"]
        assert locks[branch].acquire(blocking=False)
        agent("GET", "/v1/decisions?after=now")  # lets other threads in
        seen[branch].append(int(decision.id))
        locks[branch].release()

    for number in range(20):
        decided(agent, str(number), task_id=f"T-{number}", resume={"branch": number % 2})
    for _ in range(3):
        start(handler, retries=0)
    eventually(lambda: sum(map(len, seen)) == 20)
    assert seen == [list(range(branch, 20, 2)) for branch in range(2)]


def test_a_revoked_key_stops_its_worker(agent, rig):
    revoke_key(rig.context, "coder")
    with pytest.raises(SetupError, match="revoked"):
        Worker(pytest.fail).run()
