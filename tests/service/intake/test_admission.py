import json

import pytest

from asklater.service.intake import admission
from asklater.storage import tables
from tests.support.packets import packet
from tests.support.rig import pick

NOTE = {"id": "n-1", "task_id": "T-1", "raised_by": "coder", "decision": "Kept tabs", "reason": "House style"}


def fields_of(receipt):
    return [error["field"] for error in receipt["errors"]]


def test_the_same_packet_ten_times_is_one_row_and_one_charge(each_database):
    rig = each_database
    respelled = json.dumps(dict(reversed(packet().items())), indent=2).encode()
    receipts = rig.send_all([packet()] * 5) + rig.send_all([respelled] * 5)
    assert {pick(r, "status", "revision", "budget_remaining") for r in receipts} == {("pending", 1, 1)}
    assert [event.event for event in rig.history()] == ["escalated"]
    assert rig.budget() == 1


def test_a_repeat_writes_the_status_and_the_decision_again(rig):
    rig.send(packet())
    rig.click()
    decided = rig.status()
    rig.redis.delete(rig.keys.status("p-1"), rig.keys.decisions)
    assert rig.send(packet()) == decided
    assert (rig.status(), rig.decisions()) == (decided, [decided])


@pytest.mark.parametrize("change", [{"question": "Something else?"}, {"timeout": "soon"}])
def test_other_content_under_a_used_id_leaves_the_first_untouched(rig, change):
    first, second = rig.send_all([packet(), packet(**change)])
    assert (second["status"], fields_of(second)[0]) == ("invalid", "id")
    assert (rig.status(), rig.decisions(), rig.budget()) == (first, [], 1)


@pytest.mark.parametrize("in_one_batch", [True, False])
def test_revisions_rise_from_invalid_through_corrected_to_resolved(each_database, in_one_batch):
    rig = each_database
    attempts = [packet(timeout="P1M"), packet(timeout="P1M"), packet(question=" "), packet()]
    receipts = rig.send_all(attempts) if in_one_batch else [rig.send(attempt) for attempt in attempts]
    assert [pick(r, "status", "revision") for r in receipts] == [
        ("invalid", 1),
        ("invalid", 1),
        ("invalid", 2),
        ("pending", 3),
    ]
    assert rig.redis.ttl(rig.keys.status("p-1")) == -1
    rig.click()
    assert [d["revision"] for d in rig.decisions()] == [1, 1, 2, 4]
    assert rig.rows(tables.refusals) == []


@pytest.mark.parametrize("timeout", ["P1D", "never"])
def test_what_a_parked_branch_needs_comes_back_with_any_final_status(rig, timeout):
    returned = {"resume": {"step": [1, "é"]}, "pipeline": "nightly", "plan_version": 3}
    rig.send(packet(timeout=timeout, **returned))
    rig.tick("P1D")
    (decision,) = rig.decisions()
    assert decision.items() >= returned.items()


def test_bad_entries_are_answered_and_spare_their_neighbours(each_database):
    rig = each_database
    bad = [
        b"not json",
        b'{"id": "\xff\xfe"}',
        b"",
        b"[1]",
        b"[" * 50_000,
        packet("nul", context="a\x00b"),
        packet("nul\x00"),
        packet("surrogate", resume={"\ud800": "\udfff"}),
        packet("unknown key", **{"\ud800": 1}),
        packet("nan", resume=float("nan")),
        packet("large", blast_radius="x" * 70_000),
    ]
    longest_id = "🙂" * 200
    receipts = rig.send_all([packet("first"), *bad, packet(longest_id, task_id=longest_id)])
    assert [r["status"] for r in receipts] == ["pending", *["invalid"] * len(bad), "pending"]
    assert not any("entry" in fields_of(receipt) for receipt in receipts[1:-1])
    assert [row.id for row in rig.rows(tables.packets)] == ["first", longest_id]
    assert rig.redis.xlen(rig.keys.inbox) == 0


def test_an_unforeseen_failure_costs_only_its_own_entry(rig, monkeypatch):
    assess = admission.assess
    monkeypatch.setattr(
        admission, "assess", lambda p, config, key: 1 / 0 if p.id == "b" else assess(p, config)
    )
    receipts = rig.send_all([packet(name) for name in "abc"])
    assert [pick(r, "status", "budget_remaining") for r in receipts] == [
        ("pending", 1),
        ("invalid", None),
        ("pending", 0),
    ]


def test_an_entry_with_no_known_field_is_told_the_fields(rig):
    assert "packet, task, withdraw" in rig.send(packet(), "pakcet")["errors"][0]["message"]


