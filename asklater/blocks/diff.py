"""A reviewer's edit: what was taken out is struck through, and what was put in is bold."""

import re
from difflib import SequenceMatcher
from os.path import commonprefix
from typing import Any

from asklater.blocks.body import as_json
from asklater.blocks.kit import Json, paragraph, size, span
from asklater.domain.text import count, cut, legible, one_line
from asklater.domain.view import View

# Unchanged text is kept only this far around a change.
_AROUND = 30
# More changes than this, or two close together, are easier to read as the whole value before and after.
_MOST_IN_LINE = 2
_MOST_ON_A_CARD, _LEAST_ROOM = 5, 80


def diff(record: View, room: int | None = None) -> list[Json]:
    """Every changed parameter. With `room`, they share about so many characters, and long values are cut."""
    if record.question.pruned:
        return []
    changes = list(record.changes.items())
    shown = changes if room is None else changes[:_MOST_ON_A_CARD]
    share = room and max(room // max(len(shown), 1), _LEAST_ROOM)
    drawn = [_change(name, values, share) for name, values in shown]
    if rest := [name for name, _ in changes[len(shown) :]]:
        names = one_line(", ".join(rest), 150, exact=True)
        more = f"…and {count(len(rest), 'more change')}, in Read all: {names}"
        drawn.append(paragraph(span(more, "italic"), kind="quote"))
    if steps := record.review.edit.invalidated_steps:
        drawn.append(
            paragraph(span("To redo: ", "bold"), span(one_line(", ".join(steps), 200)), kind="quote")
        )
    return drawn


def _change(name: str, values: tuple[Any, Any], room: int | None) -> Json:
    as_text = all(isinstance(each, str | None) for each in values)
    old, new = (
        "(not set)" if each is None else _spelled(legible(name, each, str if as_text else as_json))
        for each in values
    )
    spans = _in_line(old, new) if None not in values else _replaced(old, new)
    if not spans or (room and size(spans) > room):
        if room:
            start = max(len(commonprefix([old, new])) - _AROUND // 2, 0)  # noqa: RUF071
            old, new = (cut("…" * bool(start) + text[start:], room // 2) for text in (old, new))
        spans = [span("\nBefore: ", "italic"), span(old), span("\nAfter: ", "italic"), span(new, "bold")]
    return paragraph(span(one_line(name, 60, exact=True), "code"), span(" "), *spans, kind="quote")


def _in_line(before: str, after: str) -> list[Json]:
    """Nothing, where old and new words would be interleaved."""
    old, new = (re.findall(r"\S+|\s+", text) for text in (before, after))
    spans, changes = [], 0
    for kind, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        taken, put = "".join(old[start:end]), "".join(new[new_start:new_end])
        if kind == "equal":
            if changes and len(taken) < _AROUND and (end, new_end) != (len(old), len(new)):
                return []
            head = taken[:_AROUND].rpartition(" ")[0] if start else ""
            tail = taken[-_AROUND:].partition(" ")[2] if end < len(old) else ""
            spans.append(span(taken if len(taken) <= 2 * _AROUND else f"{head} … {tail}"))
        else:
            changes += 1
            spans += _replaced(taken, put)
    return spans if changes <= _MOST_IN_LINE else []


def _replaced(taken: str, put: str) -> list[Json]:
    if taken.startswith(" ") and taken.strip() and not put:
        return [span(" "), span(taken[1:], "strike")]  # a struck space looks like a hyphen
    return [span(taken, "strike"), span(" → " if taken and put else ""), span(put, "bold")]


def _spelled(text: str) -> str:
    """Only a single space between two words is left to the eye."""
    marks = {" ": "␣", "\n": " ⏎ ", "\t": " ⇥ "}
    return re.sub(r"(?<!\S) | (?!\S)|[\n\t]", lambda match: marks[match[0]], text) or "(empty)"
