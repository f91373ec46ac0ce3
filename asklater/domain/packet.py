"""The decision packet with its parts, and the other messages that agents send."""

from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    WithJsonSchema,
)
from pydantic.fields import FieldInfo

from asklater.domain.text import canonical, content_key, slug
from asklater.domain.times import parse_duration

MOST_PIECES = 5
LONGEST_TEXT = 30_000


class Evidence(BaseModel):
    """A diff, some code, a log or a table."""

    model_config = ConfigDict(strict=True, extra="ignore", frozen=True)

    kind: Annotated[
        Literal["diff", "code", "log", "table"],
        BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value),
    ] = Field(description="diff, code, log, or table for CSV with a header row")
    title: str = Field(min_length=1, max_length=200, description="What the card calls it")
    text: str = Field(min_length=1, max_length=LONGEST_TEXT, description="Shown whole")
    language: str | None = Field(None, max_length=40, description="For code, such as python")


def pieces_in(given: Any) -> list[Any]:
    """Return the evidence as a list, since one piece may come without its list."""
    return [] if given is None else given if isinstance(given, list) else [given]


def readable(given: Any) -> tuple[list[Evidence], int]:
    """Return the valid pieces of evidence, and how many others there were."""
    pieces, sound = pieces_in(given), []
    for piece in pieces[:MOST_PIECES]:
        with suppress(ValidationError):
            sound.append(Evidence.model_validate(piece))
    return sound, len(pieces) - len(sound)


USER, AGENT, TOOL = "user", "agent", "tool"
MOST_PARTS, LONGEST_PART, LARGEST_BACKGROUND = 30, 4000, 24_000  # the last in bytes of JSON
BACKGROUND_RULE = (
    f"a list of at most {MOST_PARTS} objects with by (user, agent or tool) and a text of up to "
    f"{LONGEST_PART:,} characters, {LARGEST_BACKGROUND:,} bytes in all"
)


class Part(BaseModel):
    """Something that was said before a call, word for word."""

    model_config = ConfigDict(strict=True, extra="ignore", frozen=True)

    by: Literal["user", "agent", "tool"] = Field(description="Whose words: user, agent, or tool for a result")
    text: str = Field(min_length=1, description="The words, or a result as JSON")
    tool: str = Field("", description="Of a result: its tool's name")
    arguments: dict[str, Any] = Field({}, description="Of a result: its call's short arguments")


def parts_in(given: Any) -> list[Part]:
    """Read a packet's `background`. It is empty if the field is something else."""
    try:
        return list(map(Part.model_validate, given)) if isinstance(given, list) else []
    except ValidationError:
        return []


MOST_LABELS, LONGEST_NAME, LONGEST_VALUE = 16, 64, 200
LABELS_RULE = (
    f"an object of at most {MOST_LABELS} strings, with names of up to {LONGEST_NAME} characters "
    f"and values of up to {LONGEST_VALUE}"
)
LABELS_SCHEMA = {
    "type": "object",
    "maxProperties": MOST_LABELS,
    "additionalProperties": {"type": "string", "maxLength": LONGEST_VALUE},
}


def labels_in(given: Any) -> dict[str, str] | None:
    """The labels, or None if they break the rule."""
    is_sound = (
        isinstance(given, dict)
        and len(given) <= MOST_LABELS
        and all(
            0 < len(name) <= LONGEST_NAME and isinstance(value, str) and len(value) <= LONGEST_VALUE
            for name, value in given.items()
        )
    )
    return given if is_sound else None


MOST_STEPS = 20


class Position(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True)

    first: str = Field(max_length=200, description="The id of the first call's packet")
    number: int = Field(ge=1, le=MOST_STEPS, description="This call's place, from 1")
    tools: list[str] = Field(max_length=MOST_STEPS, description="The tool of each call, in order")


def position_in(given: Any) -> Position | None:
    """Read a packet's `sequence`. None if the packet stands alone, or the field is something else."""
    try:
        step = None if given is None else Position.model_validate(given)
    except ValidationError:
        return None
    return step if step and step.number <= len(step.tools) else None


MAX_RESUME_BYTES = 4096
LONGEST_CONTEXT = 1200
# A status carries these back, and a parked branch needs them to wake.
RETURNED_FIELDS = ("plan_version", "resume", "pipeline")
_EVIDENCE = {"type": "array", "maxItems": MOST_PIECES, "items": Evidence.model_json_schema()}


