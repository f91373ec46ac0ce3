"""A model's own questions, over MCP or function calling: their schema, packets and replies."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from asklater.client.operations import Operations, encode
from asklater.client.steps import Steps
from asklater.domain.packet import Packet
from asklater.domain.status import ErrorCode, Outcome, Problem, Source, State, Status
from asklater.domain.text import as_json, content_key, fingerprint
from asklater.domain.times import iso

Json = dict[str, Any]

KEY_PATTERN = r"^[A-Za-z0-9_.:-]{1,80}$"
KEY_RULE = "a string of 1 to 80 letters, digits or the marks _ . : -"
# With these a model could take a fresh budget, outrun an earlier rejection or wake another branch.
RESERVED = (
    "background",
    "held",
    *("id", "task_id", "run_id", "raised_by", "pipeline"),
    *("resume", "plan_version", "sprint", "budget_remaining_after", "sequence"),
)
# Strict mode makes a model write every field, and compiles the schema to a grammar of limited size.
_SELDOM_NEEDED = {"timeout_starts", "dependent_steps", "extendable", "params_schema", "idempotency_key"}
_BOUNDS = {"maxLength": "At most {:,} characters", "maxItems": "At most {} items"}


def keyed(purpose: str) -> Json:
    key = {"type": "string", "pattern": KEY_PATTERN, "description": purpose}
    return {"type": "object", "properties": {"key": key}, "required": ["key"]}


def question(policy: Status | None = None) -> Json:
    """Return the schema of a model's question.

    `policy` is the receipt of a budget query, which names the categories and the next digest.
    """
    schema: Json = json.loads(_question_as_json())
    if policy:
        fields = schema["properties"]
        if policy.next_digest_at:
            fields["timeout"]["description"] += f". The reviewer next looks at {iso(policy.next_digest_at)}"
        if names := getattr(policy, "categories", None):
            fields["category"]["description"] += f". Where one fits, use exactly one of: {', '.join(names)}"
    return schema


@cache
def _question_as_json() -> str:
    packet = Packet.model_json_schema()
    schema = keyed("Your name for this question, such as export-source. A new question needs a new key.")
    for name, field in packet["properties"].items():
        if name not in RESERVED:
            schema["properties"][name] = _inlined(field, packet["$defs"])
    # Only a gate may leave these null. A model that asks must say what it thinks.
    for holder, name in ((schema, "blast_radius"), (schema["properties"]["recommendation"], "confidence")):
        fields = holder["properties"]
        fields[name] = _variant(fields[name]) | {"description": fields[name]["description"]}
    for name in ("ledger_only", "identity", "project", "links", "folder"):
        del _variant(schema["properties"]["action"])["properties"][name]
    schema["properties"]["follows"]["description"] = (
        "The key of a question on which the reviewer asked you something. Put your answer in `context`."
    )
    schema["required"] += [name for name in packet["required"] if name not in RESERVED]
    return json.dumps(schema)


def _inlined(schema: Any, definitions: Json) -> Any:
    """Return a schema with its references inlined, since not every model provider follows `$ref`."""
    if isinstance(schema, list):
        return [_inlined(item, definitions) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if reference := schema.get("$ref"):
        schema = definitions[reference.rpartition("/")[2]] | schema
    # A field may itself be called "title", and then holds a schema.
    kept = (name for name, part in schema.items() if name not in ("$ref", "title") or isinstance(part, dict))
    return {name: _inlined(schema[name], definitions) for name in kept}


def _variant(schema: Json) -> Json:
    """Return the schema that an optional field has when it is given."""
    return dict(schema["anyOf"][0]) if "anyOf" in schema else schema


def strict(schema: Json, is_optional: bool = False) -> Json:
    """Return a schema for both providers' strict modes: closed objects, all fields required, no bounds."""
    given = _variant(schema)
    notes = [schema.get("description"), *(text.format(given[n]) for n, text in _BOUNDS.items() if n in given)]
    result: Json = {name: given[name] for name in ("type", "enum") if name in given}
    if "properties" in given:
        fields = {
            name: strict(field, name not in given["required"])
            for name, field in given["properties"].items()
            if name not in _SELDOM_NEEDED
        }
        result |= {"properties": fields, "required": list(fields), "additionalProperties": False}
    elif "items" in given:
        result["items"] = strict(given["items"])
    elif given["type"] == "object":  # with any keys, which strict mode can't express
        result, notes = {"type": "string"}, [*notes, "Write that object as JSON, in a string"]
    result = {"anyOf": [result, {"type": "null"}]} if is_optional else result
    said = ". ".join(note.rstrip(".") for note in notes if note)
    return result | ({"description": said} if said else {})


def understood(value: Any, schema: Json) -> Any:
    """Mends what has one meaning: an object or list sent as JSON text, and "" or null for "left out"."""
    schema = _variant(schema)
    if isinstance(value, str) and (kind := {"object": dict, "array": list}.get(schema.get("type", ""))):
        with suppress(ValueError, RecursionError):
            value = read if isinstance(read := json.loads(value), kind) else value
    if isinstance(value, list) and "items" in schema:
        return [understood(item, schema["items"]) for item in value]
    if not (isinstance(value, dict) and (fields := schema.get("properties"))):
        return value
    optional = fields.keys() - set(schema.get("required", ()))
    return {
        name: understood(item, fields.get(name, {}))
        for name, item in value.items()
        if not (name in optional and item in ("", None))
    }


