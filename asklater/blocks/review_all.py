"""`Review all`: one whole card at a time, and then what the reviewer decided."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from asklater.blocks.body import whole
from asklater.blocks.card import fitted, one_liner, spare_row, undo_button, waiting_card
from asklater.blocks.digest import review_all_button
from asklater.blocks.frame import Act, Frame, Move, Origin, Surface
from asklater.blocks.group import for_the_rest, group_card, who_got_what
from asklater.blocks.kit import (
    DIVIDER,
    Json,
    actions,
    button,
    markup,
    modal,
    paragraph,
    plain,
    rich_text,
    section,
    small_print,
    span,
    weight,
)
from asklater.blocks.outcomes import still_needs
from asklater.domain.text import count, one_line
from asklater.domain.view import View

CALLBACK = "review_all"
_HANDED = "👉 Handed over"
# Half of this is the card's, and Slack's 250 kB would hold that even in the widest characters.
_ROOM = 24_000
_MOST_BYTES, _MOST_BLOCKS = 220_000, 85


def one_card(
    members: Sequence[View],
    at: int,
    total: int,
    above: Sequence[Json],
    frame: Frame,
    alike: Sequence[View] = (),
) -> Json:
    """Draw one card of `Review all`. The background goes below the buttons, to keep them on screen.

    `alike` is the card with the rest of its group.
    """
    frame, first, below = replace(frame, room=_ROOM), members[0], []
    if not any(each.waiting for each in members):
        blocks = who_got_what(members, frame)
    elif members[1:]:
        blocks = group_card(members, frame)
    else:
        body = fitted(first, frame)
        below = [
            DIVIDER,
            *rich_text([*body.background(), *whole(first)]),
            *spare_row(first, frame),
        ]
        blocks = [
            DIVIDER,
            *waiting_card(first, frame, body, with_read_all=body.was_cut or bool(first.changes)),
        ]
        if weight(blocks + below) > _MOST_BYTES or len(blocks + below) > _MOST_BLOCKS:
            blocks, below = [DIVIDER, *waiting_card(first, frame, fitted(first, frame))], []
    ways = [
        *_back(at),
        button(
            "Skip" if any(each.waiting for each in members) else "Next", f"{Act.REVIEW}:{Move.SKIP}", str(at)
        ),
    ]
    blocks += for_the_rest(alike, frame) if alike else []
    # In a row of their own, which outlasts a card that Slack refuses.
    blocks.append(actions(frame.origin.block_id("steps"), ways))
    # The first block of a modal needs no line above it.
    blocks = [*above, *blocks] if above or blocks[0] != DIVIDER else blocks[1:]
    return _view(f"{at + 1} of {total}", blocks + below)


def in_place(confirmation: Json, at: int) -> Json:
    """Put a group's confirmation in the card's place, so that nothing needs closing afterwards."""
    back = actions(
        Origin(Surface.REVIEW).block_id("steps"),
        [button("Go back", f"{Act.REVIEW}:{Move.BACK}", str(at + 1))],
    )
    return confirmation | {"callback_id": CALLBACK, "blocks": [*confirmation["blocks"], back]}


def the_end(
    passed: Sequence[View], person: str, steps: int, then: int | None, above: Sequence[Json], frame: Frame
) -> Json:
    """Draw the summary at the end of a round.

    If other questions wait, `then` is the number of the packet before them, or 0.
    """
    parts = [(each, _own_part(each, person)) for each in passed]
    lines = Counter(line for _, line in parts if line)
    handed = sum(number for line, number in lines.items() if line.startswith(_HANDED))
    left = sum(each.waiting and not line for each, line in parts)
    title = (
        f"*You answered {count(lines.total() - handed, 'question')}"
        + (f" and handed over {handed}" if handed else "")
        + ".*"
    )
    title += f" {count(left, 'that you skipped is', 'that you skipped are')} still waiting." if left else ""
    is_all = then is None and not left
    title += (
        " Nothing else is waiting for you. 🎉"
        if is_all
        else (" More are waiting." if then is not None else "")
    )
    ways = _back(steps)
    if not is_all:
        ways.append(review_all_button("Review the rest", then or 0))
    if own := [each for each in passed if each.review.held and person in each.choosers][-50:]:
        ways += [undo_button(own) | {"text": plain(f"Undo the last {len(own)}")}] if own[1:] else []
    blocks = [*above, *([DIVIDER] if above else []), section(markup(title))]
    blocks += [actions(frame.origin.block_id("steps"), ways)] if ways else []
    if lines.total() > handed and frame.config.review.sitting_length:
        blocks.append(
            small_print(markup("If these tasks ask again soon, that comes here, and by direct message."))
        )
    listed = (
        paragraph(span(line + (f" (×{number})" if number > 1 else ""))) for line, number in lines.items()
    )
    return _view("Done" if is_all else "End of this round", [*blocks, *rich_text(listed)])


def _own_part(record: View, person: str) -> str | None:
    decision, referral = record.as_chosen.decision, record.review.referral
    if decision:
        return one_liner(record) if person in decision.by else None
    question = one_line(record.packet.question, 90)
    if person in record.choosers:
        return f"👥 Counted, and it {still_needs(record)} — {question}"
    return f"{_HANDED} — {question}" if referral and referral.by == person else None


def _back(at: int) -> list[Json]:
    return [button("Back", f"{Act.REVIEW}:{Move.BACK}", str(at))] if at else []


def _view(title: str, blocks: list[Json]) -> Json:
    return modal(title, blocks, callback_id=CALLBACK)
