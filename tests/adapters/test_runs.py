"""What the contract doesn't cover of the adapters that keep a paused run."""

import asyncio
import json
from datetime import timedelta

import pytest

from asklater import ActionFailed, AsklaterError, AsyncClient, Client, Evidence, SetupError, Worker
from asklater.adapters.openai_agents import idempotency_key
from asklater.adapters.runs.store import Folder
from tests.adapters import claude_model
from tests.adapters.contract.drivers import openai_agents, pydantic_ai
from tests.support.waiting import eventually

ACME, BOLT = {"to": "acme"}, {"to": "bolt"}


class Shop:
    """One agent's surroundings. Its model makes the calls of each turn, and then stops."""

    def __init__(self, reviewer, client):
        self.reviewer, self.client = reviewer, client
        self.turns, self.paid, self.told, self.done, self.store = [[ACME]], [], {}, [], {}
        self.settings = {
            "pipeline": "shop",
            "store": self.store,
            "on_done": lambda *end: self.done.append(end),
        }

    def reply(self, results):
        self.told |= {id: str(result) for id, result in results.items()}
        for turn, calls in enumerate(self.turns):
            if f"{turn}-0" not in results:
                return "", {f"{turn}-{place}": call for place, call in enumerate(calls)}
        return "Done.", {}

    def pay(self, to: str) -> str:
        self.paid.append(to)
        return "Paid."

    def openai(self, function, **more):
        from agents import Agent, function_tool

        from asklater.adapters.openai_agents import Runs

        tool = function_tool(function, name_override="pay", needs_approval=True, **more)
        agent = Agent("clerk", model=openai_agents.scripted(self.reply), tools=[tool])
        return Runs(agent, self.client, **self.settings)

    def pydantic(self, function, **settings):
        from pydantic_ai import Agent, Tool

        from asklater.adapters.pydantic_ai import Runs

        tool = Tool(function, name="pay", requires_approval=True)
        agent = Agent(pydantic_ai.scripted(self.reply), name="clerk", tools=[tool])
        return Runs(agent, self.client, **self.settings | settings)

    def start(self, runs, **fields):
        return asyncio.run(runs.run("T-1", "Pay.", **fields))

    def approve(self, runs):
        """Everything that waits. Returns the packets."""
        for packet in (packets := self.reviewer.pending()):
            self.reviewer.answer(packet, "run")
        Worker(runs.resume, pipeline="shop").drain()
        return packets


@pytest.fixture
def shop(asklater_reviewer):
    with Client() as client:
        yield Shop(asklater_reviewer, client)


@pytest.fixture(params=["openai", "pydantic"])
def make(request, shop):
    return getattr(shop, request.param)


def test_a_folder_takes_any_name_and_keeps_it_private(tmp_path):
    folder, names = Folder(tmp_path / "runs"), ["../up", "a/b", "a-b", "A-B", "é" * 500]
    for name in names * 2:
        folder[name] = json.dumps(name)
    assert [json.loads(folder.get(name)) for name in names] == names
    assert folder.get("other") is None
    assert [file.stat().st_mode & 0o777 for file in (tmp_path / "runs").iterdir()] == [0o600] * len(names)


def test_a_run_from_its_fields_to_its_result(shop):
    def pay(to: str) -> str:
        return idempotency_key()

    runs = shop.pydantic(pay, packet=lambda tool, params: {"question": f"Pay {params['to']}?"})
    assert (
        shop.start(
            runs, run_id="nightly", evidence=[Evidence(kind="log", title="Invoice", text="Due today.")]
        )
        is None
    )
    with pytest.raises(AsklaterError, match="isn't finished"):
        shop.start(runs)
    [packet] = shop.approve(runs)
    assert (packet.question, packet.run_id, packet.raised_by) == ("Pay acme?", "nightly", "clerk")
    assert packet.evidence[0]["text"] == "Due today."
    assert packet.action.params_schema["properties"] == {"to": {"type": "string"}}
    assert shop.told["0-0"] == shop.client.perform(packet.id, print).idempotency_key
    assert [(name, result.output) for name, result in shop.done] == [("T-1", "Done.")]
    assert len(shop.store["shop/T-1"]) < 200


def test_an_async_client_and_an_async_on_done(shop):
    async def on_done(name, result):
        shop.done.append(name)

    async def whole_run():
        async with AsyncClient() as shop.client:
            runs = shop.pydantic(shop.pay, on_done=on_done)
            await runs.run("T-1", "Pay.")
            await runs.resume(shop.reviewer.answer(shop.reviewer.pending()[0], "run"))

    asyncio.run(whole_run())
    assert (shop.paid, shop.done) == (["acme"], ["T-1"])


def test_nothing_is_asked_unless_the_run_is_saved(shop, tmp_path):
    (tmp_path / "gone").symlink_to(tmp_path / "unmounted" / "runs")
    with pytest.raises(OSError):
        shop.start(shop.pydantic(shop.pay, store=tmp_path / "gone"))
    assert shop.reviewer.pending() == []


