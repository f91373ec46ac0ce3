"""Why a call is made: what the user and the agent said, and what the agent had seen. It is only ever cut."""

import json
import re
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import Any

from asklater.blocks.kit import Json, code_box, height, paragraph, plain, small_print, span
from asklater.domain.mentions import Subjects, described_by, parsed
from asklater.domain.packet import AGENT, TOOL, USER, Part, parts_in
from asklater.domain.rules.arguments import PATHS
from asklater.domain.text import cut, one_line, prose, without_colours
from asklater.domain.view import View

# In characters, where the call itself is short. Beside a longer one they shrink, by these steps.
_USERS_ROOM, _AGENTS_ROOM, _FIRST_RESULT, _OTHER_RESULTS = 380, 170, 470, 110
# The last is for a call that overflows a screen anyway, and had better be decidable.
_SCALES = (1, 0.9, 0.8, 0.7, 0.6, 0.5, 0.9)
_MOST_RESULTS, _SHORT_FIELD = 4, 20
_OFTEN_NEW = ("command", "cmd", "name", "content", "old_string", "new_string", *PATHS)
_CHANGES_SOMETHING = re.compile(r"(?i)(?:^|_)(?:update|edit|set|change|modify|patch|rename)")


def brief(record: View, pixels: int) -> list[Json]:
    """Draw a call's background in about so much of a phone's height.

    Each block is one line of text, so that none can pose as two.
    """
    if not (parts := parts_in(record.packet.background)):
        return []
    subjects = Subjects(record.params)
    results, unseen = _telling(parts, subjects), _unseen(record, parts)
    for scale in _SCALES:
        lines, shown = _conversation(parts, record, scale), set[str]()
        for place, each in enumerate(results):
            # The record that the call is about is the last thing to give way.
            room = _OTHER_RESULTS * scale if place else _FIRST_RESULT * (1 + scale) / 2
            wanted = Subjects(record.params, shown) if place else subjects
            lines.append(f"🔎 {_source(each)}: {_excerpt(each, wanted, int(room) if wanted.values else 0)}")
            shown |= subjects.among(lines[-1])
        if height(blocks := [small_print(plain(line)) for line in [*lines, *unseen]]) <= pixels:
            break
    return blocks


def _unseen(record: View, parts: Sequence[Part]) -> list[str]:
    """Name the ids that no result has, since the agent may have made them up."""
    results = [[each.text, each.arguments] for each in parts if each.by == TOOL]
    ids = Subjects({name: value for name, value in record.params.items() if name not in _OFTEN_NEW})
    unseen = [each for each in ids.values if each not in ids.among(results)] if results else []
    return [f"❔ Not seen in any result: {one_line(', '.join(unseen), 150)}"] if unseen else []


def _conversation(parts: Sequence[Part], record: View, scale: float) -> list[str]:
    """Quote the user's first and last messages and those most about the call, around the agent's last."""
    requests, replies = ([n for n, each in enumerate(parts) if each.by == by] for by in (USER, AGENT))
    about = _words(f"{record.question.tool} {_flat(record.params, names_fields=False)}")
    between = sorted(requests[1:-1], key=lambda n: (len(about & _words(parts[n].text)), n), reverse=True)
    kept = sorted({*requests[:1], *between[: 1 + (scale > 0.8)], *requests[-1:]})
    quotes = dict(zip(kept, _shared([parts[n].text for n in kept], int(_USERS_ROOM * scale)), strict=True))
    if replies:
        # Without the user's own words, the agent's must stand for them too.
        room = int(_AGENTS_ROOM * scale**2 + (0 if requests else _USERS_ROOM * scale))
        quotes[replies[-1]] = one_line(parts[replies[-1]].text.replace("**", ""), room)
    gap = {n: "… " for before, n in pairwise(requests) if before not in kept}
    return [
        f"{'👤 User' if by == USER else '🤖 Agent'}: "
        + " ".join(f"{gap.get(n, '')}“{quotes[n]}”" for n in run)
        for by, run in groupby(sorted(quotes), lambda n: parts[n].by)
    ]


