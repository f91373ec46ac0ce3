"""The manual's examples work.

A page's Python blocks run as one module, against a real service whose reviewer takes each recommendation.
Its output must be the comments of its `print(...)  # text` lines, in order.
"""

import asyncio
import json
import os
import re
import shlex
import shutil
import sqlite3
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

from asklater import Client, Evidence, Packet, Status, Worker, testing
from asklater.cli.agent_side import AGENT_SIDE
from asklater.domain.validation import parse
from asklater.runtime.config_file import parse_config
from docs.generate import CLI, own_parser
from tests.adapters import claude_model
from tests.adapters.contract.drivers import openai_agents, pydantic_ai
from tests.docs.pages import ROOT, TEXTS, blocks, having, prose
from tests.support.temporal import dev_server
from tests.support.waiting import eventually

asklater_reviewer, asklater_config = testing.asklater_reviewer, testing.asklater_config
_asklater_queue = testing._asklater_queue

TEMPORAL, LANGGRAPH = "docs/how-to/temporal.md", "docs/how-to/langgraph.md"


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
    LANGGRAPH: lambda: nullcontext({"model": paying_model()}),
    "docs/how-to/openai-agents.md": lambda: nullcontext({"model": openai_agents.scripted(pay_acme)}),
    "docs/how-to/pydantic-ai.md": lambda: nullcontext({"model": pydantic_ai.scripted(pay_acme)}),
    "docs/how-to/claude-agent-sdk.md": claude_writing_a_receipt,
}


@pytest.fixture(autouse=True)
def in_a_clone(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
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


@pytest.mark.parametrize("name", [name for name in having("python") if name != TEMPORAL])
def test_python_prints_what_its_comments_say(name, load, asklater_reviewer, monkeypatch, capsys):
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
    capsys.readouterr()

    with SETTINGS.get(name, lambda: nullcontext({}))() as given:
        page = load(name, **given)
    for test in [each for key, each in vars(page).items() if key.startswith("test_")]:
        test(asklater_reviewer)

    assert capsys.readouterr().out.splitlines() == promised(name)


def test_the_temporal_workflow_refunds(load, asklater_reviewer, tmp_path, capsys):
    page = load(TEMPORAL)
    packet = json.loads(Path("examples/packet.json").read_text())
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
        asklater_reviewer.answer(client.ask(json.loads(Path("examples/packet.json").read_text())).id, "b")
    [query] = blocks("docs/how-to/export.md", "sql")
    with closing(sqlite3.connect(os.environ["ASKLATER_DATABASE_URL"].removeprefix("sqlite:///"))) as db:
        assert db.execute(query).fetchall() == [("coder", 1)]


@pytest.mark.parametrize("name", having("yaml"))
def test_yaml_loads(name):
    for block in blocks(name, "yaml"):
        sections = YAML(typ="safe").load(block)
        if "settings" in sections:  # changes to the Slack app
            assert sections["settings"].keys() <= YAML().load(ROOT / "manifest.yml")["settings"].keys()
        else:
            slack = "" if "slack" in sections else "slack: {channel: C0123456789, reviewers: anyone}\n"
            parse_config(slack + block, name)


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
            if words[0] not in ("install", "test", "lint", "lock", "COMMAND"):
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


@pytest.mark.parametrize("name", having("sh"))
def test_command_lines_parse(name):
    for command, *words in commands("".join(blocks(name, "sh")).splitlines()):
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
