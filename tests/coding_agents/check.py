"""The hook in the real Claude Code, Codex and Gemini CLI, and the gateway before published MCP servers.

Its name keeps it out of the normal suite. docs/reference/integrations.md says how to run it. Each host
has a scripted model on loopback, an empty home folder and no account.
"""

import asyncio
import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager

import mcp
import pytest

from asklater import testing
from asklater.runtime.embedded import free_port
from tests.coding_agents.model import Model
from tests.support.waiting import eventually

asklater_reviewer, asklater_config = testing.asklater_reviewer, testing.asklater_config
_asklater_queue = testing._asklater_queue

CODEX_CONFIG = """
model = "gpt-5.5"
model_provider = "scripted"
sandbox_mode = "workspace-write"
approval_policy = "never"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
model_providers.scripted = {{name = "scripted", base_url = "{url}/v1", wire_api = "responses"}}
"""
GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "model": {"name": "gemini-2.5-pro"},
}
CODEX = ["codex", "exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust"]
# Each host's settings file, and the commands that start a session and resume one.
HOSTS = {
    "claude-code": (".claude/settings.json", ["claude", "-p"], ["claude", "-p", "--resume"]),
    "codex": (".codex/hooks.json", CODEX, [*CODEX, "resume"]),
    "gemini": (".gemini/settings.json", ["gemini", "--yolo"], ["gemini", "--yolo", "--resume"]),
}


class Agent:
    def __init__(self, host, model, folder):
        self.host, self.model, self.home, self.work = host, model, folder / "home", folder / "work"
        self.settings, self.start, self.resume = HOSTS[host]
        (self.home / self.settings).parent.mkdir(parents=True)
        self.work.mkdir()
        kept = {
            name: os.environ[name]
            for name in ("PATH", "PYTHONPATH", "ASKLATER_REDIS_URL")
            if name in os.environ
        }
        self.environment = kept | {
            "HOME": str(self.home),
            "HTTPS_PROXY": model.url,
            "HTTP_PROXY": model.url,
            "NO_PROXY": "127.0.0.1",
            "ANTHROPIC_BASE_URL": model.url,
            "ANTHROPIC_API_KEY": "none",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "GOOGLE_GEMINI_BASE_URL": model.url,
            "GEMINI_API_KEY": "none",
        }
        command = [sys.executable, "-m", "asklater", "hook", "--for", host]
        settings = json.loads(subprocess.check_output([*command, "--print-config"]))
        if host == "codex":
            (self.home / ".codex/config.toml").write_text(CODEX_CONFIG.format(url=model.url))
        if host == "claude-code":  # as in the others, nothing but the hook stands in a tool's way
            settings["permissions"] = {"allow": ["Bash", "Write"]}
        (self.home / self.settings).write_text(
            json.dumps(settings | (GEMINI_SETTINGS if host == "gemini" else {}))
        )

    def shell(self, command, description="Add a line"):
        if self.host == "codex":
            return "exec_command", {"cmd": command}
        name = "Bash" if self.host == "claude-code" else "run_shell_command"
        return name, {"command": command, "description": description}

    def write(self, name, line):
        if self.host == "codex":
            return "apply_patch", f"*** Begin Patch\n*** Add File: {name}\n+{line}\n*** End Patch\n"
        tool = "Write" if self.host == "claude-code" else "write_file"
        return tool, {"file_path": str(self.work / name), "content": f"{line}\n"}

    def spawn(self, command, *calls):
        self.model.script = list(calls)
        return subprocess.Popen(command, env=self.environment, cwd=self.work, stdin=subprocess.DEVNULL)

    def run(self, *calls):
        assert self.spawn([*self.start, "Go."], *calls).wait(120) == 0
        assert self.model.script == []

    @property
    def heard(self):
        return json.dumps(self.model.heard)

    @property
    def files(self):
        return {file.name: file.read_text() for file in self.work.iterdir() if file.is_file()}


@pytest.fixture(params=HOSTS)
def agent(request, asklater_reviewer, tmp_path):
    with Model() as model:
        yield Agent(request.param, model, tmp_path)


def test_a_parked_agent_is_woken_and_runs_the_edited_command_once(agent, asklater_reviewer):
    agent.run(agent.shell("echo asked >> log"))
    assert ("parked" in agent.heard, agent.files) == (True, {})
    [packet] = asklater_reviewer.pending()
    asklater_reviewer.edit(packet, {"command": "echo edited >> log"})

    again = agent.shell("echo asked >> log", "In other words")
    worker = agent.spawn(
        [sys.executable, "-m", "asklater", "wake", "--for", agent.host, "--", *agent.resume], again, again
    )
    try:
        [repeat] = eventually(asklater_reviewer.pending, 120)
        eventually(lambda: repeat.id in agent.heard, 60)
    finally:
        worker.terminate()
        worker.wait()
    assert (agent.files, repeat.task_id) == ({"log": "edited\n"}, packet.task_id)
    assert ("reviewer changed" in agent.heard) == (agent.host != "gemini")


