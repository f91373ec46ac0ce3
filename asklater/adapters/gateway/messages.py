"""JSON-RPC messages, as far as the gateway reads and writes them."""

import re
from typing import Any

from asklater.adapters.gateway import exact_json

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
    return exact_json.dumps(message).encode() + b"\n"


def fault_in(message: Any) -> str | None:
    """Refuses whatever a lenient server might read as another call than the gateway does."""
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
    """Since 2026-07-28 each request names its protocol version. Before, only `initialize` did."""
    return version if isinstance(version := meta_of(request).get(_VERSION), str) else None


def error(request: Any, code: int, text: str) -> Json:
    return {"jsonrpc": "2.0", "id": id_of(request), "error": {"code": code, "message": text}}


def refusal(request: Json, text: str) -> Json:
    """As the tool's error, which the model reads, and which no output schema applies to."""
    if request["params"].get("task") is not None:  # the client would take only a task for a result
        return error(request, INVALID_REQUEST, text)
    result = {"content": [{"type": "text", "text": text}], "isError": True}
    kind = {"resultType": "complete"} if version_of(request) else {}
    return {"jsonrpc": "2.0", "id": request["id"], "result": result | kind}


def with_notice(reply: Json, notice: str, output_schema: Any = None) -> Json:
    """Of a result with `structuredContent`, some clients show the model only that."""
    if not (notice and isinstance(result := reply.get("result"), dict) and "content" in result):
        return reply
    result = result | {"content": [*result["content"], {"type": "text", "text": notice}]}
    if "structuredContent" not in result:
        return reply | {"result": result}
    if isinstance(structured := result["structuredContent"], dict) and _takes_more(output_schema):
        return reply | {"result": result | {"structuredContent": {NOTICE: notice} | structured}}
    # Only an error may leave out what the schema asks for.
    said = (
        f"The call ran, so don't repeat it. Its result: {exact_json.dumps(result.pop('structuredContent'))}"
    )
    return reply | {
        "result": result | {"content": [*result["content"], {"type": "text", "text": said}], "isError": True}
    }


def _takes_more(schema: Any) -> bool:
    rules = schema if isinstance(schema, dict) else {}
    return all(rules.get(keyword, True) in (True, {}) for keyword in _MAY_CLOSE_AN_OBJECT)
