"""A real support agent's tickets, replayed: how many digests each takes, and what its cards show.

    python -m benchmarks.cards RUNS.jsonl.gz [CARDS.jsonl]

The second file gets each card's text, and whether its call was expected, for readers to judge.
docs/internals/performance.md has the first file's form and source.
"""

import asyncio
import json
import os
import queue
import sys
import tempfile
import threading
from collections import Counter
from contextlib import contextmanager, nullcontext
from pathlib import Path

from pydantic_ai import Agent, Tool
from pydantic_ai.messages import (
    ModelRequest,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models.function import FunctionModel

from asklater import Client
from asklater.adapters.gateway.memory import REASON
from asklater.adapters.pydantic_ai import Runs
from asklater.domain.config_values import DAYS
from asklater.domain.times import utc_now
from asklater.sandbox import text_of
from asklater.storage import history
from benchmarks.rules import read
from tests.adapters.gateway.kit import relayed
from tests.support.office import REVIEWER, Office
from tests.support.servers import RedisServer

CHANGES = ("book_", "cancel_", "update_", "send_")


def calls_of(run):
    """Each call, as its place in the messages, its tool, its arguments and its result."""
    for at, message in enumerate(run["messages"]):
        for call in message.get("tool_calls") or []:
            function = call["function"]
            yield at, function["name"], json.loads(function["arguments"]), run["messages"][at + 1]["content"]


def through_an_adapter(run, task, client):
    """Make the run's calls with pydantic-ai, yielding whenever one is parked."""
    messages = run["messages"]
    for at, name, arguments, result in calls_of(run):
        if not name.startswith(CHANGES):
            continue

        tool = Tool.from_schema(lambda result=result, **_: result, name, "", {"type": "object"})
        tool.requires_approval = True
        earlier = list(map(as_a_models_message, messages[1:at]))
        runs = Runs(
            Agent(calling(ToolCallPart(name, arguments)), tools=[tool], name="support"),
            client,
            pipeline="support",
            store={},
            options=lambda _, earlier=earlier: {"message_history": earlier},
        )
        asyncio.run(runs.run(task, None))
        status = yield at, name, arguments
        asyncio.run(runs.resume(status))


def calling(call):
    """A model that makes one call, and then stops."""

    def respond(history, info):
        has_run = getattr(history[-1].parts[0], "tool_call_id", None) == call.tool_call_id
        return ModelResponse([TextPart("Done.") if has_run else call])

    return FunctionModel(respond)


def as_a_models_message(message):
    if message["role"] == "user":
        return ModelRequest([UserPromptPart(message["content"])])
    if message["role"] == "tool":
        return ModelRequest([ToolReturnPart(message["name"], message["content"], message["tool_call_id"])])
    calls = [
        ToolCallPart(c["function"]["name"], c["function"]["arguments"], c["id"])
        for c in message.get("tool_calls") or []
    ]
    return ModelResponse([*([TextPart(message["content"])] if message.get("content") else []), *calls])


class Airline:
    """An MCP server that gives each call the result that it had in the run."""

    def __init__(self, tools):
        self._tools, self._lines, self.result = tools, queue.SimpleQueue(), ""

    running = nullcontext

    def send(self, message):
        tools = [{"name": name, "inputSchema": {"type": "object"}} for name in self._tools]
        result = (
            {"tools": tools}
            if message["method"] == "tools/list"
            else {"content": [{"type": "text", "text": self.result}]}
        )
        self._lines.put(
            (json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}).encode() + b"\n", False)
        )

    def lines(self):
        return iter(self._lines.get, None)

    def finish(self):
        self._lines.put(None)


def through_the_gateway(run, task, client):
    """The same through the gateway. The agent's last message stands in for a model's reason."""
    server = Airline({name for _, name, *_ in calls_of(run)})
    with relayed(
        server, task, allowed=["get_*", "search_*", "list_*", "think", "calculate", "transfer_*"]
    ) as peer:
        for at, name, arguments, server.result in calls_of(run):
            said = [m["content"] for m in run["messages"][:at] if m["role"] == "assistant" and m["content"]]
            sent = arguments | {REASON: said[-1] if said else ""}
            if peer.request("tools/call", name=name, arguments=sent)["result"].get("isError"):
                yield at, name, arguments
                peer.request("tools/call", name=name, arguments=sent)


