"""Listeners for buttons and menus."""

from dataclasses import replace

from asklater.blocks import group, replies
from asklater.blocks.frame import Act, Surface
from asklater.bot.controls import MENU
from asklater.bot.interaction import Interaction
from asklater.bot.listeners import private_views, review_all
from asklater.bot.listeners.outcomes import after_click
from asklater.domain.answers import Choose, Ref, Verdict
from asklater.service.review import decisions
from asklater.service.views import viewed


def choose(interaction: Interaction) -> None:
    context, answer = interaction.context, Choose(interaction.argument)
    results = decisions.decide_all(
        context, interaction.refs, interaction.person, answer, made_at=interaction.made_at
    )
    after_click(interaction, *results)


def confirm_group(interaction: Interaction) -> None:
    results = [interaction.look(ref) for ref in interaction.refs]
    members = [each.record for each in results if each.verdict is Verdict.ALLOWED and each.record]
    # One that was edited since is no longer alike.
    if members := [each for each in members if Ref.of(each) in interaction.refs]:
        view = group.confirmation(members, interaction.argument)
        if interaction.is_in_review:
            review_all.confirm(interaction, view)
        else:
            interaction.show_modal(view)
    else:
        after_click(
            interaction,
            *(
                replace(each, verdict=Verdict.EDITED_SINCE) if each.verdict is Verdict.ALLOWED else each
                for each in results
            ),
        )


def undo(interaction: Interaction) -> None:
    results = decisions.undo(interaction.context, interaction.refs, interaction.person, interaction.made_at)
    after_click(interaction, *results)
    # A private reply holds this button, and nothing redraws that.
    if (
        interaction.body.get("container", {}).get("is_ephemeral")
        and interaction.place.surface == Surface.POST
        and all(each.took_effect for each in results)
    ):
        interaction.tell(replies.explain(viewed(interaction.context, results), interaction.frame()))


def turn_page(interaction: Interaction) -> None:
    direction, value = interaction.action["action_id"].partition(":")[2], int(interaction.action["value"])
    interaction.redraw(lambda: private_views.turn(interaction, direction, value))


def use_control(interaction: Interaction) -> None:
    act, _, name = interaction.action["action_id"].partition(":")
    name = interaction.value.rpartition(".")[2] if act == Act.MENU else name
    {control.name: control for control in MENU}[name].pick(interaction)


def accept_routine(interaction: Interaction) -> None:
    results = decisions.accept_routine(interaction.context, interaction.refs, interaction.person)
    interaction.tell(replies.explain_bulk(viewed(interaction.context, results), interaction.frame()))


def open_home(interaction: Interaction) -> None:
    if interaction.body["event"].get("tab") == "home":
        interaction.bot.background.run(lambda: interaction.show_home(0))
