"""A scripted model, and the reviewer's side of the LangGraph tests."""

import json

import redis
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from asklater import Status


class Scripted(BaseChatModel):
    """Calls `pay` for each name in the user's message, then stops. It keeps no state, so it can restart."""

    _llm_type = "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *arguments, **options):
        names = messages[-1].content.split() if isinstance(messages[-1], HumanMessage) else []
        calls = [{"name": "pay", "args": {"to": to}, "id": f"call-{n}"} for n, to in enumerate(names)]
        return ChatResult(generations=[ChatGeneration(message=AIMessage("Done.", tool_calls=calls))])


def say(text):
    return {"messages": [HumanMessage(text)]}


def state_of(graph, thread_id="T-1"):
    return graph.get_state({"configurable": {"thread_id": thread_id}})


def told(graph):
    """What the model was told about each call, once the thread has finished."""
    state = state_of(graph)
    assert not state.tasks
    results = [message for message in state.values["messages"] if isinstance(message, ToolMessage)]
    return [message.text for message in sorted(results, key=lambda message: message.tool_call_id)]


def sent(redis_url):
    """Every packet that has a status, as `{id: Status}`."""
    with redis.Redis.from_url(redis_url) as connection:
        found = [Status(**json.loads(connection.get(key))) for key in connection.keys("asklater:status:*")]
    return {status.id: status for status in found}
