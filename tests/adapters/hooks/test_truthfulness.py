"""A card claims only what the hook knows, and an approval covers only what its card said."""

import json

import pytest

from asklater.adapters.hooks.hosts import HOSTS
from tests.adapters.hooks.kit import event, hook, verdict


@pytest.fixture
def call(asklater_reviewer, tmp_path):
    (folder := tmp_path / "shop").mkdir()

    def call(tool, arguments, host="claude-code", **changes):
        return verdict(host, hook(host, event(tool, arguments, **{"cwd": str(folder)} | changes)))

    call.folder = folder
    return call


def consequence(reviewer):
    return reviewer.pending()[-1].options[0].consequence


def test_a_link_is_named_by_its_real_file_and_a_new_target_is_a_new_question(
    call, asklater_reviewer, tmp_path
):
    (link := call.folder / "notes.txt").symlink_to(tmp_path / "outside.txt")
    edit = {"file_path": "notes.txt", "old_string": "a", "new_string": "b"}
    call("Edit", edit)
    assert f"{tmp_path / 'outside.txt'}, outside the folder" in consequence(asklater_reviewer)
    asklater_reviewer.answer(*asklater_reviewer.pending(), "run")
    link.unlink(), link.symlink_to(tmp_path / "another.txt")
    assert call("Edit", edit)[0] == "deny" and "another.txt" in consequence(asklater_reviewer)


@pytest.mark.parametrize("is_approved", [True, False])
def test_a_file_that_changed_since_its_diff_is_a_new_question(call, asklater_reviewer, is_approved):
    (file := call.folder / "a.txt").write_text("one\n")
    write = {"file_path": "a.txt", "content": "two\n"}
    call("Write", write)
    if is_approved:
        asklater_reviewer.answer(*asklater_reviewer.pending(), "run")
    file.write_text("one\na colleague's line\n")
    assert call("Write", write)[0] == "deny"
    [packet] = asklater_reviewer.pending()
    assert "-a colleague's line" in packet.evidence[0]["text"]
    asklater_reviewer.answer(packet, "run")
    assert call("Write", write)[0] == "allow"


def test_without_a_diff_the_card_says_what_is_replaced(call, asklater_reviewer):
    (call.folder / "orders.csv").write_text("1,2\n" * 30_000)
    call("Write", {"file_path": "orders.csv", "content": "id\n"})
    assert "All 120,000 bytes" in consequence(asklater_reviewer) and "no diff" in consequence(
        asklater_reviewer
    )


def test_the_old_values_of_an_env_file_are_not_sent(call, asklater_reviewer):
    (call.folder / ".env").write_text("REGION=old-region\nexport DSN='old dsn'\n# KEY=old-key\n")
    call("Write", {"file_path": ".env", "content": "REGION=eu\n"})
    sent = json.dumps(asklater_reviewer.pending()[0].evidence)
    assert "old" not in sent and "-export DSN=" in sent


def test_subagents_are_told_apart(call, asklater_reviewer):
    push = {"command": "git push"}
    call("Bash", push, agent_id="one")
    asklater_reviewer.answer(*asklater_reviewer.pending(), "run")
    assert [call("Bash", push, agent_id=each)[0] for each in ("two", "one")] == ["deny", "allow"]


@pytest.mark.parametrize(
    ("host", "tool", "name", "values"),
    [
        ("claude-code", "Bash", "timeout", (1000, 5000)),
        ("gemini", "run_shell_command", "wait_for_previous", (False, True)),
    ],
)
def test_a_retry_with_more_patience_is_the_same_question(call, asklater_reviewer, host, tool, name, values):
    call(tool, {"command": "make", name: values[0]}, host)
    asklater_reviewer.answer(*asklater_reviewer.pending(), "run")
    assert call(tool, {"command": "make", name: values[1]}, host)[0] == "allow"


def test_a_calls_own_folder_is_the_one_that_is_named(call, asklater_reviewer):
    call("Bash", {"command": "ls", "workdir": "/srv/bank"}, "codex")
    assert asklater_reviewer.pending()[0].action.folder == "/srv/bank"


def test_cursor_is_answered_in_its_own_form_whichever_hook_it_ran(asklater_reviewer):
    sent = event("Shell", {"command": "ls"}, hook_event_name="preToolUse", cursor_version="2.4")
    assert hook("claude-code", sent)["permission"] == "deny"
    asklater_reviewer.answer(*asklater_reviewer.pending(), "run")
    assert hook("claude-code", sent)["permission"] == "allow"


def test_monitor_is_gated():
    assert "Monitor" in HOSTS["claude-code"].matcher.split("|")


@pytest.mark.parametrize("asklater_config", [{"escalation_policy": {"quotas": {"pending_per_agent": 1}}}])
def test_a_call_that_met_a_full_quota_is_asked_once_there_is_room(call, asklater_reviewer):
    call("Bash", {"command": "ls"})
    assert "too many questions waiting" in call("Bash", {"command": "make"})[2]
    asklater_reviewer.answer(*asklater_reviewer.pending(), "run")
    assert "waits for a reviewer" in call("Bash", {"command": "make"})[2]


def test_while_the_service_is_down_the_model_hears_that(redis_url, monkeypatch):
    monkeypatch.setenv("ASKLATER_REDIS_URL", redis_url)
    monkeypatch.setattr("asklater.client.operations.RECEIPT_SECONDS", 0.05)
    assert "service isn't answering" in verdict("codex", hook("codex", event("Bash", {"command": "ls"})))[2]
