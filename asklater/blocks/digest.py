"""A digest's own parts: its overview, its report, spot checks, and accepting routine cards."""

from collections.abc import Sequence

from asklater.blocks import outcomes
from asklater.blocks.card import decided_line, fitted, undo_button
from asklater.blocks.frame import ROOM, Act, Frame, Move, mentions
from asklater.blocks.group import group_title
from asklater.blocks.kit import (
    DIVIDER,
    Json,
    actions,
    button,
    confirm,
    local_time,
    markup,
    option,
    plain,
    section,
    small_lines,
    small_print,
)
from asklater.blocks.notices import digest_warnings
from asklater.blocks.outcomes import option_label
from asklater.domain.answers import Ref, is_routine
from asklater.domain.groups import gathered
from asklater.domain.history import RIGHT, WRONG, can_be_graded
from asklater.domain.posts import Post, ReportLine, Topic
from asklater.domain.status import Outcome
from asklater.domain.text import count, one_line
from asklater.domain.view import View

_LISTED, _IN_MENU, _LINE = 15, 25, 44  # a line of small print on a phone


def review_all_button(label: str = "Review all", after: int = 0) -> Json:
    return button(label, f"{Act.REVIEW}:{Move.ALL}", str(after), style="primary")


def overview(post: Post[View], frame: Frame) -> tuple[str, list[Json]]:
    """Return a digest's overview: the notification's one line, and the blocks."""
    facts, waiting = post.content, post.waiting
    if waiting.total:
        title = f"{count(waiting.total, 'decision is', 'decisions are')} waiting"
        notes = [f"🚨 *{waiting.urgent:,} urgent*"] if waiting.urgent else []
        notes.append(
            f"⚠️ *{waiting.irreversible:,} can't be undone*" if waiting.irreversible else "all can be undone"
        )
        deadlines = [each.deadline_if_shown(frame.now) for each in post.listed if each.waiting]
        notes.append(
            f"⏳ first deadline {local_time(min(filter(None, [*deadlines, waiting.first_deadline])))}"
        )
    else:
        title, notes = (
            "Nothing is left in this digest" if facts["cards"] else "Nothing is waiting for you",
            [],
        )
    # With nothing asked of anyone and no branch to follow up, nobody is disturbed.
    is_unfinished = "unfinished" in facts
    people = mentions(frame.to) if facts["cards"] or facts["report"]["aborted"] or is_unfinished else ""
    flags = (["⏸️ paused"] if post.pauses else []) + (["📭 unfinished work"] if is_unfinished else [])
    text = f"{' · '.join([title, *notes, *flags]).replace('*', '')} {people}".strip()
    lines = [people, " · ".join(notes[:-1]), *notes[-1:]]
    notes = [f"{number:,} {what}" for what, number in post.ended.items() if number]
    if (beyond := waiting.total - post.left) > 0:
        notes.append(f"{beyond:,} more than this digest's cards, in *Review all*")
    notes += ["catching up after an outage"] if facts["catch_up"] else []
    blocks = [{"type": "header", "text": plain(title, 150)}]
    if line := "\n".join(filter(None, [*lines, " · ".join(notes)])):
        blocks.append(section(markup(line)))
    # Above the way in, since whoever takes that reads no further.
    blocks += digest_warnings(post, frame)
    if waiting.total:
        blocks += _contents(post, frame)
    return text, blocks


def _contents(post: Post[View], frame: Frame) -> list[Json]:
    """Draw a digest's list of questions. Decided ones keep their lines, so that nothing below them moves."""
    groups = gathered(post.listed, frame.config, in_runs=True) if frame.room >= ROOM else []
    ways_in = [review_all_button()]
    if len(left := [group for group in groups if any(each.waiting for each in group)]) > 1:
        choices = [
            option(list_line(group), str(next(each.seq for each in group if each.waiting)))
            for group in left[:_IN_MENU]
        ]
        menu = {
            "type": "static_select",
            "action_id": f"{Act.REVIEW}:{Move.FROM}",
            "placeholder": plain("Go to…"),
        }
        ways_in.append(menu | {"options": choices})
    lines = [list_line(group) for group in groups[:_LISTED]]
    if more := post.content["cards"] - sum(map(len, groups[:_LISTED])):
        lines.append(f"…and {more:,} more")
    return [
        actions(frame.origin.block_id("overview"), ways_in),
        *([small_lines(lines)] if groups[1:] else []),
    ]


