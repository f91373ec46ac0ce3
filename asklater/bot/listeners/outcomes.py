"""Showing a person what came of their click or their form."""

import json
from collections import defaultdict
from collections.abc import Mapping

from asklater.blocks import forms, replies
from asklater.blocks.frame import Surface
from asklater.blocks.kit import Json, modal
from asklater.bot.interaction import Interaction
from asklater.bot.listeners import private_views
from asklater.domain.answers import Result, Verdict
from asklater.domain.text import cut
from asklater.domain.view import View
from asklater.service.views import viewed

# In Socket Mode, Slack drops an acknowledgement of 20,480 bytes or more, its envelope included.
_LONGEST_ANSWER = 20_000
_TITLES = {Verdict.COUNTED: "Counted", Verdict.FLAGGED: "Noted", Verdict.UNDONE: "Taken back"}


def after_click(interaction: Interaction, *outcomes: Result) -> None:
    """A card that changed says so itself, and `Review all` has room for any explanation."""
    results = viewed(interaction.context, outcomes)
    effects = [each.took_effect for each in results]
    if not interaction.is_in_review and (interaction.modal or not all(effects)):
        explanation = replies.explain(results, interaction.frame())
        if interaction.modal:
            title = _TITLES.get(results[0].verdict, "Done" if any(effects) else "Nothing changed")
            interaction.show_modal(modal(title, explanation.blocks))
        else:
            interaction.tell(explanation)
    private_views.redraw(interaction, *results)


def beside_first_input(interaction: Interaction, message: str) -> Json:
    return {"response_action": "errors", "errors": {_input_blocks(interaction)[0]["block_id"]: message}}


def after_form(interaction: Interaction, outcome: Result, fields: Mapping[str, str] = {}) -> Json | None:
    """Tells Slack to close the form, mark its fields or replace it. `fields` has parameters' block ids."""
    [result] = viewed(interaction.context, [outcome])
    if result.conflicts and result.record:
        return _beside_their_fields(interaction, result, fields)
    private_views.redraw(interaction, result)
    in_review = interaction.place.surface == Surface.REVIEW
    if result.took_effect and (in_review or result.verdict is not Verdict.COUNTED):
        return None
    explanation = replies.explain([result], interaction.frame()).blocks
    view = (
        modal("Counted", explanation)
        if result.took_effect
        else forms.nothing_changed(explanation, _typed(interaction))
    )
    answer = {"response_action": "update", "view": interaction.with_memory(view)}
    # The form itself can keep what was typed, however long it is.
    return answer if _fits(answer) else beside_first_input(interaction, replies.in_a_sentence(result))


def _beside_their_fields(interaction: Interaction, result: Result[View], fields: Mapping[str, str]) -> Json:
    inputs = [block["block_id"] for block in _input_blocks(interaction)]
    errors = defaultdict(list)
    for conflict in result.conflicts:
        own = None if conflict.param is None else fields.get(conflict.param)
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
