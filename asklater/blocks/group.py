"""Alike questions as one card: what they share once, and then how each differs."""

from collections import Counter
from collections.abc import Sequence

from asklater.blocks import outcomes
from asklater.blocks.body import param_lines
from asklater.blocks.card import card, decided_line
from asklater.blocks.controls import LAST_ROW, labels, needs_confirming, refs_of, undo_button
from asklater.blocks.fallback import flattened
from asklater.blocks.frame import Act, Frame, Origin, Step, Surface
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
from asklater.domain.config import Config
from asklater.domain.masking import masked
from asklater.domain.packet import option_number
from asklater.domain.record import Record
from asklater.domain.text import canonical, cut, one_line, visible

_ALL = 100_000  # a limit that cuts nothing
_ON_A_CARD = 5  # members, where all of them don't fit


def group_card(members: Sequence[Record], frame: Frame) -> list[Json]:
    """Any number of members, in any state."""
    waiting, done = [each for each in members if each.waiting], [each for each in members if not each.waiting]
    lines = _decided_together(done, frame) if done[1:] else decided_line(done[0], frame) if done else []
    if not waiting[1:]:
        return lines + (card(waiting[0], frame) if waiting else [])
    words = _words(waiting, frame.config)
    if is_cut := size(words) > frame.room // 3:
        words = _words(waiting, frame.config, frame.room // 100, _ON_A_CARD)
    each = button("Open each", f"{Act.REVIEW}:{Step.EACH}", refs_of(waiting))
    blocks = [
        _tags(waiting),
        *rich_text(words),
        _on_silence(waiting, frame),
        actions(frame.origin.block_id(waiting[0].seq), _option_buttons(waiting, is_cut)),
        actions(frame.origin.block_id(f"{LAST_ROW}{waiting[0].seq}"), [each]),
    ]
    return [*lines, DIVIDER, *(flattened(blocks) if waiting[0].seq in frame.plain else blocks)]


def confirmation(members: Sequence[Record], index: int, config: Config) -> Json:
    """Every member with nothing cut, above the one button that answers them all."""
    first = members[0]
    style = "danger" if needs_confirming(first, first.packet.options[index].key) else "primary"
    choose = button(
        f"Choose {index + 1} for all {len(members)}", f"{Act.CHOOSE}:{index}", refs_of(members), style=style
    )
    blocks = [_tags(members), *rich_text(_words(members, config))]
    return modal(
        f"Answer all {len(members)}?", [*blocks, actions(Origin(Surface.MODAL).block_id("all"), [choose])]
    )


def _tags(members: Sequence[Record]) -> Json:
    risk = "⚠️ *Can't be undone*" if members[0].risk.irreversible else "Can be undone"
    agents = one_line(", ".join(dict.fromkeys(each.question.raised_by for each in members)), 100)
    return small_print(markup(f"*{len(members)} alike* · {risk}"), plain(agents))


def _option_buttons(members: Sequence[Record], is_cut: bool) -> list[Json]:
    packet, drawn = members[0].packet, []
    for index, (choice, label) in enumerate(zip(packet.options, labels(packet), strict=True)):
        if len({each.packet.options[index].description for each in members}) > 1 and packet.action:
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


def _on_silence(members: Sequence[Record], frame: Frame) -> Json:
    """The earliest deadline of each fate."""
    in_order = sorted(members, key=lambda each: each.deadline_if_shown(frame.now), reverse=True)
    lines = {outcomes.fate(each): outcomes.on_silence(each, frame) for each in in_order}
    return small_print(*map(markup, reversed(lines.values())))


def _texts(record: Record) -> dict[str, str]:
    """What a card would say, by label."""
    packet, advice = record.packet, record.packet.recommendation
    texts = {"": packet.question}
    for number, option in enumerate(packet.options, 1):
        texts[f"{number} ·"] = " — ".join(filter(None, [option.description, option.consequence]))
    texts[f"Why {option_number(packet, advice.option_key)} ({advice.confidence} confidence):"] = advice.reason
    return texts | ({"If it's wrong:": packet.blast_radius} if record.risk.irreversible else {})


def _words(
    members: Sequence[Record], config: Config, limit: int = _ALL, most: int | None = None
) -> list[Json]:
    first, texts = members[0], [_texts(each) for each in members]
    params = [masked(each.params, each.question.tool, config) for each in members]
    same_texts = {label for label, text in texts[0].items() if all(each[label] == text for each in texts)}
    # By the real values, so that secrets which differ aren't passed off as one.
    same_params = {
        n for n, v in first.params.items() if all(canonical(e.params[n]) == canonical(v) for e in members)
    }

    def line(label: str, text: str, kind: str = "section") -> Json:
        words = one_line(text, limit if label else 600)
        return paragraph(
            *(
                [span(f"{label} ", "bold" if label[0].isdigit() else "italic"), span(words)]
                if label
                else [span(words, "bold")]
            ),
            kind=kind,
        )

    def box(values: dict[str, object], shared: bool) -> Json:
        chosen = {name: value for name, value in values.items() if (name in same_params) == shared}
        return code_box(cut(visible(param_lines(chosen)), 2 * limit))

    drawn = (
        []
        if "" in same_texts
        else [
            line(
                "", f"{len(members)} calls of {first.question.tool}" if first.question.tool else texts[0][""]
            )
        ]
    )
    drawn += [line(label, text) for label, text in texts[0].items() if label in same_texts]
    if action := first.packet.action:
        runs = span(f"Option {option_number(first.packet, action.option_key)} runs ")
        drawn += [
            paragraph(runs, span(cut(visible(action.tool), 200), "code"), span(" for each, with")),
            box(params[0], True),
        ]
    for record, own, values in list(zip(members, texts, params, strict=True))[:most]:
        who = " · ".join(
            one_line(each, 40) for each in (record.question.raised_by, record.question.task_id, record.id)
        )
        differing = [
            f"{label} {one_line(text, limit)}".strip()
            for label, text in own.items()
            if label not in same_texts
        ]
        drawn += [
            paragraph(span(who, "italic"), *(span(f"\n{each}") for each in differing), kind="quote"),
            box(values, False),
        ]
    if most and members[most:]:
        drawn.append(
            paragraph(
                span(f"…and {len(members) - most} more. Answering them all first shows every one.", "italic")
            )
        )
    return drawn


def _decided_together(done: Sequence[Record], frame: Frame) -> list[Json]:
    shown, held = [each.as_chosen for each in done], [each for each in done if each.review.held]
    tally = Counter((outcomes.icon(each), each.option_key or outcomes.choice(each)) for each in shown)
    named = {each.option_key: outcomes.choice(each) for each in reversed(shown) if each.option_key}
    said = ", ".join(f"{icon} {number} × {named.get(key, key)}" for (icon, key), number in tally.items())
    others = len({each.packet.question for each in done}) - 1
    like = f"{said} — {one_line(done[0].packet.question, 90)}" + f" and {others} like it" * bool(others)
    bylines = {
        (each.decision.source, each.decision.by): outcomes.byline(each, frame)
        for each in done
        if each.decision
    }
    when = [*list(bylines.values())[:3], *(outcomes.undo_line(each, frame) for each in held[:1])]
    control = undo_button(held) if held else button("Open each", f"{Act.REVIEW}:{Step.EACH}", refs_of(done))
    effects = Counter(filter(None, map(outcomes.effect, done))).most_common(5)
    return [
        section(plain(like), control, block_id=frame.origin.block_id(f"line-{done[0].seq}")),
        small_print(*map(markup, when)),
        *([small_lines(f"{number} × {words}" for words, number in effects)] if effects else []),
    ]
