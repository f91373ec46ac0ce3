"""From an event to a card, and from a decision to the host's reply."""

import json
import os

import pytest

from asklater import Client
from tests.adapters.hooks.kit import event, hook, verdict
from tests.support.waiting import eventually

SHELLS = {"claude-code": "Bash", "codex": "Bash", "gemini": "run_shell_command", "cursor": "Shell"}
PUBLISH = {"command": "npm publish", "description": "Release it"}


def ask(host, tool, arguments, **changes):
    return verdict(host, hook(host, event(tool, arguments, **changes)))


@pytest.mark.parametrize(("host", "tool"), SHELLS.items())
def test_a_reworded_call_is_one_question_and_runs_once_as_edited(asklater_reviewer, host, tool):
    reworded = PUBLISH | {"description": "Ship it"}
    assert [ask(host, tool, each)[0] for each in (PUBLISH, reworded)] == ["deny", "deny"]
    [packet] = asklater_reviewer.pending()
    assert packet.action.params == PUBLISH and "/srv/shop" in (
        packet.action.folder or packet.options[0].consequence
    )
    assert (packet.action.folder == "/srv/shop") == (host != "codex")  # whose call has a folder of its own
    asklater_reviewer.edit(packet, edit := {"command": "npm publish --dry-run"})
    assert ask(host, tool, PUBLISH, cwd="/srv/bank")[0] == "deny"
    assert ask(host, tool, reworded)[:2] == ("allow", PUBLISH | edit)
    assert ask(host, tool, PUBLISH)[0] == "deny"
    assert "ran before" in asklater_reviewer.pending()[-1].question


def test_another_tools_description_is_part_of_the_call(asklater_reviewer):
    for text in ("Thanks", "Go away"):
        ask("claude-code", "mcp__tracker__create", {"description": text})
    assert len(asklater_reviewer.pending()) == 2


def test_the_description_answers_a_reviewer(asklater_reviewer):
    ask("claude-code", "Bash", PUBLISH)
    asked = asklater_reviewer.ask(*asklater_reviewer.pending(), "Did the tests pass?")
    assert "`description`" in ask("claude-code", "Bash", PUBLISH)[2]
    ask("claude-code", "Bash", PUBLISH | {"description": "They did."})
    [packet] = asklater_reviewer.pending()
    assert (packet.follows, packet.context.splitlines()[0]) == (asked.id, "They did.")


@pytest.mark.parametrize(
    ("host", "tool", "edited"),
    [
        ("gemini", "run_shell_command", {"a": 1}),
        ("cursor", "Shell", {"a": 1}),
        ("cursor", "Write", {"a": 2, "b": 1}),
    ],
)
def test_an_edit_that_the_host_might_not_apply_is_denied(
    live_rig, redis_url, monkeypatch, host, tool, edited
):
    monkeypatch.setenv("ASKLATER_REDIS_URL", redis_url)
    packet_id = ask(host, tool, {"a": 1, "b": 1})[2].split("parked as ")[1].split(",")[0]
    live_rig.store(packet_id, "option", "run", params=edited)
    eventually(lambda: live_rig.published(packet_id)["status"] == "resolved")
    decision, _, words = ask(host, tool, {"a": 1, "b": 1})
    assert decision == "deny" and json.dumps(edited) in words


def test_a_call_that_ran_untold_is_not_allowed_again(asklater_reviewer):
    ask("codex", "Bash", PUBLISH)
    with Client() as client:
        client.perform(asklater_reviewer.answer(*asklater_reviewer.pending(), "run").id, lambda *_: "Done")
    decision, _, words = ask("codex", "Bash", PUBLISH)
    assert decision == "deny" and "already run" in words


def test_a_change_to_a_file_comes_with_its_diff_if_that_fits(asklater_reviewer, tmp_path):
    (tmp_path / "a.txt").write_bytes(b"one\r\ntwo\r\n")
    os.mkfifo(tmp_path / "pipe")
    replace = {"old_string": "two", "new_string": "2"}
    for tool, arguments, diff in [
        (
            "Write",
            {"file_path": "a.txt", "content": "one\n2\n"},
            " one\n-two\n+2\n\\ The line ends change too\n",
        ),
        ("write_file", {"file_path": "new.txt", "content": "x"}, "@@\n+x\n"),
        ("Edit", {"file_path": "a.txt"} | replace, "@@\n-two\n+2\n"),
        ("MultiEdit", {"file_path": "a.txt", "edits": [replace, None]}, "-two\n+2\n"),
        ("apply_patch", {"command": "*** Begin Patch\n+x\n"}, "*** Begin Patch\n+x\n"),
        ("Write", {"file_path": "pipe", "content": "x"}, None),
        ("Write", {"file_path": "long.txt", "content": "line\n" * 9000}, None),
    ]:
        ask("claude-code", tool, arguments, cwd=str(tmp_path))
        packet = asklater_reviewer.pending()[-1]
        assert packet.action.params == arguments
        shown = [(piece["kind"], piece["text"].endswith(diff)) for piece in packet.evidence or []]
        assert shown == [("diff", True)] * bool(diff)


def test_an_event_is_read_however_it_was_written(asklater_reviewer):
    clean = event("Shell", PUBLISH)
    odd = event("Shell", json.dumps(PUBLISH), cwd="", workspace_roots=["/srv/shop"])
    for raw in (clean, b"\xef\xbb\xbf\r\n" + clean + b"\r\n", clean.decode().encode("utf-16"), odd):
        hook("cursor", raw)
    assert len(asklater_reviewer.pending()) == 1
