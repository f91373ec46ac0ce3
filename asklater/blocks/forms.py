"""The forms behind a card's menu, and what takes a form's place when it came too late."""

from collections.abc import Sequence

from asklater.blocks.frame import Item
from asklater.blocks.kit import (
    Json,
    labelled,
    markup,
    modal,
    option,
    paragraph,
    plain,
    rich_text,
    section,
    span,
)
from asklater.blocks.outcomes import REASONS
from asklater.domain.answers import OPEN_ENDED_REASONS
from asklater.domain.record import Record
from asklater.domain.text import visible, width

# The block ids of inputs.
NOTE, REASON, PERSON = "note", "reason", "person"

_MOST_KEPT_TEXT = 18_000
_REPEATS = (
    "Unless the agent may ask again, a repeat of this action in this task and plan is rejected for you."
)


def form(item: Item, title: str, submit: str, record: Record, blocks: list[Json]) -> Json:
    question = section(plain(record.packet.question, 2000))
    return modal(title, [question, *blocks], callback_id=item, submit=plain(submit), close=plain("Cancel"))


def reject_form(record: Record) -> Json:
    again = {"description": plain("The agent may ask again")} if record.question.tool else {}
    reasons = [
        option(words, key) | (again if key in OPEN_ENDED_REASONS else {}) for key, words in REASONS.items()
    ]
    hint = _REPEATS if record.question.tool else ""
    blocks = [
        labelled(REASON, "Why?", {"type": "radio_buttons", "options": reasons}, hint=hint),
        labelled(NOTE, "What should the agent do instead?", _text_box(2000), optional=True),
    ]
    return form(Item.REJECT, "Reject", "Reject", record, blocks)


def write_in_form(record: Record) -> Json:
    hint = "The agent reads this. It approves no action." if record.question.tool else "The agent reads this."
    blocks = [labelled(NOTE, "Your answer", _text_box(3000), hint=hint)]
    return form(Item.WRITE_IN, "Another answer", "Send", record, blocks)


def hand_over_form(record: Record) -> Json:
    people = {"type": "users_select", "placeholder": plain("Choose a reviewer")}
    blocks = [
        labelled(PERSON, "Who should decide?", people, hint="They are notified. You can still decide it."),
        labelled(NOTE, "Anything they should know?", _text_box(300), optional=True),
    ]
    return form(Item.HAND_OVER, "Hand over", "Hand over", record, blocks)


def nothing_changed(explanation: list[Json], typed: Sequence[str]) -> Json:
    """What the person typed stays on screen, to be copied."""
    kept = rich_text(paragraph(span(text), kind="preformatted") for text in _within_a_view(typed))
    heading = [section(markup("*What you wrote*"))] if kept else []
    # No menu, since what it opens would replace this view.
    said = [{key: part for key, part in block.items() if key != "accessory"} for block in explanation]
    return modal("Nothing changed", [*said, *heading, *kept])


def _within_a_view(typed: Sequence[str]) -> list[str]:
    room = _MOST_KEPT_TEXT
    kept: list[str] = []
    for text in map(visible, typed):
        if (room := room - width(text)) < 0:
            return [*kept, "(Slack has no room here for the rest.)"]
        kept.append(text)
    return kept


def _text_box(longest: int) -> Json:
    return {"type": "plain_text_input", "multiline": True, "max_length": longest}
