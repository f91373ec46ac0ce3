"""Why a call is made: what the user and the agent said, and what the agent had seen. It is only ever cut."""

import json
import re
from collections.abc import Sequence
from typing import Any

from asklater.blocks.kit import Json, code_box, paragraph, plain, small_print, span
from asklater.domain.mentions import Subjects, parsed
from asklater.domain.packet import AGENT, TOOL, USER, Part, parts_in
from asklater.domain.text import cut, one_line, prose, without_colours
from asklater.domain.view import View

# In characters. With these, a call with a few arguments stays within a phone's screen.
_USERS_ROOM, _AGENTS_ROOM, _FIRST_RESULT, _OTHER_RESULTS = 330, 200, 480, 170
_MOST_RESULTS, _LEAST_QUOTE = 4, 70
_CHANGES_SOMETHING = re.compile(r"(?i)(?:^|_)(?:update|edit|set|change|modify|patch|rename)")


def brief(record: View) -> list[Json]:
    """Draw what fits a card of a call's background. Each block is one line, so none can pose as two."""
    parts, subjects = parts_in(record.packet.background), Subjects(record.params)
    requests, replies = ([each.text for each in parts if each.by == by] for by in (USER, AGENT))
    lines = [f"👤 User: {_quotes(requests, _USERS_ROOM)}"] if requests else []
    if replies:
        # Without the user's own words, the agent's must stand for them too.
        lines.append(f"🤖 Agent: {_quotes(replies[-1:], _AGENTS_ROOM + (0 if requests else _USERS_ROOM))}")
    for place, each in enumerate(_telling(parts, subjects)):
        shown = _excerpt(each.text, subjects, _OTHER_RESULTS if place else _FIRST_RESULT)
        lines.append(f"🔎 {_tool(each)} returned: {shown}")
    return [small_print(plain(line)) for line in lines]


def in_full(record: View) -> list[Json]:
    drawn = []
    for part in parts_in(record.packet.background):
        label = {USER: "👤 The user said", AGENT: "🤖 The agent said"}.get(
            part.by, f"🔎 {_tool(part)} returned"
        )
        value = parsed(part.text) if part.by == TOOL else part.text
        text = prose(without_colours(value if isinstance(value, str) else "\n".join(_pieces(value).values())))
        drawn += [
            paragraph(span(label, "bold")),
            code_box(text) if part.by == TOOL else paragraph(span(text), kind="quote"),
        ]
    return drawn


def notes(record: View) -> list[Json]:
    return [small_print(plain(f"📌 Note on this tool: {' '.join(record.notes)}"))] if record.notes else []


def values_before(record: View) -> dict[str, Any]:
    """Return what an update replaces, from the latest result that describes the thing that it updates."""
    params, subjects = record.params, Subjects(record.params)
    if not (record.packet.background and _CHANGES_SOMETHING.search(record.question.tool or "")):
        return {}
    for part in _telling(parts_in(record.packet.background), subjects)[:1]:
        fields = parsed(part.text)
        own = (name for name, value in params.items() if str(value) == subjects.values[0])
        if isinstance(fields, dict) and any(fields.get(name) == params[name] for name in own):
            known = {name: _like(fields[name], value) for name, value in params.items() if name in fields}
            return {name: value for name, value in known.items() if value != params[name]}
    return {}


def _like(old: Any, new: Any) -> Any:
    """Return an earlier value with only the fields that the new one has, so that the two compare."""
    if isinstance(old, list) and isinstance(new, list) and new:
        return [_like(each, new[0]) for each in old]
    if isinstance(old, dict) and isinstance(new, dict) and new.keys() <= old.keys():
        return {name: old[name] for name in new}
    return old


def _telling(parts: Sequence[Part], subjects: Subjects) -> list[Part]:
    results = [each for each in parts if each.by == TOOL]
    chosen = subjects.covering([each.text for each in results])
    # Another thing that mentions the first subject, such as the customer who has the booking.
    related = [n for n, each in enumerate(results) if subjects.among(each.text) & {*subjects.values[:1]}]
    tools = {results[n].tool for n in chosen}
    others = [
        n for n in related if results[n].tool not in tools and subjects.is_about_another(results[n].text)
    ]
    return [results[n] for n in [*chosen, *others[-1:]][:_MOST_RESULTS]]


def _tool(part: Part) -> str:
    return one_line(part.tool, 60, exact=True) or "A tool"


def _quotes(messages: Sequence[str], room: int) -> str:
    """Quote the first message and the latest that fit. A short one leaves its room to the others."""
    texts = [one_line(each, room) for each in messages]
    kept = sorted({0, *range(len(texts))[-max(room // _LEAST_QUOTE - 1, 1) :]})
    for left, n in zip(range(len(kept), 0, -1), sorted(kept, key=lambda n: len(texts[n])), strict=True):
        texts[n] = cut(texts[n], room // left)
        room -= len(texts[n])
    return " ".join(("" if n - 1 in kept or not n else "… ") + f"“{texts[n]}”" for n in kept)


def _excerpt(result: str, subjects: Subjects, room: int) -> str:
    """Cut a result to its room: first the items that mention no subject, then the longest such fields."""
    if isinstance(value := parsed(result), str):
        return one_line(subjects.passage(without_colours(value), room), room)
    pieces = _pieces(value)
    if isinstance(value, list) or len(" · ".join(pieces.values())) > room:
        value = subjects.narrowed(value)
        objects = [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
        pieces = _pieces(objects[0] if len(objects) == 1 else value)
    size, gap = sum(len(each) + 3 for each in pieces.values()), ""
    for name in sorted((n for n in pieces if not subjects.among(pieces[n])), key=lambda n: -len(pieces[n])):
        if size > room and len(pieces) > 1:
            size, gap = size - len(pieces.pop(name)) - 3, " · …"
    return one_line(subjects.passage(" · ".join(pieces.values()), 2 * room), 2 * room) + gap


def _pieces(value: Any) -> dict[Any, str]:
    """Write each field or item of a result on a line."""
    if isinstance(value, dict):
        return {name: f"{name}: {_flat(each)}" for name, each in value.items()} or {0: "{}"}
    return dict(enumerate(map(_flat, value))) or {0: "[]"}


def _flat(value: Any) -> str:
    """Write a value on one line. Objects in a list name their fields only once."""
    if isinstance(value, dict):
        return "(" + ", ".join(f"{name} {_flat(each)}" for name, each in value.items()) + ")"
    if not isinstance(value, list):
        return value if isinstance(value, str) and value else json.dumps(value)
    if value[1:] and all(isinstance(each, dict) and list(each) == list(value[0]) for each in value):
        rows = (" ".join(map(_flat, each.values())) for each in value)
        return f"({' '.join(value[0])}) {'; '.join(rows)}"
    return ", ".join(map(_flat, value)) or "[]"
