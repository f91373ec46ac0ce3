"""A key sees only what it raised, and decides nothing."""

from urllib.parse import quote

import pytest

from asklater import Client, Parked, SetupError, branch, guard
from asklater.client.asking import Asker
from asklater.domain.keys import new_token
from asklater.service.admin.keys import add_key, revoke_key
from asklater.storage import tables
from tests.support.api import serving_api
from tests.support.packets import packet
from tests.support.rig import action, pick


def by(name, id="p-1", **fields):
    return packet(id, raised_by=name, **fields)


@pytest.fixture
def two(each_database):
    with serving_api(each_database.context) as door:
        yield each_database, door.agent("ann"), door.agent("bob")


def test_a_packet_is_stored_once_and_is_its_keys_alone(two):
    rig, ann, bob = two
    asked, path = by("ann/planner", "a/b\n%"), "/v1/packets/" + quote("a/b\n%", safe="")
    assert [ann("POST", "/v1/packets", each).code for each in (asked, asked, asked | {"context": "x"})] == [
        201,
        200,
        409,
    ]
    assert bob("POST", "/v1/packets", asked).code == 403
    assert bob("POST", "/v1/packets", asked | {"raised_by": "bob"}).code == 409
    about = {"id": asked["id"], "step": "claim", "holder": "h"}
    tries = [
        ("GET", path),
        ("DELETE", path),
        ("POST", "/v1/effects", about),
        ("POST", "/v1/statuses", {"id": asked["id"]}),
    ]
    assert [bob(*each).code for each in tries] == [404] * 4
    assert bob("GET", path).body == bob("GET", "/v1/packets/unknown").body
    assert bob("POST", "/v1/tasks", {"task_id": "T-1", "status": "cancelled"}).code == 200
    assert ann("GET", path).body["status"] == "pending"
    assert ann("DELETE", path).body["outcome"] == "withdrawn"
    assert [event.detail["key"] for event in rig.history(asked["id"])] == ["ann", "ann"]
    assert bob("GET", "/v1/decisions").body["decisions"] == []


def test_budgets_precedents_and_rejections_are_not_shared(two):
    rig, ann, bob = two
    call = {"action": action("edit_file", path="a"), "run_id": "R-1"}
    ann("POST", "/v1/packets", by("ann", **call))
    rig.click(option=1)
    rig.send(packet("through-redis"))
    left = [each("GET", "/v1/budget?task_id=T-1&run_id=R-1").body["budget_remaining"] for each in (ann, bob)]
    assert (left, rig.budget()) == ([1, 2], 1)
    assert [len(each("GET", "/v1/precedents?limit=5").body["precedents"]) for each in (ann, bob)] == [1, 0]
    assert rig.send({}, "precedents")["precedents"] == []
    ann("POST", "/v1/packets", by("ann", "refused", **call))
    rig.reject("refused")
    assert ann("POST", "/v1/packets", by("ann", "again", **call)).body["source"] == "precedent"
    assert bob("POST", "/v1/packets", by("bob", "his", **call)).body["status"] == "pending"


def test_redis_gets_only_a_trace_and_its_agents_no_hold(door, rig):
    ann = door.agent("ann")
    asked = by("ann", pipeline="billing", resume={"secret": 1})
    ann("POST", "/v1/packets", asked)
    assert rig.send(asked)["errors"][0]["code"] == "id_taken"
    assert rig.send({"id": "p-1"}, "withdraw")["errors"][0]["code"] == "unknown_id"
    rig.click()
    trace = {"revision": 2, "id": "p-1", "status": "resolved", "source": "human", "pipeline": "asklater/keys"}
    rig.inbox.reconciler.run()
    assert rig.decisions() == [trace] == [rig.status()]


def test_an_invalid_packet_is_its_keys_alone_too(two):
    _, ann, bob = two
    refused = ann("POST", "/v1/packets", by("ann", timeout="soon"))
    assert (refused.code, refused.body["errors"][0]["field"]) == (422, "timeout")
    assert refused.headers["content-type"] == "application/problem+json"
    bob("POST", "/v1/packets", by("bob", question=""))
    assert bob("GET", "/v1/packets/p-1").code == 404
    assert pick(ann("GET", "/v1/packets/p-1").body, "status", "revision") == ("invalid", 1)


