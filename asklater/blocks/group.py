"""Alike packets as one card: what they share once, and then how each differs."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from asklater.blocks import outcomes
from asklater.blocks.background import notes
from asklater.blocks.body import reason_label
from asklater.blocks.card import LAST_ROW, card, decided_line, flattened, labels, refs_of, undo_button
from asklater.blocks.frame import Act, Frame, Move, Origin, Surface
from asklater.blocks.kit import (
    DIVIDER,
    Json,
    actions,
    button,
    code_box,
    markup,
    modal,
    paragraph,
    plain,
    rich_text,
    section,
    size,
    small_lines,
    small_print,
    span,
)
from asklater.blocks.values import param_lines
from asklater.domain.answers import needs_confirming
from asklater.domain.packet import option_number
from asklater.domain.text import canonical, cut, one_line
from asklater.domain.view import View

_QUESTION, _CONTEXT = "", "Context:"
_UNCUT = 100_000
_IN_DETAIL = 5  # members of a cut group; the rest get a line each


class Comparison:
    def __init__(self, members: Sequence[View]) -> None:
        self._members, self._texts = members, [_texts(each) for each in members]
        self._same_texts = _alike_in(self._texts)
        self._same_params = _alike_in([each.fingerprints for each in members])
        # One member's secret may be in a value that another shows.
        self._params = [each.params for each in members]
        for mask in (each.mask for each in members if each.secret_params):
            self._params = [mask.call(params) for params in self._params]

    def whole(self) -> list[Json]:
        return self._shared(_UNCUT) + [
            part for n in range(len(self._members)) for part in self._own(n, _UNCUT)
        ]

    def cut_to(self, limit: int) -> list[Json]:
        drawn = self._shared(limit)
        for n in range(len(self._members)):
            brief = one_line(self.in_brief(n), limit + 20)
            drawn += self._own(n, limit) if n < _IN_DETAIL else [paragraph(span(brief), kind="quote")]
        return drawn

    def in_brief(self, n: int) -> str:
        own = [text for label, text in self._texts[n].items() if label not in self._same_texts]
        return " ".join([_who(self._members[n]), self._lines(n, shared=False), *own])

    def _shared(self, limit: int) -> list[Json]:
        packet, texts = self._members[0].packet, self._texts[0]
        drawn = [paragraph(span(one_line(group_title(self._members), 600), "bold"))]
        for label in (each for each in texts if each in self._same_texts - {_QUESTION} and texts[each]):
            name = span(f"{label} ", "bold" if label[0].isdigit() else "italic")
            drawn.append(paragraph(name, span(one_line(texts[label], limit))))
        if action := packet.action:
            runs = span(f"Option {option_number(packet, action.option_key)} runs ")
            drawn.append(
                paragraph(runs, span(one_line(action.tool, 200, exact=True), "code"), span(" for each, with"))
            )
            drawn.append(code_box(cut(self._lines(0, shared=True), 2 * limit)))
        return drawn

    def _own(self, n: int, limit: int) -> list[Json]:
        own = ((label, text) for label, text in self._texts[n].items() if label not in self._same_texts)
        spans = (
            span("\n" + f"{label} {one_line(text, limit) or '(nothing)'}".strip()) for label, text in own
        )
        heading = paragraph(span(_who(self._members[n]), "italic"), *spans, kind="quote")
        return [heading, code_box(cut(self._lines(n, shared=False), 2 * limit))]

    def _lines(self, n: int, *, shared: bool) -> str:
        params = self._params[n]
        return param_lines({name: params[name] for name in params if (name in self._same_params) == shared})


def group_title(members: Sequence[View]) -> str:
    """Return a title that is true of every member of a group."""
    first = members[0]
    is_shared = len({each.packet.question for each in members}) == 1 or not first.packet.action
    return first.packet.question if is_shared else f"Calls of {first.question.tool}"


def _texts(record: View) -> dict[str, str]:
    packet = record.packet
    texts = {_QUESTION: packet.question, _CONTEXT: packet.context or ""}
    for number, option in enumerate(packet.options, 1):
        name = option.description + (" (recommended)" if option.key == packet.recommended_key else "")
        name += " (safe)" if option.key == packet.safe_option_key else ""
        texts[f"{number} ·"] = " — ".join(filter(None, [name, option.consequence]))
    if packet.is_recommended:
        texts[reason_label(packet)] = packet.recommendation.reason
    return texts | {"Tried:": " • ".join(packet.already_tried), "If it's wrong:": packet.blast_radius or ""}


def _alike_in(rows: Sequence[dict[str, Any]]) -> set[str]:
    return {name for name in rows[0] if len({canonical(row[name]) for row in rows}) == 1}


def _who(record: View) -> str:
    return " · ".join(
        one_line(each, 40) for each in (record.question.raised_by, record.question.task_id, record.id)
    )


def group_card(members: Sequence[View], frame: Frame) -> list[Json]:
    """Draw a group's card, for any number of members in any state."""
    waiting, done = [each for each in members if each.waiting], [each for each in members if not each.waiting]
    lines = _decided_together(done, frame) if done[1:] else decided_line(done[0], frame) if done else []
    if not waiting[1:]:
        return lines + (card(waiting[0], frame) if waiting else [])
    comparison = Comparison(waiting)
    whole = comparison.whole()
    is_cut = size(whole) > frame.room // 3
    words = comparison.cut_to(frame.room // 100) if is_cut else whole
    each = button("Open each", f"{Act.REVIEW}:{Move.EACH}", refs_of(waiting))
    blocks = [
        _tags(waiting),
        *rich_text(words),
        *notes(waiting[0]),
        _on_silence(waiting, frame),
        actions(frame.origin.block_id(waiting[0].seq), _option_buttons(waiting, is_cut)),
        actions(frame.origin.block_id(f"{LAST_ROW}{waiting[0].seq}"), [each]),
    ]
    return [*lines, DIVIDER, *(flattened(blocks) if waiting[0].seq in frame.plain else blocks)]


def for_the_rest(members: Sequence[View], frame: Frame) -> list[Json]:
    """Draw buttons for a group of which one member is on screen. Each first shows them all."""
    buttons = [
        each | {"action_id": f"{Act.CONFIRM}:{n}"} for n, each in enumerate(_option_buttons(members, True))
    ]
    return [actions(frame.origin.block_id("rest"), buttons)]


def who_got_what(done: Sequence[View], frame: Frame) -> list[Json]:
    """Draw each decided member's line, under what tells it from the others."""
    comparison = Comparison(done)
    return [
        block
        for n, record in enumerate(done)
        for block in (small_print(plain(comparison.in_brief(n), 300)), *decided_line(record, frame))
    ]


def confirmation(members: Sequence[View], index: int) -> Json:
    """Draw a modal with every member uncut, above the one button that answers them all."""
    first = members[0]
    style = "danger" if needs_confirming(first, first.packet.options[index].key) else "primary"
    choose = button(
        f"Choose {index + 1} for all {len(members)}", f"{Act.CHOOSE}:{index}", refs_of(members), style=style
    )
    blocks = [_tags(members), *rich_text(Comparison(members).whole()), *notes(first)]
    return modal(
        f"Answer all {len(members)}?",
        [*blocks, actions(Origin(Surface.MODAL).block_id(f"{LAST_ROW}all"), [choose])],
    )


def _tags(members: Sequence[View]) -> Json:
    risk = "⚠️ *Can't be undone*" if members[0].risk.irreversible else "Can be undone"
    agents = one_line(", ".join(dict.fromkeys(each.question.raised_by for each in members)), 100)
    return small_print(markup(f"*{len(members)} alike* · {risk}"), plain(agents))


def _option_buttons(members: Sequence[View], is_cut: bool) -> list[Json]:
    packet, drawn = members[0].packet, []
    for index, (choice, label) in enumerate(zip(packet.options, labels(packet), strict=True)):
        if _is_worded_apart(members, choice.key):
            label = f"{index + 1} · Run"
        is_safe = choice.key == packet.safe_option_key
        act = (
            Act.CONFIRM
            if needs_confirming(members[0], choice.key) or (is_cut and not is_safe)
            else Act.CHOOSE
        )
        style = "primary" if choice.key == packet.recommended_key else None
        drawn.append(button(f"All {len(members)}: {label}", f"{act}:{index}", refs_of(members), style=style))
    return drawn


def _is_worded_apart(members: Sequence[View], key: str) -> bool:
    """Whether the members word this option differently, as only an action's own option can be."""
    wordings = {option.description for each in members for option in each.packet.options if option.key == key}
    return members[0].packet.action is not None and len(wordings) > 1


def _on_silence(members: Sequence[View], frame: Frame) -> Json:
    """Draw what happens if nobody answers, with the earliest deadline for each outcome."""
    in_order = sorted(members, key=lambda each: each.deadline_if_shown(frame.now), reverse=True)
    lines = {outcomes.fate(each): outcomes.on_silence(each, frame) for each in in_order}
    return small_print(*map(markup, reversed(lines.values())))


def _decided_together(done: Sequence[View], frame: Frame) -> list[Json]:
    shown, held = [each.as_chosen for each in done], [each for each in done if each.review.held]
    choices = (
        "Run" if each.option_key and _is_worded_apart(done, each.option_key) else outcomes.choice(each)
        for each in shown
    )
    tally = Counter(zip(map(outcomes.icon, shown), choices, strict=True))
    said = ", ".join(f"{icon} {number} × {choice}" for (icon, choice), number in tally.items())
    like = f"{said} — {one_line(group_title(done), 90)}"
    # One line for each person, and for each other way that they ended.
    bylines = {
        (each.pending, chosen.decision.source, chosen.decision.by): outcomes.byline(each, frame)
        for each, chosen in zip(done, shown, strict=True)
        if chosen.decision
    }
    control = undo_button(held) if held else button("Open each", f"{Act.REVIEW}:{Move.EACH}", refs_of(done))
    effects = Counter(filter(None, map(outcomes.effect, done))).most_common(5)
    return [
        section(plain(like), control, block_id=frame.origin.block_id(f"line-{done[0].seq}")),
        small_print(*map(markup, list(bylines.values())[:10])),
        *([small_lines(f"{number} × {words}" for words, number in effects)] if effects else []),
    ]