def identifying(value, name=""):
    if isinstance(value, dict | list):
        pairs = value.items() if isinstance(value, dict) else ((name, each) for each in value)
        return {found for key, each in pairs for found in identifying(each, key)}
    return {value} if name.endswith(("_id", "_number")) else set()


def replay(office, agent, tally):
    """Answer one ticket's cards as they reach the reviewer, and yield each card's call and text."""
    digests, status = 0, None
    while True:
        try:
            call = agent.send(status)
        except StopIteration:
            tally["tickets"] += bool(digests)
            tally["in one digest"] += digests == 1
            tally["most digests"] = max(tally["most digests"], digests)
            return
        office.settle()
        [packet_id] = [row.id for row in office.rows(history.packets) if row.outcome is None]
        if not office.card(packet_id)[0]:
            office.pass_time(minutes=11)
            office.digest()
            digests += 1
        surface, _ = office.card(packet_id)
        blocks = surface.blocks[
            next(n for n, each in enumerate(surface.blocks) if each["type"] == "divider") :
        ]
        yield call, blocks[: next(n for n, each in enumerate(blocks) if each["type"] == "actions") + 2]
        office.click("Run it", packet_id, REVIEWER)
        office.pass_time(seconds=11)
        with Client() as client:
            status = client.wait(packet_id, 10)


@contextmanager
def serving():
    with RedisServer() as redis, tempfile.TemporaryDirectory() as folder:
        os.environ.update(ASKLATER_REDIS_URL=redis.url, PYDANTIC_AI_NO_BANNER="1")
        office, done = Office(f"sqlite:///{folder}/asklater.sqlite3", redis.url), threading.Event()
        office.now = utc_now()
        daily = {"days": DAYS, "times": [f"{office.now:%H:%M}"]}  # the replay asks for each digest itself
        office.open(review={"undo": "PT10S", "sitting": "PT10M"}, digest=daily)

        def take_in():
            while not done.wait(0.002):
                office.drain()

        (thread := threading.Thread(target=take_in)).start()
        try:
            yield office
        finally:
            done.set()
            thread.join()
            office.close()


def measure(runs, way, out):
    tally = Counter()
    with serving() as office, Client() as client:
        for number, run in enumerate(runs):
            for (at, name, arguments), blocks in replay(office, way(run, f"ticket-{number}", client), tally):
                lines = [text_of([each]) for each in blocks]
                shown = "\n".join(each for each in lines if each.startswith("🔎"))
                seen = str([(asked, result) for when, _, asked, result in calls_of(run) if when < at])
                tally["cards"] += 1
                for value in identifying(arguments):
                    tally["arguments"] += 1
                    tally["with a result"] += value in seen
                    tally["on the card"] += value in shown
                is_expected = {"name": name, "kwargs": arguments} in run["expected_calls"]
                card = {
                    "way": way.__name__,
                    "run": number,
                    "at": at,
                    "card": "\n".join(lines),
                    "blocks": blocks,
                }
                print(json.dumps(card | {"expected": is_expected}), file=out)
    print(
        f"{way.__name__.replace('_', ' ').capitalize()}: {tally['cards']} cards.\n"
        f"  {tally['in one digest']} of {tally['tickets']} tickets took one digest, "
        f"and none over {tally['most digests']}.\n"
        f"  Of {tally['arguments']} identifying arguments, {tally['with a result']} had an earlier result, "
        f"and {tally['on the card']} have it on the card."
    )


if __name__ == "__main__":
    with Path(sys.argv[2] if sys.argv[2:] else os.devnull).open("w") as cards:
        for each_way in (through_an_adapter, through_the_gateway):
            measure(read(sys.argv[1]), each_way, cards)
