"""One packet as a card with its buttons and edits, or as a line once it is decided."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from os.path import commonprefix
from typing import Any

from asklater.blocks import background, outcomes
from asklater.blocks.body import LABEL, Body, names
from asklater.blocks.frame import Act, Frame, MenuItem
from asklater.blocks.kit import (
    DIVIDER,
    Json,
    actions,
    button,
    confirm,
    height,
    markup,
    option,
    paragraph,
    plain,
    rich_text,
    section,
    size,
    small_print,
    span,
)
from asklater.blocks.outcomes import option_label
from asklater.domain.answers import Ref, needs_confirming
from asklater.domain.config import IRREVERSIBLE
from asklater.domain.diffs import Differences
from asklater.domain.packet import Packet, option_number
from asklater.domain.text import as_json, count, cut, legible, one_line, width
from asklater.domain.titles import is_opaque, root_of, title_of
from asklater.domain.view import View

# A card is cut only when it is too long, and then its longest fields give way first.
_CAPS = (1200, 800, 500, 300, 150, 60)
_DIFF_ROOM = 300
_AROUND_THE_WORDS, _FOR_A_BACKGROUND = 500, 1000  # the first for tags, deadline and buttons
_A_SCREEN = 510  # pixels: 700, less those three


def card(record: View, frame: Frame) -> list[Json]:
    if not record.waiting:
        return decided_line(record, frame)
    blocks = waiting_card(record, frame, fitted(record, frame))
    return [DIVIDER, *(flattened(blocks) if record.seq in frame.plain else blocks)]


def fitted(record: View, frame: Frame) -> Body:
    """Return the packet's body, with its longest fields cut until the card fits."""
    around = _AROUND_THE_WORDS + size(background.notes(record))
    around += _FOR_A_BACKGROUND if record.packet.background else 0
    body = Body(record)
    for cap in _CAPS:
        if size(_words(record, frame, body)) + around <= frame.room // 2:
            break
        body = Body(record, cap, body)
    return body


def _words(record: View, frame: Frame, body: Body) -> list[Json]:
    """Draw a card's text, with separate blocks to set its parts apart."""
    edits = diff(record, _DIFF_ROOM)
    asked = [body.question, *body.lead, *body.change]
    parts = (asked, body.options, [*body.reason, *body.stakes, *body.action, *edits])
    return [block for part in parts for block in rich_text(part)]


def waiting_card(record: View, frame: Frame, body: Body, *, with_read_all: bool = True) -> list[Json]:
    notes = (
        [markup("Some parameters don't fit here, so that option first opens all of them.")]
        if body.hides_params
        else []
    )
    return [
        tags(record, routine=frame.in_bulk(record) and not body.was_cut),
        *(words := _words(record, frame, body)),
        *background.brief(record, _A_SCREEN - height(words)),
        *background.notes(record),
        small_print(*names(record), *standing(record, frame), *notes),
        *buttons(record, frame, hides_params=body.hides_params, with_read_all=with_read_all),
    ]


def buttons(record: View, frame: Frame, *, hides_params: bool, with_read_all: bool) -> list[Json]:
    rest = last_row(record, frame, with_read_all=with_read_all)
    if record.choosers and frame.config.review.undo_window:
        rest["elements"].insert(0, undo_button([record]))
    return [option_row(record, frame, hides_params=hides_params), rest]


def tags(record: View, *, routine: bool = False, with_ids: bool = False) -> Json:
    """Draw the line above a card. A gated call's ids are mostly hashes, so they wait for `with_ids`."""
    flags = ["🚨 *Urgent*"] if record.question.urgent else []
    flags.append("⚠️ *Can't be undone*" if record.risk.irreversible else "Can be undone")
    flags += ["Routine"] if routine else []
    # Among the flags, where no agent can write.
    flags += ["🔑 Name verified"] if record.question.key else []
    asked, action = record.question, record.packet.action
    shows_ids = with_ids or not (asked.identity or record.in_title is not None)
    facts = [
        asked.raised_by,
        asked.task_id if shows_ids or not is_opaque(asked.task_id) else "",
        (asked.category or "").removeprefix(IRREVERSIBLE).replace("_", " "),
    ]
    words = [one_line(fact, 60) for fact in facts if fact.strip()]
    words += [f"in {one_line(folder, 500, exact=True)}"] if action and (folder := root_of(action)) else []
    known = " · ".join([*words, *([one_line(record.id, 200)] if shows_ids else [])])
    return small_print(markup(" · ".join(flags)), plain(known))


