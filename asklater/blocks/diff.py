"""A reviewer's edit: what was taken out is struck through, and what was put in is bold."""

import json
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from os.path import commonprefix
from typing import Any

from asklater.blocks.kit import Json, paragraph, size, span
from asklater.domain.config import Config
from asklater.domain.masking import masked
from asklater.domain.record import Record
from asklater.domain.text import count, cut, one_line, visible

# Unchanged text is kept only this far around a change.
_AROUND = 30
# More changes than this are easier to read as the whole value before and after.
_MOST_IN_LINE = 2
_MOST_ON_A_CARD, _LEAST_ROOM = 5, 80


def diff(record: Record, config: Config, room: int | None = None) -> list[Json]:
    """Every changed parameter. With `room`, they share about so many characters, and long values are cut."""
    if record.question.pruned:
        return []
    changes = list(record.changes.items())
    shown = changes if room is None else changes[:_MOST_ON_A_CARD]
    share = room and max(room // max(len(shown), 1), _LEAST_ROOM)
    drawn = [
        _change(name, [masked({name: value}, record.question.tool, config)[name] for value in values], share)
        for name, values in shown
    ]
    if rest := [name for name, _ in changes[len(shown) :]]:
        more = f"…and {count(len(rest), 'more change')}, in Read all: {one_line(', '.join(rest), 150)}"
        drawn.append(paragraph(span(more, "italic"), kind="quote"))
    if steps := record.review.edit.invalidated_steps:
        drawn.append(
            paragraph(span("To redo: ", "bold"), span(one_line(", ".join(steps), 200)), kind="quote")
        )
    return drawn


def _change(name: str, values: list[Any], room: int | None) -> Json:
    before, after = values
    as_text = isinstance(before, str) and isinstance(after, str)
    old, new = (
        _spelled(each if as_text else json.dumps(each, ensure_ascii=False)) for each in (before, after)
    )
    spans = list(_in_line(old, new))
    struck, bold = (sum(style in each.get("style", ()) for each in spans) for style in ("strike", "bold"))
    if max(struck, bold) > _MOST_IN_LINE or (room and size(spans) > room):
        if room:
            start = max(len(commonprefix([old, new])) - _AROUND // 2, 0)  # noqa: RUF071
            old, new = (cut("…" * bool(start) + text[start:], room // 2) for text in (old, new))
        spans = [span("\nBefore: ", "italic"), span(old), span("\nAfter: ", "italic"), span(new, "bold")]
    return paragraph(span(one_line(name, 60), "code"), span(" "), *spans, kind="quote")


def _in_line(before: str, after: str) -> Iterator[Json]:
    old, new = (re.findall(r"\S+|\s+", text) for text in (before, after))
    for kind, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        taken, put = "".join(old[start:end]), "".join(new[new_start:new_end])
        if kind == "equal":
            head = taken[:_AROUND].rpartition(" ")[0] if start else ""
            tail = taken[-_AROUND:].partition(" ")[2] if end < len(old) else ""
            yield span(taken if len(taken) <= 2 * _AROUND else f"{head} … {tail}")
        elif taken.startswith(" ") and taken.strip() and not put:
            yield from [span(" "), span(taken[1:], "strike")]  # a struck space looks like a hyphen
        else:
            parts = (span(taken, "strike"), span(" → " if taken and put else ""), span(put, "bold"))
            yield from (part for part in parts if part["text"])


def _spelled(text: str) -> str:
    """Only a single space between two words is left to the eye."""
    marks = {" ": "␣", "\n": " ⏎ ", "\t": " ⇥ "}
    unseen = r"(?<!\S) | (?!\S)|[^\S ]"
    marked = re.sub(unseen, lambda match: marks.get(match[0], f"\\u{ord(match[0]):04x}"), visible(text))
    return marked or "(empty)"
