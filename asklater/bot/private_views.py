"""A person's own queue and single cards. They aren't in the outbox, so they are redrawn on a click."""

from collections.abc import Sequence
from functools import partial

from asklater.blocks import replies
from asklater.blocks.frame import Direction, Origin, Surface
from asklater.blocks.kit import Json
from asklater.blocks.posts import Drawing
from asklater.bot import review_all
from asklater.bot.interaction import Interaction
from asklater.bot.private_replies import draw_queue, publish_home
from asklater.domain.answers import Result
from asklater.domain.view import View
from asklater.service.admin import pausing
from asklater.service.review import queues


def turn(interaction: Interaction) -> None:
    """Go to the next card or the one before. An unknown direction opens the first."""
    direction, at = interaction.action["action_id"].partition(":")[2], 0
    if direction in list(Direction):
        seq, is_next = int(interaction.value), direction == Direction.AFTER
        at = queues.neighbour(interaction.context, interaction.person, seq, is_next)
    interaction.redraw(partial(_show, interaction, at))


def lift_pause(interaction: Interaction) -> None:
    context, person = interaction.context, interaction.person
    routes = tuple(queues.reviewed_by(context, person).routes)
    said = (
        "The pause is lifted." if pausing.lift(context, interaction.value, person.id, routes) else _NOT_YOURS
    )
    interaction.redraw(partial(_show, interaction, 0, replies.say(said).blocks))


_NOT_YOURS = (
    "That pause also holds what you don't review, so it stays. Its maker or the operator can lift it."
)


def redraw(interaction: Interaction, *results: Result[View], above: Sequence[Json] = ()) -> None:
    """Bring the view that the person started from up to date. It stays on their card, now as a receipt."""
    surface, record = interaction.place.surface, results[0].record
    if surface == Surface.REVIEW:
        review_all.after(interaction, results)
    elif record and surface == Surface.ONE:
        interaction.redraw(
            lambda: interaction.reply(replies.one_packet(record, interaction.frame()), replace=True)
        )
    elif record and surface in (Surface.QUEUE, Surface.HOME):
        interaction.redraw(partial(_show, interaction, record.seq, above))


def queue(interaction: Interaction, at: int = 0, above: Sequence[Json] = ()) -> Drawing:
    return draw_queue(
        interaction.context, interaction.person, at, interaction.frame(Origin(Surface.QUEUE)), above
    )


def _show(interaction: Interaction, at: int, above: Sequence[Json] = ()) -> None:
    if interaction.place.surface == Surface.HOME:
        publish_home(interaction.bot, interaction.person, at, above)
    else:
        interaction.reply(queue(interaction, at, above), replace=True)
