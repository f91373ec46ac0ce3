"""Listeners for buttons and menus."""

from asklater.blocks import replies
from asklater.bot.controls import MENU
from asklater.bot.interaction import Interaction
from asklater.bot.listeners import private_views
from asklater.bot.listeners.outcomes import after_click
from asklater.domain.answers import Choose, Ref
from asklater.service.review import decisions


def choose(interaction: Interaction) -> None:
    after_click(interaction, interaction.decide(Choose(interaction.argument)))


def turn_page(interaction: Interaction) -> None:
    direction, value = interaction.action["action_id"].partition(":")[2], int(interaction.action["value"])
    interaction.redraw(lambda: private_views.turn(interaction, direction, value))


def pick_from_menu(interaction: Interaction) -> None:
    name = interaction.action["selected_option"]["value"].rpartition(".")[2]
    {control.name: control for control in MENU}[name].pick(interaction)


def accept_routine(interaction: Interaction) -> None:
    shown = [Ref.read(text) for text in interaction.action["value"].split()]
    interaction.tell(
        replies.explain_bulk(decisions.accept_routine(interaction.context, shown, interaction.person))
    )


def open_home(interaction: Interaction) -> None:
    if interaction.body["event"].get("tab") == "home":
        interaction.bot.background.run(lambda: interaction.show_home(0))