def test_a_key_is_stored_hashed_and_ends_at_once(door, rig):
    ann = door.agent("ann")
    assert ann("POST", "/v1/packets", by("ann")).code == 201
    assert ann.key[-64:] not in str(rig.rows(tables.keys) + rig.rows(tables.audit))
    assert add_key(rig.context, "ANN") is None
    assert revoke_key(rig.context, "Ann") and not revoke_key(rig.context, "nobody")
    assert ann("GET", "/v1/packets/p-1").code == 401
    assert door.agent("ann")("GET", "/v1/packets/p-1").code == 200
    assert ann("POST", "/v1/turns", {"holder": "h"}).code == 401


@pytest.mark.parametrize("header", ["", "Bearer", "Basic abc", f"Bearer asklater_ann_{'0' * 64}", "Bearer é"])
def test_no_key_no_entry(door, header):
    door.agent("ann")
    reply = door.request("GET", "/v1/decisions", headers={"Authorization": header})
    assert (reply.code, reply.headers["www-authenticate"]) == (401, "Bearer")


def test_each_key_has_a_rate_of_its_own(sqlite_url, redis_url, start_rig):
    rig = start_rig(sqlite_url, redis_url, api={"requests_per_second": 1})
    with serving_api(rig.context) as door:
        ann, bob = door.agent("ann"), door.agent("bob")
        replies = [ann("GET", "/v1/decisions") for _ in range(6)]
        assert [each.code for each in replies] == [200] * 5 + [429] and replies[-1].headers[
            "retry-after"
        ] == "1"
        assert bob("GET", "/v1/decisions").code == 200
        rig.jump("PT1S")
        assert ann("GET", "/v1/decisions").code == 200


def test_an_invalid_packet_keeps_its_id_from_other_senders(two):
    rig, ann, bob = two
    assert ann("POST", "/v1/packets", by("ann", question=" ")).code == 422
    assert bob("POST", "/v1/packets", by("bob")).code == 409
    assert rig.send(packet())["errors"][0]["code"] == "id_taken"
    assert [each["status"] for each in ann("GET", "/v1/decisions").body["decisions"]] == ["invalid"]
    assert ann("POST", "/v1/packets", by("ann")).code == 201


def test_no_name_sent_through_redis_spells_a_keys_own(two):
    rig, ann, _ = two
    tries = [{"task_id": "key:ann/T-1"}, {"run_id": "key:ann/R-1"}, {"raised_by": "key:ann"}]
    receipts = [rig.send(packet(**each)) for each in tries]
    receipts.append(rig.send({"task_id": "key:ann/T-1", "status": "cancelled"}, "task"))
    assert [each["errors"][0]["code"] for each in receipts] == ["not_your_name"] * 4
    assert rig.send(packet("other", task_id="key:rotation/7"))["status"] == "pending"
    assert pick(ann("POST", "/v1/packets", by("ann")).body, "status", "budget_remaining") == ("pending", 1)


@pytest.mark.parametrize("name", ["asklater", "Operator"])
def test_no_key_passes_for_the_service_or_the_operator(rig, name):
    with pytest.raises(SetupError, match="audit log"):
        add_key(rig.context, name)


def test_two_keys_make_the_same_guarded_call_and_each_gets_its_own_question(two):
    rig, *agents = two

    @guard
    def refund(order: int): ...

    for agent in agents:
        with Client(url=agent.url, api_key=agent.key) as client, branch(client, task_id="T-1"):
            with pytest.raises(Parked):
                refund(7)
            ids = {Asker("T-1", "model").packet_id(client._operations, "k"), "mcp/T-1/k"}
            assert len(ids) == 2
    assert [row.key for row in rig.rows(tables.packets)] == ["ann", "bob"]


def test_requests_without_a_valid_key_are_limited_and_keep_no_key_out(rig, door):
    ann = door.agent("ann")
    guesses = [{"Authorization": f"Bearer {new_token('ann')}"} for _ in range(110)]
    codes = [door.request("GET", "/v1/decisions", headers=each).code for each in guesses]
    assert (codes[:100], codes[100:], door.request("GET", "/docs").code) == ([401] * 100, [429] * 10, 429)
    assert ann("GET", "/v1/decisions").code == 200
