"""The manual's examples work.

A page's Python blocks run as one module, against a real service whose reviewer takes each recommendation.
Its output must be the comments of its `print(...)  # text` lines, in order. On the page of frameworks,
each section is a module of its own. The only file at hand is the manual's own packet.json.
"""

import asyncio
import json
import os
import re
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager, nullcontext
from importlib.util import module_from_spec, spec_from_file_location
from itertools import takewhile
from pathlib import Path

import pytest
import temporalio.client
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from ruamel.yaml import YAML

from asklater import Client, Evidence, Packet, Parked, Status, Worker, testing
from asklater.cli.agent_side import AGENT_SIDE
from asklater.domain.validation import parse
from asklater.runtime.config_file import parse_config
from docs.generate import CLI, own_parser
from tests.adapters import claude_model
from tests.adapters.contract.drivers import openai_agents, pydantic_ai
from tests.docs.pages import ROOT, TEXTS, blocks, having, prose, sections
from tests.support.temporal import dev_server
from tests.support.waiting import eventually

asklater_reviewer, asklater_config = testing.asklater_reviewer, testing.asklater_config
_asklater_queue = testing._asklater_queue

FRAMEWORKS, GUARD, RULES = (f"docs/how-to/{name}.md" for name in ("frameworks", "guard-a-tool", "rules"))
SLACK = "slack: {channel: C0123456789, reviewers: anyone}\n"
TEMPORAL = f"{FRAMEWORKS}#temporal"
PROGRAMS = [name for name in (*having("python"), *sections(FRAMEWORKS)) if name not in (FRAMEWORKS, TEMPORAL)]


