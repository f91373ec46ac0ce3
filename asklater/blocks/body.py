"""What a packet says, as rich text: its fields, code and evidence, whole or cut to a card's size."""

import csv
import io
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import PurePath
from typing import Any

from asklater.blocks.background import in_full, values_before
from asklater.blocks.kit import Json, code_box, paragraph, plain, span
from asklater.blocks.values import as_a_change, columns, param_lines
from asklater.domain.packet import LONGEST_TEXT, Evidence, Packet, option_number, position_in, readable
from asklater.domain.rules.calls import SHELLS
from asklater.domain.text import as_written, count, cut, legible, one_line, prose, visible, without_colours
from asklater.domain.titles import spelled_name
from asklater.domain.view import View

_LANGUAGES = {
    **{
        name: name
        for name in ("bash", "css", "diff", "go", "html", "http", "ini", "java", "javascript", "json")
    },
    **{name: name for name in ("python", "ruby", "rust", "sql", "text", "toml", "typescript", "xml", "yaml")},
    "sh": "bash",
    "shell": "bash",
    "console": "bash",
    "js": "javascript",
    "ts": "typescript",
    "py": "python",
    "rb": "ruby",
    "rs": "rust",
    "yml": "yaml",
    "patch": "diff",
    "txt": "text",
}
# The parameters whose value is code even on one line, and its language where the name tells it.
_CODE_PARAMS = {
    "command": "bash",
    "cmd": "bash",
    "sql": "sql",
    "patch": "diff",
    "diff": "diff",
} | dict.fromkeys(("script", "code", "content", "contents", "file_text"))
_PATH_PARAMS = ("path", "file_path", "file", "filename")
_PATCH = re.compile(r"^(@@ -\d.* @@|diff --git |\*\*\* Begin Patch)", re.MULTILINE)
_FENCED = re.compile(r"```(?:([\w+#.-]{1,30})[ \t]*\n(?=\s*[^\s`]))?(.*?)(?:```|\Z)", re.DOTALL)
_INLINE = re.compile(r"`([^`\n]+)`")
_MOST_FENCES = 6
_REPLACEMENT = ("old_string", "new_string")


def boxed(text: str, language: str | None) -> list[Json]:
    """Draw text as a code box. An unknown language becomes a caption, as it may be the code's first word."""
    known = _LANGUAGES.get((language or "").lower())
    caption = [paragraph(span(one_line(language, 40), "italic"))] if language and not known else []
    return [*caption, code_box(text, known)]


def is_code(name: str, value: Any) -> bool:
    return (
        isinstance(value, str)
        and bool(value.strip())
        and ("\n" in value.strip() or name.lower() in _CODE_PARAMS)
    )


def language_of(name: str, params: Mapping[str, Any]) -> str | None:
    if _PATCH.search(params[name]):
        return "diff"
    path = next((value for key in _PATH_PARAMS if isinstance(value := params.get(key), str)), "")
    return _CODE_PARAMS.get(name.lower()) or _LANGUAGES.get(PurePath(path).suffix[1:].lower())


def with_fences(lead: list[Json], text: str, *, quoted: bool = False) -> list[Json]:
    """Draw text with its fenced code in boxes, and `lead` at the start of the first paragraph.

    Unquoted prose takes one line, so it can't pose as a field.
    """
    parts = _FENCED.split(text, _MOST_FENCES)
    drawn = []
    for index in range(0, len(parts), 3):
        words = parts[index].strip() if quoted else " ".join(parts[index].split())
        spans = [*(() if index else lead), *inline_code(words)]
        drawn.append(paragraph(*spans, kind="quote" if quoted or index else "section"))
        if parts[index + 1 :]:
            drawn += boxed(parts[index + 2].strip("\n"), parts[index + 1])
    return drawn


def inline_code(text: str) -> list[Json]:
    if text.count("`") > 40:  # each span adds to the message's size
        return [span(text)]
    return [span(part, "code") if n % 2 else span(part) for n, part in enumerate(_INLINE.split(text))]


def names(record: View) -> list[Json]:
    """List the titles of a packet's evidence, as elements of small print."""
    pieces, missing = readable(record.packet.evidence)
    pieces = [each for each in pieces if not (each.kind == "diff" and _is_a_replacement(record))]
    listed = [f"{one_line(each.title, 60)} ({each.kind})" for each in pieces]
    listed += ["some that the agent sent can't be shown"] if missing else []
    return [plain(f"📎 {' · '.join(listed)}")] if listed else []


