"""From a trace id or a branch to why it is parked, and `asklater status`."""

import json
import logging

import pytest

from asklater.runtime.embedded import free_port
from asklater.runtime.logs import SafeFormatter
from asklater.sandbox import text_of
from asklater.service.transaction import log_changes_by_commands
from tests.cli.kit import data, run
from tests.support.actions import email
from tests.support.packets import packet
from tests.support.rig import TOOLS, action

LABELS = {"trace": "4bf92f35", "team": 'zahlung/ü "100%"=1'}


def ids(*words):
    return [each["id"] for each in data("list", *words)]


def test_labels_come_back_and_find_their_packets(operated):
    rig = operated
    receipts = rig.send_all(
        [
            packet("a", labels=LABELS),
            packet("b", context="4bf92f35"),
            packet("bad", labels=LABELS, timeout="soon"),
        ]
    )
    rig.click("a")
    assert receipts[0]["labels"] == receipts[2]["labels"] == rig.status("a")["labels"] == LABELS
    for name, value in LABELS.items():
        assert ids("--label", f"{name}={value}") == ["bad", "a"]
    assert ids("--label", "trace=4bf92f35", "--label", "team=other") == ids("--label", "trace=4bf") == []
    assert run("list", "--label", "trace").exit_code == 2
    assert 'trace="4bf92f35"' in run("show", "a").stdout
    assert json.loads(run("export").stdout.splitlines()[0])["labels"] == LABELS
    assert ids("--status", "invalid") == ["bad"] and "timeout: must be" in run("show", "bad").stdout


@pytest.mark.parametrize("labels", [["a"], "a", {"n": 1}, {"n": "x" * 201}, {str(n): "" for n in range(17)}])
def test_labels_of_another_shape_are_only_a_warning(rig, labels):
    receipt = rig.send(packet(labels=labels))
    assert (receipt["status"], "labels" in receipt) == ("pending", False) and "labels must be" in receipt[
        "warnings"
    ][0]
    assert rig.send(packet("near", label="a"))["status"] == "pending"


def test_labels_never_reach_slack(office):
    office.push(packet(labels=LABELS))
    office.digest()
    office.click("Read all")
    assert "replica" in text_of(office.modal())
    office.click("1 ·")
    assert not any("4bf92f35" in json.dumps(call.params) for call in office.slack.calls)


def test_one_command_says_why_a_branch_is_parked(operated):
    rig, resume = operated, {"branch": "ticket-7"}
    rig.send_all(
        [email(id, f"{id}@example.com", resume=resume, pipeline="shop") for id in ("first", "second")]
    )
    rig.send_all([packet("bad", resume=resume, timeout="soon"), packet("elsewhere")])
    rig.click("first")
    run("pause", "--tool", "send_email", "--reason", "Bounces")
    _, bad, second, first = run("list", "--branch", "ticket-7").stdout.splitlines()
    assert "timeout: must be" in bad and "no worker is running for the pipeline shop" in first
    assert "not shown yet; the next digest is in 1 hour" in second and "paused by operator: Bounces" in second
    assert ids("--branch", "T-1") == ["elsewhere"]


@pytest.mark.parametrize("as_json", [True, False])
def test_each_change_is_one_line_of_the_log(operated, caplog, as_json):
    rig = operated
    hostile = {"x": '}, {"event": "forged"\n\x1b\x7f', "url": "redis://me:hunter2@host"}
    with caplog.at_level(logging.INFO, "asklater.packets"):
        rig.send_all([packet("a", labels=LABELS), packet("b", labels=hostile)])
        run("decide", "a", "--reject", "other", "--note", "SECRET", "--as", "U1")
        assert [log_changes_by_commands(rig.database) for _ in range(2)] == [True, False]
    text = "\n".join(map(SafeFormatter(as_json, []).format, caplog.records))
    lines = [json.loads(line[line.index("{") :]) for line in text.splitlines()]
    assert [(each["event"], each["id"]) for each in lines] == [
        ("escalated", "a"),
        ("escalated", "b"),
        ("resolved", "a"),
    ]
    assert (lines[2]["labels"], lines[2]["outcome"], lines[1]["labels"]["x"]) == (
        LABELS,
        "rejected",
        hostile["x"],
    )
    assert text.replace("\n", "").isprintable() and "SECRET" not in text and "hunter2" not in text


def test_decide_edits_with_the_checks_of_the_form(operated):
    rig = operated
    rig.restart(tools=TOOLS | {"refund": {"limits": {"cents": {"maximum": 500}}}})
    rig.send(packet(action=action("refund", cents=400, note="late")))

    def edit(*words):
        return run("decide", "p-1", "--as", "U1", *words)

    for wrong in ("cents=900", "cents=many", "cent=3", "cents"):
        assert edit("--yes", "--edit", wrong).exit_code == 1
    assert edit("--edit", "cents=3").exit_code == edit("b", "--yes", "--edit", "cents=3").exit_code == 1
    assert rig.status()["status"] == "pending"
    assert edit("--yes", "--edit", "cents=250", "--edit", "note=a=b").exit_code == 0
    assert (rig.status()["params"], rig.status()["approved"]) == ({"cents": 250, "note": "a=b"}, True)


def test_status_fits_one_screen_whatever_there_is_to_say(operated, monkeypatch):
    rig = operated
    rig.send_all(
        [email(f"p-{n}", task_id=f"T-{n}", raised_by=f"\x1b[2J{n}", pipeline=f"w{n}") for n in range(40)]
    )
    for number in range(20):
        rig.click(f"p-{number}")
        run("pause", "--tool", f"tool-{number}", "--reason", "Why not")
    screen = run("status").stdout
    assert len(screen.splitlines()) <= 24 and "\x1b" not in screen
    assert "no replica can record a click" in screen and "default: 20 pending" in screen
    found = data("status")
    assert (len(found["workers"]), len(found["pauses"]), found["unfinished"]["no_worker"]) == (20, 20, 20)
    monkeypatch.setenv("ASKLATER_REDIS_URL", f"redis://127.0.0.1:{free_port()}/0")
    assert "Redis doesn't answer" in data("status")["problems"]


def test_status_names_an_agent_that_floods_until_it_is_cleared(operated):
    operated.restart(escalation_policy={"quotas": {"pending_per_agent": 2}})
    operated.send_all([packet(f"p-{n}", task_id=f"T-{n}") for n in range(5)])
    assert "an agent is flooding" in data("status")["problems"]
    assert "coder: 2 pending, and 3 over quota" in run("status").stdout
    run("withdraw", "--agent", "coder")
    assert "flooding" not in run("status").stdout.lower()
