"""Listeners for forms. What they return tells Slack to close the form, mark its fields or replace it."""

import json
from collections import defaultdict

from asklater.blocks import forms, replies
from asklater.blocks.edit_form import PARAM, STEPS
from asklater.blocks.kit import Json, modal
from asklater.bot import private_views
from asklater.bot.visit import Visit
from asklater.domain.answers import Reject, Result, Verdict, WriteIn, as_note
from asklater.domain.text import cut
from asklater.service import deciding, desk, editing

# In Socket Mode, Slack drops an acknowledgement of 20,480 bytes or more, its envelope included.
_LONGEST_ANSWER = 20_000


def reject(visit: Visit) -> Json | None:
    answer = Reject(_text(visit.inputs[forms.REASON]), _note(visit))
    return _conclude(visit, deciding.decide(visit.context, visit.ref, visit.person, answer))


def write_in(visit: Visit) -> Json | None:
    if not (text := _note(visit)):
        return beside_first_input(visit, "Write an answer, or cancel.")
    return _conclude(visit, deciding.decide(visit.context, visit.ref, visit.person, WriteIn(text)))


def hand_over(visit: Visit) -> Json | None:
    to = visit.bot.people.picked(visit.inputs[forms.PERSON]["selected_user"])
    return _conclude(visit, desk.hand_over(visit.context, visit.ref, visit.person, to, _note(visit)))


def edit(visit: Visit) -> Json | None:
    typed: dict[int, str] = {}
    steps: list[int] = []
    for block_id, held in visit.inputs.items():
        kind, _, position = block_id.partition(".")
        if kind == PARAM:
            typed[int(position)] = _text(held)
        elif kind == STEPS:
            steps += [int(option["value"]) for option in held.get("selected_options") or []]
    return _conclude(visit, editing.approve_edited(visit.context, visit.ref, visit.person, typed, steps))


def beside_first_input(visit: Visit, message: str) -> Json:
    return {"response_action": "errors", "errors": {_input_blocks(visit)[0]["block_id"]: message}}


def _conclude(visit: Visit, result: Result) -> Json | None:
    if result.conflicts and result.record:
        return _beside_their_fields(visit, result, list(result.record.params))
    private_views.redraw(visit, result)
    if result.verdict in (Verdict.DECIDED, Verdict.HANDED_OVER):
        return None
    explanation = replies.explain(result, visit.frame()).blocks
    view = (
        modal("Counted", explanation)
        if result.took_effect
        else forms.nothing_changed(explanation, _typed(visit))
    )
    answer = {"response_action": "update", "view": visit.with_memory(view)}
    # The form itself can keep what was typed, however long it is.
    return answer if _fits(answer) else beside_first_input(visit, replies.in_a_sentence(result))


def _beside_their_fields(visit: Visit, result: Result, names: list[str]) -> Json:
    inputs = [block["block_id"] for block in _input_blocks(visit)]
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


def _input_blocks(visit: Visit) -> list[Json]:
    return [block for block in (visit.modal or {})["blocks"] if block["type"] == "input"]


def _typed(visit: Visit) -> list[str]:
    """What the person changed."""
    pairs = ((visit.inputs.get(b["block_id"], {}).get("value"), b["element"]) for b in _input_blocks(visit))
    return [text for text, element in pairs if text and text != element.get("initial_value")]


def _text(held: Json) -> str:
    text: str = (held.get("selected_option") or held).get("value") or ""
    return text


def _note(visit: Visit) -> str:
    return as_note(_text(visit.inputs.get(forms.NOTE, {})))
