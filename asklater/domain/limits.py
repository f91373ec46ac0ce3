"""The operator's limits on a tool's parameters, and how a broken rule is put to a person."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

from asklater.domain.config import Config
from asklater.domain.masking import MASK, Mask, hidden
from asklater.domain.risk import masked_names, tool_configs
from asklater.domain.text import matches, one_line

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
_EXAMPLES = {
    "date-time": "2027-01-04T09:00:00Z",
    "date": "2027-01-04",
    "time": "09:00:00Z",
    "duration": "PT30M",
}
_KEYWORDS_OF = {
    "number": {"maximum", "minimum", "exclusiveMaximum", "exclusiveMinimum", "multipleOf"},
    "string": {"maxLength", "minLength", "pattern"},
    "array": {"maxItems", "minItems", "items", "prefixItems", "contains", "uniqueItems"},
    "object": {"properties", "patternProperties", "additionalProperties", "required", "maxProperties"},
}
# Not `not` or `if`, under which a narrower type would let more through.
_HOLD_LIMITS = {
    "items",
    "prefixItems",
    "contains",
    "additionalProperties",
    "allOf",
    "anyOf",
    "oneOf",
    "then",
    "else",
}
_NAME_LIMITS = {"properties", "patternProperties"}


@dataclass(frozen=True)
class Conflict:
    param: str | None
    message: str

    def __str__(self) -> str:
        return f"{one_line(self.param, 60, exact=True)}: {self.message}" if self.param else self.message


class BrokenRule(NamedTuple):
    path: Sequence[str | int]
    keyword: str | None
    rule: Any
    description: str = ""  # the schema's own, of the value at that path


def in_plain_words(
    broken: BrokenRule, whose: str, params: dict[str, Any], tool: str | None, config: Config
) -> Conflict:
    """Word a broken rule without the value, which may be a secret. jsonschema's own message quotes it."""
    path, keyword, rule, description = broken
    # A rule can quote a secret too, and so can the keys inside one.
    mask = Mask(masked_names(config, tool), params)
    for depth, step in enumerate(path, 1):
        if mask.hides(str(step)):
            path, rule, description = path[:depth], rule if keyword == "type" else MASK, ""
            break
    path, rule, description = mask.call([list(path), rule, description])  # type: ignore[assignment]
    spelled = rule if isinstance(rule, str) else json.dumps(rule, ensure_ascii=False)
    template = _WORDS.get(keyword or "", f"must satisfy {keyword or 'the schema'}: {{}}")
    words = template.format(one_line(spelled, 120, exact=True))
    if keyword == "pattern" and description.strip():
        words = f"must fit the description “{one_line(description, 200)}”"
    elif keyword == "format" and spelled in _EXAMPLES:
        words += f", as in {_EXAMPLES[spelled]}"
    inside = "".join(f"[{json.dumps(step)}]" for step in path[1:])
    message = f"{one_line(inside, 60)} {words} ({whose})".strip()
    return Conflict(str(path[0]) if path else None, message)


def beyond_limits(config: Config, tool: str | None, params: dict[str, Any]) -> list[Conflict]:
    limits = [each for rule in tool_configs(config, tool) for each in rule.limits.items()] if tool else []
    if not limits:
        return []
    # Here, because agents import this package without jsonschema.
    from asklater.domain.json_schema import errors_against_limit

    broken: list[BrokenRule] = []
    for (pattern, limit), (name, value) in product(limits, params.items()):
        try:
            errors = errors_against_limit(_typed(limit), value, 20) if matches(name, [pattern]) else []
        except TimeoutError:
            return [Conflict(hidden(name), "takes too long to check against the operator's pattern")]
        broken += [BrokenRule([name, *e.absolute_path], e.validator, e.validator_value) for e in errors]
    return [in_plain_words(each, "the operator's limit", params, tool, config) for each in broken[:20]]


def _typed(limit: Any) -> Any:
    """Add the types that a limit's keywords imply. A maximum ignores text, so "9999" would pass it."""
    if isinstance(limit, list):
        return [_typed(each) for each in limit]
    if not isinstance(limit, dict):
        return limit
    kinds = [kind for kind, keywords in _KEYWORDS_OF.items() if keywords & limit.keys()]
    typed = ({"type": kinds} if kinds else {}) | limit
    for keyword in limit.keys() & _HOLD_LIMITS:
        typed[keyword] = _typed(limit[keyword])
    for keyword in limit.keys() & _NAME_LIMITS:
        typed[keyword] = {name: _typed(each) for name, each in limit[keyword].items()}
    return typed
