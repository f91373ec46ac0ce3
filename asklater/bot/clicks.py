"""Listeners for buttons and menus, and showing a person what came of a click or a form."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from asklater.blocks import group, replies
from asklater.blocks.frame import MenuItem, Surface
from asklater.blocks.kit import Json, modal
from asklater.blocks.modals import nothing_changed
from asklater.bot import private_views, review_all
from asklater.bot.interaction import Interaction, with_memory
from asklater.bot.private_replies import publish_home
from asklater.domain.answers import Choose, Ref, Result, Verdict, repeats
from asklater.domain.text import cut
from asklater.domain.view import View
from asklater.service.review import decisions
from asklater.service.views import viewed


@dataclass(frozen=True)
class OneTap(MenuItem):
    """A control that does its work as soon as it is picked."""

    pick: Callable[[Interaction], None]


@dataclass(frozen=True)
class Form(MenuItem):
    """A control that opens a form, for someone who may decide the packet."""

    draw: Callable[[View], Json]
    submit: Callable[[Interaction], Json | None]

    def pick(self, interaction: Interaction) -> None:
        result = interaction.look()
        if result.verdict is Verdict.ALLOWED and (record := result.record):
            view = self.draw(record) | {"callback_id": self.name}
            interaction.show_modal(view, ref=str(Ref.of(record)))
        else:
            after_click(interaction, result)


def choose(interaction: Interaction) -> None:
    context, answer = interaction.context, Choose(interaction.argument)
    results = decisions.decide_all(
        context, interaction.refs, interaction.person, answer, made_at=interaction.made_at
    )
    after_click(interaction, *results)


def confirm_group(interaction: Interaction) -> None:
    results = [interaction.look(ref) for ref in interaction.refs]
    answer = Choose(interaction.argument)
    if all(each.record and repeats(each.record, interaction.person, answer) for each in results):
        after_click(interaction, *(replace(each, verdict=Verdict.RECORDED) for each in results))
        return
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
    if (
        interaction.body.get("container", {}).get("is_ephemeral")
        and interaction.place.surface == Surface.POST
    ):
        # A private receipt held this button, and nothing else redraws that.
        said = replies.explain(viewed(interaction.context, results), interaction.frame())
        interaction.redraw(lambda: interaction.reply(said, replace=True))
    else:
        after_click(interaction, *results)


def accept_routine(interaction: Interaction) -> None:
    results = decisions.accept_routine(interaction.context, interaction.refs, interaction.person)
    if not all(each.took_effect for each in results):
        interaction.tell(replies.explain_bulk(viewed(interaction.context, results)))


def open_home(interaction: Interaction) -> None:
    if interaction.body["event"].get("tab") == "home":
        interaction.bot.background.run(lambda: publish_home(interaction.bot, interaction.person, 0))


# In Socket Mode, Slack drops an acknowledgement of 20,480 bytes or more, its envelope included.
_LONGEST_ANSWER = 20_000
_TITLES = {
    Verdict.COUNTED: "Counted",
    Verdict.ALREADY_COUNTED: "Counted",
    Verdict.FLAGGED: "Noted",
    Verdict.UNDONE: "Taken back",
}


def after_click(interaction: Interaction, *outcomes: Result) -> None:
    """Show a person what came of a click. A changed card says so itself, and so does `Review all`."""
    is_on_a_post = interaction.place.surface == Surface.POST and not interaction.modal
    # A second tap shows that its maker is in doubt, so it gets words too.
    needs_words = any(each.is_a_repeat or not each.took_effect for each in outcomes)
    if is_on_a_post and not needs_words:
        return  # making views here would slow a crowd of clicks, for nobody to see
    results = viewed(interaction.context, outcomes)
    effects = [each.took_effect for each in results]
    is_refused = not all(effects)
    if not interaction.is_in_review and (interaction.modal or is_refused or is_on_a_post):
        explanation = replies.explain(results, interaction.frame())
        if interaction.modal:
            first = next((each for each in results if each.took_effect), results[0])
            title = _TITLES.get(first.verdict, "Done" if any(effects) else "Nothing changed")
            interaction.show_modal(modal(title, explanation.blocks))
        else:
            interaction.tell(explanation)
    above: list[Json] = []
    if needs_words and not is_refused and not interaction.modal:
        above = replies.say(replies.in_a_sentence(results[0], interaction.frame())).blocks
    private_views.redraw(interaction, *results, above=above)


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
        else nothing_changed(explanation, _typed(interaction))
    )
    answer = {"response_action": "update", "view": with_memory(view, interaction.place)}
    # The form itself can keep what was typed, however long it is.
    return answer if _fits(answer) else beside_first_input(interaction, replies.in_plain_text(result))


def _beside_their_fields(interaction: Interaction, result: Result[View], fields: Mapping[str, str]) -> Json:
    inputs = [block["block_id"] for block in _input_blocks(interaction)]
    errors = defaultdict(list)
    for conflict in result.conflicts:
        own = None if conflict.param is None else fields.get(conflict.param)
        if own in inputs:
            errors[own].append(
                f"This {conflict.message.rstrip('.')}." if conflict.message[0] != "[" else conflict.message
            )
        else:
            errors[inputs[0]].append(str(conflict))
    said = {at: cut(" ".join(texts), 500) for at, texts in errors.items()}
    while not _fits(said):
        # The next submission brings the rest.
        said.popitem()
    return {"response_action": "errors", "errors": said}


def _fits(answer: object) -> bool:
    """Whether an answer is short enough as the SDK writes it, with six bytes or more for non-ASCII."""
    return len(json.dumps(answer)) <= _LONGEST_ANSWER


def _input_blocks(interaction: Interaction) -> list[Json]:
    return [block for block in (interaction.modal or {})["blocks"] if block["type"] == "input"]


def _typed(interaction: Interaction) -> list[str]:
    """Return the texts that the person changed in a form."""
    pairs = (
        (interaction.inputs.get(b["block_id"], {}).get("value"), b["element"])
        for b in _input_blocks(interaction)
    )
    return [text for text, element in pairs if text and text != element.get("initial_value")]
