"""Park a LangGraph thread on a person's decision, and resume it in any process."""

from asklater.adapters.langgraph.questions import settled
from asklater.adapters.langgraph.review import ToolReview
from asklater.adapters.langgraph.threads import AsyncThreads, Threads
from asklater.client.gate import idempotency_key

__all__ = ["AsyncThreads", "Threads", "ToolReview", "idempotency_key", "settled"]
