"""Hand over: ask another reviewer to decide."""

from asklater.blocks.forms import form, note_input
from asklater.blocks.kit import Json, labelled, plain
from asklater.bot.controls.control import Form
from asklater.bot.interaction import Interaction
from asklater.bot.listeners.outcomes import after_form
from asklater.domain.view import View
from asklater.service.review.handover import hand_over


def draw(record: View) -> Json:
    people = {"type": "users_select", "placeholder": plain("Choose a reviewer")}
    who = labelled("person", "Who should decide?", people, hint="They are notified. You can still decide it.")
    note = note_input("Anything they should know?", 300, optional=True)
    return form("Hand over", "Hand over", record, [who, note])


def submit(interaction: Interaction) -> Json | None:
    to = interaction.bot.people.picked(interaction.inputs["person"]["selected_user"])
    result = hand_over(
        interaction.context, interaction.ref, interaction.person, to, interaction.note, interaction.made_at
    )
    return after_form(interaction, result)


CONTROL = Form("hand_over", "Hand over…", lambda record: record.waiting, draw, submit)
