"""Modals, Home and their inputs: `views.*`, and what Slack checks in a submission."""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from typing import Any

from asklater.sandbox.limits import (
    CHOICES,
    MAX_INPUT,
    MAX_VIEW_BYTES,
    TEXT_FIELDS,
    is_number,
    view_problems,
    view_size,
)
from asklater.sandbox.model import APP_ID, BOT_ID, TEAM_ID, ApiError, Json, View
from asklater.sandbox.reading import controls, with_ids
from asklater.sandbox.workspace import Workspace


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


TRIGGER_SECONDS = 3
MAX_STACK = 3


def open_modal(space: Workspace, params: Json) -> Json:
    view = _new(space, _checked(space, params.get("view"), "modal"))
    space.stacks[_spend_trigger(space, params)] = [view]
    return {"view": view_json(view)}


def push(space: Workspace, params: Json) -> Json:
    raw = _checked(space, params.get("view"), "modal")
    return {"view": view_json(_push(space, _spend_trigger(space, params), raw))}


def update(space: Workspace, params: Json) -> Json:
    for view in [*(v for stack in space.stacks.values() for v in stack), *space.homes.values()]:
        if view.id == params.get("view_id") or view.raw.get("external_id", "") == params.get("external_id"):
            return {"view": view_json(_redraw(space, view, params))}
    raise ApiError("not_found")


def publish(space: Workspace, params: Json) -> Json:
    if not (user := params.get("user_id")):
        raise ApiError("invalid_arguments")
    if user in space.homes:
        _redraw(space, space.homes[user], params)
    else:
        space.homes[user] = _new(space, _checked(space, params.get("view"), "home"))
    return {"view": view_json(space.homes[user])}


def answer_submission(space: Workspace, user: str, view_id: str, answer: Json) -> None:
    stack = space.stacks.get(user, [])
    view = next((v for v in stack if v.id == view_id), None)
    if view is None:
        return  # closed while the app was thinking
    match answer.get("response_action"):
        case None:
            stack.remove(view)
        case "clear":
            stack.clear()
        case "update":
            _redraw(space, view, answer)
        case "push":
            _push(space, user, _checked(space, answer.get("view"), "modal"))
        case "errors":
            errors = answer.get("errors") or {}
            inputs = {block["block_id"] for block in with_ids(view.blocks) if block["type"] == "input"}
            if not errors or not all(id in inputs and isinstance(e, str) and e for id, e in errors.items()):
                raise ApiError("invalid_errors", errors=errors, inputs=sorted(inputs))
            store(space, replace(view, errors=errors))
        case _:
            raise ApiError("invalid_response_action")


def store(space: Workspace, view: View) -> View:
    for stack in space.stacks.values():
        stack[:] = [view if old.id == view.id else old for old in stack]
    space.homes.update({user: view for user, old in space.homes.items() if old.id == view.id})
    return view


def view_json(view: View) -> Json:
    return {
        "private_metadata": "",
        "callback_id": "",
        "external_id": "",
        "close": None,
        "submit": None,
        **view.raw,
        "id": view.id,
        "hash": view.hash,
        "root_view_id": view.root_id,
        "previous_view_id": view.previous_id,
        "team_id": TEAM_ID,
        "app_installed_team_id": TEAM_ID,
        "app_id": APP_ID,
        "bot_id": BOT_ID,
        "blocks": with_ids(view.blocks),
        "state": state(view.blocks, view.typed),
    }


def _checked(space: Workspace, raw: Any, kind: str) -> Json:
    if view_size(raw) > MAX_VIEW_BYTES:
        raise ApiError("view_too_large")
    found = view_problems(raw) or ([] if raw["type"] == kind else [f"/view: type must be {kind}"])
    if found := found or space.refusals(raw["blocks"], "/view/blocks"):
        raise ApiError("invalid_arguments", response_metadata={"messages": found})
    return dict(raw)


def _new(space: Workspace, raw: Json) -> View:
    id = space.new_id("V")
    return View(id, space.new_id("hash"), raw, root_id=id)


def _push(space: Workspace, user: str, raw: Json) -> View:
    if not (stack := space.stacks.get(user)):
        raise ApiError("not_found")
    if len(stack) >= MAX_STACK:
        raise ApiError("push_limit_reached")
    stack.append(replace(_new(space, raw), root_id=stack[0].id, previous_id=stack[-1].id))
    return stack[-1]


def _redraw(space: Workspace, view: View, params: Json) -> View:
    raw = _checked(space, params.get("view"), view.raw["type"])
    if params.get("hash") not in (None, view.hash):
        raise ApiError("hash_conflict")
    # Typed input survives where the ids stay the same, and so do the options it chose from.
    before, after = (
        {(b["block_id"], e["action_id"], e["type"], str(e.get("options"))) for b, e in fields(blocks)}
        for blocks in (view.blocks, raw["blocks"])
    )
    typed = {id: view.typed[id] for id, *_ in before & after if id in view.typed}
    return store(space, replace(view, raw=raw, hash=space.new_id("hash"), errors={}, typed=typed))


def _spend_trigger(space: Workspace, params: Json) -> str:
    trigger = space.triggers.get(params.get("trigger_id", ""))
    if trigger is None:
        raise ApiError("invalid_trigger_id")
    if trigger.used:
        raise ApiError("exchanged_trigger_id")
    if space.now() - trigger.issued > TRIGGER_SECONDS:
        raise ApiError("expired_trigger_id")
    trigger.used = True
    return trigger.user