def list_line(group: Sequence[View], room: int = _LINE) -> str:
    first = next((each for each in group if each.waiting), group[0])
    times = f"{len(group)} × " if group[1:] else ""
    if not first.waiting:
        # The answer leads, since a tick before the bare question would read as a yes.
        answers = {outcomes.choice(each.as_chosen) for each in group}
        said = answers.pop() if len(answers) == 1 else "Various answers"
        line = one_line(f"{times}{said} — {group_title(group)}", room)
        return f"{outcomes.icon(first.as_chosen)} {line}"
    mark = "🚨" if first.question.urgent else "⚠️" if first.risk.irreversible else "▫️"
    return f"{mark} {one_line(times + group_title(group), room)}"


_LINES_A_BLOCK = 6
_TOPICS: dict[str, str] = {
    Topic.DEAD_LETTER: "couldn't be resumed",
    Topic.INTERRUPTED: "interrupted while running",
    Topic.UNREADABLE: "held back, as it couldn't be read",
    Topic.LOST_CLICK: "held back, as a click was lost",
    Topic.RESTORED: "held back, as the database may have been restored",
    Topic.OUTAGE: "held back by an outage",
    Topic.DELETED: "held back, as the card was deleted",
    Topic.UNDONE: "timed out after an undo",
    Topic.PAUSED: "held back by a pause",
    Topic.REVOKED: "held back, as its key was revoked",
    Topic.NEVER_SHOWN: "timed out, never shown",
    Topic.TIMEOUT: "timed out",
    Topic.OVER_BUDGET: "over budget",
    Topic.OVER_QUOTA: "over quota",
    Topic.PRECEDENT: "rejected as before",
    Topic.STANDING_ANSWER: "by a standing answer",
    Topic.NEVER_ESCALATE: "by policy",
    Topic.NOTE: "decided by the agent",
    Topic.DENIED: "denied by a rule",
    Topic.ALLOWED_BY_REVIEWER: "allowed by a reviewer's rule",
    Topic.ALLOWED: "allowed by a rule",
}


def follow_ups(post: Post[View], frame: Frame) -> list[Json]:
    """Draw the part of the report that goes above the cards: only what needs follow-up."""
    aborted = post.content["report"]["aborted"]
    warning = section(
        markup(f"🛑 *{count(aborted, 'aborted branch needs', 'aborted branches need')} follow-up*")
    )
    return [
        *([warning] if aborted else []),
        *_print([_report_line(line) for line in _fitting(post, frame) if line.follow_up]),
    ]


def settled_report(post: Post[View], frame: Frame) -> list[Json]:
    """Draw the rest of the report, below the cards so as not to push the first off a phone's screen."""
    counts, fitting = post.content["report"]["counts"], _fitting(post, frame)
    if not counts:
        return []
    text = f"*Settled without you since the last digest: {sum(counts.values()):,}*\n"
    text += " · ".join(f"{counts[topic]:,} {words}" for topic, words in _TOPICS.items() if topic in counts)
    lines = [_report_line(line) for line in fitting if not line.follow_up]
    if more := sum(counts.values()) - len(fitting) - len(sampled(post, frame)):
        lines.append(f"…and {more:,} more in the audit log")
    return [DIVIDER, section(markup(text)), *_print(lines)]


def proposals(post: Post[View], frame: Frame) -> list[Json]:
    """Draw the rules that past approvals support."""
    lines = [
        f"💡 {one_line(each, 400)}" for each in post.content.get("proposed_rules", []) if frame.room >= ROOM
    ]
    return (
        [small_lines([*lines, "/escalations suggestions has each as a line for the config."])]
        if lines
        else []
    )