def whole(record: View) -> list[Json]:
    """Draw all of a packet's background and evidence, as paragraphs."""
    drawn = in_full(record)
    for piece in readable(record.packet.evidence)[0]:
        size = count(len(piece.text.splitlines()), "line")
        drawn.append(
            paragraph(span(f"📎 {one_line(piece.title, 200)}", "bold"), span(f" ({piece.kind}, {size})"))
        )
        drawn += _table(piece.text) if piece.kind == "table" else _text(piece)
    return drawn


def change(record: View, cap: int | None) -> list[Json]:
    """Draw a diff for the card, if it is shorter than the texts that the action writes. It is never cut."""
    if not (record.packet.evidence and record.packet.action) or record.changes or _is_a_replacement(record):
        return []
    written = sum(len(value) for name, value in record.params.items() if is_code(name, value))
    for piece in readable(record.packet.evidence)[0]:
        if piece.kind == "diff" and len(piece.text) < min(written, cap or written):
            title = paragraph(span(f"📎 {one_line(piece.title, 60)}", "italic"))
            return [title, *_text(piece)]
    return []


def _is_a_replacement(record: View) -> bool:
    return all(isinstance(record.params.get(name), str) for name in _REPLACEMENT)


def _text(piece: Evidence) -> list[Json]:
    text = without_colours(piece.text) if piece.kind == "log" else piece.text
    spell = as_written if piece.kind == "log" else visible
    return boxed(
        spell(text.replace("\r\n", "\n")).strip("\n"), "diff" if piece.kind == "diff" else piece.language
    )


def _table(text: str) -> list[Json]:
    """Draw CSV as columns if they fit a phone, and otherwise as a paragraph for each row."""
    as_sent = [code_box(prose(text))]
    try:
        read = csv.reader(io.StringIO(text.removeprefix("\ufeff"), newline=""), strict=True)
        rows = [[" ⏎ ".join(prose(cell).strip().split("\n")) for cell in row] for row in read if row]
    except csv.Error:
        return as_sent
    if len(rows) < 2 or len({len(row) for row in rows}) > 1:
        return as_sent
    if lines := columns(
        [rows[0], ["─" * max(map(len, each)) for each in zip(*rows, strict=True)], *rows[1:]]
    ):
        laid_out = "\n".join(lines)
    elif len(rows) * len("".join(rows[0])) <= LONGEST_TEXT:
        laid_out = "\n\n".join("\n".join(map("{}: {}".format, rows[0], row)) for row in rows[1:])
    else:
        return as_sent
    return [code_box(laid_out)] if len(laid_out) <= 2 * LONGEST_TEXT else as_sent


_OWN_BLOCKS_FOR_TEXTS = 6
_LONGEST_QUESTION = 300
_GLIMPSE = 120
LABEL = 24  # of an option: with its number, about what a phone shows of a button
# A long card is drawn at one cap after another, from the same texts.
_visible, _prose = lru_cache(maxsize=32)(visible), lru_cache(maxsize=32)(prose)


