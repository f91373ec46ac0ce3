"""An action's parameters as the inputs of a form, and what was typed as parameters again."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from asklater.domain.limits import Conflict
from asklater.domain.masking import MASK
from asklater.domain.packet import InboxMessage
from asklater.domain.text import (
    as_written,
    canonical,
    is_exact,
    legible,
    one_line,
    visible,
    width,
    without_colours,
)
from asklater.domain.validation import MAX_BYTES, parse
from asklater.domain.view import View

LONGEST_INPUT = 3000
_LONGEST_LINE = 80
_MOST_CHOICES, _LONGEST_CHOICE = 100, 75
# Parameters that the agent left out are offered only while the form is this short.
_MOST_FIELDS = 30
_TYPES = {"string": str, "number": float, "integer": int, "boolean": bool, "array": list, "object": dict}
_CURLED = re.compile("[“”„‘’—]")
_REQUIRED = "is required, so it can't be emptied"
_KINDS = {
    int: "a number",
    float: "a number",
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


class Blank(Enum):
    """What becomes of a parameter whose input is emptied."""

    REFUSED = auto()
    EMPTY_TEXT = auto()
    NULL = auto()
    LEFT_OUT = auto()


@dataclass(frozen=True)
class Field:
    name: str
    value: Any  # None too where the agent left it out
    kind: Input
    text: str  # what the input holds at first; for a choice, the index
    choices: tuple[Any, ...] = ()
    blank: Blank = Blank.REFUSED
    types: frozenset[type] = frozenset()  # those that the schema names
    description: str = ""
    has_inner_rules: bool = False  # the schema says what its members may be

    @property
    def editable(self) -> bool:
        return self.kind not in (Input.SECRET, Input.TOO_LONG)


def fields_of(view: View) -> list[Field]:
    """Return the edit form's fields: the call's parameters, and then any that only its schema has."""
    given = view.params
    schema = (view.packet.action.params_schema if view.packet.action else None) or {}
    listed = properties if isinstance(properties := schema.get("properties"), dict) else {}
    left_out = [name for name in listed if name not in given][: max(_MOST_FIELDS - len(given), 0)]
    fields = []
    for name, value in (given | dict.fromkeys(left_out)).items():
        if name in view.secret_params:
            # An edit could send the secret elsewhere, or move it to where it would be shown.
            fields.append(Field(name, value, Input.SECRET, _as_json(value)))
        elif name in given or not view.mask.hides(name):
            rule = _rule_for(name, schema)
            blank = _blank(name, value, rule, schema) if name in given else Blank.LEFT_OUT
            fields.append(_field(name, value, rule, blank))
    return fields


def read_typed(
    fields: list[Field], typed: Mapping[str, str], before: dict[str, Any]
) -> tuple[dict[str, Any], list[Conflict]]:
    """Return the parameters as edited, and any conflicts.

    `typed` is by parameter name. One that is missing, or was left alone, keeps its exact value.
    """
    params, conflicts = dict(before), []
    for field in fields:
        text = typed.get(field.name, field.text).replace("\r\n", "\n")
        # Slack may trim what an input holds.
        if not field.editable or text in (field.text, field.text.strip()):
            continue
        if text.strip() or field.blank == Blank.EMPTY_TEXT:
            try:
                params[field.name] = _value(field, text)
            except ValueError as error:
                conflicts.append(Conflict(field.name, str(error)))
        elif field.blank == Blank.NULL:
            params[field.name] = None
        elif field.blank == Blank.LEFT_OUT:
            params.pop(field.name, None)
        else:
            conflicts.append(Conflict(field.name, _REQUIRED))
    if len(canonical(params)) > MAX_BYTES:
        conflicts.append(Conflict(None, f"The parameters must stay under {MAX_BYTES:,} bytes in all."))
    return params, conflicts


def new_secrets(fields: list[Field], params: dict[str, Any], view: View) -> list[Conflict]:
    """Return a conflict for each secret typed in, which the diff and the next approver wouldn't see."""
    shown = view.mask.call(params)
    return [
        Conflict(field.name, "can't gain a password, a token or a key")
        for field in fields
        if field.editable and canonical(shown.get(field.name)) != canonical(params.get(field.name))
    ]


def as_typed(field: Field, value: Any) -> str:
    """What a person would enter to get this value. ValueError says why the form wouldn't take it."""
    if not field.editable:
        raise ValueError("holds a secret" if field.kind == Input.SECRET else "is too long to edit")
    if value is None and field.blank in (Blank.NULL, Blank.LEFT_OUT):
        return ""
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
    """Return a parameter's schema, only to pick an input. It sees through local references and "or null"."""

    def followed(rule: dict[str, Any]) -> dict[str, Any]:
        if "$ref" not in rule:
            return {**rule}
        _, section, key = rule["$ref"].split("/")
        return {**schema[section][key], **rule}

    try:
        rule = followed(schema["properties"][name])
        ways = [followed(each) for each in rule.get("anyOf") or rule.get("oneOf") or [{}]]
        named = [rule.get("type") or way.get("type") for way in ways]
        types = [str(kind) for each in named for kind in (each if isinstance(each, list) else [each]) if kind]
        filled = [way for way in ways if way.get("type") != "null"]
        return (filled[0] if len(filled) == 1 else {}) | rule | {"type": types}
    except (LookupError, TypeError, AttributeError, ValueError):
        return {}


