"""A reviewer asks a graph something."""

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.graph import StateGraph
from langgraph.types import interrupt

from asklater import Status
from asklater.adapters.langgraph import Threads, ToolReview
from tests.adapters import langgraph_fixtures
from tests.adapters.langgraph_kit import Scripted, say

desk = langgraph_fixtures.desk


class Answering(Scripted):
    """Answers a question about Ann, and pays Bob once more in the same turn."""

    def _generate(self, messages, *arguments, **options):
        if not any("Which Ann?" in message.text for message in messages[-2:]):
            return super()._generate(messages)
        calls = [
            {"name": "pay", "args": {"to": to}, "id": f"call-{n}"} for n, to in enumerate(["bob", "ann"])
        ]
        return ChatResult(generations=[ChatGeneration(message=AIMessage("Ann Lee.", tool_calls=calls))])


def question(desk, about, text):
    desk.live_rig.reject(id := desk.pending()[about], "needs_information", text)
    return desk.client.wait(id, 15)


@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_the_models_next_call_follows_with_its_answer(desk, mode):
    paid = []

    def pay(to: str) -> str:
        """Pay someone."""
        paid.append(to)
        return "Paid."

    review = ToolReview(desk.client, {"pay": True}, interrupt_mode=mode)
    agent = create_agent(Answering(), [pay], middleware=[review], checkpointer=desk.saver)
    threads = Threads(agent, desk.client, pipeline="shop")
    threads.run("T-1", say("ann bob"))
    threads.resume(desk.choose("bob"))
    threads.resume(asked := question(desk, "ann", "Which Ann?"))
    ann, bob = (desk.live_rig.record(desk.pending()[name]).packet for name in ("ann", "bob"))
    assert (ann.follows, ann.context, bob.follows) == (asked.id, "Ann Lee.", None)
    threads.resume(desk.choose("bob", "no"))
    threads.resume(desk.choose("ann"))
    assert paid == ["bob", "ann"]


def test_a_node_follows_up(desk):
    chosen = []

    def confirm(state):
        status = Status(**interrupt(fields := {"question": "Ship it?"}))
        chosen.append(interrupt(status.follow_up(fields, "All but one."))["option_key"])

    graph = StateGraph(dict).add_node(confirm).set_entry_point("confirm").compile(checkpointer=desk.saver)
    threads = Threads(graph, desk.client, pipeline="shop")
    threads.run("T-1", {"order": 17})
    threads.resume(asked := question(desk, "Ship it?", "Are the parts in?"))
    assert desk.live_rig.record(desk.pending()["Ship it?"]).packet.follows == asked.id
    threads.resume(desk.choose("Ship it?"))
    assert chosen == ["yes"]
