"""Other: an answer in the reviewer's own words."""

from asklater.blocks.forms import form, note_input
from asklater.blocks.kit import Json
from asklater.bot.controls.control import Form
from asklater.bot.interaction import Interaction
from asklater.bot.listeners.outcomes import after_form, beside_first_input
from asklater.domain.answers import WriteIn, takes_write_in
from asklater.domain.view import View


def draw(record: View) -> Json:
    hint = "The agent reads this. It approves no action." if record.question.tool else "The agent reads this."
    return form("Another answer", "Send", record, [note_input("Your answer", 3000, hint=hint)])


def submit(interaction: Interaction) -> Json | None:
    if not interaction.note:
        return beside_first_input(interaction, "Write an answer, or cancel.")
    return after_form(interaction, interaction.decide(WriteIn(interaction.note)))


CONTROL = Form("write_in", "Other…", lambda record: record.waiting and takes_write_in(record), draw, submit)
