"""The arguments that a model gives to ask a question, and how to read them kindly."""

import json
from contextlib import suppress
from functools import cache
from typing import Any

from asklater.domain.packet import Packet
from asklater.domain.status import Status
from asklater.domain.times import iso

Json = dict[str, Any]

KEY_PATTERN = r"^[A-Za-z0-9_.:-]{1,80}$"
KEY_RULE = "a string of 1 to 80 letters, digits or the marks _ . : -"
# With these a model could take a fresh budget, outrun an earlier rejection or wake another branch.
RESERVED = (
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
    """`policy` is the receipt of a budget query, which names the categories and the next digest."""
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
    for name in ("ledger_only", "uses_ledger", "folder"):
        del _variant(schema["properties"]["action"])["properties"][name]
    schema["properties"]["follows"]["description"] = (
        "The key of a question on which the reviewer asked you something. Put your answer in `context`."
    )
    schema["required"] += [name for name in packet["required"] if name not in RESERVED]
    return json.dumps(schema)


def _inlined(schema: Any, definitions: Json) -> Any:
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


def _variant(schema: Json) -> Json:
    """Of an optional field, what it is when it is given."""
    return dict(schema["anyOf"][0]) if "anyOf" in schema else schema


def strict(schema: Json, is_optional: bool = False) -> Json:
    """What both providers' strict modes take: closed objects, every field required, and no bounds."""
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