def _fitting(post: Post[View], frame: Frame) -> list[ReportLine[View]]:
    return post.report[: len(post.report) * frame.room // ROOM]


def _print(lines: list[str]) -> list[Json]:
    return [small_lines(lines[n : n + _LINES_A_BLOCK]) for n in range(0, len(lines), _LINES_A_BLOCK)]


def _report_line(line: ReportLine[View]) -> str:
    why = _TOPICS.get(line.topic, line.topic)
    record = line.record
    if line.topic in (Topic.DEAD_LETTER, Topic.NOTE) and not line.detail:
        return f"🗑️ Erased ({why})"
    if line.topic == Topic.DEAD_LETTER:
        packet_id, error = one_line(line.detail["id"], 200), one_line(line.detail["reason"], 150)
        return f"📭 The agent couldn't resume after {packet_id}: {error} (retry with asklater redeliver)"
    if record and line.topic == Topic.INTERRUPTED:
        state = outcomes.effect(record) or "Waiting to run again"
        tool = one_line(record.question.tool or "", 40, exact=True)
        return f"⚡ {tool} was interrupted ({one_line(record.id, 200)}). {state}"
    if record is None:
        said = {name: one_line(line.detail.get(name, ""), 80) for name in ("raised_by", "decision", "reason")}
        return f"📝 {said['decision']} — {said['reason']} ({one_line(said['raised_by'], 30)})"
    if record.outcome == Outcome.ABORT_BRANCH:
        why += f"; follow up on {one_line(record.question.task_id, 60)}, {one_line(record.id, 200)}"
    question = one_line(record.packet.question, 70)
    return f"{outcomes.icon(record)} {one_line(outcomes.choice(record), 40)} — {question} ({why})"


# The button names each card, so it can't cover one that was posted after it was drawn.
_LONGEST_VALUE = 2000
# As many choices as fit in a dialog's 300 characters.
_NAMED, _LABEL = 4, 32


def is_for_bulk(record: View) -> bool:
    return is_routine(record) and not (record.packet.evidence or record.packet.background)


def in_thread(record: View) -> bool:
    """Whether the bulk button covers a card in the thread.

    An action's parameters may never have been on screen there, so it covers no action.
    """
    return is_for_bulk(record) and record.packet.action is None


def bulk_button(routine: Sequence[View], frame: Frame) -> list[Json]:
    refs: list[str] = []
    choices = []
    for record in routine:
        if not fitted(record, frame).was_cut:
            if len(" ".join([*refs, str(Ref.of(record))])) > _LONGEST_VALUE:
                break
            refs.append(str(Ref.of(record)))
            choices.append(f"“{option_label(record.packet, record.question.recommended_key, _LABEL)}”")
    if len(refs) < 2:
        return []
    rest = f" and {len(choices) - _NAMED} more" if len(choices) > _NAMED else ""
    what = (
        f"This takes the recommendation on {len(refs)} cards marked Routine, here or in the thread: "
        f"{', '.join(choices[:_NAMED])}{rest}. Each can be undone, and its agent is confident."
    )
    check = confirm("Accept them together?", what, f"Accept {len(refs)}", style="primary")
    accept = button(f"Accept {len(refs)} routine ones", f"{Act.BULK}:0", " ".join(refs), confirm=check)
    return [actions(frame.origin.block_id("bulk"), [accept])]


def bulk_receipt(records: Sequence[View], frame: Frame) -> list[Json]:
    """Draw what takes the bulk button's place for as long as it can be undone."""
    held = [each for each in records if each.review.held and each.review.held.decision.bulk]
    if not held:
        return []
    said = f"✅ *Accepted {count(len(held), 'routine one')}.* {outcomes.byline(held[0], frame)}"
    return [section(markup(said), undo_button(held), block_id=frame.origin.block_id("accepted"))]


def is_bulk_button(block: Json) -> bool:
    return str(block.get("block_id")).endswith(".bulk")


def grade_buttons(record: View, frame: Frame, message_seq: int = 0) -> Json:
    if not can_be_graded(record):
        return small_print(markup("This counts in no figure, so it takes no grade."))
    buttons = [
        button(
            f"{'✓ ' if record.grade == grade else ''}{label}",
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
