"""Why a call is made: what the user and the agent said, and what the agent had seen. It is only ever cut."""

import json
import re
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import Any

from asklater.blocks.kit import Json, code_box, height, paragraph, plain, small_print, span
from asklater.domain.mentions import Subjects, described_by, parsed
from asklater.domain.packet import AGENT, LONGEST_PART, TOOL, USER, Part, parts_in
from asklater.domain.rules.arguments import PATHS
from asklater.domain.text import cut, one_line, prose, without_colours
from asklater.domain.view import View

# In characters, where the call itself is short. Beside a longer one they shrink, by these steps.
_USERS_ROOM, _AGENTS_ROOM, _FIRST_RESULT, _OTHER_RESULTS, _RELATED = 320, 220, 470, 110, 300
# Only the first has a related result. The last is for a call that overflows a screen anyway.
_SCALES = (1, 0.99, 0.9, 0.8, 0.7, 0.6, 0.5, 0.7)
_MOST_RESULTS, _SHORT_FIELD = 4, 20
_OFTEN_NEW = ("command", "cmd", "name", "content", "old_string", "new_string", *PATHS)
_SENTENCE_END = re.compile(r"(?<=[^\d][.!?])\s+|\n[\s-]*")
_WEIGHTY = re.compile(r"(?i)[$€£¥]\s?\d|\b(?:because|reason|due to|only|not|never|unless)\b|n['’]t\b")
_CHANGES_SOMETHING = re.compile(r"(?i)(?:^|_)(?:update|edit|set|change|modify|patch|rename)")


def brief(record: View, pixels: int) -> list[Json]:
    """Draw a call's background in about so much of a phone's height.

    Each block is one line of text, so that none can pose as two.
    """
    if not (parts := parts_in(record.packet.background)):
        return []
    subjects = Subjects(record.params)
    (telling, related), unseen = _telling(parts, subjects), _unseen(record, parts)
    for scale in _SCALES:
        lines, shown = _conversation(parts, record, scale), set[str]()
        for place, each in enumerate(telling + (related if scale == 1 else [])):
            room = scale * (_RELATED if each in related else _OTHER_RESULTS if place else _FIRST_RESULT)
            wanted = Subjects(record.params, shown) if place else subjects
            lines.append(f"🔎 {_source(each)}: {_excerpt(each, wanted, int(room))}")
            shown |= subjects.among(lines[-1])
        if height(blocks := [small_print(plain(line)) for line in [*lines, *unseen]]) <= pixels:
            break
    return blocks


def _unseen(record: View, parts: Sequence[Part]) -> list[str]:
    """Name the ids that no result has, since the agent may have made them up."""
    results = [[each.text, each.arguments] for each in parts if each.by == TOOL]
    ids = Subjects({name: value for name, value in record.params.items() if name not in _OFTEN_NEW})
    seen = ids.among(results)
    unseen = [each for each in ids.values if each not in seen] if results else []
    return [f"❔ Not seen in any result: {one_line(', '.join(unseen), 150)}"] if unseen else []


def _conversation(parts: Sequence[Part], record: View, scale: float) -> list[str]:
    """Quote the user's first and last messages and those most about the call, around the agent's last."""
    requests, replies = ([n for n, each in enumerate(parts) if each.by == by] for by in (USER, AGENT))
    about = _words(f"{record.question.tool} {_flat(record.params, names_fields=False)}")
    between = sorted(requests[1:-1], key=lambda n: (len(about & _words(parts[n].text)), n), reverse=True)
    kept = sorted({*requests[:1], *between[: 1 + (scale > 0.8)], *requests[-1:]})
    quotes, room = dict[int, str](), int(_USERS_ROOM * scale)
    # A short message leaves its room to the others.
    for left, n in enumerate(sorted(kept, key=lambda n: len(parts[n].text)), -len(kept)):
        quotes[n] = _quote(parts[n].text, about, room // -left)
        room -= len(quotes[n])
    if replies:
        # Without the user's own words, the agent's must stand for them too.
        room = int(scale * (_AGENTS_ROOM + (0 if requests else _USERS_ROOM)))
        quotes[replies[-1]] = _quote(parts[replies[-1]].text.replace("**", ""), about, room)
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
    if not (record.packet.background and _CHANGES_SOMETHING.search(record.question.tool or "")):
        return {}
    params, subjects = record.params, Subjects(record.params)
    for part in _telling(parts_in(record.packet.background), subjects)[0][:1]:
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


def _telling(parts: Sequence[Part], subjects: Subjects) -> tuple[list[Part], list[Part]]:
    """Return the results that cover the call's subjects, and the latest other that mentions its first."""
    results = [each for each in parts if each.by == TOOL]
    chosen = subjects.covering(results)
    tools, first = {results[n].tool for n in chosen}, {*subjects.values[:1]}
    others = [
        n
        for n, each in enumerate(results)
        if each.tool not in tools and first & subjects.among(each.text) and not first & described_by(each)
    ]
    return [results[n] for n in chosen[:_MOST_RESULTS]], [results[n] for n in others[-1:]]


def _source(part: Part) -> str:
    asked = one_line(
        ", ".join(_flat(each) for name, each in part.arguments.items() if name != "description"), 40
    )
    return (one_line(part.tool, 60, exact=True) or "A tool") + (f"({asked})" if asked else "")


def _words(text: str) -> set[str]:
    """Return a text's words, each by its first letters, so that a plural finds its singular."""
    return {each[:5] for each in re.findall(r"[^\W_]{3,}", text[:5000].lower())}


def _quote(text: str, about: set[str], room: int) -> str:
    """Cut a message to its room, keeping the sentences with amounts, reasons or the call's own words."""
    if len(whole := one_line(text, LONGEST_PART)) <= room:
        return whole
    sentences = [one_line(each, room) for each in _SENTENCE_END.split(text) if _words(each)]

    def worth(n: int) -> float:
        return (
            len(about & _words(sentences[n]))
            + 2 * bool(_WEIGHTY.search(sentences[n]))
            + len(sentences[n]) / 200
        )

    kept, left = dict[int, str](), room
    for n in sorted(range(len(sentences)), key=worth, reverse=True):
        if len(sentences[n]) <= left or left >= 2 * _SHORT_FIELD:
            kept[n] = cut(sentences[n], left)
            left -= len(kept[n]) + 2
    runs = groupby(kept.get(n, "…") for n in range(len(sentences)))
    return " ".join(each for each, _ in runs).replace("… …", "…") or cut(whole, room)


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
