"""Listeners for buttons and menus."""

from collections.abc import Callable

from asklater.blocks import forms, replies
from asklater.blocks.edit_form import edit_form
from asklater.blocks.frame import Item
from asklater.blocks.kit import Json, modal
from asklater.blocks.whole import whole_packet
from asklater.bot.interaction import Interaction
from asklater.bot.listeners import private_views
from asklater.domain.answers import Choose, Ref, Result, Verdict
from asklater.domain.config import Config
from asklater.domain.record import Record
from asklater.service.reporting import learning
from asklater.service.review import decisions

_TITLES = {Verdict.DECIDED: "Done", Verdict.COUNTED: "Counted", Verdict.FLAGGED: "Noted"}
_FORMS: dict[str, Callable[[Record, Config], Json]] = {
    Item.EDIT: edit_form,
    Item.REJECT: lambda record, _: forms.reject_form(record),
    Item.WRITE_IN: lambda record, _: forms.write_in_form(record),
    Item.HAND_OVER: lambda record, _: forms.hand_over_form(record),
}


def choose(interaction: Interaction) -> None:
    conclude(interaction, interaction.decide(Choose(interaction.argument)))


def conclude(interaction: Interaction, result: Result) -> None:
    """Show what came of a click. A posted card that changed says so itself."""
    if interaction.modal:
        explanation = replies.explain(result, interaction.frame())
        interaction.show_modal(modal(_TITLES.get(result.verdict, "Nothing changed"), explanation.blocks))
    elif not result.took_effect:
        interaction.tell(replies.explain(result, interaction.frame()))
    private_views.redraw(interaction, result)


def read(interaction: Interaction) -> None:
    result = decisions.look(interaction.context, interaction.ref, interaction.person)
    if result.record:
        interaction.show_modal(whole_packet(result.record, interaction.frame(), interaction.argument))
    else:
        conclude(interaction, result)


def turn_page(interaction: Interaction) -> None:
    direction, value = interaction.action["action_id"].partition(":")[2], int(interaction.action["value"])
    interaction.redraw(lambda: private_views.turn(interaction, direction, value))


def pick_from_menu(interaction: Interaction) -> None:
    item = interaction.action["selected_option"]["value"].rpartition(".")[2]
    if item == Item.READ:
        read(interaction)
    elif item == Item.OTHER_TAB:
        conclude(
            interaction, learning.flag_other_tab(interaction.context, interaction.ref, interaction.person)
        )
    else:
        result = decisions.look(interaction.context, interaction.ref, interaction.person)
        if result.verdict is Verdict.ALLOWED and (record := result.record):
            interaction.show_modal(_FORMS[item](record, interaction.context.config), ref=str(Ref.of(record)))
        else:
            conclude(interaction, result)


def accept_routine(interaction: Interaction) -> None:
    shown = [Ref.read(text) for text in interaction.action["value"].split()]
    interaction.tell(
        replies.explain_bulk(decisions.accept_routine(interaction.context, shown, interaction.person))
    )


def open_home(interaction: Interaction) -> None:
    if interaction.body["event"].get("tab") == "home":
        interaction.bot.background.run(lambda: interaction.show_home(0))
