"""A card's controls besides its options. A new one is a `OneTap` or a `Form` here, and a line in `MENU`."""

import json
from datetime import timedelta

from asklater.blocks.body import Body
from asklater.blocks.frame import Act
from asklater.blocks.kit import (
    Json,
    code_box,
    labelled,
    markup,
    modal,
    option,
    paragraph,
    plain,
    rich_text,
    section,
    small_print,
    span,
)
from asklater.blocks.modals import form, note_input, whole_packet
from asklater.blocks.outcomes import REASONS
from asklater.bot.clicks import Form, OneTap, after_click, after_form, beside_first_input
from asklater.bot.interaction import Interaction
from asklater.domain.answers import (
    NEEDS_INFORMATION,
    OPEN_ENDED_REASONS,
    Allow,
    Ref,
    Reject,
    WriteIn,
    takes_edit,
    takes_more_time,
    takes_write_in,
)
from asklater.domain.editing import LONGEST_INPUT, Blank, Field, Input, choice_label, fields_of
from asklater.domain.text import content_key, count, one_line, visible
from asklater.domain.view import View
from asklater.insights.wording import what_it_allows
from asklater.service.reporting.learning import flag_other_tab
from asklater.service.review.deferring import extend, hand_over
from asklater.service.review.edits import CHECKS, approve_edited
from asklater.service.views import viewed


def read(interaction: Interaction) -> None:
    result = interaction.look()
    if result.record:
        # After an edit, they start again at the page that has the parameters.
        page = interaction.argument if Ref.of(result.record) == interaction.ref else 0
        interaction.show_modal(whole_packet(result.record, interaction.frame(), page))
    else:
        after_click(interaction, result)


READ = OneTap("read", "Read all…", lambda record: not record.pending, read)


def more_time(interaction: Interaction) -> None:
    seen = next(map(int, filter(str.isdecimal, interaction.value.split(".")[3:])), None)
    context, ref, person = interaction.context, interaction.ref, interaction.person
    after_click(interaction, extend(context, ref, person, interaction.made_at, seen))


MORE_TIME = OneTap("more_time", "More time", takes_more_time, more_time, has_button=True)


# Block ids are one of these, a dot and a position.
PARAM, STEPS = "param", "steps"

_CHECKBOXES, _MOST_BLOCKS, _MOST_BYTES = 10, 100, 240_000
_WHY_FIXED = {
    Input.SECRET: "holds a secret, so it can't be edited",
    Input.TOO_LONG: f"is over the {LONGEST_INPUT:,} characters that Slack can edit, so it stays as it is",
}


def draw_edit(record: View) -> Json:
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
        return _cant_edit("This action has no parameter that can be edited here.")
    if len(view["blocks"]) > _MOST_BLOCKS or len(json.dumps(view)) > _MOST_BYTES:
        return _cant_edit("This action has more parameters or steps than fit in one of Slack's forms.")
    return view


def _open_edit(record: View) -> Json:
    if record.packet.action and record.packet.action.params_schema:
        CHECKS.warm_up()  # while the reviewer types
    return draw_edit(record)


def submit_edit(interaction: Interaction) -> Json | None:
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


EDIT = Form("edit", "Edit…", lambda record: record.waiting and takes_edit(record), _open_edit, submit_edit)


def _cant_edit(why: str) -> Json:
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


_REPEATS = (
    "Unless the agent may ask again, a repeat of this action in this task and plan is rejected for you."
)


def draw_reject(record: View) -> Json:
    again = {"description": plain("The agent may ask again")} if record.question.tool else {}
    reasons = [
        option(words, key) | (again if key in OPEN_ENDED_REASONS else {}) for key, words in REASONS.items()
    ]
    hint = _REPEATS if record.question.tool else ""
    why = labelled("reason", "Why?", {"type": "radio_buttons", "options": reasons}, hint=hint)
    instead = note_input("What should the agent do instead?", 2000, optional=True)
    return form("Reject", "Reject", record, [why, instead])


def submit_reject(interaction: Interaction) -> Json | None:
    return after_form(interaction, interaction.decide(Reject(interaction.text("reason"), interaction.note)))


REJECT = Form("reject", "Reject…", lambda record: record.waiting, draw_reject, submit_reject)


_ASKING_HINT = "Nothing runs meanwhile. The agent's answer comes straight to you, in a direct message."


def draw_ask_agent(record: View) -> Json:
    return form("Ask the agent", "Ask", record, [note_input("Your question", 2000, hint=_ASKING_HINT)])


