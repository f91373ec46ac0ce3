"""Rules at intake and before a run, `Allow…` in Slack, and the rules that approvals suggest."""

import json
from datetime import timedelta

import pytest
from ruamel.yaml import YAML

from asklater.domain.answers import Choose, Person, Ref, Reject, Verdict
from asklater.sandbox import text_of
from asklater.service.reporting import learning
from asklater.service.review import decisions
from tests.cli.kit import data, run
from tests.rules.kit import CODING, gated, tried
from tests.support.actions import step
from tests.support.forms import fill_in, modal_text, pick
from tests.support.office import REVIEWER, SECOND, STRANGER
from tests.support.rig import SLACK, TOOLS
from tests.support.rig import pick as fields

SMALL = {"tool": "refund", "when": "params.euros <= 100", "then": "allow"}


def refund(id, euros, **more):
    return gated(id, {"euros": euros}, "refund", **more)


def test_rules_allow_deny_cap_and_route(each_database):
    rig = each_database
    large = {"tool": "refund", "when": "params.euros > 1000", "then": "ask", "category": "large_refund"}
    never = {"tool": "refund", "when": "params.euros > 9000", "then": "deny", "reason": "Call finance."}
    rig.restart(
        rules=[SMALL | {"at_most": 2}, large, never], routes=[{"category": "large_refund", "approvals": 2}]
    )
    first, second, third = rig.send_all([refund(f"p-{n}", n) for n in (1, 2, 3)])
    assert {fields(each, "approved", "source") for each in (first, second)} == {(True, "rule")}
    assert third["status"] == "pending" and "its 2 calls" in rig.view("p-3").why_it_asks
    assert rig.send(refund("p-4", 4, task="T-2"))["approved"] and rig.budget() == 2
    assert fields(rig.send(refund("p-5", 9001)), "outcome", "reason_class", "source", "note") == (
        *("rejected", "against_policy", "rule", "Call finance."),
    )
    rig.send(refund("p-6", 1001))
    assert (rig.record("p-6").risk.approvals, rig.view("p-6").offers) == (2, [])


@pytest.mark.parametrize(
    "more",
    [
        {"tools": {"refund": {"reversible": False, "category": "security_boundary"}}},
        {"tools": {"refund": {"reversible": False, "limits": {"euros": {"maximum": 1}}}}},
        {"routes": [{"tool": "refund", "approvals": 2}]},
    ],
    ids=["must escalate", "limit", "two approvals"],
)
def test_allow_lifts_only_irreversibility(rig, more):
    rig.restart(rules=[SMALL], **more)
    assert not rig.send(refund("p-1", 5)).get("approved")


def test_a_rejection_and_a_pause_beat_an_allow(operated):
    operated.send(refund("p-1", 5))
    operated.reject("p-1", "wrong_target")
    operated.restart(rules=[SMALL])
    assert operated.send(refund("p-2", 5))["source"] == "precedent"
    assert run("pause", "--tool", "refund", "--reason", "Looping").exit_code == 0
    assert not operated.send(refund("p-3", 6))["approved"]


def test_a_call_does_not_run_once_its_rule_is_gone_or_a_denial_has_come(rig):
    rig.restart(rules=[SMALL])
    rig.send_all([refund("p-1", 5), refund("p-2", 500), refund("p-3", 501)])
    rig.click("p-2")
    rig.restart(rules=[{"tool": "refund", "when": "params.euros > 100", "then": "deny"}])
    assert [step(rig, id, "claim")["effect"]["state"] for id in ("p-1", "p-2")] == ["stale", "stale"]
    assert rig.click("p-3") == Verdict.CONFLICT


def test_many_allowed_calls_are_a_line_in_the_digest_and_nothing_in_the_feed(closed_office):
    office = closed_office.open(rules=[CODING])
    office.push(*(gated(f"p-{n}", f"cat {n}.py") for n in range(200)), gated("asks", "make"))
    posted = "\n".join(map(text_of, office.digest()))
    assert "200 allowed by a rule" in posted and "No rule allows it." in posted and len(posted) < 6000
    assert office.redis.xlen(office.keys.decisions) == 0


@pytest.fixture
def asked(closed_office):
    office = closed_office.open(rules=[CODING], review={"undo": "PT10S"})
    office.push(
        gated("p-1", "go test ./a"),
        gated("alike", "go test -run B ./b | tail -3"),
        gated("more", "go test ./a && git push"),
        gated("elsewhere", "go test ./c", task="T-2"),
    )
    pick(office, "Allow…")
    return office


def sources(office, *ids):
    return [office.status(each).get("source") for each in ids]


def test_two_taps_approve_the_call_and_settle_its_like_in_the_task(asked):
    assert "go test" in modal_text(asked)
    asked.submit()
    assert sources(asked, "p-1", "alike") == [None, None]
    asked.pass_time(seconds=11)
    assert sources(asked, "p-1", "alike", "more", "elsewhere") == ["human", "rule", None, None]
    assert asked.push(gated("next", "go test ./d"))["approved"]
    assert "used 2 times" in text_of(asked.command("rules"))
    asked.press("Revoke", asked.slack.ephemerals(REVIEWER)[-1])
    assert asked.push(gated("last", "go test ./e"))["status"] == "pending"


