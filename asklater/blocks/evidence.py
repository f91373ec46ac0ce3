"""What an agent attached: named on its card, and whole in `Read all`."""

import csv
import io

from asklater.blocks.code import boxed, is_code
from asklater.blocks.kit import Json, code_box, paragraph, plain, span
from asklater.domain.evidence import LONGEST_TEXT, Evidence, readable
from asklater.domain.text import as_written, count, one_line, prose, visible, without_colours
from asklater.domain.view import View

_PHONE_COLUMNS = 36  # of a fixed-width font


def names(record: View) -> list[Json]:
    """As elements of small print."""
    pieces, missing = readable(record.packet.evidence)
    listed = [f"{one_line(each.title, 60)} ({each.kind})" for each in pieces]
    listed += ["some that the agent sent can't be shown"] * bool(missing)
    return [plain(f"📎 {' · '.join(listed)}")] if listed else []


def whole(record: View) -> list[Json]:
    """As paragraphs."""
    drawn = []
    for piece in readable(record.packet.evidence)[0]:
        size = count(len(piece.text.splitlines()), "line")
        drawn.append(
            paragraph(span(f"📎 {one_line(piece.title, 200)}", "bold"), span(f" ({piece.kind}, {size})"))
        )
        drawn += _table(piece.text) if piece.kind == "table" else _text(piece)
    return drawn


def change(record: View, cap: int | None) -> list[Json]:
    """For the card: a diff that is quicker to read than the texts that the action writes. Never cut."""
    if not (record.packet.evidence and record.packet.action) or record.changes:
        return []
    written = sum(len(value) for name, value in record.params.items() if is_code(name, value))
    for piece in readable(record.packet.evidence)[0]:
        if piece.kind == "diff" and len(piece.text) < min(written, cap or written):
            title = paragraph(span(f"📎 {one_line(piece.title, 60)}", "italic"))
            return [title, *_text(piece)]
    return []


def _text(piece: Evidence) -> list[Json]:
    text = without_colours(piece.text) if piece.kind == "log" else piece.text
    spell = as_written if piece.kind == "log" else visible
    return boxed(
        spell(text.replace("\r\n", "\n")).strip("\n"), "diff" if piece.kind == "diff" else piece.language
    )


def _table(text: str) -> list[Json]:
    """Columns if they fit a phone, and otherwise a paragraph for each row."""
    as_sent = [code_box(prose(text))]
    try:
        read = csv.reader(io.StringIO(text.removeprefix("\ufeff"), newline=""), strict=True)
        rows = [[" ⏎ ".join(prose(cell).strip().split("\n")) for cell in row] for row in read if row]
    except csv.Error:
        return as_sent
    if len(rows) < 2 or len({len(row) for row in rows}) > 1:
        return as_sent
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    if sum(widths) + 2 * (len(widths) - 1) <= _PHONE_COLUMNS:
        rows.insert(1, ["─" * width for width in widths])
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        laid_out = "\n".join(lines)
    elif len(rows) * len("".join(rows[0])) <= LONGEST_TEXT:
        laid_out = "\n\n".join("\n".join(map("{}: {}".format, rows[0], row)) for row in rows[1:])
    else:
        return as_sent
    return [code_box(laid_out)] if len(laid_out) <= 2 * LONGEST_TEXT else as_sent
