"""`list`, `show` and `decide`."""

from datetime import timedelta

import pytest

from asklater import Client
from asklater.domain.times import utc_now
from tests.cli.kit import data, lines, run, service
from tests.support.packets import packet
from tests.support.rig import REVIEWER

SECTIONS = {
    "escalation_policy": {"budget": "unlimited"},
    "tools": {"deploy": {"reversible": False, "mask": ["token"]}},
    "routes": [{"category": "keys", "reviewers": ["U01", "U02"], "approvals": 2}],
}
ACTION = {"tool": "deploy", "params": {"to": "prod", "auth": {"token": "hunter2"}}, "option_key": "a"}
ACTION["params_schema"] = {"properties": {"auth": {"properties": {"token": {"default": "hunter2"}}}}}


@pytest.fixture
def live_rig(monkeypatch, redis_url, sqlite_url):
    with service(monkeypatch, redis_url, sqlite_url, **SECTIONS) as running:
        yield running


def push(*packets):
    assert run("push", input=lines(*packets)).exit_code == 0


def decide(packet_id, option, *more, reviewer=REVIEWER, input=None):
    return run("decide", packet_id, option, "--as", reviewer, *more, input=input)


def test_from_push_to_the_agents_answer(monkeypatch, redis_url, database_url):
    with service(monkeypatch, redis_url, database_url), Client() as client:
        push(packet())
        assert "Should the export read" in run("list").stdout
        assert "Decided: [b] Stay on the primary." in decide("p-1", "2").stdout
        status = client.wait("p-1", timeout=15)
    assert (status.option_key, status.source, status.decided_by) == ("b", "human", [REVIEWER])
    assert run("list").stdout == "No pending packets.\n"
    assert [(each["event"], each["rule"]) for each in data("show", "p-1")["history"]] == [
        ("escalated", "within budget"),
        ("resolved", "chosen in the command line"),
    ]


def test_list_orders_filters_and_says_when_it_cut(live_rig):
    push(packet("calm"), packet("risky", reversible=False, task_id="T-2"), packet("done", raised_by="lead"))
    live_rig.choose("done", "a")

    def ids(*words):
        return [each["id"] for each in data("list", *words)]

    assert ids() == ["risky", "calm"]
    assert ids("--task", "T-2") == ids("--limit", 1) == ["risky"]
    assert ids("--status", "resolved") == ids("--status", "all", "--agent", "lead") == ["done"]
    assert "raise --limit" in run("list", "--limit", 1).stderr
    assert f"option a ({REVIEWER})" in run("list", "--status", "all").stdout


def test_show_has_the_whole_card_and_no_secrets(live_rig):
    sent = packet(action=ACTION, resume={"state": "hunter2"})
    push(sent)
    shown = run("show", "p-1").stdout
    for text in (
        *(sent[name] for name in ("question", "context", "blast_radius")),
        *(text for option in sent["options"] for text in option.values()),
        *sent["recommendation"].values(),
        *sent["already_tried"],
        *('"to": "prod"', "can't be undone", "abort the branch", "escalated"),
    ):
        assert text in shown
    shown += decide("p-1", "a", "--yes", "--json").output
    shown += run("show", "p-1").output + run("show", "p-1", "--json").output
    shown += run("list", "--status", "all", "--json").output
    assert "hunter2" not in shown


def test_agent_text_stays_text(live_rig):
    odd = "[/b][red]x :fire: \x1b[2J\x9b\u202e\nStatus  forged"
    options = [{"key": key, "description": odd, "consequence": odd} for key in "ab"]
    sent = packet(odd, question=odd, context=odd, raised_by=odd, options=options)
    results = [run("push", input=lines(sent)), run("list"), run("show", odd), decide(odd, "z")]
    for result in [*results, decide(odd, "a"), decide(odd, "a")]:
        assert "[/b][red]x :fire: \\u001b[2J\\u009b\\u202e" in result.output
        assert not set(result.output) & set("\x1b\x9b\u202e")
        assert "\nStatus  forged" not in result.output
    assert data("show", odd)["packet"]["question"] == odd


def test_an_irreversible_choice_needs_confirming(live_rig):
    push(packet(action=ACTION), packet("p-2", action=ACTION))
    for answer in ("n\n", "\n", ""):
        result = decide("p-1", "a", input=answer)
        assert result.exit_code == 1
        assert '"to": "prod"' in result.stdout
        assert data("show", "p-1")["status"] == "pending"
    assert "The action is approved." in decide("p-1", "a", input="y\n").stdout
    assert "The action is not approved." in decide("p-2", "b").stdout


def test_keys_that_are_digits_are_never_read_as_numbers(live_rig):
    options = [{"key": key, "description": f"{key} retries", "consequence": "c"} for key in "015"]
    recommendation = {"option_key": "0", "confidence": "low", "reason": "r"}
    push(packet(options=options, recommendation=recommendation, safe_option_key="0"))
    assert "no option '2'" in decide("p-1", "2").stderr
    assert "That is option 2" in decide("p-1", "1").stderr
    assert "Decided: [1] 1 retries" in decide("p-1", "1", input="y\n").stdout


def test_each_refusal_is_explained(live_rig):
    push(packet(), packet("p-2"))
    live_rig.choose("p-2", "b")
    for result, reason in [
        (run("show", "\udcff"), "No packet has the id"),
        (decide("p-9", "a"), "No packet has the id 'p-9'"),
        (decide("p-1", "3"), "[b] Stay on the primary"),
        (decide("p-1", "a", reviewer="U01"), "U01 is not a reviewer"),
        (decide("p-2", "a"), f"Already decided by {REVIEWER}: [b]"),
    ]:
        assert (result.exit_code, result.stdout) == (1, "")
        assert reason in result.stderr
    assert [decide("p-1", "a", reviewer=name).exit_code for name in ("anyone", "S01", "sam")] == [2, 2, 2]
    assert data("show", "p-1")["status"] == "pending"


def test_a_late_answer_loses_even_before_the_sweep(monkeypatch, redis_url, sqlite_url):
    with service(monkeypatch, redis_url, sqlite_url, clock=lambda: utc_now() - timedelta(days=3)):
        push(packet())
    assert "Too late" in decide("p-1", "b").stderr
    assert "overdue" in run("list").stdout


def test_two_approvals_need_two_people(live_rig):
    push(packet(category="keys"))
    assert "1 more reviewer must agree" in decide("p-1", "a", reviewer="U01").stdout
    assert "already counted" in decide("p-1", "a", reviewer="u01").stderr
    result = data("decide", "p-1", "a", "--as", "U02")
    assert (result["verdict"], result["decided_by"]) == ("decided", ["U01", "U02"])
