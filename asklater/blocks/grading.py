"""Asking whether a past decision was right."""

from asklater.blocks.card import decided_line
from asklater.blocks.frame import ROOM, Act, Frame
from asklater.blocks.kit import DIVIDER, Json, actions, button, markup, section, small_print
from asklater.domain.answers import Ref
from asklater.domain.history import RIGHT, WRONG, can_be_graded
from asklater.domain.posts import Post
from asklater.domain.view import View


def grade_buttons(record: View, frame: Frame, message_seq: int = 0) -> Json:
    if not can_be_graded(record):
        return small_print(markup("This counts in no figure, so it takes no grade."))
    buttons = [
        button(
            f"{'✓ ' * (record.grade == grade)}{label}",
            f"{Act.GRADE}:{message_seq}:{grade}",
            str(Ref.of(record)),
        )
        for grade, label in ((RIGHT, "Right"), (WRONG, "Wrong"))
    ]
    return actions(frame.origin.block_id(f"grade-{record.seq}"), buttons)


def sampled(post: Post[View], frame: Frame) -> list[View]:
    return post.spot_checks if frame.room >= ROOM else []


def spot_checks(post: Post[View], frame: Frame) -> list[Json]:
    blocks = [
        block
        for record in sampled(post, frame)
        for block in (*decided_line(record, frame), grade_buttons(record, frame, post.seq))
    ]
    heading = "*Spot check:* were these right? They stand either way. Each menu has the details."
    return [DIVIDER, section(markup(heading)), *blocks] if blocks else []