def test_an_undone_allow_leaves_no_rule(asked):
    asked.submit()
    asked.click("Undo")
    asked.pass_time(seconds=11)
    assert learning.standing_answers(asked.context) == [] and sources(asked, "p-1", "alike") == [None, None]


def test_an_agents_allowance_is_its_own_and_expires_and_an_ask_rule_beats_it(asked):
    fill_in(asked, {"In": "Any task of coder, for 1 day"})
    asked.pass_time(seconds=11)
    assert sources(asked, "elsewhere") == ["rule"]
    assert asked.push(gated("other", "go test", agent="planner"))["status"] == "pending"
    asked.open(rules=[CODING, {"command": "go test -race", "then": "ask"}])
    assert asked.push(gated("race", "go test -race"))["status"] == "pending"
    asked.now += timedelta(days=1)
    assert asked.push(gated("late", "go test ./f"))["status"] == "pending"


def test_only_a_reviewer_can_allow(asked):
    asked.click("Allow…", user=STRANGER)
    if asked.modal(STRANGER) and "submit" in asked.modal(STRANGER).view:
        asked.submit(user=STRANGER)
    asked.pass_time(seconds=11)
    assert learning.standing_answers(asked.context) == [] and sources(asked, "p-1") == [None]


def test_a_spot_check_graded_wrong_suspends_the_rule(asked):
    asked.submit()
    asked.pass_time(seconds=11)
    learning.grade(asked.context, Ref.of(asked.record("alike")), Person(REVIEWER), "wrong")
    assert [each.answer.state for each in learning.standing_answers(asked.context)] == ["suspended"]
    assert asked.push(gated("next", "go test ./d"))["status"] == "pending"


def test_allowing_by_command(operated):
    operated.restart(rules=[CODING])
    operated.send_all([gated("p-1", "make test"), gated("p-2", "make $TARGET")])
    assert run("decide", "p-1", "--allow", "P31D", "--as", "U1", "--yes").exit_code != 0
    assert run("decide", "p-2", "--allow", "task", "--as", "U1", "--yes").exit_code != 0
    assert run("decide", "p-1", "--allow", "task", "--as", "U1", "--yes").exit_code == 0
    assert operated.send(gated("p-3", "make test 2>&1 | tail"))["approved"]
    [listed] = data("rules")
    assert (listed["kind"], listed["uses"]) == ("allowance", 1)


def test_approvals_suggest_a_bound_with_what_it_would_have_let_through(office):
    for n in range(18):
        office.push(refund(f"p-{n}", 20 + n, task=f"T-{n}"))
        decisions.decide(office.context, f"p-{n}", Person((REVIEWER, SECOND)[n % 2]), Choose(0))
    office.push(refund("small", 3), refund("large", 900))
    for id in ("small", "large"):
        decisions.decide(office.context, id, Person(REVIEWER), Reject("wrong_target", ""))
    [found] = learning.suggestions(office.context)
    assert found.finding.let_through == ("small",)
    pasted = YAML(typ="safe").load(found.to_paste)
    [rule] = pasted["rules"] if isinstance(pasted, dict) else pasted
    del rule["agent"]
    assert [tried({"euros": n}, rule, tool="refund").verdict for n in (37, 38)] == ["allow", "ask"]
    assert "params.euros <= 37" in text_of(office.command("suggestions"))
    office.push(refund("next", 30, task="T-99"))
    assert "params.euros <= 37" in "\n".join(map(text_of, office.digest()))


def test_replay_and_reload_know_rules(operated, tmp_path, monkeypatch):
    operated.send_all([refund(f"p-{n}", n * 40) for n in (1, 2, 3)])
    operated.click("p-1")
    operated.reject("p-2")
    operated.click("p-3")
    (file := tmp_path / "new.yml").write_text(json.dumps({"slack": SLACK, "tools": TOOLS, "rules": [SMALL]}))
    found = data("replay", "--config", file)
    assert (found["saved_by"], found["overrides_lost"]) == ({"rule": 2}, 1)
    monkeypatch.setenv("ASKLATER_CONFIG", str(file))
    assert "rules[0].when" in (said := run("reload").stdout) and "exact" not in said
    assert operated.send(refund("p-4", 5, task="T-2"))["source"] == "rule"
    assert data("prune", "--task", "T-2", "--yes", "--force")["packets"] == 1
    assert data("replay", "--config", file)["added_by"] == {}


def test_the_preset_frees_no_file_tool_of_a_server_whose_paths_may_lead_anywhere(rig):
    rig.restart(rules=[CODING])
    local, remote = (gated(id, {"path": "a.py", "content": ""}, "write_file") for id in ("local", "remote"))
    remote["action"]["project"] = False
    assert [each["status"] for each in rig.send_all([local, remote])] == ["resolved", "pending"]