def standing(record: View, frame: Frame) -> list[Json]:
    """Where a pending packet stands: its approvals so far, and its deadline."""
    lines = []
    holder, referral = frame.names([record.review.assignee or ""]), record.review.referral
    handed = []
    if referral and not referral.by:
        lines.append(f"💬 The agent's answer to {holder}.")
    elif referral and referral.by:
        said = ", who wrote:" if referral.words else "."
        handed = [markup(f"👉 Handed to {holder} by {frame.names([referral.by])}{said}")]
        handed += [plain(f"“{referral.words}”")] if referral.words else []
    elif record.review.assignee:
        lines.append(f"👉 Handed to {holder}.")
    if record.barred_owner:
        lines.append(
            f"🙋 {frame.names([record.barred_owner])} owns this agent, so someone else must approve."
        )
    if editor := record.review.edit.by:
        lines.append(f"✏️ Edited by {frame.names([editor])}, which reset earlier approvals.")
    if record.risk.approvals > 1:
        camps = defaultdict(list)
        for voter, key in list((record.review.votes or {}).items())[:30]:
            camps[option_number(record.packet, key)].append(voter)
        votes = "; ".join(
            f"{frame.names(voters)} chose {number}{outcomes.by_command(record, voters)}"
            for number, voters in camps.items()
        )
        state = f" So far {votes}." if camps else ""
        if len(camps) > 1:
            state = f" *They disagree:* {votes}. A choice can be changed."
        lines.append(f"👥 Needs {record.risk.approvals} people to choose the same option.{state}")
    why_it_asks = record.why_it_asks.replace(f"allows {record.packet.question}.", "allows it.")
    why = [plain(one_line(why_it_asks, 300))] if why_it_asks else []
    return [*why, *handed, *(markup(line) for line in [*lines, outcomes.on_silence(record, frame)])]


def decided_line(record: View, frame: Frame) -> list[Json]:
    """Draw a decided packet as a line. A held choice reads the same, with `Undo` in place of the menu."""
    shown, is_held = record.as_chosen, record.review.held is not None
    notes = [plain(note) for note in (outcomes.remark(shown), outcomes.effect(shown)) if note]
    control = undo_button([record]) if is_held else menu(record, frame)
    return [
        section(plain(one_liner(record)), control, block_id=frame.origin.block_id(f"line-{record.seq}")),
        *rich_text(diff(shown, _DIFF_ROOM)),
        small_print(markup(outcomes.byline(record, frame)), *notes),
    ]


def one_liner(record: View) -> str:
    shown = record.as_chosen
    return f"{outcomes.icon(shown)} {outcomes.choice(shown)} — {one_line(record.packet.question, 90)}"


_MENU_SIZE, _DIALOG_SIZE = 5, 300
LAST_ROW = "more-"  # its block's name begins so


def refs_of(records: Sequence[View]) -> str:
    return " ".join(str(Ref.of(record)) for record in records)


def labels(packet: Packet) -> list[str]:
    texts = (option_label(packet, choice.key, LABEL) for choice in packet.options)
    return [text if text.startswith(f"Option {n}") else f"{n} · {text}" for n, text in enumerate(texts, 1)]


def option_row(record: View, frame: Frame, *, hides_params: bool) -> Json:
    """Draw the options' buttons. Where the view hides parameters, the action's button opens them instead."""
    packet, ref = record.packet, str(Ref.of(record))
    drawn = []
    for index, (choice, label) in enumerate(zip(packet.options, labels(packet), strict=True)):
        style = "primary" if choice.key == packet.recommended_key else None
        if hides_params and packet.action and choice.key == packet.action.option_key:
            drawn.append(button(label, f"{Act.READ}:0:action", ref, style=style))
            continue
        check = None
        if needs_confirming(record, choice.key):
            check = confirm("This can't be undone", _to_confirm(record, index), f"Choose {index + 1}")
        drawn.append(button(label, f"{Act.CHOOSE}:{index}", ref, style=style, confirm=check))
    return actions(frame.origin.block_id(record.seq), drawn)


def _to_confirm(record: View, index: int) -> str:
    """Name the question and the call as well as the option, since two cards may differ in nothing else."""
    packet, choice = record.packet, record.packet.options[index]
    about = [one_line(packet.question, 130)]
    if (action := packet.action) and action.option_key == choice.key and record.in_title is None:
        about.append(one_line(title_of(action, record.params).text, 90))
    name = f"{index + 1} · {option_label(packet, choice.key, 60)}"
    return one_line(" — ".join(filter(None, [*about, name, choice.consequence[:1000].strip()])), _DIALOG_SIZE)


def last_row(record: View, frame: Frame, *, with_read_all: bool) -> Json:
    apart = [_own_button(item, record) for item in frame.menu if item.has_button and item.offered(record)]
    elements = [*([read_button(record)] if with_read_all else []), *apart, menu(record, frame)]
    return actions(frame.origin.block_id(f"{LAST_ROW}{record.seq}"), elements)


def spare_row(record: View, frame: Frame) -> list[Json]:
    """Draw buttons for the controls that the menu has no room for, to go at the foot of a modal."""
    spare = [_own_button(item, record) for item in _in_menu(record, frame)[_MENU_SIZE:]]
    return [actions(frame.origin.block_id("spare"), spare)] if spare else []


def _own_button(item: MenuItem, record: View) -> Json:
    return button(item.label, f"{Act.CONTROL}:{item.name}", f"{Ref.of(record)}.{record.review.extensions}")


