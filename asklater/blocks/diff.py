"""A reviewer's edit: what was taken out is struck through, and what was put in is bold."""

import json
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

from asklater.blocks.kit import Json, paragraph, span
from asklater.domain.config import Config
from asklater.domain.masking import masked
from asklater.domain.record import Record
from asklater.domain.text import cut, one_line, visible, width

# Unchanged text is kept only this far around a change.
_AROUND = 30
_MOST_SPANS = 40


def diff(record: Record, config: Config, room: int = 8000) -> list[Json]:
    """Paragraphs of about `room` characters at most."""
    if record.pruned:
        return []
    drawn: list[Json] = []
    for name, (old, new) in record.changes.items():
        before, after = (masked({name: value}, record.tool, config)[name] for value in (old, new))
        spans = [span(one_line(name, 60), "code"), span(" ")]
        for text, *styles in _changes(before, after):
            if room <= 0 or len(spans) > _MOST_SPANS:
                return [*drawn, paragraph(*spans, span("… and more", "italic"), kind="quote")]
            spans.append(span(cut(text, max(room, 20)), *styles))
            room -= width(text)
        drawn.append(paragraph(*spans, kind="quote"))
        room -= len(name[:60]) + 10
    if steps := record.detail("invalidated_steps"):
        drawn.append(
            paragraph(span("To redo: ", "bold"), span(one_line(", ".join(steps), 200)), kind="quote")
        )
    return drawn


def _changes(before: Any, after: Any) -> Iterator[tuple[str, ...]]:
    old, new = _words(before), _words(after)
    for kind, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        taken, put = "".join(old[start:end]), "".join(new[new_start:new_end])
        if kind == "equal":
            head = taken[:_AROUND].rpartition(" ")[0] if start else ""
            tail = taken[-_AROUND:].partition(" ")[2] if end < len(old) else ""
            yield (taken if len(taken) <= 2 * _AROUND else f"{head} … {tail}",)
        elif taken.startswith(" ") and taken.strip() and not put:
            yield from [(" ",), (taken[1:], "strike")]  # a struck space looks like a hyphen
        else:
            yield from [(taken, "strike"), (" → " if taken and put else "",), (put, "bold")]


def _words(value: Any) -> list[str]:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return re.findall(r"\S+|\s+", visible(text).replace("\n", " ⏎ "))
