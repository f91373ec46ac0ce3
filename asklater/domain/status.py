"""The status that the service gives agents, and the packet with which one answers a reviewer."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from enum import StrEnum
from typing import Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from asklater.domain.packet import LONGEST_CONTEXT, LONGEST_TEXT, Evidence, pieces_in
from asklater.domain.text import cut, fingerprint

Pieces = Sequence[Evidence | Mapping[str, Any]]


def answered(packet: Mapping[str, Any], follows: str, answer: str, evidence: Pieces = ()) -> dict[str, Any]:
    """Return a packet that follows another with an answer, leaving its id as it is.

    The answer leads the context, and what that pushes out is kept as evidence.
    """
    whole = "\n\n".join(filter(None, [answer.strip(), packet.get("context")]))
    context, pieces = cut(whole, LONGEST_CONTEXT), _listed(evidence) + _listed(packet.get("evidence"))
    if context != whole:
        pieces.insert(
            0, {"kind": "log", "title": "The whole answer and context", "text": cut(whole, LONGEST_TEXT)}
        )
    return {**packet, "follows": follows, "context": context} | ({"evidence": pieces} if pieces else {})


def _listed(given: Any) -> list[Any]:
    """Return evidence as plain data, which a workflow's history or a graph's checkpoint can hold."""
    pieces = given if isinstance(given, tuple) else pieces_in(given)
    return [each.model_dump(exclude_unset=True) if isinstance(each, Evidence) else each for each in pieces]


class State(StrEnum):
    PENDING = "pending"
    RESOLVED = "resolved"
    INVALID = "invalid"
    ACCEPTED = "accepted"  # the receipt of a message that isn't a packet
    QUEUED = "queued"  # the client's own word: Redis has it, and no receipt has come yet


class Outcome(StrEnum):
    OPTION = "option"
    SAFE_OPTION = "safe_option"
    ABORT_BRANCH = "abort_branch"
    REJECTED = "rejected"
    WRITE_IN = "write_in"
    WITHDRAWN = "withdrawn"
    UNASKED = "unasked"  # the agent wanted no review, only that its call runs once


class Source(StrEnum):
    HUMAN = "human"
    TIMEOUT = "timeout"
    OVER_BUDGET = "over_budget"
    NEVER_ESCALATE = "never_escalate"
    PRECEDENT = "precedent"
    STANDING_ANSWER = "standing_answer"
    RULE = "rule"
    AGENT = "agent"


class ErrorCode(StrEnum):
    """Codes for the errors that a program may want to tell apart. Their wording can change."""

    UNKNOWN_ID = "unknown_id"
    ID_TAKEN = "id_taken"
    NOT_YOUR_NAME = "not_your_name"
    TOO_LARGE = "too_large"


class Problem(BaseModel):
    """What is wrong with one field, and how to fix it."""

    model_config = ConfigDict(frozen=True)

    field: str
    message: str
    code: str | None = None

    @model_serializer(mode="wrap")
    def _with_code_if_any(self, serialize: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        # An annotation would replace the model's JSON schema.
        return {name: value for name, value in serialize(self).items() if value is not None}

    def __str__(self) -> str:
        return f"{self.field}: {self.message}"


class Status(BaseModel):
    """A packet's state, or the receipt of another message.

    `status`, `outcome` and `source` are plain strings, because later releases may add values.
    """

    model_config = ConfigDict(extra="allow", frozen=True)

    status: str
    id: str | None = None
    task_id: str | None = None
    revision: int = 0
    outcome: str | None = None
    option_key: str | None = None
    question: str | None = None
    chosen: str | None = None
    source: str | None = None
    decided_by: list[str] = []
    decided_at: datetime | None = None
    expires_at: datetime | None = None
    next_digest_at: datetime | None = None
    budget_remaining: int | None = None
    approved: bool = False
    tool: str | None = None
    params: dict[str, Any] | None = None
    edited: bool = False
    invalidated_steps: list[str] = []
    reason_class: str | None = None
    note: str | None = None
    plan_version: str | int | float | None = None
    resume: Any = None
    pipeline: str | None = None
    labels: dict[str, str] = {}
    held_back: str | None = None  # "quota" or "pause", where that gave the outcome; asking later may not
    inquiry: bool = False
    errors: list[Problem] = []
    warnings: list[str] = []

    @model_validator(mode="after")
    def _unknown_is_not_approved(self) -> Self:
        understood = self.status == State.RESOLVED and self.outcome == Outcome.OPTION
        if self.approved and not (understood and self.source in list(Source)):
            object.__setattr__(self, "approved", False)
        return self

    @property
    def reviewer_question(self) -> str | None:
        """What the reviewer wants to know before deciding, if that is why the packet was rejected."""
        if (self.outcome, self.reason_class) != (Outcome.REJECTED, "needs_information"):
            return None
        return self.note or "More information is needed."

    def follow_up(
        self, packet: BaseModel | Mapping[str, Any], answer: str, *, evidence: Pieces = ()
    ) -> dict[str, Any]:
        """The packet to ask next: `packet` with the answer to `reviewer_question`, under an id of its own."""
        if not (self.id and self.reviewer_question):
            raise ValueError(
                f"No reviewer asked anything about {self.id!r}; check `reviewer_question` first."
            )
        fields = packet.model_dump(exclude_unset=True) if isinstance(packet, BaseModel) else packet
        # The same each time, so that a replay finds its follower.
        own_id = f"{self.id[:150]}+{fingerprint(self.id.encode())[:12]}"
        return answered(fields, self.id, answer, evidence) | {"id": own_id}
