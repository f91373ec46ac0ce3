"""`asklater mcp`, driven by the SDK's own client."""

import asyncio
import json
import os
import signal
import subprocess
import sys

import jsonschema
import mcp
import pytest

from asklater import AsyncClient, Client
from asklater.adapters.mcp import TOOLS, Tools
from asklater.client.asking import Asker
from tests.support.packets import packet

# The command as the mcp extra alone installs it. It leaves its process id for the test.
WITHOUT_THE_SERVER = """
import os, pathlib, sys
sys.modules.update(dict.fromkeys(["typer", "sqlalchemy", "slack_sdk", "pydantic_settings", "ruamel"]))
pathlib.Path("pid").write_text(str(os.getpid()))
from asklater.cli import main
main()
"""


def question(key, **changes):
    fields = {name: value for name, value in packet().items() if name not in ("id", "task_id", "raised_by")}
    return fields | {"key": key} | changes


def call(redis_url, task, tool, **arguments):
    async def once():
        async with AsyncClient(redis_url) as client:
            return await Tools(client, Asker(task, "coder")).call(tool, arguments)

    return asyncio.run(once())


def test_a_question_outlives_its_server(live_rig, redis_url, tmp_path):
    def server(*words, **variables):
        return mcp.Client(
            mcp.StdioServerParameters(
                command=sys.executable,
                args=["-c", WITHOUT_THE_SERVER, "mcp", *words],
                env={"ASKLATER_REDIS_URL": redis_url} | variables,
                cwd=tmp_path,
            )
        )

    async def use(session, tool, arguments, is_error=False):
        result = await session.call_tool(tool, arguments)
        assert (result.is_error, json.loads(result.content[0].text)) == (is_error, result.structured_content)
        return result.structured_content

    async def story():
        async with server(
            "--task", "T-1", "--run", "R-1", "--agent", "coder", "--pipeline", "shop"
        ) as session:
            tools = {tool.name: tool.input_schema for tool in (await session.list_tools()).tools}
            assert list(tools) == ["ask", "check", "withdraw", "budget", "precedents"]
            assert "$ref" not in json.dumps(tools)
            assert "task_id" not in tools["ask"]["properties"]
            schema = jsonschema.Draft202012Validator(tools["ask"])
            assert schema.is_valid(question("source"))
            assert not schema.is_valid(question("source", options=[{"key": "a"}, {"key": "b"}]))

            faulty = question("a b", timeout="soon", task_id="T-2", catagory="x", reversible="yes")
            errors = (await use(session, "ask", faulty, is_error=True))["errors"]
            assert {e["field"] for e in errors} == {"key", "timeout", "task_id", "catagory", "reversible"}
            assert (await use(session, "ask", question("source")))["status"] == "pending"
            os.kill(int((tmp_path / "pid").read_text()), signal.SIGKILL)

        variables = {"TASK_ID": "T-1", "RUN_ID": "R-1", "AGENT": "coder", "PIPELINE": "shop"}
        async with server(**{f"ASKLATER_{name}": value for name, value in variables.items()}) as session:
            assert (await use(session, "ask", question("source")))["status"] == "pending"
            assert (await use(session, "budget", {}))["budget_remaining"] == 1
            asked = live_rig.choose("mcp/T-1/source", "b").record.packet
            assert (asked.run_id, asked.raised_by, asked.pipeline) == ("R-1", "coder", "shop")
            async with AsyncClient(redis_url) as client:
                await client.wait(asked.id, timeout=15)
            assert (await use(session, "check", {"key": "source"}))["option_key"] == "b"
            assert (await use(session, "withdraw", {"key": "source"}))["option_key"] == "b"
            await use(session, "ask", question("spare"))
            assert (await use(session, "withdraw", {"key": "spare"}))["outcome"] == "withdrawn"
            await use(session, "check", {"key": "never-asked"}, is_error=True)

    asyncio.run(story())


def test_a_model_stays_within_its_task(live_rig, redis_url):
    with Client(redis_url) as client:
        client.ask(packet("mcp/T/lookalike", task_id="other"))
        call(redis_url, "T/sub", "ask", **question("q"))
        for tool in ("check", "withdraw"):
            for key, status in [
                ("q", "unknown"),
                ("lookalike", "unknown"),
                ("sub/q", "invalid"),
                (7, "invalid"),
            ]:
                assert call(redis_url, "T", tool, key=key)["status"] == status
        assert {client.status(id).status for id in ("mcp/T/lookalike", "mcp/T/sub/q")} == {"pending"}

    for field in ("id", "task_id", "run_id", "raised_by", "pipeline", "resume", "plan_version"):
        assert call(redis_url, "T", "ask", **question("q", **{field: "x"}))["errors"][0]["field"] == field
    task = "T" * 200
    replies = [call(redis_url, task, "ask", **question(letter * 80)) for letter in "abc"]
    assert [reply.get("source") for reply in replies] == [None, None, "over_budget"]
    assert "No person answered" in replies[2]["next"]
    assert call(redis_url, task, "ask", **question("a" * 80, context="New"))["errors"][0]["field"] == "key"


def test_an_outage_is_told_to_the_model(redis_server):
    redis_server.stop()
    reply = call(redis_server.url, "T", "ask", **question("q"))
    assert reply["status"] == "error"
    assert "Take nothing as approved" in reply["next"]


@pytest.mark.parametrize(
    ("words", "cause"), [([], "ASKLATER_TASK_ID"), (["--task", " "], "1 to 200"), (["--task", "T"], "[mcp]")]
)
def test_a_server_that_cant_start_says_why(words, cause):
    code = "import sys; sys.modules['mcp'] = None; from asklater.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", code, "mcp", *words], capture_output=True, text=True)
    assert (bool(done.returncode), done.stdout) == (True, "")
    assert cause in done.stderr.splitlines()[-1]


def test_a_model_reads_precedents(live_rig, redis_url):
    asked = call(redis_url, "T-1", "ask", **question("source"))
    live_rig.reject(asked["id"], "against_policy", "Replicas are for reports")
    assert "Replicas are for reports" in call(redis_url, "T-2", "precedents", limit=None)["precedents"]
    assert "No reviewer" in call(redis_url, "T-2", "precedents", this_task=True)["precedents"]
    for name, value in (("task_id", "T-1"), ("limit", "3"), ("this_task", "false")):
        assert [e["field"] for e in call(redis_url, "T-2", "precedents", **{name: value})["errors"]] == [name]


def test_a_model_is_told_how_to_answer_and_can_attach_evidence(live_rig, redis_url):
    asked = call(redis_url, "T-1", "ask", **question("source"))
    live_rig.reject(asked["id"], "needs_information", "How stale?")
    with Client(redis_url) as client:
        client.wait(asked["id"], 15)
    reply = call(redis_url, "T-1", "check", key="source")
    assert reply["note"] == "How stale?" and '`follows` set to "source"' in reply["next"]

    log = {"kind": "log", "title": "Lag", "text": "4 s"}
    assert set(log) <= set(TOOLS[0].input_schema["properties"]["evidence"]["items"]["properties"])
    for key, follows in (("by-key", "source"), ("by-id", asked["id"])):
        sent = call(redis_url, "T-1", "ask", **question(key, follows=follows, evidence=[log]))
        follower = live_rig.record(sent["id"]).packet
        assert (follower.follows, follower.evidence) == (asked["id"], [log])
