from datetime import UTC, datetime

import pytest

from asklater import Option, Packet, Unreachable
from tests.support.packets import packet
from tests.support.rig import REVIEWER, LiveRig


def fields(status):
    return {problem.field for problem in status.errors}


def test_a_question_is_pending_until_a_reviewer_chooses(client, live_rig):
    assert client.status("p-1") is None
    receipt = client.ask(packet(resume={"step": 3}, plan_version=7))
    assert (receipt.status, receipt.budget_remaining) == ("pending", 1)
    assert client.status("p-1").status == "pending"

    live_rig.choose("p-1", "b")

    answer = client.wait("p-1", timeout=15)
    assert (answer.option_key, answer.source, answer.decided_by) == ("b", "human", [REVIEWER])
    assert (answer.resume, answer.plan_version) == ({"step": 3}, 7)


def test_the_same_packet_in_any_form_is_charged_once(client, live_rig):
    plain = packet()
    forms = [plain, dict(reversed(plain.items())), Packet(**plain)]
    forms.append(plain | {"options": tuple(Option(**option) for option in plain["options"])})
    receipts = [client.ask(forms[turn % 4]) for turn in range(10)]
    assert {(receipt.status, receipt.revision) for receipt in receipts} == {("pending", 1)}
    assert client.budget("T-1") == 1


def test_other_content_under_a_used_id_leaves_the_first_packet_alone(client, live_rig):
    client.ask(packet())
    assert fields(client.ask(packet(question="Another?"))) == {"id"}
    assert client.status("p-1").status == "pending"


def test_a_packet_sent_before_the_service_ran_is_queued_and_then_taken_in(
    client, impatient, redis_url, sqlite_url
):
    receipt = client.ask(packet(category="naming and style"))
    assert (receipt.status, receipt.id, receipt.task_id) == ("queued", "p-1", "T-1")
    with LiveRig(sqlite_url, redis_url):
        assert client.wait("p-1", timeout=15).source == "never_escalate"


def test_an_invalid_packet_wakes_its_waiter_and_can_be_corrected(client, live_rig):
    assert fields(client.ask(packet(timeout="soon", reversible="no"))) == {"timeout", "reversible"}
    assert client.wait("p-1", timeout=15).status == "invalid"
    assert client.ask(packet()).status == "pending"


def test_errors_come_back_without_the_service_and_without_redis(connect, client, impatient, redis_server):
    redis_server.kill()
    for asker in (client, connect(redis_server.url)):
        receipt = asker.ask(packet(timeout="P1M"))
        assert (receipt.status, receipt.id, fields(receipt)) == ("invalid", "p-1", {"timeout"})


def test_values_that_are_not_json_are_named_along_with_other_errors(client, raw):
    action = {"tool": "t", "option_key": "a", "params": {"at": datetime.now(UTC), "by": {1: "x"}}}
    receipt = client.ask(packet(action=action, already_tried={"a set"}, timeout="soon"))
    assert fields(receipt) == {"action.params.at", "action.params.by", "already_tried", "timeout"}
    assert len(receipt.errors) == 4
    assert raw.keys() == []


def test_whatever_is_asked_comes_back_as_errors(client, live_rig):
    circular = packet()
    circular["resume"] = circular
    for asked, field in [
        (circular, "packet"),
        (None, "packet"),
        ("a question?", "packet"),
        (b"{}", "packet"),
        (packet(resume=10**5000), "packet"),
        (packet(blast_radius="x" * 2_000_000), "packet"),
        (packet(context="\ud800"), "context"),
        (packet(resume=float("nan")), "resume"),
    ]:
        receipt = client.ask(asked)
        assert (receipt.status, fields(receipt)) == ("invalid", {field})


def test_withdrawing_gives_the_budget_back(client, live_rig):
    client.ask(packet())
    assert client.withdraw("p-1").outcome == "withdrawn"
    assert client.budget("T-1") == 2
    assert fields(client.withdraw("never-sent")) == {"id"}


def test_only_cancelling_a_task_withdraws_its_packets(client, live_rig):
    client.ask(packet("done", task_id="T-1"))
    client.ask(packet("dropped", task_id="T-2"))
    assert client.complete_task("T-1", sprint=12).status == "accepted"
    assert client.cancel_task("T-2").status == "accepted"
    assert client.wait("dropped", timeout=15).outcome == "withdrawn"
    assert client.status("done").status == "pending"


def test_a_note_takes_its_id_from_its_content_unless_given_one(client, live_rig):
    first, again, other = (
        client.note("T-1", decision, "It is shorter", raised_by="coder") for decision in ("x", "x", "y")
    )
    assert first.status == "accepted"
    assert first.id == again.id != other.id
    assert fields(client.note("T-1", "z", "Why not", raised_by="coder", id=first.id)) == {"id"}


def test_the_prompt_follows_the_budget_of_the_task_and_the_run(client, redis_url, sqlite_url):
    with LiveRig(sqlite_url, redis_url, escalation_policy={"budget": {"per_task": 2, "per_run": 1}}):
        assert "2 questions left" in client.prompt("T-1")
        client.ask(packet(run_id="R"))
        assert "1 question left" in client.prompt("T-1")
        assert client.budget("T-2", "R") == 0
        assert "0 questions left" in client.prompt("T-2", "R")


def test_an_unlimited_budget_is_none(client, redis_url, sqlite_url):
    with LiveRig(sqlite_url, redis_url, escalation_policy={"budget": "unlimited"}):
        assert client.budget("T-1") is None
        assert "no limit" in client.prompt("T-1")


def test_silence_is_not_an_unlimited_budget(client, impatient):
    with pytest.raises(Unreachable, match="asklater serve"):
        client.budget("T-1")
    assert "isn't known" in client.prompt("T-1")
    with pytest.raises(ValueError, match="task_id: must not be empty"):
        client.budget("")
