"""The same rules behind the hook's process, over Redis and HTTP, and behind the guard."""

import json
import subprocess
import sys
from contextlib import nullcontext

import pytest

import asklater
from asklater.storage import tables
from tests.adapters.hooks.kit import event, verdict
from tests.cli.kit import service
from tests.rules.kit import CODING
from tests.support.api import http_environment, over_http

RULES = [
    CODING,
    {"command": "git push", "then": "deny", "reason": "Open a pull request."},
    {"tool": "refund", "when": "params.euros <= 100", "then": "allow"},
]


@pytest.fixture
def ruled(monkeypatch, redis_url, sqlite_url):
    with service(monkeypatch, redis_url, sqlite_url, rules=RULES) as rig:
        yield rig


@pytest.fixture
def project(tmp_path):
    (tmp_path / "shop/.git").mkdir(parents=True)
    return tmp_path / "shop"


def hook(command, folder, *flags, **changes):
    """Return the reply, and the modules that were loaded."""
    words = [sys.executable, "-X", "importtime", "-m", "asklater", "hook", "--for", "claude-code", *flags]
    raw = event("Bash", {"command": command}, cwd=str(folder), **changes)
    done = subprocess.run(words, input=raw, capture_output=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    return json.loads(done.stdout or "null"), loaded


@pytest.mark.parametrize("is_over_http", [False, True], ids=["redis", "http"])
def test_an_allowed_call_is_silent_logged_and_loads_no_library(ruled, project, monkeypatch, is_over_http):
    for name, value in http_environment().items() if is_over_http else ():
        monkeypatch.setenv(name, value)
    with over_http(ruled.context) if is_over_http else nullcontext():
        reply, loaded = hook("git status && ls", project)
        assert reply is None and "json" in loaded and loaded.isdisjoint({"pydantic", "redis", "urllib3"})
        assert [row.source for row in ruled.rows(tables.packets)] == ["rule"]
        decision, _, words = verdict("claude-code", hook("git push", project)[0])
        assert decision == "deny" and "Open a pull request." in words


def test_a_link_out_of_the_project_asks(ruled, project, tmp_path):
    (project / "notes.md").symlink_to(tmp_path / "private.md")
    (project / "my link.txt").symlink_to(tmp_path / "private.md")
    (tmp_path / "private.md").touch()
    late = f"echo {' '.join(map(str, range(400)))}; echo x > notes.md"
    for command in ("cat notes.md", late, "cat *.md", 'cat "my link.txt"'):
        assert "parked" in verdict("claude-code", hook(command, project)[0])[2]


def test_only_prompts_answers_the_hosts_permission_request(ruled, project):
    assert list(hook("", project, "--only-prompts", "--print-config")[0]["hooks"]) == [
        "PermissionRequest",
        "SessionEnd",
    ]
    replies = [hook(each, project, hook_event_name="PermissionRequest")[0] for each in ("ls", "make")]
    assert [each["hookSpecificOutput"]["decision"]["behavior"] for each in replies] == ["allow", "deny"]


def test_a_guarded_call_that_a_rule_allows_runs_at_once(ruled):
    with asklater.Client() as client:

        @asklater.guard
        def refund(euros: int) -> str:
            """Refund an order."""
            return f"Refunded {euros}"

        with asklater.branch(client, task_id="T-1"):
            assert refund(5) == "Refunded 5"
            with pytest.raises(asklater.Parked):
                refund(500)
