"""Edit: approve an action with changes. Like any view that approves, it shows every parameter."""

import json

from asklater.blocks.forms import form
from asklater.blocks.kit import (
    Json,
    code_box,
    labelled,
    markup,
    modal,
    option,
    paragraph,
    rich_text,
    section,
    small_print,
    span,
)
from asklater.bot.controls.control import Form
from asklater.bot.interaction import Interaction
from asklater.bot.listeners.outcomes import after_form
from asklater.domain.answers import takes_edit
from asklater.domain.editing import LONGEST_INPUT, Blank, Field, Input, choice_label, fields_of
from asklater.domain.text import one_line, visible
from asklater.domain.view import View
from asklater.service.review.edits import approve_edited
from asklater.service.review.schema_checks import CHECKS
from asklater.service.views import viewed

# Block ids are one of these, a dot and a position.
PARAM, STEPS = "param", "steps"

_CHECKBOXES, _MOST_BLOCKS, _MOST_BYTES = 10, 100, 240_000
_WHY_FIXED = {
    Input.SECRET: "holds a secret, so it can't be edited",
    Input.TOO_LONG: f"is over the {LONGEST_INPUT:,} characters that Slack can edit, so it stays as it is",
}


def draw(record: View) -> Json:
    fields = fields_of(record)
    warning = span(" This can't be undone." if record.risk.irreversible else "", "bold")
    tool = span(one_line(record.question.tool or "", 200, exact=True) or "(blank)", "code")
    blocks = rich_text([paragraph(span("Approving runs "), tool, span(" with these values."), warning)])
    if record.risk.approvals > 1:
        blocks.append(
            small_print(
                markup(f"👥 It needs {record.risk.approvals} people. An edit resets earlier approvals.")
            )
        )
    for position, field in enumerate(fields):
        blocks += [_input(position, field)] if field.editable else _fixed(field)
    view = form("Edit and approve", "Approve", record, blocks + _steps(record))
    if not any(field.editable for field in fields):
        return _refusal("This action has no parameter that can be edited here.")
    if len(view["blocks"]) > _MOST_BLOCKS or len(json.dumps(view)) > _MOST_BYTES:
        return _refusal("This action has more parameters or steps than fit in one of Slack's forms.")
    return view


def _open(record: View) -> Json:
    if record.packet.action and record.packet.action.params_schema:
        CHECKS.warm_up()  # while the reviewer types
    return draw(record)


def submit(interaction: Interaction) -> Json | None:
    typed: dict[int, str] = {}
    steps: list[int] = []
    for block_id, held in interaction.inputs.items():
        kind, _, position = block_id.partition(".")
        if kind == PARAM:
            typed[int(position)] = interaction.text(block_id)
        elif kind == STEPS:
            steps += [int(each["value"]) for each in held.get("selected_options") or []]
    context, ref, person = interaction.context, interaction.ref, interaction.person
    [result] = viewed(
        context, [approve_edited(context, ref, person, typed, steps, made_at=interaction.made_at)]
    )
    fields = fields_of(result.record) if result.record and result.conflicts else []
    return after_form(interaction, result, {field.name: f"{PARAM}.{n}" for n, field in enumerate(fields)})


CONTROL = Form("edit", "Edit…", lambda record: record.waiting and takes_edit(record), _open, submit)


def _refusal(why: str) -> Json:
    return modal("Can't edit this", [section(markup(f"{why} Choose *Reject…* and say what to change."))])


def _input(position: int, field: Field) -> Json:
    element: Json = {"initial_value": field.text} if field.text else {}
    match field.kind:
        case Input.CHOICE:
            labels = [visible(choice_label(value)) for value in field.choices]
            options = [option(label, str(n)) for n, label in enumerate(labels)]
            element = {"type": "static_select", "options": options}
            element |= {"initial_option": options[int(field.text)]} if field.text else {}
        case Input.NUMBER | Input.WHOLE_NUMBER:
            element |= {"type": "number_input", "is_decimal_allowed": field.kind == Input.NUMBER}
        case _:
            element |= {"type": "plain_text_input", "multiline": field.kind != Input.LINE}
    syntax = 'JSON, with text in "double quotes"' if field.kind == Input.JSON else ""
    hint = " · ".join(filter(None, [syntax, one_line(field.description, 200)]))
    optional = field.blank != Blank.REFUSED
    return labelled(f"{PARAM}.{position}", visible(field.name), element, hint=hint, optional=optional)


def _fixed(field: Field) -> list[Json]:
    name = paragraph(span(one_line(field.name, 200, exact=True), "bold"), span(f" {_WHY_FIXED[field.kind]}:"))
    return rich_text([name, code_box(visible(field.text))])


def _steps(record: View) -> list[Json]:
    names, marked = record.packet.dependent_steps or [], record.review.edit.invalidated_steps
    options = [option(name, str(position)) for position, name in enumerate(names)]
    blocks = []
    for start in range(0, len(options), _CHECKBOXES):
        element: Json = {"type": "checkboxes", "options": options[start : start + _CHECKBOXES]}
        if ticked := [each for each in element["options"] if names[int(each["value"])] in marked]:
            element["initial_options"] = ticked
        blocks.append(
            labelled(f"{STEPS}.{start}", "Steps that the agent should redo", element, optional=True)
        )
    return blocks
