"""Alike questions as one card: what they share once, and then how each differs."""

from collections import Counter
from collections.abc import Sequence

from asklater.blocks import outcomes
from asklater.blocks.card import card, decided_line
from asklater.blocks.comparison import Comparison, title
from asklater.blocks.controls import LAST_ROW, labels, refs_of, undo_button
from asklater.blocks.fallback import flattened
from asklater.blocks.frame import Act, Frame, Origin, Step, Surface
from asklater.blocks.kit import (
    DIVIDER,
    Json,
    actions,
    button,
    markup,
    modal,
    plain,
    rich_text,
    section,
    size,
    small_lines,
    small_print,
)
from asklater.domain.answers import needs_confirming
from asklater.domain.text import one_line
from asklater.domain.view import View


def group_card(members: Sequence[View], frame: Frame) -> list[Json]:
    """Any number of members, in any state."""
    waiting, done = [each for each in members if each.waiting], [each for each in members if not each.waiting]
    lines = _decided_together(done, frame) if done[1:] else decided_line(done[0], frame) if done else []
    if not waiting[1:]:
        return lines + (card(waiting[0], frame) if waiting else [])
    comparison = Comparison(waiting)
    whole = comparison.whole()
    is_cut = size(whole) > frame.room // 3
    words = comparison.cut_to(frame.room // 100) if is_cut else whole
    each = button("Open each", f"{Act.REVIEW}:{Step.EACH}", refs_of(waiting))
    blocks = [
        _tags(waiting),
        *rich_text(words),
        _on_silence(waiting, frame),
        actions(frame.origin.block_id(waiting[0].seq), _option_buttons(waiting, is_cut)),
        actions(frame.origin.block_id(f"{LAST_ROW}{waiting[0].seq}"), [each]),
    ]
    return [*lines, DIVIDER, *(flattened(blocks) if waiting[0].seq in frame.plain else blocks)]


def confirmation(members: Sequence[View], index: int) -> Json:
    """Every member with nothing cut, above the one button that answers them all."""
    first = members[0]
    style = "danger" if needs_confirming(first, first.packet.options[index].key) else "primary"
    choose = button(
        f"Choose {index + 1} for all {len(members)}", f"{Act.CHOOSE}:{index}", refs_of(members), style=style
    )
    blocks = [_tags(members), *rich_text(Comparison(members).whole())]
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
        style = "primary" if choice.key == packet.recommendation.option_key else None
        drawn.append(button(f"All {len(members)}: {label}", f"{act}:{index}", refs_of(members), style=style))
    return drawn


def _is_worded_apart(members: Sequence[View], key: str) -> bool:
    """Only an action's own option can be."""
    wordings = {option.description for each in members for option in each.packet.options if option.key == key}
    return members[0].packet.action is not None and len(wordings) > 1


def _on_silence(members: Sequence[View], frame: Frame) -> Json:
    """The earliest deadline of each fate."""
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
    like = f"{said} — {one_line(title(done), 90)}"
    # One line for each person, and for each other way that they ended.
    bylines = {
        (each.pending, chosen.decision.source, chosen.decision.by): outcomes.byline(each, frame)
        for each, chosen in zip(done, shown, strict=True)
        if chosen.decision
    }
    control = undo_button(held) if held else button("Open each", f"{Act.REVIEW}:{Step.EACH}", refs_of(done))
    effects = Counter(filter(None, map(outcomes.effect, done))).most_common(5)
    return [
        section(plain(like), control, block_id=frame.origin.block_id(f"line-{done[0].seq}")),
        small_print(*map(markup, list(bylines.values())[:10])),
        *([small_lines(f"{number} × {words}" for words, number in effects)] if effects else []),
    ]
