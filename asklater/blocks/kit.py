"""Block Kit's pieces. Other people's text goes only where Slack reads no markup: plain or rich text."""

import json
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from asklater.domain.text import one_line, width

Json = dict[str, Any]

DIVIDER: Json = {"type": "divider"}
_RICH_BLOCK_SIZE = 3000
# Only a text that no view could hold is split. In JSON, a character can take twelve bytes.
_HEAVIEST_PARAGRAPH, _PIECE = 200_000, 15_000


def plain(text: str, limit: int = 3000) -> Json:
    # Slack refuses empty text anywhere.
    return {"type": "plain_text", "text": one_line(text, limit) or "(blank)", "emoji": False}


def markup(own_words: str) -> Json:
    return {"type": "mrkdwn", "text": own_words, "verbatim": True}


def section(text: Json, accessory: Json | None = None, **more: Any) -> Json:
    return {"type": "section", "text": text} | ({"accessory": accessory} if accessory else {}) | more


def small_print(*elements: Json) -> Json:
    return {"type": "context", "elements": list(elements)}


def button(label: str, action_id: str, value: str, **more: Any) -> Json:
    given = {name: each for name, each in more.items() if each}
    return {"type": "button", "text": plain(label, 75), "action_id": action_id, "value": value} | given


def actions(block_id: str, elements: list[Json]) -> Json:
    return {"type": "actions", "block_id": block_id, "elements": elements}


def option(label: str, value: str) -> Json:
    return {"text": plain(label, 75), "value": value}


def labelled(block_id: str, label: str, element: Json, *, hint: str = "", optional: bool = False) -> Json:
    block = {"type": "input", "block_id": block_id, "label": plain(label, 200), "optional": optional}
    return (
        block | {"element": element | {"action_id": "value"}} | ({"hint": plain(hint, 500)} if hint else {})
    )


def confirm(title: str, text: str, yes: str, style: str = "danger") -> Json:
    texts = {"title": plain(title, 100), "text": plain(text, 300), "confirm": plain(yes, 30)}
    return texts | {"deny": plain("Go back"), "style": style}


def modal(title: str, blocks: list[Json], **more: Any) -> Json:
    return {"type": "modal", "title": plain(title, 24), "close": plain("Close"), "blocks": blocks} | more


def local_time(moment: datetime, form: str = "{date_short_pretty} {time}") -> str:
    """Markup that each reader sees in their own time zone."""
    return f"<!date^{int(moment.timestamp())}^{form}|{moment:%Y-%m-%d %H:%M} UTC>"


def small_lines(lines: Iterable[str]) -> Json:
    """Draw lines of small print, keeping the line breaks that `plain` would remove."""
    return small_print(plain("-") | {"text": "\n".join(lines)})


def span(text: str, *styles: str) -> Json:
    return {"type": "text", "text": text} | ({"style": dict.fromkeys(styles, True)} if styles else {})


def paragraph(*spans: Json, kind: str = "section") -> Json:
    return {"type": f"rich_text_{kind}", "elements": [each for each in spans if each["text"]]}


def code_box(text: str, language: str | None = None) -> Json:
    return paragraph(span(text), kind="preformatted") | ({"language": language} if language else {})


def rich_text(paragraphs: Iterable[Json]) -> list[Json]:
    """Pack paragraphs into as few blocks as hold them. A long one has its own, to be copied whole."""
    groups: list[list[Json]] = []
    used = _RICH_BLOCK_SIZE
    for piece in (piece for each in paragraphs for piece in _pieces(each)):
        if used + size(piece) > _RICH_BLOCK_SIZE:
            groups.append([])
            used = 0
        groups[-1].append(piece)
        used += size(piece)
    return [{"type": "rich_text", "elements": group} for group in groups]


def _pieces(whole: Json) -> Iterator[Json]:
    if size(whole) <= _PIECE or weight(whole) <= _HEAVIEST_PARAGRAPH:
        yield from [whole] if whole["elements"] else []
        return
    for each in whole["elements"]:
        for start in range(0, len(each["text"]), _PIECE):
            yield whole | {"elements": [each | {"text": each["text"][start : start + _PIECE]}]}


def weight(value: Any) -> int:
    """Return a value's size in bytes, as the SDK sends it."""
    return len(json.dumps(value))


def size(value: Any) -> int:
    """How much text there is in some blocks."""
    if isinstance(value, dict):
        text = value.get("text")
        return width(text) if isinstance(text, str) else sum(map(size, value.values()))
    return sum(map(size, value)) if isinstance(value, list) else 0


def height(blocks: Iterable[Json]) -> int:
    """Estimate how many pixels some text blocks take on a phone."""

    def lines(element: Json, columns: int) -> int:
        text = element.get("text") or "".join(each["text"] for each in element["elements"])
        return sum(len(line) // columns + 1 for line in text.split("\n"))

    pixels = {"plain_text": (46, 18, 0), "mrkdwn": (46, 18, 0), "rich_text_preformatted": (42, 18, 26)}
    total = 0
    for block in blocks:
        for element in block["elements"]:
            columns, line, margins = pixels.get(element["type"], (40, 22, 0))
            total += lines(element, columns) * line + margins
        total += 8
    return total