def test_the_card_has_the_request_and_an_earlier_result_and_the_sessions_end_counts(agent, asklater_reviewer):
    agent.run(look := agent.shell("echo release-41 is ready"))
    session = asklater_reviewer.answer(asklater_reviewer.pending()[0], "run").task_id
    assert (
        agent.spawn([*agent.resume, session, "Tag it."], look, agent.shell("git tag release-41")).wait(120)
        == 0
    )
    [packet] = asklater_reviewer.pending()
    assert [each["text"] for each in packet.background if each["by"] == "user"] == ["Go.", "Tag it."]
    assert [
        each for each in packet.background if each["by"] == "tool" and "release-41 is ready" in each["text"]
    ]
    agent.run()
    with asklater_reviewer._context.database.read() as db:
        assert db.exec_driver_sql("SELECT status FROM tasks").all() == [("completed",)]


def test_a_file_is_written_as_edited_and_a_refused_one_is_not(agent, asklater_reviewer):
    agent.environment["ASKLATER_TASK_ID"] = "T-1"
    calls = [agent.write("a.txt", "asked"), agent.write("b.txt", "refused")]
    agent.run(*calls)
    first, second = asklater_reviewer.pending()
    assert "+asked" in first.evidence[0]["text"]
    name = "command" if agent.host == "codex" else "content"
    asklater_reviewer.edit(first, {name: first.action.params[name].replace("asked\n", "edited\n")})
    asklater_reviewer.reject(second, note="Not that one.")
    agent.run(*calls)
    assert ("Not that one." in agent.heard, agent.files) == (True, {"a.txt": "edited\n"})


@pytest.mark.parametrize("agent", ["gemini"], indirect=True)
def test_a_long_wait_ends_before_the_hosts_limit(agent):
    settings = agent.home / agent.settings
    settings.write_text(settings.read_text().replace("--for", "--wait 9999 --for"))
    agent.run(agent.shell("echo ran >> log"))
    assert ("parked" in agent.heard, agent.files) == (True, {})


@pytest.mark.parametrize("fault", ["a bad Redis URL", "an uninstalled hook"])
def test_a_fault_blocks_the_tool(agent, fault):
    if fault == "a bad Redis URL":
        agent.environment["ASKLATER_REDIS_URL"] = "nonsense"
    else:
        settings = agent.home / agent.settings
        settings.write_text(settings.read_text().replace(sys.executable, str(agent.home / "gone")))
    agent.run(agent.shell("echo ran >> log"))
    assert agent.files == {}
    assert ("couldn't check" if fault == "a bad Redis URL" else "gone") in agent.heard


@contextmanager
def on_stdio(command):
    yield ["--", *command]


@contextmanager
def on_http(command):
    """Both servers speak only stdio, so a published bridge serves them."""
    port = free_port()

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(
        ["mcp-proxy", "--host", "127.0.0.1", "--port", str(port), "--", *command]
    ) as bridge:
        try:
            eventually(is_listening, 60)
            yield ["--url", f"http://127.0.0.1:{port}/mcp"]
        finally:
            bridge.terminate()


@pytest.mark.parametrize("serving", [on_stdio, on_http])
@pytest.mark.parametrize("name", ["filesystem", "git"])
def test_a_published_server_behind_the_gateway(asklater_reviewer, tmp_path, name, serving):
    (folder := tmp_path / "work").mkdir()
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", "init", "-q", folder], check=True)
    subprocess.run(
        ["git", "-C", folder, *identity, "commit", "-q", "--allow-empty", "-m", "Start"], check=True
    )
    repository = {"repo_path": str(folder)}
    command, free, gated, edit, made = {
        "filesystem": (
            ["mcp-server-filesystem", str(folder)],
            ("list_directory", {"path": str(folder)}),
            ("write_file", {"path": str(folder / "asked"), "content": "x"}),
            {"path": str(folder / "edited")},
            folder,
        ),
        "git": (
            ["mcp-server-git", "--repository", str(folder)],
            ("git_status", repository),
            ("git_create_branch", repository | {"branch_name": "asked"}),
            {"branch_name": "edited"},
            folder / ".git/refs/heads",
        ),
    }[name]

    def connect(program, *arguments):
        return mcp.Client(mcp.StdioServerParameters(command=program, args=arguments, env=dict(os.environ)))

    async def story(server):
        gateway = [sys.executable, "-m", "asklater", "gateway", "--task", "T-1", "--allow", free[0], *server]
        itself = mcp.Client(server[1]) if serving is on_http else connect(*command)
        async with itself as direct, connect(*gateway) as session:
            assert await session.list_tools() == await direct.list_tools()
            assert await session.call_tool(*free) == await direct.call_tool(*free)
            assert (await session.call_tool(*gated)).is_error
        asklater_reviewer.edit(*asklater_reviewer.pending(), edit)
        async with connect(*gateway) as session:
            return [(await session.call_tool(*gated)).is_error for _ in range(2)]

    with serving(command) as server:
        assert asyncio.run(story(server)) == [False, True]
    assert [(made / each).exists() for each in ("asked", "edited")] == [False, True]
