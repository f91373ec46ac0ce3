"""One packet: a card while it waits, a line once it is decided."""

from collections import defaultdict

from asklater.blocks import outcomes
from asklater.blocks.body import Body
from asklater.blocks.controls import controls, menu
from asklater.blocks.diff import diff
from asklater.blocks.fallback import flattened
from asklater.blocks.frame import Frame
from asklater.blocks.kit import DIVIDER, Json, markup, plain, rich_text, section, size, small_print
from asklater.domain.answers import is_routine
from asklater.domain.packet import option_number
from asklater.domain.record import Record
from asklater.domain.text import one_line

# A card is cut only when it is too long, and then its longest fields give way first.
_CAPS = (None, 1200, 800, 500, 300, 150, 60)
_DIFF_ROOM = 300


def card(record: Record, frame: Frame) -> list[Json]:
    if not record.pending:
        return decided_line(record, frame)
    for cap in _CAPS:
        blocks = _pending(record, frame, Body(record, frame.config, cap))
        if size(blocks) <= frame.room // 2:
            break
    return flattened(blocks) if record.seq in frame.plain else blocks


def _pending(record: Record, frame: Frame, body: Body) -> list[Json]:
    notes = [markup("Some parameters don't fit here, so that option first opens all of them.")]
    return [
        DIVIDER,
        *rich_text([body.question]),
        tags(record, routine=is_routine(record) and not body.hides_params),
        *rich_text([*body.situation, *body.options, *body.action, *diff(record, frame.config, _DIFF_ROOM)]),
        *rich_text(body.grounds),
        small_print(*standing(record, frame), *(notes if body.hides_params else [])),
        controls(record, frame, was_cut=body.was_cut or bool(record.changes), hides_params=body.hides_params),
    ]


def tags(record: Record, *, routine: bool = False) -> Json:
    flags = ["🚨 *Urgent*"] * record.question.urgent
    flags.append("⚠️ *Can't be undone*" if record.risk.irreversible else "Can be undone")
    flags += ["Routine"] * routine
    facts = [
        record.question.raised_by,
        record.question.task_id,
        (record.question.category or "").replace("_", " "),
    ]
    known = " · ".join([*(one_line(fact, 60) for fact in facts if fact.strip()), one_line(record.id, 200)])
    return small_print(markup(" · ".join(flags)), plain(known))


def standing(record: Record, frame: Frame) -> list[Json]:
    """Where a pending packet stands: its approvals so far, and its deadline."""
    lines = []
    if record.review.assignee:
        lines.append(f"👉 Handed to {frame.names([record.review.assignee])}.")
    if editor := record.review.edit.by:
        lines.append(f"✏️ Edited by {frame.names([editor])}, which reset earlier approvals.")
    if record.risk.approvals > 1:
        camps = defaultdict(list)
        for voter, key in list((record.review.votes or {}).items())[:30]:
            camps[option_number(record.packet, key)].append(voter)
        votes = "; ".join(f"{frame.names(voters)} chose {number}" for number, voters in camps.items())
        state = f" So far {votes}." if camps else ""
        if len(camps) > 1:
            state = f" *They disagree:* {votes}. A choice can be changed."
        lines.append(f"👥 Needs {record.risk.approvals} people to choose the same option.{state}")
    return [markup(line) for line in [*lines, outcomes.on_silence(record, frame)]]


def decided_line(record: Record, frame: Frame) -> list[Json]:
    line = f"{outcomes.icon(record)} {outcomes.choice(record)} — {one_line(record.packet.question, 90)}"
    notes = [plain(note) for note in (outcomes.remark(record), outcomes.effect(record)) if note]
    return [
        section(plain(line), menu(record, frame), block_id=frame.origin.block_id(f"line-{record.seq}")),
        *rich_text(diff(record, frame.config, _DIFF_ROOM)),
        small_print(markup(outcomes.byline(record, frame)), *notes),
    ]