class PayingModel(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


def paying_model():
    call = {"name": "pay", "args": {"to": "acme"}, "id": "call-1"}
    return PayingModel(messages=iter([AIMessage("", tool_calls=[call]), AIMessage("Done.")]))


def pay_acme(results):
    return ("Done.", {}) if results else ("", {"call-1": {"to": "acme"}})


@contextmanager
def claude_writing_a_receipt():
    def respond(messages):
        calls = (
            {} if claude_model.results_in(messages) else {"call-1": {"command": "echo paid > receipt.txt"}}
        )
        return claude_model.blocks("Done.", calls, "Bash")

    with claude_model.scripted_claude(Path("home").absolute(), respond):
        yield {}


# By page: a context manager that gives the names which the page leaves to its reader.
SETTINGS = {
    f"{FRAMEWORKS}#langgraph": lambda: nullcontext({"model": paying_model()}),
    f"{FRAMEWORKS}#openai-agents-sdk": lambda: nullcontext({"model": openai_agents.scripted(pay_acme)}),
    f"{FRAMEWORKS}#pydantic-ai": lambda: nullcontext({"model": pydantic_ai.scripted(pay_acme)}),
    f"{FRAMEWORKS}#claude-agent-sdk": claude_writing_a_receipt,
}


@pytest.fixture(autouse=True)
def in_the_readers_folder(tmp_path, monkeypatch):
    [packet] = blocks("docs/how-to/ask-from-code.md#from-python", "json")
    (tmp_path / "packet.json").write_text(packet, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LANGSMITH_TRACING_V2", "false")


def take_recommendations(reviewer):
    return [reviewer.answer(packet, packet.recommendation.option_key) for packet in reviewer.pending()]


@pytest.fixture
def load(asklater_reviewer, tmp_path, monkeypatch):
    """Imports a page's blocks from a file, which Temporal's sandbox needs."""
    modules = []

    def load(name, **given):
        file = tmp_path / "page.py"
        file.write_text("\n".join(blocks(name, "python")), encoding="utf-8")
        modules.append(module := module_from_spec(spec_from_file_location("page", file)))
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.setitem(sys.modules, "page", module)
        vars(module).update(given)
        module.__loader__.exec_module(module)
        return module

    yield load
    for module in modules:
        if client := vars(module).get("client"):
            client.close()


def promised(name):
    return re.findall(r"print\(.*\)  # (.+)", "".join(blocks(name, "python")))


@pytest.fixture
def agreeing(asklater_reviewer, monkeypatch):
    """The reviewer answers whenever an example waits."""
    real_wait = Client.wait

    def wait(client, packet_id, timeout=None):
        if timeout != 0:  # which is the reviewer's own call
            take_recommendations(asklater_reviewer)
        return real_wait(client, packet_id, 0)

    def run_until_idle(worker):
        while take_recommendations(asklater_reviewer):
            assert worker.drain()

    monkeypatch.setattr(Client, "wait", wait)
    monkeypatch.setattr(Worker, "run", run_until_idle)


@pytest.mark.parametrize("name", PROGRAMS)
def test_python_prints_what_its_comments_say(name, load, asklater_reviewer, agreeing, capsys):
    capsys.readouterr()

    with SETTINGS.get(name, lambda: nullcontext({}))() as given:
        page = load(name, **given)
    for test in [each for key, each in vars(page).items() if key.startswith("test_")]:
        test(asklater_reviewer)

    assert capsys.readouterr().out.splitlines() == promised(name)


def test_the_guard_answers_a_reviewer(load, asklater_reviewer, agreeing):
    tidy = load(GUARD).tidy
    with pytest.raises(Parked) as first:
        tidy()
    asklater_reviewer.ask(first.value.id, "Does anything still read it?")
    with pytest.raises(Parked) as follower:
        tidy()
    asklater_reviewer.answer(follower.value.id, "run")
    assert tidy() == "Ran DROP TABLE carts"


def in_a_shell(script):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "XDG_STATE_HOME": str(Path("state").absolute())}
    return subprocess.run(
        ["sh", "-ec", script], env=environment, capture_output=True, text=True, check=True
    ).stdout


def replay_console(block, before=""):
    """Run a block's commands, and expect its output, in which … stands for anything."""
    shown = re.sub(r"(?m)^\$ .*\n", "", block)
    printed = in_a_shell("\n".join([before, *typed(block)]))
    assert re.match(".*".join(map(re.escape, shown.split("…"))), printed), printed


def typed(block):
    return re.findall(r"(?m)^\$ (.*)", block)


@pytest.mark.parametrize("asklater_config", [{"rules": [{"use": "coding"}]}])
def test_the_first_call_parks_and_then_runs(asklater_reviewer, tmp_path):
    name = "docs/start.md#gate-a-call"
    [setup], [parks, _, runs] = blocks(name, "sh"), blocks(name, "console")
    setup = setup.replace("/tmp/shop", str(tmp_path / "shop"))
    replay_console(parks, setup)
    assert len(take_recommendations(asklater_reviewer)) == 1
    replay_console(runs, setup)


def test_the_rules_settle_what_the_page_says():
    Path("asklater.yml").write_text(SLACK + blocks(RULES, "yaml")[0])
    Path("calls.jsonl").write_text(*blocks(RULES, "jsonl"))
    replay_console(*blocks(RULES, "console"))


def test_the_temporal_workflow_refunds(load, asklater_reviewer, tmp_path, capsys):
    page = load(TEMPORAL)
    packet = json.loads(Path("packet.json").read_text())
    packet["action"] = {"tool": "refund", "params": {"cents": 500}, "option_key": "a"}

    async def refund(address):
        temporal = await temporalio.client.Client.connect(address)
        async with asyncio.timeout(60), page.shop_worker(temporal):
            workflow = await temporal.start_workflow(page.Refund.run, packet, id="1", task_queue="shop")
            await asyncio.to_thread(eventually, lambda: take_recommendations(asklater_reviewer), 30)
            return await workflow.result()

    with dev_server(tmp_path) as address:
        capsys.readouterr()
        assert asyncio.run(refund(address)) == "committed"
    assert capsys.readouterr().out.splitlines() == promised(TEMPORAL)


def test_the_query_counts_overrides(asklater_reviewer):
    with Client() as client:
        asklater_reviewer.answer(client.ask(json.loads(Path("packet.json").read_text())).id, "b")
    [query] = blocks("docs/reference/data.md", "sql")
    with closing(sqlite3.connect(os.environ["ASKLATER_DATABASE_URL"].removeprefix("sqlite:///"))) as db:
        assert db.execute(query).fetchall() == [("coder", 1)]


@pytest.mark.parametrize("name", having("yaml"))
def test_yaml_loads(name):
    for block in blocks(name, "yaml"):
        keys = YAML(typ="safe").load(block)
        if "settings" in keys:  # changes to the Slack app
            assert keys["settings"].keys() <= YAML().load(ROOT / "manifest.yml")["settings"].keys()
        else:
            parse_config(block if "slack" in keys else SLACK + block, name)


@pytest.mark.parametrize("name", having("json"))
def test_json_is_valid(name):
    for block in blocks(name, "json"):
        if "mcpServers" in (value := json.loads(block)):
            [server] = value["mcpServers"].values()
            check_options(server["args"])
        elif "kind" in value:
            Evidence(**value)
        elif "status" in value:
            assert Status(**value).model_extra == {}
        else:
            parsed = parse(Packet, block.encode())
            assert (list(parsed.errors), list(parsed.warnings)) == ([], [])


def commands(lines):
    for line in lines:
        if found := re.match(r"(?:asklater|\./run) ([^|>&]+)", line):
            words = shlex.split(found[1], comments=True)
            if words[0] not in ("install", "test", "lint", "lock", "COMMAND", "--version"):
                yield words


def command_for(words):
    """The command, or its subcommand, and the words that are left."""
    found = CLI.commands[words[0]]
    is_a_group = hasattr(found, "commands") and words[1:]
    return (found.commands[words[1]], words[2:]) if is_a_group else (found, words[1:])


def check_options(words):
    known = [option for each in command_for(words)[0].params for option in each.opts]
    known += own_parser(words[0])._option_string_actions if words[0] in AGENT_SIDE else []
    own = takewhile("--".__ne__, words)
    assert {word for word in own if word.startswith("-")} <= {*known, "--help"}


@pytest.mark.parametrize("name", sorted({*having("sh"), *having("console")}))
def test_command_lines_parse(name):
    lines = "".join(blocks(name, "sh")).splitlines() + typed("".join(blocks(name, "console")))
    for command, *words in commands(lines):
        if command in AGENT_SIDE:
            own_parser(command).parse_args(words)
        else:
            found, rest = command_for([command, *words])
            found.make_context(command, rest)


def test_commands_in_the_text_exist():
    quoted = list(commands(span for name in TEXTS for span in re.findall(r"`([^`\n]+)`", prose(name))))
    assert quoted
    for words in quoted:
        check_options(words)
