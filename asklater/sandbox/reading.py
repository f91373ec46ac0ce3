"""Reading blocks as a person would: their words, their controls and whom they mention."""

import copy
import re
from collections.abc import Iterable, Iterator
from typing import Any

from asklater.sandbox.model import Json, Message, User, View

Readable = Message | View | Json | list[Json]

_MENTION = re.compile(r"<(?:@|!subteam\^|!(?=(?:here|channel|everyone)\b))(\w+)(?:\|[^>]*)?>")
_BARE_MENTION = re.compile(r"(?<![\w<])@([\w.-]*\w)")
_MENTION_KEYS = {"user": "user_id", "usergroup": "usergroup_id", "broadcast": "range"}
_PARAGRAPHS = ("rich_text_section", "rich_text_quote", "rich_text_preformatted")
_SHOWN = (
    *("title", "label", "text", "description", "fields", "blocks", "elements", "element", "accessory"),
    *("options", "placeholder", "initial_value", "hint", "submit", "close"),
)


def nodes(value: Any) -> Iterator[Json]:
    """Every object inside a JSON value, in reading order."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from nodes(each)


def controls(source: Message | View | list[Json]) -> list[Json]:
    """The buttons, menus and inputs, in reading order."""
    found: list[Json] = []
    for block in source if isinstance(source, list) else source.blocks:
        found += block["elements"] if block["type"] == "actions" else []
        found += [block[key] for key in ("accessory", "element") if key in block]
    return [element for element in found if element["type"] != "image"]


def with_ids(blocks: list[Json]) -> list[Json]:
    """A copy with the block and action ids that Slack makes up where the app gave none."""
    blocks = copy.deepcopy(blocks)
    for index, block in enumerate(blocks):
        block.setdefault("block_id", f"={index}")
        for place, element in enumerate(controls([block])):
            element.setdefault("action_id", f"={index}.{place}")
    return blocks


def text_of(source: Readable) -> str:
    """All readable text, a line for each piece. Confirm dialogs are left out until asked for directly."""
    if isinstance(source, Message):
        return "\n".join(filter(None, [_unescape(source.text), *_lines(source.blocks)]))
    if isinstance(source, View):
        return "\n".join([*_lines(source.raw), *source.errors.values()])
    return "\n".join(_lines(source))


def mentions(message: Message, users: Iterable[User]) -> set[str]:
    names = {name: name for name in ("here", "channel", "everyone")} | {u.name.lower(): u.id for u in users}
    top = {"type": "mrkdwn", "text": message.text, "verbatim": not message.link_names}
    found: set[str] = set()
    for node in nodes([top, message.blocks]):
        if node.get("type") in _MENTION_KEYS:
            found.add(node[_MENTION_KEYS[node["type"]]])
        elif node.get("type") == "mrkdwn":
            found.update(_MENTION.findall(node["text"]))
            if not node.get("verbatim"):
                found.update(names[n] for n in _BARE_MENTION.findall(node["text"].lower()) if n in names)
    return found


def _unescape(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _lines(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for each in value:
            yield from _lines(each)
    elif isinstance(value, dict):
        if value.get("type") == "mrkdwn":
            yield _unescape(value["text"])
        elif value.get("type") in _PARAGRAPHS:
            yield "".join(map(_inline, value["elements"]))
        else:
            yield from _lines([value.get(key) for key in _SHOWN])


def _inline(element: Json) -> str:
    """Return an element's text, with mentions and dates as in mrkdwn, so that one search finds both kinds."""
    match element["type"]:
        case "user":
            return f"<@{element['user_id']}>"
        case "usergroup":
            return f"<!subteam^{element['usergroup_id']}>"
        case "channel":
            return f"<#{element['channel_id']}>"
        case "broadcast":
            return f"<!{element['range']}>"
        case "emoji":
            return f":{element['name']}:"
        case "date":
            return f"<!date^{element['timestamp']}^{element['format']}|{element.get('fallback', '')}>"
    return str(element.get("text") or element.get("url", ""))
