"""One bad row, a clock that jumps and a change of config each stop nothing else."""

import json
import random
from datetime import timedelta

import pytest

from asklater.domain.answers import Choose, Person, Verdict
from asklater.service.admin.clock_jumps import watch_clock
from asklater.service.outages import Heartbeat
from asklater.service.reporting import export
from asklater.service.review.deadlines import keep_time
from asklater.service.review.decisions import decide
from asklater.storage import facts, tables
from tests.support.packets import packet
from tests.support.rig import MONDAY, action, pick

EDIT = action("edit_file", path="a.py")
WAKE = {"pipeline": "nightly", "resume": {"step": 3}}


def spoil(rig, body, packet_id="p-1"):
    with rig.database.write() as db:
        db.execute(tables.packets.update().where(tables.packets.c.id == packet_id).values(body=body))


def claim(rig, packet_id="p-1"):
    return rig.send({"id": packet_id, "step": "claim", "holder": "w"}, "effect")["effect"]


@pytest.mark.parametrize("body", [json.dumps(packet(timeout="soon", **WAKE)), "{", "[]", "7"])
def test_an_unreadable_packet_fails_safe_and_is_reported_while_the_rest_go_on(each_database, body, caplog):
    rig = each_database
    rig.send_all([packet(timeout="PT2H", action=EDIT), packet("p-2", timeout="PT2H")])
    spoil(rig, body)
    rig.tick("PT1H")
    assert [card.id for card in rig.posts()[0].cards] == ["p-1", "p-2"]
    rig.deliver()
    rig.tick("PT7H")
    assert pick(rig.status(), "outcome", "approved") == ("safe_option", False)
    assert rig.status().get("pipeline") == ("nightly" if "nightly" in body else None)
    assert rig.status("p-2")["outcome"] == "option"
    assert rig.posts()[-1].content["report"]["counts"] == {"unreadable": 1, "timeout": 1}
    assert "'p-1' can't be read" in caplog.text
    assert [row["id"] for row in export.decisions(rig.context, None, None)] == ["p-1", "p-2"]


def test_no_button_or_earlier_approval_runs_an_unreadable_packet(office):
    office.push(packet(action=EDIT), packet("p-2", action=action("edit_file", path="b.py")))
    office.digest()
    office.click("1 ·", "p-2")
    for packet_id in ("p-1", "p-2"):
        spoil(office.context, "{", packet_id)
    office.click("1 ·")
    assert pick(office.status(), "outcome", "approved") == ("safe_option", False)
    assert "can't be read" in office.posted()
    receipt = office.send({"id": "p-2", "step": "claim", "holder": "w"}, "effect")
    assert receipt["effect"]["state"] == "stale"


def test_a_category_of_any_length_can_be_answered(each_database):
    dice = random.Random(1)  # PostgreSQL would compress a regular one until it fits
    each_database.send(packet(category="".join(chr(dice.randrange(0x4E00, 0x9FA0)) for _ in range(6000))))
    assert each_database.click() is Verdict.DECIDED


@pytest.mark.parametrize("fault", [{"notes": "x" * 70_000}, {"deep": json.loads("[" * 70 + "]" * 70)}])
def test_a_refused_packet_still_wakes_its_branch(rig, fault):
    rig.send(packet(plan_version=[], **WAKE, **fault))
    [decision] = rig.decisions()
    assert pick(decision, "status", "pipeline", "resume", "plan_version") == ("invalid", *WAKE.values(), None)


@pytest.mark.parametrize("restart", [True, False])
def test_digests_and_deadlines_go_on_after_the_clock_jumps_ahead_and_back(each_database, restart):
    rig = each_database
    rig.context.heartbeat = Heartbeat(lambda: True)
    rig.jump("P28DT1H")
    keep_time(rig.context)
    rig.send(packet(timeout="P3D"))
    rig.tick("PT1S")
    rig.claim_post()
    rig.now = MONDAY + timedelta(minutes=5)
    rig.restart() if restart else watch_clock(rig.context)

    assert rig.claim_post()
    assert rig.status()["expires_at"] == "2027-01-07T08:05:00Z"
    with rig.database.read() as db:
        assert facts.get(db, facts.SPRINT) == rig.context.config.sprint_at(MONDAY)
    rig.deliver()
    rig.tick("PT1H")
    assert len(rig.posts()) == 2
    rig.deliver()
    rig.tick("P28D")
    assert rig.rows(tables.digests)[-1].slot == "2027-02-01 09:00"


def test_the_newer_config_wins_on_every_replica(postgres_url, redis_url, start_rig):
    old = start_rig(postgres_url, redis_url)
    old.send(packet())
    start_rig(postgres_url, redis_url, routes=[{"name": "code", "agent": "coder", "reviewers": ["U9"]}])
    old.send(packet("p-2"))
    assert [old.record(each).risk.route for each in ("p-1", "p-2")] == ["code", "code"]
    assert (old.click(by="U1"), old.click(by="U9")) == (Verdict.NOT_A_REVIEWER, Verdict.DECIDED)


def test_a_start_says_when_a_waiting_packet_needs_more_reviewers_than_it_has(rig, caplog):
    rig.restart(routes=[{"name": "code", "agent": "coder", "approvals": 2}])
    rig.send(packet())
    rig.restart(routes=[{"name": "code", "agent": "coder", "approvals": 2}])
    assert not caplog.text
    rig.restart(routes=[{"name": "code", "agent": "coder", "reviewers": ["U1"]}])
    assert "'code', 1 waiting packet needs 2 approvals" in caplog.text


def test_an_unperformed_approval_meets_a_stricter_rule(rig):
    rig.send(packet(action=EDIT))
    rig.click()
    rig.restart(routes=[{"tool": "edit_file", "approvals": 2}])
    assert pick(claim(rig), "state", "reason") == ("stale", "The policy now requires 2 approvals.")


def test_an_agent_cannot_withdraw_the_services_own_question(rig):
    rig.send(packet(action=EDIT))
    decide(rig.context, "p-1", Person("U1"), Choose(0))
    for step in ("claim", "unclear", "unknown"):
        receipt = rig.send({"id": "p-1", "step": step, "holder": "w", "run": int(step != "claim")}, "effect")
    question = receipt["effect"]["question_id"]
    assert rig.send({"id": question}, "withdraw")["status"] == "invalid"
    assert rig.status(question)["status"] == "pending"
