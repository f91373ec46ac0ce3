"""What forms have in common, and what takes a form's place when it came too late."""

from collections.abc import Sequence

from asklater.blocks.kit import (
    Json,
    code_box,
    labelled,
    markup,
    modal,
    plain,
    rich_text,
    section,
)
from asklater.domain.text import prose, width
from asklater.domain.view import View

NOTE = "note"  # its block id

_MOST_KEPT_TEXT = 18_000


def form(title: str, submit: str, record: View, blocks: list[Json]) -> Json:
    question = section(plain(record.packet.question, 2000))
    return modal(title, [question, *blocks], submit=plain(submit), close=plain("Cancel"))


def note_input(label: str, longest: int, *, hint: str = "", optional: bool = False) -> Json:
    box = {"type": "plain_text_input", "multiline": True, "max_length": longest}
    return labelled(NOTE, label, box, hint=hint, optional=optional)


def nothing_changed(explanation: list[Json], typed: Sequence[str]) -> Json:
    """What the person typed stays on screen, to be copied."""
    kept = rich_text(code_box(text) for text in _within_a_view(typed))
    heading = [section(markup("*What you wrote*"))] if kept else []
    # No menu, since what it opens would replace this view.
    said = [{key: part for key, part in block.items() if key != "accessory"} for block in explanation]
    return modal("Nothing changed", [*said, *heading, *kept])


def _within_a_view(typed: Sequence[str]) -> list[str]:
    room = _MOST_KEPT_TEXT
    kept: list[str] = []
    for text in map(prose, typed):
        if (room := room - width(text)) < 0:
            return [*kept, "(Slack has no room here for the rest.)"]
        kept.append(text)
    return kept
