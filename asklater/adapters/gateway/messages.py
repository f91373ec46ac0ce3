"""JSON-RPC messages as the gateway reads and writes them, with numbers kept as they were written."""

import json
import math
import re
from decimal import Decimal
from typing import Any, Self


class _Number(float):
    written: str

    @classmethod
    def read(cls, written: str) -> Self:
        number = cls(written)
        number.written = written
        return number


def loads(text: str | bytes) -> Any:
    return json.loads(text, parse_float=_Number.read)


def dumps(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(name)}:{dumps(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(dumps, value)) + "]"
    return value.written if isinstance(value, _Number) else json.dumps(value)


def for_review(value: Any) -> Any:
    """Return the value with numbers that a float would round as text, so the reviewer sees every digit."""
    if isinstance(value, dict):
        return {name: for_review(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(for_review, value))
    if isinstance(value, _Number):
        is_exact = math.isfinite(value) and len(value.written) < 400
        return float(value) if is_exact and Decimal(value.written) == Decimal(repr(value)) else value.written
    return value


def as_approved(sent: Any, approved: Any) -> Any:
    """`approved`, with the client's own numbers wherever the reviewer left them."""
    if isinstance(sent, dict) and isinstance(approved, dict):
        return {name: as_approved(sent.get(name), item) for name, item in approved.items()}
    if isinstance(sent, list) and isinstance(approved, list):
        return [as_approved(sent[n] if n < len(sent) else None, item) for n, item in enumerate(approved)]
    return sent if isinstance(sent, _Number) and for_review(sent) == approved else approved


Json = dict[str, Any]

CALL = "tools/call"
PARSE_ERROR, INVALID_REQUEST = -32700, -32600
# With these the tool hasn't run. The first asks for input at a URL, and the second is the gateway's own.
NEEDS_URL_INPUT, TURNED_AWAY = -32042, -31429
NOTICE = "asklater_notice"
_VERSION = "io.modelcontextprotocol/protocolVersion"
_MAY_CLOSE_AN_OBJECT = (
    *("additionalProperties", "unevaluatedProperties", "propertyNames", "maxProperties", "patternProperties"),
    *("$ref", "allOf", "anyOf", "oneOf"),
)
_METHOD = re.compile(r"[!-~]+")
_KEYS = {
    key.casefold(): key
    for key in ("id", "method", "params", "name", "arguments", "inputResponses", "requestState")
}


def as_line(message: Json) -> bytes:
    return dumps(message).encode() + b"\n"


def fault_in(message: Any) -> str | None:
    """Return why a message is refused, or None.

    A lenient server mustn't read it as another call than the gateway does.
    """
    if not isinstance(message, dict):
        return "A message must be a JSON object."
    method, params = message.get("method", "-"), message.get("params")
    if not (isinstance(method, str) and _METHOD.fullmatch(method)) or CALL == method.casefold() != method:
        return f"The method must be spelled exactly, as in {CALL}."
    keys = list(message)
    if method == CALL:
        if not (
            isinstance(params, dict) and isinstance(params.get("name"), str) and id_of(message) is not None
        ):
            return "A call needs an id, and params with a name."
        if not isinstance(params.get("arguments"), dict | None):
            return "A call's arguments must be an object."
        keys += params
    misspelled = (meant for key in keys if (meant := _KEYS.get(key.casefold(), key)) != key)
    return next((f"The key {meant} must have exactly that letter case." for meant in misspelled), None)


def id_of(message: Any, key: str = "id") -> str | int | None:
    found = message.get(key) if isinstance(message, dict) else None
    return found if type(found) in (str, int) else None


def meta_of(request: Json) -> Json:
    meta = params.get("_meta") if isinstance(params := request.get("params"), dict) else None
    return meta if isinstance(meta, dict) else {}


def version_of(request: Json) -> str | None:
    """Return the protocol version that a request names. Before 2026-07-28, only `initialize` named one."""
    return version if isinstance(version := meta_of(request).get(_VERSION), str) else None


def error(request: Any, code: int, text: str) -> Json:
    return {"jsonrpc": "2.0", "id": id_of(request), "error": {"code": code, "message": text}}


def refusal(request: Json, text: str) -> Json:
    """Return a refusal as the tool's error, which the model reads, and which no output schema applies to."""
    if request["params"].get("task") is not None:  # the client would take only a task for a result
        return error(request, INVALID_REQUEST, text)
    result = {"content": [{"type": "text", "text": text}], "isError": True}
    kind = {"resultType": "complete"} if version_of(request) else {}
    return {"jsonrpc": "2.0", "id": request["id"], "result": result | kind}


def with_notice(reply: Json, notice: str, output_schema: Any = None) -> Json:
    """Add a notice to a reply, also in its `structuredContent`, which is all that some clients show."""
    if not (notice and isinstance(result := reply.get("result"), dict) and "content" in result):
        return reply
    result = result | {"content": [*result["content"], {"type": "text", "text": notice}]}
    if "structuredContent" not in result:
        return reply | {"result": result}
    if isinstance(structured := result["structuredContent"], dict) and _takes_more(output_schema):
        return reply | {"result": result | {"structuredContent": {NOTICE: notice} | structured}}
    # Only an error may leave out what the schema asks for.
    said = f"The call ran, so don't repeat it. Its result: {dumps(result.pop('structuredContent'))}"
    return reply | {
        "result": result | {"content": [*result["content"], {"type": "text", "text": said}], "isError": True}
    }


def _takes_more(schema: Any) -> bool:
    rules = schema if isinstance(schema, dict) else {}
    return all(rules.get(keyword, True) in (True, {}) for keyword in _MAY_CLOSE_AN_OBJECT)
