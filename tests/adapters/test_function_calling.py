"""A model that asks through a plain function call, or over MCP with the habits that models have."""

import asyncio
import copy
import json

import jsonschema
import pytest

from asklater import AsyncClient, Client
from asklater.adapters.function_calling import AskTool, AsyncAskTool, in_words
from asklater.adapters.mcp import Tools
from asklater.client.asking import Asker
from tests.adapters.test_mcp import call, question

# What both providers' strict modes take.
KEYWORDS = {"type", "enum", "description", "properties", "required", "additionalProperties", "items", "anyOf"}
ACTION = {"tool": "edit", "params": {"path": "", "body": "{}"}, "option_key": "a"}


@pytest.fixture
def tool(live_rig, redis_url):
    with Client(redis_url) as client:
        yield AskTool(client, "T-1", raised_by="planner", pipeline="shop", resume={"chat": 7})


def parts(schema):
    yield schema
    for inner in [*schema.get("properties", {}).values(), *schema.get("anyOf", []), schema.get("items")]:
        yield from parts(inner) if inner else ()


def as_a_strict_model_writes(schema, arguments):
    return dict.fromkeys(schema["properties"]) | arguments


def test_the_definition_keeps_to_strict_mode(tool):
    from agents.strict_schema import ensure_strict_json_schema

    schema = tool.definition("anthropic")["input_schema"]
    assert tool.definition("openai")["parameters"] == schema
    assert tool.definition("openai-chat")["function"]["strict"] is True
    assert ensure_strict_json_schema(copy.deepcopy(schema)) == schema
    assert all(part.keys() <= KEYWORDS for part in parts(schema))
    assert sum("anyOf" in part for part in parts(schema)) <= 16
    assert not {"task_id", "run_id", "id", "raised_by"} & schema["properties"].keys()
    for text in (json.dumps(schema), tool.prompt()):
        assert "security_boundary" in text and "naming_and_style" in text and "next looks at 20" in text


def test_from_a_strict_call_to_the_decision_in_words(tool, live_rig, redis_url):
    schema = tool.definition("openai")["parameters"]
    action = ACTION | {"params": json.dumps(ACTION["params"])}
    arguments = as_a_strict_model_writes(schema, question("source", action=action))
    jsonschema.validate(arguments, schema)
    receipt = tool.ask(json.dumps(arguments))
    assert "Undecided" in in_words(receipt)
    asked = live_rig.choose(receipt.id, "a").record.packet
    assert (asked.task_id, asked.resume, asked.action.params) == ("T-1", {"chat": 7}, ACTION["params"])
    with Client(redis_url) as client:
        words = in_words(client.wait(receipt.id, 15))
    assert asked.question in words and asked.options[0].description in words and "is approved" in words


@pytest.mark.parametrize(
    "arguments, fault", [("{", "arguments"), ("[]", "arguments"), (question("q", task_id="T-2"), "task_id")]
)
def test_bad_arguments_come_back_in_words(tool, arguments, fault):
    assert f"call again: {fault}:" in in_words(tool.ask(arguments))


def test_the_async_tool(live_rig, redis_url):
    async def main():
        async with AsyncClient(redis_url) as client:
            tool = AsyncAskTool(client, "T-1")
            listed = await Tools(client, Asker("T-1", "coder")).listed()
            return (
                await tool.ask(question("q")),
                await tool.prompt(),
                await tool.definition("anthropic"),
                listed,
            )

    receipt, prompt, definition, listed = asyncio.run(main())
    assert (receipt.id, definition["name"]) == ("ask/T-1/q", "ask_reviewer") and "1 question left" in prompt
    assert "security_boundary" in listed[0].input_schema["properties"]["category"]["description"]


def test_nested_json_and_empty_optional_fields_are_understood(live_rig, redis_url):
    plain = question("q", action=ACTION)
    habit = {
        name: json.dumps(plain[name]) for name in ("options", "recommendation", "action", "already_tried")
    }
    habit |= dict.fromkeys(["urgent", "timeout_starts", "evidence", "dependent_steps", "follows"], "")
    assert call(redis_url, "T", "ask", **plain | habit)["status"] == "pending"
    assert call(redis_url, "T", "ask", **plain)["status"] == "pending"  # the very same packet
    assert call(redis_url, "T", "ask", **question("r", timeout=""))["errors"][0]["field"] == "timeout"


@pytest.mark.parametrize("category", ["security", "Security review", "secuirty_boundary", "irreversible"])
def test_a_category_that_is_nearly_right_is_warned_about_and_waits(tool, category):
    for key in "ab":
        tool.ask(question(key))
    receipt = tool.ask(question("csrf", category=category))
    assert receipt.status == "pending" and "category is close to" in in_words(receipt)


@pytest.mark.parametrize("category", ["reversible", "ui_action", "schema"])
def test_another_category_is_left_alone(tool, category):
    for key in "ab":
        tool.ask(question(key))
    receipt = tool.ask(question("other", category=category))
    assert (receipt.source, receipt.warnings) == ("over_budget", [])


def test_a_model_cant_get_its_action_run_unasked(tool, redis_url):
    receipt = tool.ask(question("q", action=ACTION | {"ledger_only": True}))
    with Client(redis_url) as client:
        effect = client.perform(receipt.id, lambda *_: pytest.fail("It ran."))
    assert (receipt.approved, effect.state) == (False, "stale")
