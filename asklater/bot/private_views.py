"""The views that one person asks for. They aren't in the outbox, so they are drawn again after each click."""

from collections.abc import Sequence

from asklater.blocks import replies
from asklater.blocks.card import decided_line
from asklater.blocks.frame import Origin, Surface, Turn
from asklater.blocks.kit import Json
from asklater.blocks.posts import Drawing
from asklater.bot.visit import Visit
from asklater.domain.answers import Result
from asklater.service import browsing


def queue(visit: Visit, after: int, above: Sequence[Json] = ()) -> Drawing:
    page = browsing.queue_of(visit.context, visit.person, after, replies.CARDS_A_PAGE)
    if page is None:
        return replies.say(replies.NOT_A_REVIEWER)
    frame = visit.frame(Origin(Surface.QUEUE, page.after))
    return replies.queue_page(page.records, page.total, frame, above, page.earlier)


def turn(visit: Visit, direction: str, value: int) -> None:
    backwards = direction in (Turn.BEFORE, Turn.BACK)
    seq = _at_position(visit, value + backwards) if direction in (Turn.ON, Turn.BACK) else value
    _turn_to(visit, _ahead_of_page_before(visit, seq) if backwards else seq)


def redraw(visit: Visit, result: Result) -> None:
    """Bring the view that the person started from up to date."""
    place, record = visit.place, result.record
    if record is None:
        return
    if place.surface == Surface.ONE:
        visit.redraw(lambda: visit.reply(replies.one_packet(record, visit.frame()), replace=True))
    elif place.surface == Surface.QUEUE:
        # The decided card leaves the queue, so its line stays on top as a receipt.
        receipt = [] if record.pending else decided_line(record, visit.frame())
        visit.redraw(lambda: visit.reply(queue(visit, place.after, receipt), replace=True))
    elif place.surface == Surface.HOME and (result.took_effect or visit.modal):
        visit.redraw(lambda: visit.show_home(place.after))


def _turn_to(visit: Visit, after: int) -> None:
    if visit.place.surface == Surface.HOME:
        visit.show_home(after)
    else:
        visit.reply(queue(visit, after), replace=True)


def _ahead_of_page_before(visit: Visit, seq: int) -> int:
    """Long cards make short pages, so a fixed step back would skip some."""
    earlier = browsing.waiting_before(visit.context, visit.person, seq, replies.CARDS_A_PAGE + 1)
    size = len(replies.fitting(earlier[: replies.CARDS_A_PAGE], visit.frame()).shown)
    return earlier[size].seq if earlier[size:] else 0


def _at_position(visit: Visit, position: int) -> int:
    page = browsing.queue_of(visit.context, visit.person, 0, position)
    return page.records[-1].seq if page and page.records else 0
