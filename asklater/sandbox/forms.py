"""Inputs: what they hold, how Slack reports it, and what Slack checks before the app sees it."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from asklater.sandbox.limits import CHOICES, MAX_INPUT, TEXT_FIELDS, is_number
from asklater.sandbox.model import Json
from asklater.sandbox.reading import controls, with_ids


def fields(blocks: list[Json]) -> Iterator[tuple[Json, Json]]:
    """Each element that holds a value, with its block."""
    for block in with_ids(blocks):
        yield from ((block, e) for e in controls([block]) if e["type"] in CHOICES | TEXT_FIELDS)


def state(blocks: list[Json], typed: Json) -> Json:
    values: Json = {}
    for block, element in fields(blocks):
        value = typed.get(block["block_id"], _initial(element))
        values.setdefault(block["block_id"], {})[element["action_id"]] = reported(element, value)
    return {"values": values}


def reported(element: Json, value: Any) -> Json:
    """A value in the shape that payloads give it."""
    match kind := element["type"]:
        case "users_select":
            return {"type": kind, "selected_user": value or None}
        case "checkboxes":
            return {"type": kind, "selected_options": [_option(element, each) for each in value or []]}
        case "static_select" | "radio_buttons" | "overflow":
            return {"type": kind, "selected_option": _option(element, value) if value else None}
    return {"type": kind, "value": None if value in (None, "") else str(value)}


def refusals(blocks: list[Json], typed: Json) -> dict[str, str]:
    return {
        block["block_id"]: refusal
        for block, element in fields(blocks)
        if block["type"] == "input"
        and (refusal := _refusal(block, element, typed.get(block["block_id"], _initial(element))))
    }


def _initial(element: Json) -> Any:
    keys = ("initial_value", "initial_option", "initial_options", "initial_user")
    return next((element[key] for key in keys if key in element), None)


def _option(element: Json, wanted: Json | str) -> Json:
    """An option, given itself, its value or its label."""
    options: list[Json] = element["options"]
    found = [o for o in options if wanted in (o, o["value"])] or [
        o for o in options if o["text"]["text"] == wanted
    ]
    if not found:
        raise ValueError(f"{wanted!r} is not among the options {[o['value'] for o in options]}")
    return {key: value for key, value in found[0].items() if key != "url"}


def _refusal(block: Json, element: Json, value: Any) -> str | None:
    if value in (None, "", []):
        return None if block.get("optional") else "Please complete this required field."
    text = str(value)
    if element["type"] == "plain_text_input":
        if len(text) > (most := element.get("max_length", MAX_INPUT)):
            return f"Enter at most {most} characters."
        if len(text) < (least := element.get("min_length", 0)):
            return f"Enter at least {least} characters."
    if element["type"] == "number_input":
        if not is_number(text, element["is_decimal_allowed"]):
            return "Enter a number." if element["is_decimal_allowed"] else "Enter a whole number."
        if Decimal(text) < Decimal(element.get("min_value", "-inf")):
            return f"Enter {element['min_value']} or more."
        if Decimal(text) > Decimal(element.get("max_value", "inf")):
            return f"Enter {element['max_value']} or less."
    return None
