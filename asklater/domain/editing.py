"""An action's parameters as the inputs of a form, and what was typed as parameters again."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

from asklater.domain.config import Config
from asklater.domain.limits import Conflict
from asklater.domain.masking import masked
from asklater.domain.packet import InboxMessage
from asklater.domain.record import Record
from asklater.domain.text import canonical, visible, width
from asklater.domain.validation import MAX_BYTES, parse

LONGEST_INPUT = 3000
_LONGEST_LINE = 80
_MOST_CHOICES, _LONGEST_CHOICE = 100, 75
_KINDS = {
    int: "a whole number",
    float: "a number with a decimal point",
    bool: "true or false",
    str: "text in double quotes",
    list: "a list",
    dict: "an object",
}


class Input(Enum):
    LINE = auto()
    TEXT = auto()
    WHOLE_NUMBER = auto()
    NUMBER = auto()
    CHOICE = auto()
    JSON = auto()
    SECRET = auto()  # this and the next are shown, and stay as they are
    TOO_LONG = auto()


@dataclass(frozen=True)
class Field:
    name: str
    value: Any
    kind: Input
    text: str  # what the input holds at first; for a choice, the index
    choices: tuple[Any, ...] = ()
    may_be_blank: bool = False

    @property
    def editable(self) -> bool:
        return self.kind not in (Input.SECRET, Input.TOO_LONG)


def fields_of(record: Record, config: Config) -> list[Field]:
    shown = masked(record.params, record.question.tool, config)
    schema = (record.packet.action.params_schema if record.packet.action else None) or {}
    return [
        replace(_field(name, value, _rule_for(name, schema)), may_be_blank=_may_be_blank(name, value, schema))
        if canonical(shown[name]) == canonical(value)
        else Field(name, value, Input.SECRET, _as_json(shown[name]))
        for name, value in record.params.items()
    ]


def read_typed(fields: list[Field], typed: Mapping[str, str]) -> tuple[dict[str, Any], list[Conflict]]:
    """`typed` is by parameter name. One that is missing, or was left alone, keeps its exact value."""
    params, conflicts = {field.name: field.value for field in fields}, []
    for field in fields:
        text = typed.get(field.name, field.text).replace("\r\n", "\n")
        # Slack may trim what an input holds, and that is no edit.
        if field.editable and text not in (field.text, field.text.strip()):
            try:
                params[field.name] = _value(field, text)
            except ValueError as error:
                conflicts.append(Conflict(field.name, str(error)))
    if len(canonical(params)) > MAX_BYTES:
        conflicts.append(Conflict(None, f"The parameters must stay under {MAX_BYTES:,} bytes in all."))
    return params, conflicts


def new_secrets(
    fields: list[Field], params: dict[str, Any], tool: str | None, config: Config
) -> list[Conflict]:
    """A masked name typed into JSON would be hidden from the diff, and from the next approver."""
    shown = masked(params, tool, config)
    return [
        Conflict(field.name, "can't gain a key that the config masks")
        for field in fields
        if field.editable and canonical(shown[field.name]) != canonical(params[field.name])
    ]


def as_typed(field: Field, value: Any) -> str:
    """What a person would enter to get this value. ValueError says why the form wouldn't take it."""
    if not field.editable:
        raise ValueError("holds a secret" if field.kind == Input.SECRET else "is too long to edit")
    if field.kind == Input.CHOICE:
        if canonical(value) not in (known := list(map(canonical, field.choices))):
            raise ValueError(f"must be one of {list(field.choices)}")
        return str(known.index(canonical(value)))
    text = _as_json(value)
    if field.kind in (Input.LINE, Input.TEXT):
        if not isinstance(value, str):
            raise ValueError("must stay text")
        text = value
    if width(text) > LONGEST_INPUT:
        raise ValueError(f"must have at most {LONGEST_INPUT:,} characters")
    return text


def choice_label(value: Any) -> str:
    return value if isinstance(value, str) and value.strip() else _as_json(value)


