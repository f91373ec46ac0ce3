"""The views that one person asks for. They aren't in the outbox, so they are drawn again after each click."""

from collections.abc import Sequence

from asklater.blocks import replies
from asklater.blocks.card import decided_line
from asklater.blocks.frame import Origin, Surface
from asklater.blocks.kit import Json
from asklater.blocks.posts import Drawing
from asklater.bot.home import publish_home
from asklater.bot.visit import Visit
from asklater.domain.answers import Result
from asklater.service import browsing


def queue(visit: Visit, offset: int, above: Sequence[Json] = ()) -> Drawing:
    page = browsing.queue_of(visit.context, visit.person, offset, replies.CARDS_A_PAGE)
    if page is None:
        return replies.say(replies.NOT_A_REVIEWER)
    frame = visit.frame(Origin(Surface.QUEUE, page.offset))
    return replies.queue_page(page.records, page.total, frame, above)


def start_of_page_before(visit: Visit, end: int) -> int:
    """Long cards make short pages, so a fixed step back would skip some."""
    size = min(replies.CARDS_A_PAGE, end)
    page = browsing.queue_of(visit.context, visit.person, end - size, size)
    return end - len(replies.fitting(page.records[::-1], visit.frame()).shown) if page else 0


def turn_to(visit: Visit, offset: int) -> None:
    if visit.place.surface == Surface.HOME:
        publish_home(visit.context, visit.bot.client, visit.person, offset)
    else:
        replace_with(visit, queue(visit, offset))


def replace_with(visit: Visit, drawing: Drawing) -> None:
    at = visit.context.clock()
    if visit.respond(drawing, replace=True):
        browsing.note_shown(visit.context, drawing.shown, at)


def redraw(visit: Visit, result: Result) -> None:
    """Bring the view that the person started from up to date."""
    place, record = visit.place, result.record
    if record is None:
        return
    if place.surface == Surface.ONE:
        replace_with(visit, replies.one_packet(record, visit.frame()))
    elif place.surface == Surface.QUEUE:
        # The decided card leaves the queue, so its line stays on top as a receipt.
        receipt = [] if record.pending else decided_line(record, visit.frame())
        replace_with(visit, queue(visit, place.offset, receipt))
    elif place.surface == Surface.HOME and (result.took_effect or visit.modal):
        turn_to(visit, place.offset)
