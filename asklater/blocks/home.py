"""App Home: the reviewer's own queue, with recent decisions below."""

from collections.abc import Sequence

from asklater.blocks.card import decided_line
from asklater.blocks.frame import Frame
from asklater.blocks.kit import DIVIDER, Json, plain
from asklater.domain.view import View


def home(queue: list[Json], recent: Sequence[View], frame: Frame) -> Json:
    lines = [block for record in recent for block in decided_line(record, frame)]
    history = [DIVIDER, _header("Recently decided"), *lines] if lines else []
    return {"type": "home", "blocks": [_header("Your queue"), *queue, *history]}


def _header(text: str) -> Json:
    return {"type": "header", "text": plain(text)}
