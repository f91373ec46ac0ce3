"""The decision packet, and the other messages that agents send."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

from asklater.domain.evidence import MOST_PIECES, Evidence
from asklater.domain.labels import SCHEMA as LABELS_SCHEMA
from asklater.domain.sequence import Step
from asklater.domain.text import canonical, slug
from asklater.domain.times import parse_duration

MAX_RESUME_BYTES = 4096
LONGEST_CONTEXT = 1200
# A status carries these back, and a parked branch needs them to wake.
RETURNED_FIELDS = ("plan_version", "resume", "pipeline")
# The first release kept these as unknown fields, so a fault in one, or in its spelling, is only a warning.
LENIENT_FIELDS = frozenset(
    {"evidence", "follows", "extendable", "sequence", "ledger_only", "labels", "folder", "uses_ledger"}
)
_EVIDENCE = {"type": "array", "maxItems": MOST_PIECES, "items": Evidence.model_json_schema()}


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return text


def _duration(text: str) -> str:
    parse_duration(text)
    return text


def _small_enough_to_return(value: Any) -> Any:
    if (size := len(canonical(value))) > MAX_RESUME_BYTES:
        raise ValueError(
            f"is {size} bytes of JSON; the limit is {MAX_RESUME_BYTES}, so send a key to the state"
        )
    return value


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _number_as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _version(value: Any) -> Any:
    if type(value) not in (str, int, float) or len(str(value)) > 200:
        raise ValueError("must be a number, or a string of at most 200 characters")
    return value


AnyCase = BeforeValidator(lambda value: slug(value[:100]) if isinstance(value, str) else value)
Id = Annotated[str, Field(min_length=1, max_length=200)]
SprintName = Annotated[Id, BeforeValidator(_number_as_text)]
Duration = Annotated[str, AfterValidator(_duration)]
TimeoutStart = Annotated[Literal["raised", "shown"], AnyCase]
DefaultAction = Annotated[Literal["proceed_with_recommendation", "take_safe_option", "abort_branch"], AnyCase]
PlanVersion = Annotated[str | int | float, BeforeValidator(_version)]


class InboxMessage(BaseModel):
    """Strict, because the string "false" must never count as true. Unknown fields are kept."""

    model_config = ConfigDict(strict=True, extra="allow", frozen=True)


class Option(InboxMessage):
    """One answer that the reviewer can pick."""

    key: str = Field(description="Unique in this packet; comes back as option_key")
    description: str = Field(description="The choice in a few words; its start becomes the button")
    consequence: str = Field(description="What happens if it is picked")


class Recommendation(InboxMessage):
    """What the agent would pick."""

    option_key: str = Field(description="The key of the option that you would pick")
    confidence: Annotated[Literal["low", "medium", "high"], AnyCase] = Field(
        description="low, medium or high"
    )
    reason: str = Field(description="Why you would pick it")


class Action(InboxMessage):
    """A tool call that one of the options authorises."""

    tool: Id = Field(description="The tool's name, as the operator's config lists it")
    params: dict[str, Any] = Field(description="The exact arguments of the call, as an object")
    option_key: str = Field(description="The key of the option that authorises the call")
    params_schema: dict[str, Any] | None = Field(None, description="JSON Schema that an edit must satisfy")
    idempotency_key: Id | None = Field(None, description="Passed to the tool, so that a repeat is harmless")
    folder: Annotated[Any, WithJsonSchema({"type": "string"})] = Field(
        None, description="Where the call runs. Calls in different folders are never answered together"
    )
    uses_ledger: Annotated[Any, WithJsonSchema({"type": "boolean"})] = Field(
        None, description="true if it runs through `perform`, so an approval that goes unused is reported"
    )
    ledger_only: Annotated[Any, WithJsonSchema({"type": "boolean"})] = Field(
        None, description="true asks nobody and approves nothing, but `perform` still runs the call only once"
    )


class Packet(InboxMessage):
    """One question that a person can answer in under a minute, from this alone."""

    id: Id = Field(description="Unique across all agents; sending the same packet again is harmless")
    task_id: Id = Field(description="The task whose budget this spends")
    raised_by: str = Field(description="The agent's name, such as planner")
    question: Annotated[str, Field(max_length=280), AfterValidator(_not_blank)] = Field(
        description="One decision that picking an option settles"
    )
    context: str | None = Field(
        None, max_length=LONGEST_CONTEXT, description="What is needed to decide; fence code in ```"
    )
    options: list[Option] = Field(
        min_length=2, max_length=4, description="Two to four objects with key, description and consequence"
    )
    recommendation: Recommendation = Field(description="An object with option_key, confidence and reason")
    already_tried: list[str] = Field(description="A list of what you read, ran or ruled out; may be empty")
    blast_radius: str = Field(description="What breaks, and for whom, if the choice is wrong")
    reversible: bool = Field(description="true if the choice can be undone, otherwise false")
    timeout: Duration = Field(description="How long to wait, as an ISO 8601 duration such as PT8H")
    default_action: DefaultAction = Field(
        description="On silence: proceed_with_recommendation, take_safe_option or abort_branch"
    )
    budget_remaining_after: Annotated[int, BeforeValidator(_whole)] | None = Field(
        None, description="Accepted, but the service's own count decides"
    )
    run_id: Id | None = Field(None, description="The pipeline run, whose budget this also spends")
    category: str | None = Field(None, description="The kind of decision, matched against the policy")
    safe_option_key: str | None = Field(None, description="The key of the conservative option")
    urgent: bool | None = Field(None, description="Post at once instead of in the next digest")
    urgent_reason: str | None = Field(None, description="Why it can't wait; required when urgent")
    timeout_starts: TimeoutStart | None = Field(None, description="raised or shown; overrides the policy")
    action: Action | None = Field(None, description="The tool call that needs approval")
    plan_version: PlanVersion | None = Field(None, description="Returned unchanged")
    resume: Annotated[Any, AfterValidator(_small_enough_to_return)] = Field(
        None, description="Up to 4 KB of JSON, returned unchanged and never shown"
    )
    pipeline: Id | None = Field(
        None, description="Returned unchanged, so a worker takes only its own decisions"
    )
    dependent_steps: list[str] | None = Field(None, description="The steps that rely on the action")
    sprint: SprintName | None = Field(None, description="Overrides the sprint that the calendar gives")
    evidence: Annotated[Any, WithJsonSchema(_EVIDENCE)] = Field(
        None, description="Up to five diffs, pieces of code, logs or tables, which the reviewer reads whole"
    )
    follows: Annotated[Any, WithJsonSchema({"type": "string"})] = Field(
        None, description="The id of a packet whose reviewer asked you something, which this one answers"
    )
    extendable: Annotated[Any, WithJsonSchema({"type": "boolean"})] = Field(
        None, description="false if a reviewer mustn't move the deadline"
    )
    sequence: Annotated[Any, WithJsonSchema(Step.model_json_schema())] = Field(
        None, description="This call's place among several that are asked together, and run in order"
    )
    labels: Annotated[Any, WithJsonSchema(LABELS_SCHEMA)] = Field(
        None, description="Up to 16 short strings by name, such as a trace id; returned, and never in Slack"
    )


def option_number(packet: Packet, key: str | None) -> int | None:
    """Reviewers know options by number, since keys can be long or alike."""
    return next((n for n, option in enumerate(packet.options, 1) if option.key == key), None)


class TaskUpdate(InboxMessage):
    task_id: Id = Field(description="The task that ended")
    status: Annotated[Literal["completed", "cancelled"], AnyCase] = Field(
        description="completed or cancelled"
    )
    sprint: SprintName | None = None


class Withdrawal(InboxMessage):
    id: Id = Field(description="The id of the packet to withdraw")


class StatusQuery(InboxMessage):
    id: Id = Field(description="The id of the packet")
    telling: bool = Field(False, description="Record that a model is being told the decision")


class Note(InboxMessage):
    """A decision that the agent took itself."""

    id: Id = Field(description="Unique among notes; sending the same note again is harmless")
    task_id: Id = Field(description="The task that it belongs to")
    raised_by: str = Field(description="The agent's name")
    decision: Annotated[str, AfterValidator(_not_blank)] = Field(description="What you decided")
    reason: str = Field(description="Why")


class BudgetQuery(InboxMessage):
    task_id: Id = Field(description="The task whose budget you want to know")
    run_id: Id | None = None
    raised_by: str | None = Field(None, description="The agent's name, which may decide the next digest")
    tool: Id | None = Field(None, description="Adds `must_ask`: whether the config insists on a review of it")
    category: Id | None = Field(None, description="That call's category")