def test_an_unknown_field_is_kept_and_named(rig):
    assert "ticket" in rig.send(packet(ticket="OPS-1"))["warnings"][0]
    assert json.loads(rig.record().question.body)["ticket"] == "OPS-1"


def test_packets_from_before_the_first_start_keep_the_time_of_their_entry(rig):
    assert not rig.queue.has_group()
    entry_id = rig.enqueue(packet(timeout="PT8H"))
    rig.jump("PT30M")
    rig.drain()
    assert pick(rig.receipt(entry_id), "status", "expires_at") == ("pending", "2027-01-04T16:00:00Z")


def test_an_entry_from_the_future_counts_from_intake(rig):
    rig.redis.xadd(rig.keys.inbox, {"packet": json.dumps(packet(timeout="PT8H"))}, id=f"{2**63}-0")
    assert rig.status()["expires_at"] == "2027-01-04T16:00:00Z"


@pytest.mark.parametrize(
    ("changes", "warning"),
    [
        ({}, "nobody is likely to see it"),
        ({"category": "security_boundary"}, "last call"),
        ({"timeout": "PT6H1S"}, None),
        ({"timeout_starts": "shown"}, None),
        ({"urgent": True, "urgent_reason": "The site is down"}, None),
    ],
)
def test_a_receipt_warns_of_expiry_before_the_next_digest(rig, changes, warning):
    rig.tick("PT2H")
    receipt = rig.send(packet(timeout="PT1H") | changes)
    if warning:
        assert warning in receipt["warnings"][0]
        assert "2027-01-04T16:00:00Z" in receipt["warnings"][0]
    else:
        assert "warnings" not in receipt


def test_a_withdrawal_finds_the_packet_just_before_it(each_database):
    rig = each_database
    rig.enqueue(packet())
    receipt = rig.send({"id": "p-1"}, "withdraw")
    assert pick(receipt, "outcome", "source", "budget_remaining") == ("withdrawn", "agent", 2)
    assert (rig.status(), rig.decisions()) == (receipt, [receipt])


def test_a_withdrawal_changes_nothing_once_decided_or_overdue(rig):
    rig.send_all([packet("decided"), packet("overdue", timeout="PT1M")])
    rig.click("decided")
    rig.jump("PT1M")
    receipts = rig.send_all([{"id": "decided"}, {"id": "overdue"}, {"id": "unknown"}], "withdraw")
    assert [r.get("source") for r in receipts] == ["human", "timeout", None]
    assert fields_of(receipts[2]) == ["id"]
    assert rig.budget() == 0


def test_cancelling_a_task_withdraws_its_packets_and_later_ones(each_database):
    rig = each_database
    rig.send_all([packet("shown"), packet("unshown"), packet("other", task_id="T-2")])
    rig.show("shown")
    receipts = rig.send_all([{"task_id": "T-1", "status": "cancelled"}] * 2, "task")
    assert [r["status"] for r in receipts] == ["accepted"] * 2
    assert "cancelled" in rig.send(packet("late"))["warnings"][0]
    assert sorted(pick(d, "id", "outcome") for d in rig.decisions()) == [
        (name, "withdrawn") for name in ("late", "shown", "unshown")
    ]
    assert (rig.status("other")["status"], rig.budget()) == ("pending", 1)


def test_a_large_cancellation_is_published_before_its_receipt(rig):
    rig.send_all([packet(f"p-{n}", reversible=False) for n in range(600)])
    entry_id = rig.enqueue({"task_id": "T-1", "status": "cancelled"}, "task")
    rig.inbox.step()
    assert rig.receipt(entry_id)["status"] == "accepted"
    assert rig.redis.xlen(rig.keys.decisions) == 600


def test_a_completed_task_is_counted_once_and_its_packets_still_wait(each_database):
    rig = each_database
    rig.send(packet())
    first_time = rig.now
    rig.send({"task_id": "T-1", "status": "completed", "sprint": 14}, "task")
    rig.jump("PT1M")
    rig.send({"task_id": "T-1", "status": "completed"}, "task")
    assert [(row.sprint, row.completed_at) for row in rig.rows(tables.task_ends)] == [("14", first_time)]
    assert rig.status()["status"] == "pending"
    assert fields_of(rig.send({"task_id": "T-1", "status": "paused"}, "task")) == ["status"]


def test_a_note_is_logged_once_and_spends_nothing(each_database):
    rig = each_database
    receipts = rig.send_all([NOTE, NOTE, NOTE | {"decision": "Used spaces"}], "note")
    assert [r["status"] for r in receipts] == ["accepted", "accepted", "invalid"]
    assert [(row.actor, row.detail["decision"]) for row in rig.rows(tables.audit)] == [("coder", "Kept tabs")]
    assert rig.budget() == 2
