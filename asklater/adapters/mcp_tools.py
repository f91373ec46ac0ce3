"""What a model reads: the MCP tools' descriptions and schemas, and what to do after each reply."""

from typing import Any

from mcp import types

from asklater.client import prompt
from asklater.domain.packet import Packet
from asklater.domain.precedents import HIGHEST_LIMIT, USUAL_LIMIT
from asklater.domain.status import Outcome, Source, State, Status

KEY_PATTERN = r"^[A-Za-z0-9_.:-]{1,80}$"
KEY_RULE = "a string of 1 to 80 letters, digits or the marks _ . : -"

# With these a model could take a fresh budget, outrun an earlier rejection or wake another branch.
RESERVED = (
    *("id", "task_id", "run_id", "raised_by", "pipeline"),
    *("resume", "plan_version", "sprint", "budget_remaining_after"),
)

INSTRUCTIONS = prompt.advice("The `budget` tool says how many questions you have left.")


def _inlined(schema: Any, definitions: dict[str, Any]) -> Any:
    """Not every model provider follows `$ref`."""
    if isinstance(schema, list):
        return [_inlined(item, definitions) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if reference := schema.get("$ref"):
        schema = definitions[reference.rpartition("/")[2]] | schema
    # A field may itself be called "title", and then holds a schema.
    kept = (name for name, part in schema.items() if name not in ("$ref", "title") or isinstance(part, dict))
    return {name: _inlined(schema[name], definitions) for name in kept}


def _keyed(purpose: str) -> dict[str, Any]:
    key = {"type": "string", "pattern": KEY_PATTERN, "description": purpose}
    return {"type": "object", "properties": {"key": key}, "required": ["key"]}


def _question() -> dict[str, Any]:
    packet = Packet.model_json_schema()
    schema = _keyed("Your name for this question, such as export-source. A new question needs a new key.")
    for name, field in packet["properties"].items():
        if name not in RESERVED:
            schema["properties"][name] = _inlined(field, packet["$defs"])
    schema["properties"]["follows"]["description"] = (
        "The key of a question on which the reviewer asked you something. Put your answer in `context`."
    )
    schema["required"] += [name for name in packet["required"] if name not in RESERVED]
    return schema


_EARLIER = _keyed("The key that you gave to `ask`")
_READS = types.ToolAnnotations(read_only_hint=True)
_WRITES = types.ToolAnnotations(read_only_hint=False, destructive_hint=False, idempotent_hint=True)

TOOLS = [
    types.Tool(
        name="ask",
        description="Put one decision to a human reviewer. Returns at once, usually as pending: the answer "
        "can take hours, so do other work and call `check` later. The same key with the same content "
        "costs nothing and returns the current status.",
        input_schema=_question(),
        annotations=_WRITES,
    ),
    types.Tool(
        name="check",
        description="Get a question's status, with the decision if there is one. Returns at once.",
        input_schema=_EARLIER,
        annotations=_READS,
    ),
    types.Tool(
        name="withdraw",
        description="Take back a question that no longer matters. A decision that came first stands.",
        input_schema=_EARLIER,
        annotations=_WRITES,
    ),
    types.Tool(
        name="budget",
        description="Get the number of questions that this task has left. null means no limit.",
        input_schema={"type": "object", "properties": {}},
        annotations=_READS,
    ),
    types.Tool(
        name="precedents",
        description="Read what reviewers decided recently, overrides first, with their reasons and edits. "
        "It costs no budget, so call it before you ask or recommend. Every filter that you give must match.",
        input_schema={
            "type": "object",
            "properties": {
                "category": {"type": "string", "description": "Only decisions of this category"},
                "tool": {"type": "string", "description": "Only decisions on calls of this tool"},
                "this_task": {"type": "boolean", "description": "Only decisions of your own task"},
                "limit": {"type": "integer", "minimum": 1, "maximum": HIGHEST_LIMIT, "default": USUAL_LIMIT},
            },
        },
        annotations=_READS,
    ),
]


def next_step(status: Status) -> str:
    match status.status:
        case State.INVALID:
            return "Nothing changed. Fix every field that `errors` names, and call again."
        case State.QUEUED:
            return "The service hasn't confirmed this yet. Take nothing as approved, and call `check` later."
        case State.RESOLVED:
            decider = "" if status.source in (Source.HUMAN, Source.AGENT) else "No person answered this one. "
            return decider + _after_decision(status)
    return (
        "Undecided. Do work that doesn't depend on it, or end your turn. Call `check` later, not in a loop."
    )


def _after_decision(status: Status) -> str:
    if status.approved:
        return "The action is approved, with exactly these `params`."
    refusal = "The action is not approved, so don't run it. " if status.tool else ""
    if status.outcome in (Outcome.OPTION, Outcome.SAFE_OPTION) and status.option_key is not None:
        return refusal + "Follow the option that `option_key` names."
    if status.reviewer_question:
        key = str(status.id).rpartition("/")[2]
        return refusal + (
            "The reviewer has a question for you, in `note`. Take none of the options yet. To answer, call "
            f'`ask` with a new key, `follows` set to "{key}", your answer at the start of `context`, and any '
            "diff, log or table in `evidence`. That costs no budget, and reaches them at once."
        )
    if status.outcome == Outcome.ABORT_BRANCH:
        return refusal + "Stop the work that depends on this question."
    return refusal + "Take none of the options." + (" Read `note`." if status.note else "")