_LONGEST_TASK_IN_AN_ID = 100
_KEY_TAKEN = Problem(
    field="key", message="already names a different question; use a new key", code=ErrorCode.ID_TAKEN
)


@dataclass(frozen=True)
class Asker:
    """The packet fields that come from whoever runs the model."""

    task_id: str
    raised_by: str
    run_id: str | None = None
    pipeline: str | None = None
    resume: Any = None
    namespace: str = "mcp"

    def packet_id(self, operations: Operations, key: str) -> str:
        """Return the packet id for a model's key. A key has no slash, so no two tasks share an id."""
        if scope := operations.transport.scope:
            return f"{self.namespace}:{content_key([*scope, self.task_id])}/{key}"
        if len(self.task_id) > _LONGEST_TASK_IN_AN_ID:
            return f"{self.namespace}:{fingerprint(self.task_id.encode())}/{key}"
        return f"{self.namespace}/{self.task_id}/{key}"

    def ask(self, operations: Operations, given: Any) -> Steps[Status]:
        arguments = understood(given, question())
        if not isinstance(arguments, dict):
            return invalid([Problem(field="arguments", message="must be one JSON object")])
        problems = check_key(key := arguments.get("key"))
        packet = {name: value for name, value in arguments.items() if name not in {"key", *RESERVED}}
        packet |= {
            name: value for name, value in vars(self).items() if value is not None and name != "namespace"
        }
        packet["id"] = self.packet_id(operations, "-" if problems else str(key))
        if not check_key(follows := packet.get("follows")):
            packet["follows"] = self.packet_id(operations, str(follows))
        problems += [
            Problem(field=name, message="isn't yours to set; remove it")
            for name in RESERVED
            if name in arguments
        ]
        # The model reads the errors here, so an invalid packet needn't wake a resume worker.
        if problems := problems + encode(Packet, packet, "packet")[1].errors:
            return invalid(problems)
        status = yield from operations.ask(packet)
        errors = [_KEY_TAKEN if each.code == ErrorCode.ID_TAKEN else each for each in status.errors]
        return status.model_copy(update={"errors": errors}) if errors else status


def check_key(key: object) -> list[Problem]:
    is_sound = isinstance(key, str) and re.fullmatch(KEY_PATTERN, key)
    return [] if is_sound else [Problem(field="key", message=f"must be {KEY_RULE}, such as export-source")]


def invalid(problems: list[Problem]) -> Status:
    return Status(status=State.INVALID.value, errors=problems)


def in_words(status: Status) -> str:
    """A receipt or a decision, for a model that may have forgotten what it asked."""
    if status.status == State.INVALID:
        return f"Nothing was asked. Fix these, and call again: {'; '.join(map(str, status.errors))}"
    said = [f"You asked: {as_json(status.question)}"] if status.question else []
    if status.option_key is not None:
        said.append(f"The chosen option is {as_json(status.option_key)}: {as_json(status.chosen or '')}.")
    if status.outcome == Outcome.REJECTED:
        said.append(f"It was rejected ({(status.reason_class or 'other').replace('_', ' ')}).")
    said += [f"The reviewer's note: {as_json(status.note)}"] if status.note else []
    said += [f"The params of {status.tool}: {as_json(status.params)}."] if status.approved else []
    said.append(next_step(status, "you will be told the decision"))
    return " ".join([*said, *(f"Warning: {warning}." for warning in status.warnings)])


def next_step(status: Status, later: str) -> str:
    """Tell the model what to do next. `later` says how it learns of the decision."""
    match status.status:
        case State.INVALID:
            return "Nothing changed. Fix every field that `errors` names, and call again."
        case State.QUEUED:
            return f"The service hasn't confirmed this yet. Take nothing as approved; {later}."
        case State.RESOLVED:
            decider = "" if status.source in (Source.HUMAN, Source.AGENT) else "No person answered this one. "
            return decider + _advice(status)
    return f"Undecided. Do work that doesn't depend on it, or end your turn; {later}."


def _advice(status: Status) -> str:
    if status.approved:
        return "The action is approved, with exactly these params."
    refusal = "The action is not approved, so don't run it. " if status.tool else ""
    if status.outcome in (Outcome.OPTION, Outcome.SAFE_OPTION) and status.option_key is not None:
        return refusal + "Follow the chosen option."
    if status.reviewer_question:
        key = str(status.id).rpartition("/")[2]
        return refusal + (
            "The reviewer has a question for you, in the note. Take none of the options yet. To answer, ask "
            f'again with a new key, `follows` set to "{key}", your answer at the start of `context`, and any '
            "diff, log or table in `evidence`. That costs no budget, and reaches them at once."
        )
    if status.outcome == Outcome.ABORT_BRANCH:
        return refusal + "Stop the work that depends on this question."
    return refusal + "Take none of the options." + (" Read the note." if status.note else "")