def test_a_worker_with_another_store_says_so(shop):
    shop.start(shop.pydantic(shop.pay))
    decision = shop.reviewer.answer(shop.reviewer.pending()[0], "run")
    with pytest.raises(AsklaterError, match="Use the store that it was run with"):
        asyncio.run(shop.pydantic(shop.pay, store={}).resume(decision))


def test_a_misspelt_setting_is_refused(shop):
    with pytest.raises(TypeError, match="also takes: store, options"):
        shop.pydantic(shop.pay, stor="runs")


def test_the_same_call_after_a_run_is_a_new_question_that_says_so(shop, make):
    shop.turns = [[ACME], [ACME]]
    shop.start(runs := make(shop.pay))
    [first], [second] = shop.approve(runs), shop.approve(runs)
    assert ("ran before" in first.question, "ran before" in second.question) == (False, True)
    assert shop.paid == ["acme", "acme"]


def test_a_default_that_a_release_adds_makes_the_approval_stale(shop, make):
    def pay(to: str, cents: int = 500) -> str:
        return shop.pay(to)

    shop.start(make(shop.pay))
    shop.approve(make(pay))
    assert shop.paid == []
    assert "no longer holds" in shop.told["0-0"]


def test_a_failure_is_told_to_the_model(shop, make):
    def pay(to: str) -> str:
        raise ActionFailed("The account is closed.")

    shop.start(runs := make(pay))
    shop.approve(runs)
    assert "The account is closed." in shop.told["0-0"]


def test_an_unclear_call_lets_its_sibling_finish(shop, make):
    async def pay(to: str) -> str:
        if to == "acme":
            raise ConnectionError
        await asyncio.to_thread(eventually, shop.reviewer.pending)
        await asyncio.to_thread(shop.client.budget, "T-1")
        return shop.pay(to)

    shop.turns = [[ACME, BOLT]]
    shop.start(runs := make(pay))
    shop.approve(runs)
    assert shop.done == []
    [doubt] = shop.reviewer.pending()
    shop.reviewer.answer(doubt, "it_ran")
    eventually(lambda: Worker(runs.resume, pipeline="shop").drain() and shop.done)
    assert (shop.paid, shop.told["0-1"]) == (["bolt"], "Paid.")


def test_a_model_that_never_gives_up_is_stopped(shop):
    shop.turns = [[ACME]] * 20
    # With no JSON form the packets never reach the service, so no worker is involved.
    with pytest.raises(AsklaterError, match=r"was ended.*timeout"):
        shop.start(runs := shop.pydantic(shop.pay), timeout=timedelta(hours=1))
    assert shop.start(runs) is None
    assert len(shop.reviewer.pending()) == 1


@pytest.mark.parametrize("link", ["handoff", "as_tool"])
def test_openai_reviews_another_agents_tool(shop, link):
    from agents import Agent, SQLiteSession, function_tool

    from asklater.adapters.openai_agents import Runs

    def runs():
        pay = function_tool(shop.pay, needs_approval=True)
        clerk = Agent("clerk", model=openai_agents.scripted(shop.reply), tools=[pay])
        tool, arguments, how = {
            "handoff": ("transfer_to_clerk", {}, {"handoffs": [clerk]}),
            "as_tool": ("clerk", {"input": "Pay."}, {"tools": [clerk.as_tool("clerk", "Pays.")]}),
        }[link]
        model = openai_agents.scripted(lambda results: ("Done.", {} if results else {"x": arguments}), tool)
        options = {"context": object(), "session": session}
        return Runs(
            Agent("boss", model=model, **how), shop.client, options=lambda _: options, **shop.settings
        )

    session = SQLiteSession("T-1")
    shop.start(runs())
    shop.reviewer.edit(shop.reviewer.pending()[0], BOLT)
    shop.approve(runs())
    assert (shop.paid, len(shop.done)) == (["bolt"], 1)


def test_openai_keeps_its_own_rule_for_calls_that_need_no_approval(shop):
    from agents import Agent, function_tool

    from asklater.adapters.openai_agents import Runs

    async def is_large(context, params, call_id):
        return params["cents"] == 500

    @function_tool(needs_approval=is_large)
    def pay(cents: int) -> str:
        return shop.pay(cents)

    # The SDK asks about the last, since validation would turn it into what the rule never saw.
    shop.turns = [[{"cents": 500}], [{"cents": 5}], [{"cents": "500"}]]
    agent = Agent("clerk", model=openai_agents.scripted(shop.reply), tools=[pay])
    shop.start(runs := Runs(agent, shop.client, **shop.settings))
    shop.approve(runs)
    assert shop.paid == [500, 5]
    assert [packet.action.params for packet in shop.reviewer.pending()] == [{"cents": "500"}]


@pytest.mark.parametrize(("arguments", "told"), [("{oops", "invalid"), ({"to": [1]}, "don't fit")])
def test_openai_arguments_that_dont_fit(shop, arguments, told):
    shop.turns = [[arguments]]
    shop.start(runs := shop.openai(shop.pay))
    shop.approve(runs)
    assert shop.paid == []
    assert told in shop.told["0-0"]


