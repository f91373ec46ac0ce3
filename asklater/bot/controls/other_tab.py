"""Needed another tab: the card wasn't enough to decide by."""

from asklater.bot.controls.control import OneTap
from asklater.bot.interaction import Interaction
from asklater.bot.listeners.outcomes import after_click
from asklater.service.reporting.learning import flag_other_tab


def flag(interaction: Interaction) -> None:
    after_click(interaction, flag_other_tab(interaction.context, interaction.ref, interaction.person))


CONTROL = OneTap("other_tab", "Needed another tab", lambda record: record.question.about_seq is None, flag)
