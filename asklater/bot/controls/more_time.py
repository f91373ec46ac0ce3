"""More time: move the deadline past the next digest."""

from asklater.bot.controls.control import OneTap
from asklater.bot.interaction import Interaction
from asklater.bot.listeners.outcomes import after_click
from asklater.domain.answers import takes_more_time
from asklater.service.review.more_time import extend


def pick(interaction: Interaction) -> None:
    after_click(
        interaction, extend(interaction.context, interaction.ref, interaction.person, interaction.made_at)
    )


CONTROL = OneTap("more_time", "More time", takes_more_time, pick, has_button=True)
