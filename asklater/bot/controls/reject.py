"""Reject: say no, and why."""

from asklater.blocks.forms import form, note_input
from asklater.blocks.kit import Json, labelled, option, plain
from asklater.blocks.outcomes import REASONS
from asklater.bot.controls.control import Form
from asklater.bot.interaction import Interaction
from asklater.bot.listeners.outcomes import after_form
from asklater.domain.answers import OPEN_ENDED_REASONS, Reject
from asklater.domain.view import View

_REPEATS = (
    "Unless the agent may ask again, a repeat of this action in this task and plan is rejected for you."
)


def draw(record: View) -> Json:
    again = {"description": plain("The agent may ask again")} if record.question.tool else {}
    reasons = [
        option(words, key) | (again if key in OPEN_ENDED_REASONS else {}) for key, words in REASONS.items()
    ]
    hint = _REPEATS if record.question.tool else ""
    why = labelled("reason", "Why?", {"type": "radio_buttons", "options": reasons}, hint=hint)
    instead = note_input("What should the agent do instead?", 2000, optional=True)
    return form("Reject", "Reject", record, [why, instead])


def submit(interaction: Interaction) -> Json | None:
    return after_form(interaction, interaction.decide(Reject(interaction.text("reason"), interaction.note)))


CONTROL = Form("reject", "Reject…", lambda record: record.waiting, draw, submit)
