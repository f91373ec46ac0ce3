"""Ask the agent: send a question back, and decide when its answer comes."""

from asklater.blocks.forms import form, note_input
from asklater.blocks.kit import Json
from asklater.bot.controls.control import Form
from asklater.bot.interaction import Interaction
from asklater.bot.listeners.outcomes import after_form, beside_first_input
from asklater.domain.answers import NEEDS_INFORMATION, Reject
from asklater.domain.view import View

_HINT = "Nothing runs meanwhile. The agent's answer comes straight to you, in a direct message."


def draw(record: View) -> Json:
    return form("Ask the agent", "Ask", record, [note_input("Your question", 2000, hint=_HINT)])


def submit(interaction: Interaction) -> Json | None:
    if not interaction.note:
        return beside_first_input(interaction, "Write a question, or cancel.")
    return after_form(interaction, interaction.decide(Reject(NEEDS_INFORMATION, interaction.note)))


def is_offered(record: View) -> bool:
    return record.waiting and record.question.about_seq is None


CONTROL = Form("ask_agent", "Ask the agent…", is_offered, draw, submit)