def _blank(name: str, value: Any, rule: dict[str, Any], schema: dict[str, Any]) -> Blank:
    """Return what emptying an input means.

    An empty filter can mean "everything", so an input may be emptied only where the schema allows.
    """
    if value is None or "null" in rule.get("type", ()):
        return Blank.NULL
    required = schema.get("required", [])
    is_optional = "properties" in schema and isinstance(required, list) and name not in required
    is_free = not any(map(rule.get, ("minLength", "pattern", "format", "enum")))
    if isinstance(value, str) and (not value.strip() or (is_optional and is_free)):
        return Blank.EMPTY_TEXT
    return Blank.LEFT_OUT if is_optional else Blank.REFUSED


def _field(name: str, value: Any, rule: dict[str, Any], blank: Blank) -> Field:
    types = frozenset(_TYPES[each] for each in rule.get("type", ()) if each in _TYPES)
    own_type = next(iter(types)) if value is None and len(types) == 1 else type(value)
    kind, text = Input.JSON, "" if value is None else _as_json(value, name)
    if choices := _choices(value, rule.get("enum", [True, False] if own_type is bool else None)):
        kind, text = Input.CHOICE, text and str(list(map(canonical, choices)).index(canonical(value)))
    elif own_type is str and (written := legible(name, value or "")) in (value, without_colours(value or "")):
        kind, text = Input.TEXT if "\n" in written or len(written) > _LONGEST_LINE else Input.LINE, written
    # Slack's number input takes no exponent, and a browser would round more digits than these.
    elif own_type in (int, float) and re.fullmatch(r"-?[0-9.]{0,15}", text):
        kind = Input.WHOLE_NUMBER if own_type is int and types == {int} else Input.NUMBER
    description = said if isinstance(said := rule.get("description"), str) else ""
    kind = Input.TOO_LONG if width(text) > LONGEST_INPUT else kind
    has_inner_rules = not rule.keys().isdisjoint(("properties", "items", "additionalProperties"))
    return Field(name, value, kind, text, choices, blank, types, description, has_inner_rules)


def _choices(value: Any, listed: Any) -> tuple[Any, ...]:
    """Return a menu's choices, or none unless it can show them all and the value is among them."""
    if not isinstance(listed, list) or len(listed) > _MOST_CHOICES:
        return ()
    labels = {visible(choice_label(each)) for each in listed}
    legible = all(width(each) <= _LONGEST_CHOICE and MASK not in each for each in labels)
    is_listed = value is None or canonical(value) in map(canonical, listed)
    return tuple(listed) if legible and is_listed and len(labels) == len(listed) else ()


def _as_json(value: Any, name: str = "") -> str:
    """Return a value as JSON, indented where that fits, with invisible characters escaped."""
    spell = as_written if name and not is_exact(name, value) else visible
    spread, tight = (spell(json.dumps(value, ensure_ascii=False, indent=indent)) for indent in (2, None))
    return spread if width(spread) <= LONGEST_INPUT else tight


class _Typed(InboxMessage):
    value: Any


def _value(field: Field, text: str) -> Any:
    if field.kind == Input.CHOICE:
        return dict(enumerate(field.choices)).get(int(text), field.value)
    if MASK in text and MASK not in field.text:
        raise ValueError(f"can't hold {MASK}, which only stands for a secret")
    if field.kind in (Input.LINE, Input.TEXT):
        if is_exact(field.name) and len(_CURLED.findall(text)) > len(_CURLED.findall(field.text)):
            raise ValueError("has curly quotes or long dashes, as phones type them. Use straight ones")
        text = json.dumps(text)
    elif field.kind != Input.JSON:
        whole = field.kind == Input.WHOLE_NUMBER
        try:
            as_int = whole or not (isinstance(field.value, float) or "." in text)
            text = json.dumps(int(text) if as_int else float(text))
        except ValueError:
            raise ValueError("must be a whole number" if whole else "must be a number") from None
    # The packet's own reader, so that an edit can hold nothing that a packet couldn't.
    parsed = parse(_Typed, f'{{"value":\n{text}\n}}'.encode(errors="backslashreplace"))
    if parsed.message is None or parsed.data.keys() != {"value"}:
        curly = " Use straight quotes, not curly ones." if re.search("[“”]", text) else ""
        unreadable = not parsed.data or not parsed.errors
        raise ValueError(f"isn't valid JSON.{curly}" if unreadable else parsed.errors[0].message)
    value = parsed.message.value
    is_allowed = type(value) in field.types or (value is None and field.blank == Blank.NULL)
    if field.value is not None and not is_allowed and _KINDS.get(type(value)) != _KINDS[type(field.value)]:
        raise ValueError(f"must stay {_KINDS[type(field.value)]}")
    if isinstance(value, str) and not value.strip() and field.blank == Blank.REFUSED:
        raise ValueError(_REQUIRED)
    if not field.has_inner_rules:
        _keep_types(field.value, value, "")
    return value


def _keep_types(old: Any, new: Any, place: str) -> None:
    """Raise ValueError if an edit changes a value's type. The tool would take the text "false" for true."""
    if place and None not in (old, new) and _KINDS[type(old)] != _KINDS[type(new)]:
        raise ValueError(f"{one_line(place, 60)} must stay {_KINDS[type(old)]}")
    if isinstance(old, dict) and isinstance(new, dict):
        for name in (name for name in old if name in new):
            _keep_types(old[name], new[name], f"{place}[{json.dumps(name)}]")
    elif isinstance(old, list) and isinstance(new, list) and old:
        for index, item in enumerate(new):
            alike = [
                each
                for each in old[index : index + 1] + old
                if _KINDS.get(type(each)) == _KINDS.get(type(item))
            ]
            # A new item may be of any kind in a list that has grown.
            if alike or len(new) <= len(old):
                _keep_types((alike or old)[0], item, f"{place}[{index}]")