class Body:
    """A packet's fields, drawn within a cap. `was_cut` and `hides_params` say what the card itself lost."""

    def __init__(self, record: View, cap: int | None = None, longer: "Body | None" = None) -> None:
        self._record, self._packet, self._cap = record, record.packet, cap
        self._params: str | None = longer._params if longer else None  # costly, and the same at any cap
        self.was_cut = False
        # A follow-up's context is the agent's answer, so its card shows that.
        self._is_answer = record.review.referral is not None and record.review.referral.by is None
        self.action = self._action()
        self.hides_params = self.was_cut
        if cap and self.hides_params:
            # They must be opened before an approval anyway, so a glimpse is enough.
            self._cap = min(cap, _GLIMPSE)
            self.action, self._cap = self._action(), cap
        self.change = change(record, cap)
        self.question = paragraph(span(self._line(self._packet.question, _LONGEST_QUESTION), "bold"))
        self.lead, self.options = self._lead(), self._options()
        advice = self._packet.recommendation
        self.reason = (
            self._labelled(reason_label(self._packet), advice.reason) if self._packet.is_recommended else []
        )
        # On a card, this would hide among the rest if every card had it.
        self.stakes = self._stakes() if record.risk.irreversible else []

    def background(self) -> list[Json]:
        """What a card leaves for `Read all`."""
        packet = self._packet
        tried = self._labelled("Tried:", " • ".join(packet.already_tried)) if packet.already_tried else []
        context = [] if self._is_answer else with_fences([], self._fit(packet.context or ""), quoted=True)
        return [*context, *tried, *([] if self.stakes else self._stakes())]

    def _fit(self, text: str, at_least: int = 0, *, exact: bool = False) -> str:
        return self._cut(_visible(text) if exact else _prose(text), at_least)

    def _cut(self, whole: str, at_least: int = 0) -> str:
        shown = whole if self._cap is None else cut(whole, max(self._cap, at_least))
        self.was_cut |= shown != whole
        return shown

    def _line(self, text: str, at_least: int = 0, *, exact: bool = False) -> str:
        """Fit a text on one line, so that no field can pose as the next."""
        return " ".join(self._fit(text, at_least, exact=exact).split())

    def _labelled(self, label: str, text: str) -> list[Json]:
        return with_fences([span(f"{label} ", "italic")], self._fit(text).strip() or "(not given)")

    def _stakes(self) -> list[Json]:
        stakes = self._packet.blast_radius
        return [] if stakes is None else self._labelled("If it's wrong:", stakes)

    def _lead(self) -> list[Json]:
        """Draw the lines that say why this packet is in front of the reader now."""
        packet, referral = self._packet, self._record.review.referral
        lead = self._labelled("Why now:", packet.urgent_reason or "") if packet.urgent else []
        if step := position_in(packet.sequence):
            order = " → ".join(one_line(tool, 40, exact=True) for tool in step.tools)
            then = ". Runs only if the steps before it did." if step.number > 1 else ""
            lead += self._labelled(f"Step {step.number} of {len(step.tools)}:", order + then)
        if referral and referral.words and not referral.by:
            lead += self._labelled("Asked:", referral.words)
        if self._is_answer:
            lead += with_fences(
                [span("Answer: ", "italic")], self._fit(packet.context or "(not given)"), quoted=True
            )
        return lead

    def _options(self) -> list[Json]:
        packet = self._packet
        marks = ((packet.recommended_key, "recommended"), (packet.safe_option_key, "safe"))
        drawn = []
        for number, option in enumerate(packet.options, 1):
            tags = ", ".join(tag for key, tag in marks if key == option.key)
            consequence = self._fit(option.consequence).strip()
            if not (packet.is_recommended or consequence) and len(option.description) <= LABEL:
                continue  # its button says it all
            name = span(f"{number} · {self._line(option.description)}", "bold")
            drawn += with_fences(
                [name, span(tags and f" ({tags})", "italic"), span(consequence and " — ")], consequence
            )
        return drawn

    def _action(self) -> list[Json]:
        action = self._packet.action
        if action is None:
            return []
        record, whole = self._record, self._record.params
        params = {name: value for name, value in whole.items() if name not in (record.in_title or ())}
        drawn = []
        if record.in_title is None:
            runs = span(f"Option {option_number(self._packet, action.option_key)} runs ")
            tool = span(self._line(action.tool, exact=True), "code")
            drawn.append(paragraph(runs, tool, span(" with" if params else " with no parameters")))
        if action.tool in SHELLS and isinstance(words := params.get("description"), str):
            del params["description"]
            drawn.append(paragraph(span("Agent: ", "italic"), span(self._line(words))))
        if _is_a_replacement(record):
            before, after = (legible(name, params.pop(name)) for name in _REPLACEMENT)
            drawn.append(code_box(self._cut(as_a_change(before, after)), "diff"))
        # In a box of its own, a draft is easier to read, and its lines can't pose as parameters.
        texts = [name for name, value in params.items() if is_code(name, value)][:_OWN_BLOCKS_FOR_TEXTS]
        if self._params is None:
            earlier = values_before(record)
            params |= {name: whole[name] for name in earlier}
            self._params = param_lines({n: v for n, v in params.items() if n not in texts}, earlier)
        drawn.append(code_box(self._cut(self._params)))
        for name in texts:
            drawn.append(paragraph(span(self._line(spelled_name(name), exact=True) + ":", "code")))
            drawn.append(code_box(self._cut(legible(name, whole[name])), language_of(name, whole)))
        return drawn


def reason_label(packet: Packet) -> str:
    confidence = packet.recommendation.confidence
    how_sure = f" ({confidence} confidence)" if confidence else ""
    return f"Why {option_number(packet, packet.recommendation.option_key)}{how_sure}:"
