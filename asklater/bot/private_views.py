"""A person's own queue and single cards. They aren't in the outbox, so they are redrawn on a click."""

from collections.abc import Sequence

from asklater.blocks import replies
from asklater.blocks.card import decided_line
from asklater.blocks.frame import Direction, Origin, Surface
from asklater.blocks.kit import Json
from asklater.blocks.posts import Drawing
from asklater.bot import review_all
from asklater.bot.interaction import Interaction
from asklater.domain.answers import Result
from asklater.domain.view import View
from asklater.service.review import queues


def queue(interaction: Interaction, after: int, above: Sequence[Json] = ()) -> Drawing:
    page = queues.queue_of(interaction.context, interaction.person, after, replies.CARDS_A_PAGE)
    if page is None:
        return replies.say(replies.NOT_A_REVIEWER)
    frame = interaction.frame(Origin(Surface.QUEUE, page.after))
    return replies.queue_page(page.records, page.total, frame, above, page.earlier)


def turn(interaction: Interaction, direction: str, value: int) -> None:
    """Go to another page of the queue. An unknown direction opens the first page."""
    if direction == Direction.BEFORE:
        value = _ahead_of_page_before(interaction, value)
    _turn_to(interaction, value if direction in list(Direction) else 0)


def redraw(interaction: Interaction, *results: Result[View]) -> None:
    """Bring the view that the person started from up to date."""
    place, result = interaction.place, results[0]
    if place.surface == Surface.REVIEW:
        review_all.after(interaction, results)
    if (record := result.record) is None:
        return
    if place.surface == Surface.ONE:
        interaction.redraw(
            lambda: interaction.reply(replies.one_packet(record, interaction.frame()), replace=True)
        )
    elif place.surface == Surface.QUEUE:
        # A decided card leaves the queue, so its line stays on top as a receipt. A held one keeps its place.
        receipt = [] if record.pending else decided_line(record, interaction.frame())
        interaction.redraw(lambda: interaction.reply(queue(interaction, place.after, receipt), replace=True))
    elif place.surface == Surface.HOME and (result.took_effect or interaction.modal):
        interaction.redraw(lambda: interaction.show_home(place.after))


def _turn_to(interaction: Interaction, after: int) -> None:
    if interaction.place.surface == Surface.HOME:
        interaction.show_home(after)
    else:
        interaction.reply(queue(interaction, after), replace=True)


def _ahead_of_page_before(interaction: Interaction, seq: int) -> int:
    """Return the number of the packet ahead of the previous page, or 0. Long cards make short pages."""
    earlier = queues.waiting_before(interaction.context, interaction.person, seq, replies.CARDS_A_PAGE + 1)
    size = len(replies.fitting(earlier[: replies.CARDS_A_PAGE], interaction.frame()).shown)
    return earlier[size].seq if earlier[size:] else 0