def in_full(record: View) -> list[Json]:
    drawn = []
    for part in parts_in(record.packet.background):
        label = {USER: "👤 The user said", AGENT: "🤖 The agent said"}.get(
            part.by, f"🔎 {_source(part)} returned"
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
    chosen = subjects.covering(results)
    # Another thing that mentions the first subject, such as the customer who has the booking.
    tools, first = {results[n].tool for n in chosen}, {*subjects.values[:1]}
    others = [
        n
        for n, each in enumerate(results)
        if each.tool not in tools and first & subjects.among(each.text) and not first & described_by(each)
    ]
    return [results[n] for n in [*chosen, *others[-1:]][:_MOST_RESULTS]]


def _source(part: Part) -> str:
    asked = one_line(
        ", ".join(_flat(each) for name, each in part.arguments.items() if name != "description"), 40
    )
    return (one_line(part.tool, 60, exact=True) or "A tool") + (f"({asked})" if asked else "")


def _words(text: str) -> set[str]:
    """Return a text's words, each by its first letters, so that a plural finds its singular."""
    return {each[:5] for each in re.findall(r"[^\W_]{3,}", text[:5000].lower())}


def _shared(texts: Sequence[str], room: int) -> list[str]:
    """Cut texts to a line each, and to so many characters in all. A short one leaves room to the others."""
    lines = [one_line(each, max(room, 2)) for each in texts]
    for left, n in zip(
        range(len(lines), 0, -1), sorted(range(len(lines)), key=lambda n: len(lines[n])), strict=True
    ):
        lines[n] = cut(lines[n], max(room // left, 2))
        room -= len(lines[n])
    return lines


def _excerpt(result: Part, subjects: Subjects, room: int) -> str:
    """Cut a result to about its room. What mentions a subject stays, as do short fields like a status."""
    if isinstance(value := parsed(result.text), str):
        room = max(room, 3 * _SHORT_FIELD)
        return one_line(subjects.passage(without_colours(value), room), room)
    if isinstance(value, list):
        items = _items(value)
        firsts = (
            next((each for each in items if name in subjects.among(each)), "") for name in subjects.values
        )
        room = max(room * 2, 3 * _SHORT_FIELD)
        kept = [each for each in dict.fromkeys(firsts) if each][:_MOST_RESULTS] or items[:1]
        shown = [one_line(subjects.passage(each, room), room) for each in kept]
        return "; ".join(shown) + ("; …" if len(items) > len(kept) else "")
    # Its label has these already.
    value = {name: each for name, each in value.items() if result.arguments.get(name, ...) != each} or value
    pieces = _pieces(value, names_fields=False)
    if len(" · ".join(pieces.values())) > room:
        narrow = _pieces(subjects.narrowed(value), names_fields=False)
        # A short list is worth its other items, such as the rest of a journey.
        pieces = {
            name: text if len(text) < room // 2 else narrow.get(name, text) for name, text in pieces.items()
        }
    left, fields = room, dict[Any, str]()
    for name in sorted(pieces, key=lambda n: (not subjects.among(pieces[n]), len(pieces[n]))):
        text = pieces[name]
        if subjects.among(text) and left > -room:
            fields[name] = subjects.passage(text, max(room, 6 * _SHORT_FIELD))
        elif len(text) <= left or (len(text) <= _SHORT_FIELD and left > -2 * _SHORT_FIELD):
            fields[name] = text
        elif left >= 2 * _SHORT_FIELD:
            fields[name] = cut(text, left)
        left -= len(fields[name]) + 3 if name in fields else 0
    shown = [fields[name] for name in pieces if name in fields]
    return one_line(" · ".join([*shown, *["…"] * (len(fields) < len(pieces))]), 2 * _FIRST_RESULT)


def _items(values: list[Any]) -> list[str]:
    """Write a list's objects, however nested the list, with the names of only their inner fields."""
    found = []
    for each in values:
        if isinstance(each, list):
            found += _items(each)
        elif isinstance(each, dict):
            found.append(_flat(each, names_fields=False)[1:-1])
        else:
            found.append(_flat(each))
    return found or ["[]"]


def _pieces(value: Any, *, names_fields: bool = True) -> dict[Any, str]:
    """Write each field or item of a result on a line."""
    if isinstance(value, dict):
        return {name: f"{name}: {_flat(each, names_fields)}" for name, each in value.items()} or {0: "{}"}
    return dict(enumerate(map(_flat, value))) or {0: "[]"}


def _flat(value: Any, names_fields: bool = True) -> str:
    """Write a value on one line. Without `names_fields`, an inner object names only what isn't text."""
    if isinstance(value, list):
        return ", ".join(_flat(each, names_fields) for each in value) or "[]"
    if not isinstance(value, dict):
        return value if isinstance(value, str) and value else json.dumps(value)
    fields = []
    for name, each in value.items():
        is_named_within = isinstance(each, dict) and name in each.values()
        is_bare = not names_fields and (isinstance(each, str) or is_named_within)
        fields.append(("" if is_bare else f"{name} ") + _flat(each, names_fields))
    return "(" + (", " if names_fields else " ").join(fields) + ")"