_BACKGROUND = {"type": "array", "maxItems": MOST_PARTS, "items": Part.model_json_schema()}
# A record's confidence, where its call has no recommendation, or one without a confidence.
UNRECOMMENDED, UNSTATED = "none", "unstated"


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
    confidence: Annotated[Literal["low", "medium", "high"], AnyCase] | None = Field(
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
    project: Annotated[Any, WithJsonSchema({"anyOf": [{"type": "string"}, {"const": False}]})] = Field(
        None,
        description="The repository around that folder, if there is one. Rules' paths start there. "
        "False if the call's paths may lead anywhere, as an MCP server's do",
    )
    links: Annotated[Any, WithJsonSchema({"type": "object", "additionalProperties": {"type": "string"}})] = (
        Field(None, description="For each absolute path in the call that leads through a link, the real one")
    )
    identity: Annotated[Any, WithJsonSchema({"type": "string", "maxLength": 200})] = Field(
        None,
        description="Names a call that runs through `perform`, the same each time that it is asked about",
    )
    ledger_only: Annotated[Any, WithJsonSchema({"type": "boolean"})] = Field(
        None, description="true asks nobody and approves nothing, but `perform` still runs the call only once"
    )

    @property
    def stated_identity(self) -> str | None:
        return self.identity if isinstance(self.identity, str) and 0 < len(self.identity) <= 200 else None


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
    blast_radius: str | None = Field(description="What breaks, and for whom, if the choice is wrong")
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
    background: Annotated[Any, WithJsonSchema(_BACKGROUND)] = Field(
        None,
        description="What led to the call, oldest first: the user's words, the agent's, and tools' results",
    )
    held: Annotated[Any, WithJsonSchema({"type": "boolean"})] = Field(
        None, description="true if the agent holds its call open for the answer, so that it is posted at once"
    )
    follows: Annotated[Any, WithJsonSchema({"type": "string"})] = Field(
        None, description="The id of a packet whose reviewer asked you something, which this one answers"
    )
    extendable: Annotated[Any, WithJsonSchema({"type": "boolean"})] = Field(
        None, description="false if a reviewer mustn't move the deadline"
    )
    sequence: Annotated[Any, WithJsonSchema(Position.model_json_schema())] = Field(
        None, description="This call's place among several that are asked together, and run in order"
    )
    labels: Annotated[Any, WithJsonSchema(LABELS_SCHEMA)] = Field(
        None, description="Up to 16 short strings by name, such as a trace id; returned, and never in Slack"
    )

    @property
    def is_recommended(self) -> bool:
        """False for a gated call whose author gave neither a reason nor a confidence."""
        return bool(self.recommendation.confidence or self.recommendation.reason)

    @property
    def recommended_key(self) -> str | None:
        return self.recommendation.option_key if self.is_recommended else None

    @property
    def confidence(self) -> str:
        return self.recommendation.confidence or (UNSTATED if self.is_recommended else UNRECOMMENDED)


def packet_key(document: dict[str, Any]) -> str:
    """Hash a packet's content. Its background is no part of that, since a conversation moves on."""
    return content_key({name: value for name, value in document.items() if name != "background"})


def is_advisory(field: FieldInfo) -> bool:
    """Whether a field only publishes its schema. A fault in it, or in its name, is only a warning."""
    return any(isinstance(each, WithJsonSchema) for each in field.metadata)


def option_number(packet: Packet, key: str | None) -> int | None:
    """Return an option's number, from 1. Reviewers go by that, since keys can be long or alike."""
    return next((n for n, option in enumerate(packet.options, 1) if option.key == key), None)


class TaskUpdate(InboxMessage):
    task_id: Id = Field(description="The task that ended")
    status: Annotated[Literal["completed", "cancelled", "stopped"], AnyCase] = Field(
        description="completed, cancelled, or stopped: completed unless it was cancelled or a question waits"
    )
    sprint: SprintName | None = None


class Withdrawal(InboxMessage):
    id: Id = Field(description="The id of the packet to withdraw")


class StatusQuery(InboxMessage):
    id: Id = Field(description="The id of the packet")
    telling: bool = Field(False, description="Record that a model is being told the decision")
    latest: bool = Field(False, description="Take `id` for an `action.identity`, and find its newest packet")


class CallCheck(InboxMessage):
    """A call that runs at once if a rule allows it. Otherwise nothing is stored."""

    task_id: Id = Field(description="The task that makes the call")
    raised_by: str = Field(description="The agent's name")
    tool: Id = Field(description="As in an action")
    params: dict[str, Any] = Field(description="As in an action")
    identity: Id = Field(
        description="As in an action. While one of its packets is open, no rule allows it here"
    )
    folder: str | None = Field(None, description="As in an action")
    project: str | None = Field(None, description="As in an action")
    links: dict[str, str] | None = Field(None, description="As in an action")
    run_id: Id | None = Field(None, description="As in a packet")
    plan_version: PlanVersion | None = Field(None, description="As in a packet")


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
