"""`asklater hook` as a process. Whatever goes wrong, it exits with 2."""

import json
import signal
import socket
import subprocess
import sys

import pytest

from asklater.adapters.hooks.hosts import HOSTS
from tests.adapters.hooks.kit import event, verdict
from tests.support.waiting import eventually

PUBLISH = event("Bash", {"command": "npm publish"})


def start(*arguments, first=""):
    """As the base install has it."""
    code = f"""
import sys
sys.modules.update(dict.fromkeys(["typer", "sqlalchemy", "jsonschema", "mcp", "rich"]))
from asklater.cli import hook, main
{first}
main()"""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-c", code, "hook", *arguments], **pipes)


def blocked(process):
    with process:
        assert (process.wait(60), process.stdout.read()) == (2, b"")
        return process.stderr.read().decode()


def given(process, raw=PUBLISH):
    process.stdin.write(raw)
    process.stdin.close()
    return process


def test_the_printed_command_waits_and_allows(asklater_reviewer):
    printed, _ = start("--for", "claude-code", "--print-config", "--wait", "300").communicate()
    [hook] = json.loads(printed)["hooks"]["PreToolUse"][0]["hooks"]
    with given(subprocess.Popen(hook["command"], shell=True, stdin=-1, stdout=-1)) as process:
        [packet] = eventually(asklater_reviewer.pending)
        assert (packet.task_id, packet.raised_by) == ("s-1", "claude-code")
        asklater_reviewer.answer(packet, packet.options[0].key)
        assert verdict("claude-code", json.load(process.stdout)) == ("allow", {"command": "npm publish"}, "")
    assert process.returncode == 0


def test_each_hosts_settings_give_its_limit_in_its_own_unit():
    assert HOSTS["gemini"].settings("c")["hooks"]["BeforeTool"][0]["hooks"][0]["timeout"] == 60_000
    assert HOSTS["codex"].settings("c")["hooks"]["PreToolUse"][0]["hooks"][0]["timeout"] == 600
    [cursor] = HOSTS["cursor"].settings("c")["hooks"]["preToolUse"]
    assert (cursor["timeout"], cursor["failClosed"]) == (60, True)


def test_a_wait_past_the_hosts_limit_is_cut_short(asklater_reviewer):
    first = "from asklater.adapters.hooks.hosts import Gemini; Gemini.limit = 20"
    reply, _ = start("--for", "gemini", "--wait", "9999", first=first).communicate(PUBLISH, timeout=60)
    assert json.loads(reply)["decision"] == "deny"


@pytest.mark.parametrize(
    ("arguments", "first", "raw", "cause"),
    [
        (["--for", "vim"], "", b"", "invalid choice"),
        (["--for", "codex", "--wait", "nan"], "", b"", "seconds"),
        (["--for", "codex"], "", b"{", "isn't a JSON object"),
        (["--for", "codex"], "", event("Bash", None), "tool_input"),
        (["--for", "gemini"], "", event("Bash", {}, hook_event_name="PreToolUse"), "Check --for"),
        (["--for", "codex"], "", event("Bash", {}, session_id=None), "--task"),
        (["--for", "codex"], "sys.modules['pydantic'] = None", PUBLISH, "pydantic"),
        (["--for", "codex"], "hook._reply = lambda: 1 / 0", b"", "ZeroDivisionError"),
        (["--for", "codex"], "hook._reply = lambda: sys.exit(1)", b"", "SystemExit"),
    ],
)
def test_a_fault_blocks(asklater_reviewer, arguments, first, raw, cause):
    assert cause in blocked(given(start(*arguments, first=first), raw))


def test_input_that_never_ends_blocks(asklater_reviewer):
    assert "No whole event" in blocked(start("--for", "codex", first="hook.GRACE_SECONDS = 0.1"))


def test_a_redis_that_hangs_or_is_gone_blocks(monkeypatch):
    # The second timer alone is cut short.
    first = "t = hook._block_after; hook._block_after = lambda s, why: t(1 if 'Redis' in why else s, why)"
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("ASKLATER_REDIS_URL", f"redis://127.0.0.1:{silent.getsockname()[1]}/0")
        assert "in time" in blocked(given(start("--for", "codex", first=first)))
        silent.shutdown(socket.SHUT_RD)
        assert "can't be used" in blocked(given(start("--for", "codex")))


def test_a_signal_blocks(asklater_reviewer):
    process = given(start("--for", "codex", "--wait", "300"))
    eventually(asklater_reviewer.pending)
    process.send_signal(signal.SIGTERM)
    assert "signal" in blocked(process)
