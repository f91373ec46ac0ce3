"""Every route. Both the server and the OpenAPI document are made from this table."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, Field

from asklater.domain.ledger import EffectStep
from asklater.domain.packet import (
    BudgetQuery,
    CallCheck,
    Id,
    Note,
    Packet,
    StatusQuery,
    TaskUpdate,
    Withdrawal,
)
from asklater.domain.precedents import Precedent, PrecedentQuery
from asklater.domain.status import Status
from asklater.service.effects.http_workers import TurnEnd, TurnRequest

LONGEST_WAIT = 60

Wait = Annotated[
    float, Field(ge=0, allow_inf_nan=False, description="Seconds to wait; more than 60 counts as 60")
]


class PacketQuery(BaseModel):
    id: Id = Field(description="The packet's id, percent-encoded")
    wait: Wait = 0


class DecisionsQuery(BaseModel):
    after: str = Field(
        "0",
        pattern=r"^([0-9]{0,18}|now)$",
        description="The cursor of the last reply. Leave it out to start at the beginning, or give `now`.",
    )
    wait: Wait = 0


class Decisions(BaseModel):
    decisions: list[Status] = Field(description="Up to 100, oldest first. One can come twice.")
    cursor: str = Field(description="Store it once you have acted on them")


class Budget(BaseModel):
    task_id: str
    budget_remaining: int | None = Field(description="null if unlimited")
    next_digest_at: str
    categories: list[str]
    must_escalate: list[str]
    must_ask: bool | None = Field(None, description="Only with `tool`")


class CallVerdict(BaseModel):
    allowed_by: str | None = Field(description="`config` or `reviewer`. With null, send a packet")


class PrecedentList(BaseModel):
    precedents: list[Precedent]
    text: str = Field(description="The same, for a prompt")


class EffectNow(BaseModel):
    state: str
    reason: str | None = None
    cause: str | None = None
    params: dict[str, Any] | None = None
    edited: bool = False
    idempotency_key: str | None = None
    result: Any = None
    question_id: str | None = None


class EffectReceipt(BaseModel):
    id: str
    effect: EffectNow | None = None
    turn: str | None = Field(None, description="Act only if this is `run` or `reconcile`")
    run: int = Field(0, description="Report under this number")


class TakenTurn(BaseModel):
    entry: str
    failures: int
    decision: Status | None = Field(description="null if there is nothing to do but end the turn")


class Turns(BaseModel):
    turns: list[TakenTurn]
    now: int = Field(description="The service's clock, in milliseconds")


class TurnEnded(BaseModel):
    ended: bool = Field(description="false if the turn had passed to another worker")


@dataclass(frozen=True)
class Operation:
    """One route of the API. A POST takes `given` as its body, and other methods from the path and query."""

    name: str
    method: str
    path: str
    given: type[BaseModel]
    reply: type[BaseModel]
    summary: str
    kind: str | None = None  # the inbox message that it is, if it is one
    refusals: tuple[int, ...] = ()


OPERATIONS = [
    Operation(
        "ask",
        "POST",
        "/v1/packets",
        Packet,
        Status,
        "Ask a question. The same content again gives 200 and its status.",
        "packet",
        (403, 409),
    ),
    Operation(
        "status",
        "GET",
        "/v1/packets/{id}",
        PacketQuery,
        Status,
        "Get a packet's status, as soon as it is final or the wait ends.",
        None,
        (404,),
    ),
    Operation(
        "withdraw",
        "DELETE",
        "/v1/packets/{id}",
        Withdrawal,
        Status,
        "Take a question back. A decision that came first stands.",
        "withdraw",
        (404,),
    ),
    Operation(
        "decisions",
        "GET",
        "/v1/decisions",
        DecisionsQuery,
        Decisions,
        "Get the decisions after a cursor, as soon as there is one or the wait ends.",
    ),
    Operation(
        "endTask",
        "POST",
        "/v1/tasks",
        TaskUpdate,
        Status,
        "Record that a task is completed, or cancel it and withdraw its questions.",
        "task",
        (403,),
    ),
    Operation(
        "note",
        "POST",
        "/v1/notes",
        Note,
        Status,
        "Log a decision that the agent took itself.",
        "note",
        (403, 409),
    ),
    Operation(
        "checkCall",
        "POST",
        "/v1/calls",
        CallCheck,
        CallVerdict,
        "Have a rule allow a call on the spot, which then counts as run.",
        "call",
        (403,),
    ),
    Operation(
        "budget",
        "GET",
        "/v1/budget",
        BudgetQuery,
        Budget,
        "Get the number of questions that a task has left.",
        "budget",
        (403,),
    ),
    Operation(
        "precedents",
        "GET",
        "/v1/precedents",
        PrecedentQuery,
        PrecedentList,
        "Get people's recent decisions on this key's packets.",
        "precedents",
    ),
    Operation(
        "effect",
        "POST",
        "/v1/effects",
        EffectStep,
        EffectReceipt,
        "Claim an approved action, so that it runs once, or report how it went.",
        "effect",
        (403, 404),
    ),
    Operation(
        "tell",
        "POST",
        "/v1/statuses",
        StatusQuery,
        Status,
        "Get a status with its action's state, and record that a model was told.",
        "status",
        (403, 404),
    ),
    Operation(
        "takeTurns",
        "POST",
        "/v1/turns",
        TurnRequest,
        Turns,
        "For a worker: take decisions, one at a time for each branch, under a lease.",
    ),
    Operation(
        "endTurn",
        "POST",
        "/v1/turns/end",
        TurnEnd,
        TurnEnded,
        "For a worker: acknowledge a decision, or put it off.",
    ),
]