def test_openai_doesnt_go_on_after_a_tools_time_limit(shop):
    async def pay(to: str) -> str:
        await asyncio.Event().wait()

    shop.start(runs := shop.openai(pay, timeout=0.05))
    with pytest.raises(AsklaterError, match="was cut off"):
        asyncio.run(runs.resume(shop.reviewer.answer(shop.reviewer.pending()[0], "run")))
    assert shop.done == []


def test_openai_refuses_a_tool_that_it_cannot_wrap(shop):
    with pytest.raises(SetupError, match="only a function tool"):
        shop.start(shop.openai(shop.pay, output_json_schema={"type": "object", "properties": {}}))


def test_pydantic_takes_approval_required_deps_and_a_list_of_outputs(shop):
    from pydantic_ai import Agent, ApprovalRequired, ModelRetry, RunContext

    from asklater.adapters.pydantic_ai import Runs

    agent = Agent(pydantic_ai.scripted(shop.reply), output_type=[str, int])

    @agent.tool
    def pay(context: RunContext[str], to: str) -> str:
        if not context.tool_call_approved:
            raise ApprovalRequired
        if to == "bolt":
            raise ModelRetry("No such account.")
        return shop.pay(f"{to} for {context.deps}")

    shop.turns = [[ACME, BOLT]]
    shop.start(runs := Runs(agent, shop.client, options=lambda name: {"deps": name}, **shop.settings))
    shop.approve(runs)
    assert shop.paid == ["acme for T-1"]
    assert "No such account." in shop.told["0-1"]


def claude(shop, folder, **options):
    from claude_agent_sdk import ClaudeAgentOptions

    from asklater.adapters.claude_agent_sdk import Runs

    return Runs(ClaudeAgentOptions(cwd=folder, **options), shop.client, review="Ba*", **shop.settings)


def test_claude_refuses_a_subagents_call(shop, tmp_path):
    def respond(messages):
        results = claude_model.results_in(messages)
        shop.told |= results
        if "Be the clerk" in str(messages[0]):
            return claude_model.blocks("Done.", {} if results else {"x": {"command": "touch paid"}}, "Bash")
        task = {"description": "Pay", "prompt": "Be the clerk", "run_in_background": False}
        return claude_model.blocks("Done.", {} if results else {"y": task}, "Agent")

    with claude_model.scripted_claude(tmp_path, respond):
        assert shop.start(claude(shop, tmp_path, allowed_tools=["Bash", "Agent"])).result == "Done."
    assert "only the main agent" in shop.told["x"]
    assert not (tmp_path / "paid").exists()


def test_claude_records_no_run_when_another_hook_stops_the_call(shop, tmp_path):
    from claude_agent_sdk import HookMatcher

    async def deny(event, call_id, context):
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "deny"}}

    def respond(messages):
        return claude_model.blocks(*shop.reply(claude_model.results_in(messages)), "Bash")

    shop.turns = [[{"command": "touch paid"}]]
    with claude_model.scripted_claude(tmp_path, respond):
        shop.start(claude(shop, tmp_path))
        [packet] = shop.approve(claude(shop, tmp_path, hooks={"PreToolUse": [HookMatcher(hooks=[deny])]}))
    assert str(tmp_path) in packet.context
    assert shop.client.perform(packet.id, print).state == "failed"
    assert not (tmp_path / "paid").exists()


def test_a_tool_that_asks_for_approval_again_is_a_new_question(shop):
    from pydantic_ai import ApprovalRequired, RunContext

    def pay(context: RunContext, to: str) -> str:
        if not context.tool_call_metadata:
            raise ApprovalRequired(metadata={"fee": 30})
        return shop.pay(to)

    shop.start(runs := shop.pydantic(pay))
    shop.reviewer.edit(*shop.reviewer.pending(), BOLT)
    Worker(runs.resume, pipeline="shop").drain()
    assert shop.paid == []
    [again] = shop.approve(runs)
    assert ('{"fee": 30}' in again.options[0].consequence, again.question) == (True, "Run pay?")
    assert shop.paid == ["bolt"]


def test_a_result_that_ends_the_run_has_no_notice(shop):
    runs = shop.openai(shop.pay)
    runs._agent.tool_use_behavior = "stop_on_first_tool"
    shop.start(runs)
    shop.reviewer.edit(*shop.reviewer.pending(), BOLT)
    Worker(runs.resume, pipeline="shop").drain()
    assert (shop.paid, shop.done[0][1].final_output) == (["bolt"], "Paid.")


@pytest.mark.parametrize(
    "asklater_config", [{"routes": [{"category": "new_payee", "approvals": 2, "reviewers": "anyone"}]}]
)
def test_an_edit_into_another_category_does_not_run_on_one_approval(shop):
    runs = shop.pydantic(
        shop.pay, packet=lambda tool, params: {"category": None if params == ACME else "new_payee"}
    )
    shop.start(runs)
    shop.reviewer.edit(*shop.reviewer.pending(), BOLT)
    Worker(runs.resume, pipeline="shop").drain()
    assert shop.paid == [] and 'call it again with {"to": "bolt"}' in shop.told["0-0"]