def _rule_for(name: str, schema: dict[str, Any]) -> dict[str, Any]:
    """Only to pick an input. It follows one local reference, which is how pydantic writes an enum."""
    try:
        rule = schema["properties"][name]
        return {**(schema["$defs"][rule["$ref"].removeprefix("#/$defs/")] if "$ref" in rule else rule)}
    except (LookupError, TypeError, AttributeError):
        return {}


def _may_be_blank(name: str, value: Any, schema: dict[str, Any]) -> bool:
    """An empty filter can mean "everything", so a text may be emptied only where the schema allows."""
    if not isinstance(value, str):
        return False
    required = schema.get("required", [])
    is_optional = "properties" in schema and isinstance(required, list) and name not in required
    return not value.strip() or (is_optional and not _rule_for(name, schema).get("minLength"))


def _field(name: str, value: Any, rule: dict[str, Any]) -> Field:
    choices = rule.get("enum", [True, False] if isinstance(value, bool) else None)
    if isinstance(choices, list) and len(choices) <= _MOST_CHOICES:
        known, labels = list(map(canonical, choices)), [visible(choice_label(each)) for each in choices]
        legible = len(set(labels)) == len(labels) and all(width(each) <= _LONGEST_CHOICE for each in labels)
        if canonical(value) in known and legible:
            return Field(name, value, Input.CHOICE, str(known.index(canonical(value))), tuple(choices))
    kind, text = Input.JSON, _as_json(value)
    if isinstance(value, str) and visible(value) == value:
        kind, text = Input.TEXT if "\n" in value or len(value) > _LONGEST_LINE else Input.LINE, value
    # Slack's number input takes no exponent, and a browser would round more digits than these.
    elif re.fullmatch(r"-?[0-9.]{1,15}", text):
        kind = (
            Input.NUMBER if isinstance(value, float) or rule.get("type") == "number" else Input.WHOLE_NUMBER
        )
    return Field(name, value, Input.TOO_LONG if width(text) > LONGEST_INPUT else kind, text)


def _as_json(value: Any) -> str:
    """Indented where that fits. Characters that a screen would hide are escaped."""
    plain = json.dumps(value, ensure_ascii=False)
    escaped = visible(plain) != plain
    spread = json.dumps(value, ensure_ascii=escaped, indent=2)
    return spread if width(spread) <= LONGEST_INPUT else json.dumps(value, ensure_ascii=escaped)


class _Typed(InboxMessage):
    value: Any


def _value(field: Field, text: str) -> Any:
    if field.kind == Input.CHOICE:
        return dict(enumerate(field.choices)).get(int(text), field.value)
    if field.kind in (Input.LINE, Input.TEXT):
        text = json.dumps(text)
    elif field.kind != Input.JSON:
        try:
            whole = field.kind == Input.WHOLE_NUMBER or (isinstance(field.value, int) and "." not in text)
            text = json.dumps(int(text) if whole else float(text))
        except ValueError:
            raise ValueError(f"must be {_KINDS[type(field.value)]}") from None
    # The packet's own reader, so that an edit can hold nothing that a packet couldn't.
    parsed = parse(_Typed, f'{{"value":\n{text}\n}}'.encode(errors="backslashreplace"))
    if parsed.message is None or parsed.data.keys() != {"value"}:
        curly = " Use straight quotes, not curly ones." if re.search("[“”]", text) else ""
        unreadable = not parsed.data or not parsed.errors
        raise ValueError(f"isn't valid JSON.{curly}" if unreadable else parsed.errors[0].message)
    value = parsed.message.value
    if field.kind == Input.JSON and field.value is not None and type(value) is not type(field.value):
        raise ValueError(f"must stay {_KINDS[type(field.value)]}")
    if isinstance(field.value, str) and not value.strip() and not field.may_be_blank:
        raise ValueError("is required, so it can't be emptied")
    return value
