"""What takes the place of blocks that Slack refuses."""

from collections.abc import Iterator, Sequence

from asklater.blocks.controls import LAST_ROW
from asklater.blocks.kit import DIVIDER, Json, markup, section
from asklater.domain.answers import Ref
from asklater.domain.text import width

WITHHELD = section(
    markup("⚠️ Slack refused to show what belongs here. Whoever runs asklater can find it in `asklater list`.")
)

_SECTION_SIZE = 3000
# Without their boxes, an agent's lines could pose as the card's own.
_MARGINS = {"rich_text_quote": "> ", "rich_text_preformatted": "│ "}


def flattened(blocks: Sequence[Json]) -> list[Json]:
    """The same words and buttons, with no rich text."""
    return [new for old in blocks for new in (_sections(old) if old["type"] == "rich_text" else [old])]


def card_around(blocks: Sequence[Json], index: int) -> tuple[slice, list[int]]:
    """The waiting card that holds a block, with its packets' numbers. Outside a card, just that block."""
    for end in range(index, len(blocks)):
        if blocks[end] == DIVIDER:
            break
        if f".{LAST_ROW}" in blocks[end].get("block_id", ""):
            last = blocks[end]["elements"][-1]
            refs = last.get("options", [last])[0]["value"].split()
            start = max((n + 1 for n in range(index) if blocks[n] == DIVIDER), default=0)
            return slice(start, end + 1), [Ref.read(each).seq for each in refs]
    return slice(index, index + 1), []


def _sections(block: Json) -> list[Json]:
    texts = [""]
    for line in _lines(block):
        if width(texts[-1] + line) >= _SECTION_SIZE:
            texts.append("")
        texts[-1] += f"{line}\n"
    kept = (text.strip("\n") for text in texts if text.strip())
    return [section({"type": "plain_text", "text": text, "emoji": False}, expand=True) for text in kept]


def _lines(block: Json) -> Iterator[str]:
    step = _SECTION_SIZE // 2 - 5  # a character may count twice
    for paragraph in block["elements"]:
        margin = _MARGINS.get(paragraph["type"], "")
        for line in "".join(span["text"] for span in paragraph["elements"]).split("\n"):
            yield from (margin + line[start : start + step] for start in range(0, len(line) or 1, step))
