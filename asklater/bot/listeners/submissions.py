"""Listeners for forms. What they return tells Slack to close the form, mark its fields or replace it."""

import json
from collections import defaultdict

from asklater.blocks import forms, replies
from asklater.blocks.edit_form import PARAM, STEPS
from asklater.blocks.kit import Json, modal
from asklater.bot.interaction import Interaction
from asklater.bot.listeners import private_views
from asklater.domain.answers import Reject, Result, Verdict, WriteIn, as_note
from asklater.domain.text import cut
from asklater.service.review import edits, handover

# In Socket Mode, Slack drops an acknowledgement of 20,480 bytes or more, its envelope included.
_LONGEST_ANSWER = 20_000


def reject(interaction: Interaction) -> Json | None:
    answer = Reject(_text(interaction.inputs[forms.REASON]), _note(interaction))
    return _conclude(interaction, interaction.decide(answer))


def write_in(interaction: Interaction) -> Json | None:
    if not (text := _note(interaction)):
        return beside_first_input(interaction, "Write an answer, or cancel.")
    return _conclude(interaction, interaction.decide(WriteIn(text)))


def hand_over(interaction: Interaction) -> Json | None:
    to = interaction.bot.people.picked(interaction.inputs[forms.PERSON]["selected_user"])
    return _conclude(
        interaction,
        handover.hand_over(interaction.context, interaction.ref, interaction.person, to, _note(interaction)),
    )


def edit(interaction: Interaction) -> Json | None:
    typed: dict[int, str] = {}
    steps: list[int] = []
    for block_id, held in interaction.inputs.items():
        kind, _, position = block_id.partition(".")
        if kind == PARAM:
            typed[int(position)] = _text(held)
        elif kind == STEPS:
            steps += [int(option["value"]) for option in held.get("selected_options") or []]
    return _conclude(
        interaction,
        edits.approve_edited(
            interaction.context,
            interaction.ref,
            interaction.person,
            typed,
            steps,
            made_at=interaction.made_at,
        ),
    )


def beside_first_input(interaction: Interaction, message: str) -> Json:
    return {"response_action": "errors", "errors": {_input_blocks(interaction)[0]["block_id"]: message}}


def _conclude(interaction: Interaction, result: Result) -> Json | None:
    if result.conflicts and result.record:
        return _beside_their_fields(interaction, result, list(result.record.params))
    private_views.redraw(interaction, result)
    if result.verdict in (Verdict.DECIDED, Verdict.HANDED_OVER):
        return None
    explanation = replies.explain(result, interaction.frame()).blocks
    view = (
        modal("Counted", explanation)
        if result.took_effect
        else forms.nothing_changed(explanation, _typed(interaction))
    )
    answer = {"response_action": "update", "view": interaction.with_memory(view)}
    # The form itself can keep what was typed, however long it is.
    return answer if _fits(answer) else beside_first_input(interaction, replies.in_a_sentence(result))


def _beside_their_fields(interaction: Interaction, result: Result, names: list[str]) -> Json:
    inputs = [block["block_id"] for block in _input_blocks(interaction)]
    errors = defaultdict(list)
    for conflict in result.conflicts:
        own = f"{PARAM}.{names.index(conflict.param)}" if conflict.param in names else None
        if own in inputs:
            errors[own].append(
                f"This {conflict.message}." if conflict.message[0] != "[" else conflict.message
            )
        else:
            errors[inputs[0]].append(str(conflict))
    said = {at: cut(" ".join(texts), 500) for at, texts in errors.items()}
    while not _fits(said):
        # The next submission brings the rest.
        said.popitem()
    return {"response_action": "errors", "errors": said}


def _fits(answer: object) -> bool:
    """As the SDK writes it, with six bytes or more for a character outside ASCII."""
    return len(json.dumps(answer)) <= _LONGEST_ANSWER


def _input_blocks(interaction: Interaction) -> list[Json]:
    return [block for block in (interaction.modal or {})["blocks"] if block["type"] == "input"]


def _typed(interaction: Interaction) -> list[str]:
    """What the person changed."""
    pairs = (
        (interaction.inputs.get(b["block_id"], {}).get("value"), b["element"])
        for b in _input_blocks(interaction)
    )
    return [text for text, element in pairs if text and text != element.get("initial_value")]


def _text(held: Json) -> str:
    text: str = (held.get("selected_option") or held).get("value") or ""
    return text


def _note(interaction: Interaction) -> str:
    return as_note(_text(interaction.inputs.get(forms.NOTE, {})))
