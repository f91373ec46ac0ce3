"""From interrupts to packets, and from decisions to the values that resume them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from langgraph.types import Interrupt, interrupt

from asklater.client.call import why_refused
from asklater.client.identity import Identity
from asklater.domain.errors import AsklaterError
from asklater.domain.ledger import NOT_APPROVED, Effect
from asklater.domain.phases import Phase
from asklater.domain.status import Outcome, State, Status

# Keys in an interrupt's value: the tool calls under review, or the action whose outcome is awaited.
CALLS = "asklater_calls"
HELD = "asklater_held"
METADATA_KEY = "asklater"  # in a checkpoint
# What a model is told. In a thread's messages it also marks the call that the next one follows.
ASKED = (
    "Not approved yet (needs_information): the reviewer has a question. "
    "Call the tool again, and give your answer in the text of that same message."
)

_FINAL = (Phase.COMMITTED, Phase.FAILED, Phase.STALE, NOT_APPROVED)
USUAL_TIMEOUT = "P1D"
RUN_OR_NOT = {
    "options": [
        {"key": "yes", "description": "Yes", "consequence": ""},
        {"key": "no", "description": "No", "consequence": ""},
    ],
    "safe_option_key": "no",
}
_DEFAULTS = {
    "already_tried": [],
    "blast_radius": "The agent didn't say.",
    "reversible": False,
    "timeout": USUAL_TIMEOUT,
    "default_action": "take_safe_option",
}
_YES_OR_NO = {
    "options": [
        {"key": "yes", "description": "Yes", "consequence": "The agent goes ahead."},
        {"key": "no", "description": "No", "consequence": "The agent carries on without it."},
    ],
    "recommendation": {"option_key": "yes", "confidence": "low", "reason": "The agent proposed it."},
    "safe_option_key": "no",
}


@dataclass(frozen=True)
class Stop:
    """One interrupt, and the packets that must all be final before it can be answered."""

    interrupt: Interrupt
    packets: list[dict[str, Any]]

    @classmethod
    def of(cls, raised: Interrupt, fields: Mapping[str, Any], address: Mapping[str, Any]) -> "Stop":
        """Build an interrupt's packets.

        A question may override `fields`, but not `address`, which leads its decision back here.
        """
        return cls(
            raised, [with_defaults({**fields, **question, **address}) for question in _questions(raised)]
        )

    @property
    def ids(self) -> list[str]:
        return [packet["id"] for packet in self.packets]

    @property
    def held(self) -> str | None:
        """The id of the packet whose action this waits for. It takes no answer: its node just runs again."""
        return None if self.packets else str(self.interrupt.value[HELD])

    @property
    def is_for_a_model(self) -> bool:
        """Whether the interrupt is about tool calls, whose model can be told that one is invalid."""
        return not isinstance(self.interrupt.value, str) and CALLS in self.interrupt.value

    def answer(self, statuses: Mapping[str, Status]) -> Any:
        """The value to resume with, or None while any part is undecided."""
        own = [statuses[id] for id in self.ids]
        if not own or any(status.status in (State.PENDING, State.QUEUED) for status in own):
            return None
        value = self.interrupt.value
        if not self.is_for_a_model:
            return own[0].model_dump(mode="json")
        decisions = [
            decision_for(status, call["allowed"]) for status, call in zip(own, value[CALLS], strict=True)
        ]
        return {"decisions": decisions} if "action_requests" in value else decisions[0]


def with_defaults(fields: dict[str, Any]) -> dict[str, Any]:
    """A graph's question with what it left out, as the manual promises it."""
    return _DEFAULTS | ({} if "options" in fields else _YES_OR_NO) | fields


def decision_for(status: Status, allowed: list[str]) -> dict[str, Any]:
    """The middleware's decision. Whatever isn't understood, or isn't allowed for the tool, is a rejection."""
    if status.approved and not status.edited and "approve" in allowed:
        return {"type": "approve"}
    if status.approved and status.edited and "edit" in allowed:
        return {"type": "edit", "edited_action": {"name": status.tool, "args": status.params}}
    if (status.status, status.outcome) == (State.RESOLVED, Outcome.WRITE_IN) and "respond" in allowed:
        return {"type": "respond", "message": status.note or ""}
    if status.approved:
        why = f"This tool takes only these decisions: {', '.join(allowed)}."
    elif status.reviewer_question:
        why = f"{ASKED} Their question: {status.reviewer_question}"
    else:
        why = why_refused(status)[0]
    return {"type": "reject", "message": why.strip()}


def settled(effect: Effect) -> Effect:
    """Return an effect that is final. Otherwise park the thread, whose node runs again when there is news."""
    # `interrupt` returns any answer that the task has saved, and none of those is meant for this.
    while effect.state not in _FINAL:
        interrupt({HELD: effect.id, "state": effect.state})
    return effect


def _questions(raised: Interrupt) -> list[dict[str, Any]]:
    value: Any = {"question": raised.value} if isinstance(raised.value, str) else raised.value
    if isinstance(value, Mapping):
        if HELD in value:
            return []
        if CALLS in value:
            return [call["packet"] for call in value[CALLS]]
        if "question" in value:
            # With the content in the id, a changed question can't take the old answer.
            return [{**value, "id": Identity.of_graph_step(raised.id, value).name}]
        if "action_requests" in value or "tool_call_id" in value:
            raise AsklaterError(
                "HumanInTheLoopMiddleware alone can run an approved tool twice. "
                "Use its subclass, asklater.adapters.langgraph.ToolReview."
            )
    raise AsklaterError("Give `interrupt` a question: a string, or a dict of packet fields with `question`.")
