"""Modals: what forms have in common, and the one that shows a packet whole."""

from collections.abc import Sequence
from dataclasses import replace

from asklater.blocks.background import notes
from asklater.blocks.body import Body, whole
from asklater.blocks.card import buttons, decided_line, diff, read_button, spare_row, standing, tags
from asklater.blocks.frame import Frame, Origin, Surface
from asklater.blocks.kit import (
    Json,
    actions,
    code_box,
    labelled,
    markup,
    modal,
    paragraph,
    plain,
    rich_text,
    section,
    small_print,
    span,
    weight,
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
    """Draw the modal for a form that changed nothing. What was typed stays on screen, to be copied."""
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


# Slack allows a view 100 blocks and 250 kB. The rest is for the heading and the buttons.
_PAGE_BLOCKS = 82
_PAGE_BYTES = 230_000
_TOO_LONG = (
    "The parameters don't fit in one view, so this action can be approved only with `asklater decide`."
)


def whole_packet(record: View, frame: Frame, page: int = 0) -> Json:
    frame = replace(frame, origin=Origin(Surface.MODAL))
    body, decision = Body(record), record.as_chosen.decision
    answer = [paragraph(span(prose((decision and decision.note) or "")), kind="quote")]
    asked, background = (
        [*body.lead, *body.options, *body.reason, *body.stakes],
        [*body.background(), *whole(record)],
    )
    changed = [*diff(record.as_chosen), *answer]
    # A call comes before its background, and a question's context before its options.
    call, rest = (
        ([*asked, *body.action, *changed], [])
        if record.packet.background
        else ([], [*asked, *body.action, *changed])
    )
    pages, action_pages = _pages(rich_text([*call, *background, *rest])), 1
    if len(pages) > 1:
        # The parameters go first and by themselves, so that one view holds them all if any can.
        of_action = _pages(rich_text(body.action))
        pages, action_pages = of_action + _pages(rich_text([*asked, *changed, *background])), len(of_action)
    page = min(page, len(pages) - 1)
    blocks = [tags(record, with_ids=True), *rich_text([body.question]), *pages[page], *notes(record)]
    if record.waiting:
        too_long = [section(markup(f"⚠️ {_TOO_LONG}"))] if action_pages > 1 else []
        blocks = [*too_long, *blocks, small_print(*standing(record, frame)), *too_long]
        blocks += buttons(record, frame, hides_params=action_pages > 1, with_read_all=False)
        blocks += spare_row(record, frame)
    else:
        blocks += decided_line(record, frame)
    turns = [
        (label, to) for label, to in (("Previous", page - 1), ("Next", page + 1)) if 0 <= to < len(pages)
    ]
    if turns:
        blocks.append(actions(frame.origin.block_id("pages"), [read_button(record, *turn) for turn in turns]))
    return modal(f"Page {page + 1} of {len(pages)}" if turns else "The whole question", blocks)


def _pages(blocks: list[Json]) -> list[list[Json]]:
    pages: list[list[Json]] = []
    used = 0
    for block in blocks:
        needed = weight(block)
        if not pages or used + needed > _PAGE_BYTES or len(pages[-1]) == _PAGE_BLOCKS:
            pages.append([])
            used = 0
        pages[-1].append(block)
        used += needed
    return pages or [[]]
