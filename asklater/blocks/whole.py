"""The modal that shows a packet with nothing cut."""

from dataclasses import replace

from asklater.blocks import evidence
from asklater.blocks.body import Body
from asklater.blocks.card import buttons, decided_line, standing, tags
from asklater.blocks.controls import read_button, spare_row
from asklater.blocks.diff import diff
from asklater.blocks.frame import Frame, Origin, Surface
from asklater.blocks.kit import Json, actions, markup, modal, paragraph, rich_text, small_print, span, weight
from asklater.domain.text import prose
from asklater.domain.view import View

# Slack allows a view 100 blocks and 250 kB. The rest is for the heading and the buttons.
_PAGE_BLOCKS = 86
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
        [*body.background(), *evidence.whole(record)],
    )
    changed = [*diff(record.as_chosen), *answer]
    pages, action_pages = _pages(rich_text(background) + rich_text([*asked, *body.action, *changed])), 1
    if len(pages) > 1:
        # The parameters go first and by themselves, so that one view holds them all if any can.
        of_action = _pages(rich_text(body.action))
        pages, action_pages = of_action + _pages(rich_text([*asked, *changed, *background])), len(of_action)
    page = min(page, len(pages) - 1)
    blocks = [tags(record), *rich_text([body.question]), *pages[page]]
    if record.waiting:
        shows_params = page == 0 and action_pages == 1
        blocks.append(small_print(*standing(record, frame), *[markup(_TOO_LONG)] * (action_pages > 1)))
        blocks += buttons(record, frame, hides_params=not shows_params, with_read_all=False)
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
    return pages
