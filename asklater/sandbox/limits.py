"""Checks of Block Kit's shapes and sizes, as pure functions."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, Literal

from asklater.sandbox.model import Json
from asklater.sandbox.reading import controls, nodes

Check = Callable[[Any, str], Iterator[str]]


def string(most: int | None = None, *, empty: bool = False) -> Check:
    def check(value: Any, at: str) -> Iterator[str]:
        if not isinstance(value, str):
            yield f"{at}: must be a string"
        elif not value and not empty:
            yield f"{at}: must not be empty"
        elif most is not None and len(value) > most:
            yield f"{at}: has {len(value)} characters, at most {most} are allowed"

    return check


def integer(least: int = 0, most: int = 2**53) -> Check:
    def check(value: Any, at: str) -> Iterator[str]:
        if type(value) is not int or not least <= value <= most:
            yield f"{at}: must be an integer from {least} to {most}"

    return check


def one_of(*allowed: object) -> Check:
    def check(value: Any, at: str) -> Iterator[str]:
        if value not in allowed:
            yield f"{at}: must be one of {', '.join(map(str, allowed))}"

    return check


def list_of(item: Check, most: int | None = None, *, empty: bool = False) -> Check:
    def check(value: Any, at: str) -> Iterator[str]:
        if not isinstance(value, list):
            yield f"{at}: must be a list"
            return
        if not value and not empty:
            yield f"{at}: must not be empty"
        if most is not None and len(value) > most:
            yield f"{at}: has {len(value)} items, at most {most} are allowed"
        for index, each in enumerate(value):
            yield from item(each, f"{at}/{index}")

    return check


def record(required: dict[str, Check], **optional: Check) -> Check:
    known = required | optional

    def check(value: Any, at: str) -> Iterator[str]:
        if not isinstance(value, dict):
            yield f"{at}: must be an object"
            return
        yield from (f"{at}: needs {name}" for name in required if name not in value)
        for name, each in value.items():
            if name in known:
                yield from known[name](each, f"{at}/{name}")
            else:
                yield f"{at}: {name} is not a known property"

    return check


def by_type(**kinds: Check) -> Check:
    """Choose a check by the object's `type`, which that check then doesn't see."""

    def check(value: Any, at: str) -> Iterator[str]:
        kind = value.get("type") if isinstance(value, dict) else None
        if isinstance(kind, str) and kind in kinds:
            yield from kinds[kind]({name: each for name, each in value.items() if name != "type"}, at)
        else:
            yield f"{at}: type must be one of {', '.join(kinds)}"

    return check


Surface = Literal["message", "modal", "home"]

# Slack doesn't document this one. It has been reported from 11,341 characters.
MAX_MESSAGE_TEXT = 11_000
MAX_VIEW_BYTES = 250_000
MAX_INPUT = 3000

FLAG = one_of(True, False)
ID = string(255)
URL = string(3000)
STYLE = one_of("primary", "danger")


def _plain(most: int) -> Check:
    return by_type(plain_text=record({"text": string(most)}, emoji=FLAG))


def _text(most: int, **others: Check) -> Check:
    body = {"text": string(most)}
    return by_type(plain_text=record(body, emoji=FLAG), mrkdwn=record(body, verbatim=FLAG), **others)


CONFIRM = record(
    {"title": _plain(100), "text": _text(300), "confirm": _plain(30), "deny": _plain(30)}, style=STYLE
)
MENU_OPTION = record({"text": _plain(75), "value": string(150)}, description=_plain(75), url=URL)
LIST_OPTION = record({"text": _text(75), "value": string(150)}, description=_text(75))
IMAGE = record({"image_url": URL, "alt_text": string(2000)})

_CONTROL = {"action_id": ID, "confirm": CONFIRM}
_FIELD = {"action_id": ID, "placeholder": _plain(150), "focus_on_load": FLAG}
BUTTONS = {
    "button": record(
        {"text": _plain(75)},
        value=string(2000),
        style=STYLE,
        url=URL,
        accessibility_label=string(75),
        **_CONTROL,
    ),
    "overflow": record({"options": list_of(MENU_OPTION, 5)}, **_CONTROL),
}
CHOICES = {
    "static_select": record(
        {"options": list_of(MENU_OPTION, 100)}, initial_option=MENU_OPTION, **_CONTROL | _FIELD
    ),
    "users_select": record({}, initial_user=ID, **_CONTROL | _FIELD),
    "radio_buttons": record(
        {"options": list_of(LIST_OPTION, 10)}, initial_option=LIST_OPTION, focus_on_load=FLAG, **_CONTROL
    ),
    "checkboxes": record(
        {"options": list_of(LIST_OPTION, 10)},
        initial_options=list_of(LIST_OPTION),
        focus_on_load=FLAG,
        **_CONTROL,
    ),
}
TEXT_FIELDS = {
    "plain_text_input": record(
        {},
        initial_value=string(MAX_INPUT, empty=True),
        multiline=FLAG,
        min_length=integer(0, MAX_INPUT),
        max_length=integer(1, MAX_INPUT),
        **_FIELD,
    ),
    "number_input": record(
        {"is_decimal_allowed": FLAG}, initial_value=string(), min_value=string(), max_value=string(), **_FIELD
    ),
}

_EMPHASIS = record({}, bold=FLAG, italic=FLAG, strike=FLAG, code=FLAG)
_WORDS = {
    "text": record({"text": string()}, style=_EMPHASIS),
    "link": record({"url": URL}, text=string(), unsafe=FLAG, style=_EMPHASIS),
}
_INLINE = by_type(
    **_WORDS,
    user=record({"user_id": ID}, style=_EMPHASIS),
    usergroup=record({"usergroup_id": ID}, style=_EMPHASIS),
    channel=record({"channel_id": ID}, style=_EMPHASIS),
    broadcast=record({"range": one_of("here", "channel", "everyone")}),
    emoji=record({"name": string()}, unicode=string()),
    date=record({"timestamp": integer(), "format": string()}, fallback=string(), url=URL, style=_EMPHASIS),
)
_PARAGRAPH = record({"elements": list_of(_INLINE)})
RICH_TEXT = by_type(
    rich_text_section=_PARAGRAPH,
    rich_text_quote=record({"elements": list_of(_INLINE)}, border=integer(0, 1)),
    rich_text_preformatted=record(
        {"elements": list_of(by_type(**_WORDS))}, border=integer(0, 1), language=string()
    ),
    rich_text_list=record(
        {"style": one_of("bullet", "ordered"), "elements": list_of(by_type(rich_text_section=_PARAGRAPH))},
        indent=integer(0, 8),
        offset=integer(),
        border=integer(0, 1),
    ),
)

BLOCK = by_type(
    header=record({"text": _plain(150)}, block_id=ID),
    divider=record({}, block_id=ID),
    section=record(
        {},
        text=_text(3000),
        fields=list_of(_text(2000), 10),
        accessory=by_type(**BUTTONS, **CHOICES, image=IMAGE),
        expand=FLAG,
        block_id=ID,
    ),
    context=record({"elements": list_of(_text(3000, image=IMAGE), 10)}, block_id=ID),
    actions=record({"elements": list_of(by_type(**BUTTONS, **CHOICES), 25)}, block_id=ID),
    input=record(
        {"label": _plain(2000), "element": by_type(**CHOICES, **TEXT_FIELDS)},
        hint=_plain(2000),
        optional=FLAG,
        dispatch_action=FLAG,
        block_id=ID,
    ),
    rich_text=record({"elements": list_of(RICH_TEXT)}, block_id=ID),
)

# `problems` checks the blocks, since their limits depend on the surface.
_BLOCKS: dict[str, Check] = {"blocks": lambda value, at: iter(())}
_VIEW = {
    "private_metadata": string(3000, empty=True),
    "callback_id": string(255, empty=True),
    "external_id": ID,
}
VIEW = by_type(
    home=record(_BLOCKS, **_VIEW),
    modal=record(
        {"title": _plain(24), **_BLOCKS},
        submit=_plain(24),
        close=_plain(24),
        clear_on_close=FLAG,
        notify_on_close=FLAG,
        **_VIEW,
    ),
)


def problems(blocks: Any, surface: Surface = "message", max_text: int | None = MAX_MESSAGE_TEXT) -> list[str]:
    """Every reason Slack would refuse these blocks. `max_text` binds messages only."""
    if found := list(list_of(BLOCK, 50 if surface == "message" else 100, empty=True)(blocks, "/blocks")):
        return found  # the checks below rely on the shape
    found += _repeats("/blocks", "block_id", blocks)
    for index, block in enumerate(blocks):
        found += _block_problems(block, f"/blocks/{index}", surface)
    if surface == "message" and max_text is not None and (size := text_size(blocks)) > max_text:
        found.append(f"/blocks: has {size} characters of text, at most {max_text} are allowed")
    return found


def view_problems(view: Any) -> list[str]:
    """Every reason Slack would refuse this modal or Home view."""
    if found := list(VIEW(view, "/view")) or problems(view["blocks"], view["type"]):
        return found
    if view["type"] == "modal" and "submit" not in view and any(b["type"] == "input" for b in view["blocks"]):
        found.append("/view: a modal with inputs needs submit")
    if (size := view_size(view)) > MAX_VIEW_BYTES:
        found.append(f"/view: has {size} bytes, at most {MAX_VIEW_BYTES} are allowed")
    return found


def text_size(blocks: list[Json]) -> int:
    return sum(len(node["text"]) for node in nodes(blocks) if isinstance(node.get("text"), str))


def view_size(view: Any) -> int:
    return len(json.dumps(view, ensure_ascii=False, separators=(",", ":")).encode(errors="replace"))


def _repeats(at: str, key: str, items: list[Json]) -> list[str]:
    counts = Counter(item[key] for item in items if key in item)
    return [f"{at}: {key} {name!r} is used {count} times" for name, count in counts.items() if count > 1]


def _block_problems(block: Json, at: str, surface: Surface) -> Iterator[str]:
    if block["type"] == "section" and not block.keys() & {"text", "fields"}:
        yield f"{at}: needs text or fields"
    elements = controls([block])
    yield from _repeats(at, "action_id", elements)
    for element in elements:
        chosen = (
            [element["initial_option"]] if "initial_option" in element else element.get("initial_options", [])
        )
        if any(option not in element["options"] for option in chosen):
            yield f"{at}: an initial option must be one of the options"
        if len(element.get("initial_value", "")) > element.get("max_length", MAX_INPUT):
            yield f"{at}: initial_value is longer than max_length"
        if element["type"] == "number_input":
            if surface != "modal":
                yield f"{at}: number_input works only in a modal"
            for key in ("initial_value", "min_value", "max_value"):
                if key in element and not is_number(element[key], element["is_decimal_allowed"]):
                    yield f"{at}: {key} is not a number that this input takes"


def is_number(text: str, decimal: bool) -> bool:
    return re.fullmatch(r"-?(\d+\.?\d*|\.\d+)" if decimal else r"-?\d+", text, re.ASCII) is not None
