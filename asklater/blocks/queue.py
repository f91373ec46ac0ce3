"""A reviewer's queue, in `/escalations` and on Home.

A page has one card, so its receipt takes its place. No other slides under a finger, or is scrolled past.
"""

from collections.abc import Sequence

from asklater.blocks.card import card, decided_line
from asklater.blocks.digest import list_line, review_all_button
from asklater.blocks.frame import Act, Direction, Frame
from asklater.blocks.kit import (
    DIVIDER,
    Json,
    actions,
    button,
    markup,
    plain,
    section,
    small_lines,
    small_print,
)
from asklater.blocks.posts import Drawing
from asklater.domain.posts import QueuePage
from asklater.domain.text import count
from asklater.domain.view import View


def queue_page(page: QueuePage[View], frame: Frame, above: Sequence[Json] = ()) -> Drawing:
    title = f"*{count(page.total, 'decision is', 'decisions are')} waiting*"
    title = title if page.total else "Nothing is waiting for you. 🎉"
    way_in = review_all_button() if page.total else None
    blocks = [*above, section(markup(title), way_in, block_id=frame.origin.block_id("title"))]
    if not page.records:
        return Drawing(title, blocks)
    record, *upcoming = page.records
    later = page.total - page.earlier - record.waiting
    turns = [button("Previous", f"{Act.TURN}:{Direction.BEFORE}", str(record.seq))] if page.earlier else []
    if later > 0:
        style = None if record.waiting else "primary"
        turns.append(button("Next", f"{Act.TURN}:{Direction.AFTER}", str(record.seq), style=style))
    blocks += card(record, frame)
    if turns:
        where = f"{page.earlier + 1} of {page.total}" if record.waiting else f"{page.total} still waiting"
        blocks += [DIVIDER, small_print(markup(f"*{where}*")), actions(frame.origin.block_id("pages"), turns)]
    if upcoming:
        more = [f"…and {later - len(upcoming):,} more"] if later > len(upcoming) else []
        blocks.append(small_lines(["Next:", *(list_line([each], 100) for each in upcoming), *more]))
    return Drawing(title, blocks, [record])


def home(queue: list[Json], recent: Sequence[View], frame: Frame) -> Json:
    lines = [block for record in recent for block in decided_line(record, frame)]
    history = [DIVIDER, _header("Recently decided"), *lines] if lines else []
    return {"type": "home", "blocks": [_header("Your queue"), *queue, *history]}


def _header(text: str) -> Json:
    return {"type": "header", "text": plain(text)}