def submit_ask_agent(interaction: Interaction) -> Json | None:
    if not interaction.note:
        return beside_first_input(interaction, "Write a question, or cancel.")
    return after_form(interaction, interaction.decide(Reject(NEEDS_INFORMATION, interaction.note)))


def _takes_a_question(record: View) -> bool:
    return record.waiting and record.question.about_seq is None


ASK_AGENT = Form("ask_agent", "Ask the agent…", _takes_a_question, draw_ask_agent, submit_ask_agent)


def draw_write_in(record: View) -> Json:
    hint = "The agent reads this. It approves no action." if record.question.tool else "The agent reads this."
    return form("Another answer", "Send", record, [note_input("Your answer", 3000, hint=hint)])


def submit_write_in(interaction: Interaction) -> Json | None:
    if not interaction.note:
        return beside_first_input(interaction, "Write an answer, or cancel.")
    return after_form(interaction, interaction.decide(WriteIn(interaction.note)))


WRITE_IN = Form(
    "write_in",
    "Other…",
    lambda record: record.waiting and takes_write_in(record),
    draw_write_in,
    submit_write_in,
)


def draw_hand_over(record: View) -> Json:
    people = {"type": "users_select", "placeholder": plain("Choose a reviewer")}
    who = labelled("person", "Who should decide?", people, hint="They are notified. You can still decide it.")
    note = note_input("Anything they should know?", 300, optional=True)
    return form("Hand over", "Hand over", record, [who, note])


def submit_hand_over(interaction: Interaction) -> Json | None:
    to = interaction.bot.people.picked(interaction.inputs["person"]["selected_user"])
    result = hand_over(
        interaction.context, interaction.ref, interaction.person, to, interaction.note, interaction.made_at
    )
    return after_form(interaction, result)


HAND_OVER = Form("hand_over", "Hand over…", lambda record: record.waiting, draw_hand_over, submit_hand_over)


def draw_allow(record: View) -> Json:
    if not record.offers:
        return modal(
            "Can't allow its like", [section(markup("No rule can cover this call. Choose an option."))]
        )
    agent = one_line(record.question.raised_by, 30)
    spans = [option("This task", "0")]
    spans += [option(f"Any task of {agent}, for {count(days, 'day')}", str(days)) for days in (1, 7, 30)]
    # A menu, since a stray second tap could move a radio button.
    choice = {"type": "static_select", "options": spans, "initial_option": spans[0]}
    call = [paragraph(span("This runs the call.")), *Body(record).action]
    rules = [paragraph(span("From now on, nobody is asked about:", "bold"))]
    rules += [code_box(what_it_allows(each)) for each in record.offers]
    # Slack keeps no other memory of which rules were read.
    scope = labelled(
        f"scope.{content_key(record.offers)}", "In", choice, hint="You can revoke each in /escalations rules."
    )
    view = form("Allow its like", "Allow", record, [*rich_text([*call, *rules]), scope])
    if len(view["blocks"]) > _MOST_BLOCKS or len(json.dumps(view)) > _MOST_BYTES:
        return modal(
            "Can't allow its like", [section(markup("This call is too long for one of Slack's forms."))]
        )
    return view


def submit_allow(interaction: Interaction) -> Json | None:
    [block_id] = interaction.inputs
    lifetime = timedelta(days=int(interaction.text(block_id))) or None
    return after_form(interaction, interaction.decide(Allow(block_id.partition(".")[2], lifetime)))


ALLOW = Form("allow", "Allow…", lambda record: bool(record.offers), draw_allow, submit_allow, has_button=True)


def note_other_tab(interaction: Interaction) -> None:
    after_click(interaction, flag_other_tab(interaction.context, interaction.ref, interaction.person))


OTHER_TAB = OneTap(
    "other_tab", "Needed another tab", lambda record: record.question.about_seq is None, note_other_tab
)


# In the order that they are shown. A menu holds five, and any more get a button in `Read all`.
MENU = (
    READ,
    EDIT,
    REJECT,
    ASK_AGENT,
    WRITE_IN,
    HAND_OVER,
    ALLOW,
    MORE_TIME,
    OTHER_TAB,
)


def use_control(interaction: Interaction) -> None:
    act, _, name = interaction.action["action_id"].partition(":")
    name = interaction.value.rpartition(".")[2] if act == Act.MENU else name
    {control.name: control for control in MENU}[name].pick(interaction)
