"""The operator's limits on a tool's parameters, and how a broken rule is put to a person."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from asklater.domain.config import Config
from asklater.domain.risk import tool_rules
from asklater.domain.text import one_line

_WORDS = {
    "maximum": "must be at most {}",
    "minimum": "must be at least {}",
    "exclusiveMaximum": "must be less than {}",
    "exclusiveMinimum": "must be more than {}",
    "multipleOf": "must be a multiple of {}",
    "maxLength": "must have at most {} characters",
    "minLength": "must have at least {} characters",
    "maxItems": "must have at most {} items",
    "minItems": "must have at least {} items",
    "pattern": "must match the pattern {}",
    "format": "must have the format {}",
    "enum": "must be one of {}",
    "const": "must be {}",
    "type": "must be of type {}",
    "required": "must have {}",
}
_KEYWORDS_OF = {
    "number": {"maximum", "minimum", "exclusiveMaximum", "exclusiveMinimum", "multipleOf"},
    "string": {"maxLength", "minLength", "pattern"},
    "array": {"maxItems", "minItems", "items"},
    "object": {"properties", "required"},
}


@dataclass(frozen=True)
class Conflict:
    param: str | None
    message: str

    def __str__(self) -> str:
        return f"{one_line(self.param, 60)}: {self.message}" if self.param else self.message


def broken_rule(path: Sequence[str | int], keyword: str | None, rule: Any, whose: str) -> Conflict:
    """From the rule alone. jsonschema's own message quotes the value, which may be a secret."""
    spelled = one_line(rule if isinstance(rule, str) else json.dumps(rule, ensure_ascii=False), 120)
    words = _WORDS.get(keyword or "", f"must satisfy {keyword or 'the schema'}: {{}}").format(spelled)
    inside = "".join(f"[{json.dumps(step)}]" for step in path[1:])
    message = f"{one_line(inside, 60)} {words} ({whose})".strip()
    return Conflict(str(path[0]) if path else None, message)


def beyond_limits(config: Config, tool: str | None, params: dict[str, Any]) -> list[Conflict]:
    limits = [rule.limits for rule in tool_rules(config, tool) if rule.limits] if tool else []
    if not limits:
        return []
    # Here, because agents import this package without jsonschema.
    from jsonschema import Draft202012Validator

    schemas = [{"properties": {name: _typed(each) for name, each in limit.items()}} for limit in limits]
    errors = Draft202012Validator({"allOf": schemas}).iter_errors(params)
    whose = "the operator's limit"
    return [broken_rule(list(e.absolute_path), e.validator, e.validator_value, whose) for e in errors][:20]


def _typed(limit: dict[str, Any]) -> dict[str, Any]:
    """In JSON Schema a maximum says nothing about text, so "9999" would pass it."""
    implied = (kind for kind, keywords in _KEYWORDS_OF.items() if keywords & limit.keys())
    return ({"type": kinds} if (kinds := list(implied)) else {}) | limit
