"""Read all: the whole packet, with nothing cut. Waiting cards offer it as a button, not in the menu."""

from asklater.blocks.whole import whole_packet
from asklater.bot.controls.control import OneTap
from asklater.bot.interaction import Interaction
from asklater.bot.listeners.outcomes import after_click


def read(interaction: Interaction) -> None:
    result = interaction.look()
    if result.record:
        interaction.show_modal(whole_packet(result.record, interaction.frame(), interaction.argument))
    else:
        after_click(interaction, result)


CONTROL = OneTap("read", "Read all…", lambda record: not record.pending, read)
