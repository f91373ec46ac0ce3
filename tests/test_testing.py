"""The plugin as users meet it: their own suite, in a process of its own."""

import os
import subprocess
import sys

from tests.support.packets import packet

CONFIG = """
slack: {channel: direct, reviewers: [S0GROUP]}
escalation_policy: {budget: {per_task: 1}}
tools:
  refund: {mask: token, limits: {cents: {maximum: 100}}}
routes:
  - {category: security_boundary, reviewers: [U01, U02], approvals: 2}
"""

SUITE = """
import json, os
import pytest, redis
from asklater import AsklaterError, Client, Worker

pytest_plugins = ["asklater.testing"]
PAYMENT = {"reversible": False, "action": {"tool": "pay", "params": {"cents": 5}, "option_key": "a"}}

def packet(id, **changes):
    return BASE | {"id": id, "task_id": id} | changes

@pytest.fixture
def client(asklater_reviewer):
    with Client() as client:
        yield client

def test_each_way_to_settle_is_in_redis_on_return(asklater_reviewer, client):
    client.ask(packet("answered"))
    client.ask(packet("rejected"))
    client.ask(packet("silent", urgent=True, urgent_reason="Tonight", timeout_starts="shown"))
    client.ask(packet("risky", **PAYMENT))
    raw = redis.from_url(os.environ["ASKLATER_REDIS_URL"])
    raw.xadd("asklater:inbox", {"packet": json.dumps(packet("left", timeout="PT1H"))})
    first, *others = asklater_reviewer.pending()
    assert [each.id for each in others] == ["rejected", "silent", "risky", "left"]
    for settle, expected in [
        (lambda: asklater_reviewer.answer(first, "b"), ("option", "b", "human", None)),
        (lambda: asklater_reviewer.reject("rejected", "not_now", "May"), ("rejected", None, "human", "May")),
        (lambda: asklater_reviewer.expire("silent"), ("option", "a", "timeout", None)),
        (lambda: asklater_reviewer.expire("risky"), ("abort_branch", None, "timeout", None)),
    ]:
        status = settle()
        assert (status.outcome, status.option_key, status.source, status.note) == expected
        assert client.status(status.id) == status
    assert Worker(lambda decision: None).drain() == 4
    assert [each.id for each in asklater_reviewer.pending()] == ["left"]

def test_a_test_starts_empty_and_slips_are_named(asklater_reviewer, client):
    assert (asklater_reviewer.pending(), client.status("left")) == ([], None)
    client.ask(packet("open"))
    client.ask(packet("broken", timeout="soon"))
    client.ask(packet("style", category="naming_and_style"))
    for id, key, cause in [
        ("opne", "a", "Pending: .'open'"),
        ("open", "z", "keys are .'a', 'b'"),
        ("broken", "a", "invalid: timeout"),
        ("style", "a", "from never_escalate"),
    ]:
        with pytest.raises(AsklaterError, match=cause):
            asklater_reviewer.answer(id, key)
    with pytest.raises(AsklaterError, match="not_now"):
        asklater_reviewer.reject("open", "later")

@pytest.mark.parametrize("asklater_config", ["asklater.yml"])
def test_the_operators_file_applies(asklater_reviewer, client):
    client.ask(packet("first", task_id="T"))
    assert client.ask(packet("second", task_id="T")).source == "over_budget"
    assert asklater_reviewer.answer("first", "a").source == "human"
    client.ask(packet("pay", category="security_boundary", **PAYMENT))
    assert len(asklater_reviewer.answer("pay", "a").decided_by) == 2
    assert client.perform("pay", lambda params, key: params["cents"]).result == 5

@pytest.mark.parametrize("asklater_config", ["asklater.yml"])
@pytest.mark.parametrize(("category", "people"), [("refunds", 1), ("security_boundary", 2)])
def test_edits_are_checked_and_words_approve_nothing(asklater_reviewer, client, category, people):
    params = {"cents": 5, "to": "acct-1", "token": "t", "notify": True}
    schema = {"properties": {"to": {"pattern": "^acct-"}}}
    action = {"tool": "refund", "params": params, "option_key": "a", "params_schema": schema}
    for id in ("edited", "written"):
        client.ask(packet(id, category=category, action=action, dependent_steps=["bill"]))
    for changes, cause in [
        ({"cents": 101}, "at most 100"),
        ({"cents": "6"}, "a number"),
        ({"to": "me"}, "pattern"),
        ({"to": 1}, "stay text"),
        ({"notify": 1}, "one of"),
        ({"token": "u"}, "secret"),
        ({"cent": 1}, "no parameter"),
    ]:
        with pytest.raises(AsklaterError, match=cause):
            asklater_reviewer.edit("edited", changes)
    status = asklater_reviewer.edit("edited", {"cents": 7, "notify": False}, ["bill"])
    assert (status.edited, status.invalidated_steps, len(status.decided_by)) == (True, ["bill"], people)
    ran_with = client.perform("edited", lambda params, key: params).result
    assert ran_with == params | {"cents": 7, "notify": False}
    status = asklater_reviewer.write_in("written", "Yes")
    assert (status.outcome, status.note, status.approved) == ("write_in", "Yes", False)

@pytest.mark.parametrize("asklater_config", [{"escalation_policy": {"budget": "unlimited"}}])
def test_sections_apply(client):
    assert client.budget("T") is None

def test_the_environment_is_put_back():
    assert os.environ["ASKLATER_REDIS_PREFIX"] == "mine:"
    assert "ASKLATER_REDIS_URL" not in os.environ
"""


def test_a_users_suite_passes(tmp_path):
    (tmp_path / "asklater.yml").write_text(CONFIG)
    (tmp_path / "test_agent.py").write_text(f"BASE = {packet()!r}\n{SUITE}")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", f"--basetemp={tmp_path / 'temp'}"],
        cwd=tmp_path,
        env=os.environ | {"ASKLATER_REDIS_PREFIX": "mine:", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "7 passed" in done.stdout


def test_without_the_server_extra_it_says_so():
    code = "import sys; sys.modules['ruamel.yaml'] = None; import asklater.testing"
    assert "[server]" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
