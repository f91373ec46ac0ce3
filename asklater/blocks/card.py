"""One packet: a card while it waits, a line once it is decided."""

from collections import defaultdict

from asklater.blocks import evidence, outcomes
from asklater.blocks.body import Body
from asklater.blocks.controls import last_row, menu, option_row, undo_button
from asklater.blocks.diff import diff
from asklater.blocks.fallback import flattened
from asklater.blocks.frame import Frame
from asklater.blocks.kit import DIVIDER, Json, markup, plain, rich_text, section, size, small_print
from asklater.domain.config import IRREVERSIBLE
from asklater.domain.packet import option_number
from asklater.domain.text import one_line
from asklater.domain.view import View

# A card is cut only when it is too long, and then its longest fields give way first.
_CAPS = (None, 1200, 800, 500, 300, 150, 60)
_DIFF_ROOM = 300
_AROUND_THE_WORDS = 500  # tags, deadline and buttons


def card(record: View, frame: Frame) -> list[Json]:
    if not record.waiting:
        return decided_line(record, frame)
    blocks = waiting_card(record, frame, fitted(record, frame))
    return [DIVIDER, *(flattened(blocks) if record.seq in frame.plain else blocks)]


def fitted(record: View, frame: Frame) -> Body:
    """With its longest fields cut until the card fits."""
    for cap in _CAPS:
        body = Body(record, cap)
        if size(_words(record, frame, body)) + _AROUND_THE_WORDS <= frame.room // 2:
            break
    return body


def _words(record: View, frame: Frame, body: Body) -> list[Json]:
    """Blocks of their own set the parts apart."""
    edits = diff(record, _DIFF_ROOM)
    asked = [body.question, *body.lead, *body.change]
    parts = (asked, body.options, [*body.reason, *body.stakes, *body.action, *edits])
    return [block for part in parts for block in rich_text(part)]


def waiting_card(record: View, frame: Frame, body: Body, *, with_read_all: bool = True) -> list[Json]:
    notes = [
        markup("Some parameters don't fit here, so that option first opens all of them.")
    ] * body.hides_params
    return [
        tags(record, routine=frame.in_bulk(record) and not body.was_cut),
        *_words(record, frame, body),
        small_print(*evidence.names(record), *standing(record, frame), *notes),
        *buttons(record, frame, hides_params=body.hides_params, with_read_all=with_read_all),
    ]


def buttons(record: View, frame: Frame, *, hides_params: bool, with_read_all: bool) -> list[Json]:
    rest = last_row(record, frame, with_read_all=with_read_all)
    if record.choosers and frame.config.review.undo_window:
        rest["elements"].insert(0, undo_button([record]))
    return [option_row(record, frame, hides_params=hides_params), rest]


def tags(record: View, *, routine: bool = False) -> Json:
    flags = ["🚨 *Urgent*"] * record.question.urgent
    flags.append("⚠️ *Can't be undone*" if record.risk.irreversible else "Can be undone")
    flags += ["Routine"] * routine
    # Among the flags, where no agent can write.
    flags += ["🔑 Name verified"] * bool(record.question.key)
    facts = [
        record.question.raised_by,
        record.question.task_id,
        (record.question.category or "").removeprefix(IRREVERSIBLE).replace("_", " "),
    ]
    known = " · ".join([*(one_line(fact, 60) for fact in facts if fact.strip()), one_line(record.id, 200)])
    return small_print(markup(" · ".join(flags)), plain(known))


def standing(record: View, frame: Frame) -> list[Json]:
    """Where a pending packet stands: its approvals so far, and its deadline."""
    lines = []
    holder, referral = frame.names([record.review.assignee or ""]), record.review.referral
    if referral and not referral.by:
        lines.append(f"💬 The agent's answer to {holder}.")
    elif record.review.assignee:
        lines.append(
            f"👉 Handed to {holder}{f' by {frame.names([referral.by])}' if referral and referral.by else ''}."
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
    return [markup(line) for line in [*lines, outcomes.on_silence(record, frame)]]


def decided_line(record: View, frame: Frame) -> list[Json]:
    """A choice that is still held reads the same, with `Undo` in place of the menu."""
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