def read_button(record: View, label: str = "Read all…", page: int = 0) -> Json:
    return button(label, f"{Act.READ}:{page}", str(Ref.of(record)))


def undo_button(records: Sequence[View]) -> Json:
    return button(
        "Undo" if len(records) == 1 else f"Undo all {len(records)}", f"{Act.UNDO}:0", refs_of(records)
    )


def menu(record: View, frame: Frame) -> Json:
    items = [option(item.label, f"{Ref.of(record)}.{item.name}") for item in _in_menu(record, frame)]
    return {"type": "overflow", "action_id": f"{Act.MENU}:0", "options": items[:_MENU_SIZE]}


def _in_menu(record: View, frame: Frame) -> list[MenuItem]:
    return [item for item in frame.menu if item.offered(record) and not item.has_button]


# Unchanged text is kept only this far around a change.
_AROUND = 30
# More changes than this, or two close together, are easier to read as the whole value before and after.
_MOST_IN_LINE = 2
_MOST_ON_A_CARD, _LEAST_ROOM = 5, 80


def diff(record: View, room: int | None = None) -> list[Json]:
    """Every changed parameter. With `room`, they share about so many characters, and long values are cut."""
    if record.question.pruned:
        return []
    changes = list(record.changes.items())
    shown = changes if room is None else changes[:_MOST_ON_A_CARD]
    share = room and max(room // max(len(shown), 1), _LEAST_ROOM)
    drawn = [_change(name, values, share) for name, values in shown]
    if rest := [name for name, _ in changes[len(shown) :]]:
        names = one_line(", ".join(rest), 150, exact=True)
        more = f"…and {count(len(rest), 'more change')}, in Read all: {names}"
        drawn.append(paragraph(span(more, "italic"), kind="quote"))
    if steps := record.review.edit.invalidated_steps:
        drawn.append(
            paragraph(span("To redo: ", "bold"), span(one_line(", ".join(steps), 200)), kind="quote")
        )
    return drawn


def _change(name: str, values: tuple[Any, Any], room: int | None) -> Json:
    as_text = all(isinstance(each, str | None) for each in values)
    old, new = (
        "(not set)" if each is None else _spelled(legible(name, each, str if as_text else as_json))
        for each in values
    )
    spans = _in_line(old, new) if None not in values else _replaced(old, new)
    if not spans or (room and size(spans) > room):
        if room:
            start = max(len(commonprefix([old, new])) - _AROUND // 2, 0)  # noqa: RUF071
            old, new = (cut(("…" if start else "") + text[start:], room // 2) for text in (old, new))
        spans = [span("\nBefore: ", "italic"), span(old), span("\nAfter: ", "italic"), span(new, "bold")]
    return paragraph(span(one_line(name, 60, exact=True), "code"), span(" "), *spans, kind="quote")


def _in_line(before: str, after: str) -> list[Json]:
    """Draw a change word by word, or return nothing where old and new words would be interleaved."""
    old, new = (re.findall(r"\S+|\s+", text) for text in (before, after))
    spans, changes = [], 0
    for kind, start, end, new_start, new_end in Differences(old, new).get_opcodes():
        taken, put = "".join(old[start:end]), "".join(new[new_start:new_end])
        if kind == "equal":
            if changes and len(taken) < _AROUND and (end, new_end) != (len(old), len(new)):
                return []
            head = taken[:_AROUND].rpartition(" ")[0] if start else ""
            tail = taken[-_AROUND:].partition(" ")[2] if end < len(old) else ""
            spans.append(span(taken if len(taken) <= 2 * _AROUND else f"{head} … {tail}"))
        else:
            changes += 1
            spans += _replaced(taken, put)
    return spans if changes <= _MOST_IN_LINE else []


def _replaced(taken: str, put: str) -> list[Json]:
    if taken.startswith(" ") and taken.strip() and not put:
        return [span(" "), span(taken[1:], "strike")]  # a struck space looks like a hyphen
    return [span(taken, "strike"), span(" → " if taken and put else ""), span(put, "bold")]


def _spelled(text: str) -> str:
    """Spell out a text's white space, except a single space between two words."""
    marks = {" ": "␣", "\n": " ⏎ ", "\t": " ⇥ "}
    return re.sub(r"(?<!\S) | (?!\S)|[\n\t]", lambda match: marks[match[0]], text) or "(empty)"


WITHHELD = section(
    markup("⚠️ Slack refused to show what belongs here. Whoever runs asklater can find it in `asklater list`.")
)

_SECTION_SIZE = 3000
# Without their boxes, an agent's lines could pose as the card's own.
_MARGINS = {"rich_text_quote": "> ", "rich_text_preformatted": "│ "}


def flattened(blocks: Sequence[Json]) -> list[Json]:
    """Return blocks with the same words and buttons, and no rich text."""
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
    for part in block["elements"]:
        margin = _MARGINS.get(part["type"], "")
        for line in "".join(each["text"] for each in part["elements"]).split("\n"):
            yield from (margin + line[start : start + step] for start in range(0, len(line) or 1, step))
