"""What a control in a card's menu consists of."""

from collections.abc import Callable
from dataclasses import dataclass

from asklater.blocks.frame import MenuItem
from asklater.blocks.kit import Json
from asklater.bot.interaction import Interaction
from asklater.bot.listeners.outcomes import after_click
from asklater.domain.answers import Ref, Verdict
from asklater.domain.config import Config
from asklater.domain.record import Record
from asklater.service.review import decisions


@dataclass(frozen=True)
class OneTap(MenuItem):
    """A control that does its work as soon as it is picked."""

    pick: Callable[[Interaction], None]


@dataclass(frozen=True)
class Form(MenuItem):
    """A control that opens a form, for someone who may decide the packet."""

    draw: Callable[[Record, Config], Json]
    submit: Callable[[Interaction], Json | None]

    def pick(self, interaction: Interaction) -> None:
        result = decisions.look(interaction.context, interaction.ref, interaction.person)
        if result.verdict is Verdict.ALLOWED and (record := result.record):
            view = self.draw(record, interaction.context.config) | {"callback_id": self.name}
            interaction.show_modal(view, ref=str(Ref.of(record)))
        else:
            after_click(interaction, result)
