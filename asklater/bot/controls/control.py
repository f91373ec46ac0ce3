"""What a control in a card's menu consists of."""

from collections.abc import Callable
from dataclasses import dataclass

from asklater.blocks.frame import MenuItem
from asklater.blocks.kit import Json
from asklater.bot.interaction import Interaction
from asklater.bot.listeners.outcomes import after_click
from asklater.domain.answers import Ref, Verdict
from asklater.domain.view import View


@dataclass(frozen=True)
class OneTap(MenuItem):
    """A control that does its work as soon as it is picked."""

    pick: Callable[[Interaction], None]


@dataclass(frozen=True)
class Form(MenuItem):
    """A control that opens a form, for someone who may decide the packet."""

    draw: Callable[[View], Json]
    submit: Callable[[Interaction], Json | None]

    def pick(self, interaction: Interaction) -> None:
        result = interaction.look()
        if result.verdict is Verdict.ALLOWED and (record := result.record):
            view = self.draw(record) | {"callback_id": self.name}
            interaction.show_modal(view, ref=str(Ref.of(record)))
        else:
            after_click(interaction, result)
