"""The part of a digest that says what was settled without a person."""

from asklater.blocks import outcomes
from asklater.blocks.frame import ROOM, Frame
from asklater.blocks.grading import sampled
from asklater.blocks.kit import DIVIDER, Json, markup, section, small_lines
from asklater.domain.posts import Post, ReportLine, Topic
from asklater.domain.status import Outcome
from asklater.domain.text import count, one_line
from asklater.domain.view import View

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
}


def summary(post: Post[View], frame: Frame) -> list[Json]:
    """Above the cards: only what needs follow-up."""
    aborted = post.content["report"]["aborted"]
    warning = section(
        markup(f"🛑 *{count(aborted, 'aborted branch needs', 'aborted branches need')} follow-up*")
    )
    return [
        *[warning] * bool(aborted),
        *_print([_line(line) for line in _fitting(post, frame) if line.follow_up]),
    ]


def details(post: Post[View], frame: Frame) -> list[Json]:
    """Below the cards, so that they don't push the first one off a phone's screen."""
    counts, fitting = post.content["report"]["counts"], _fitting(post, frame)
    if not counts:
        return []
    text = f"*Settled without you since the last digest: {sum(counts.values()):,}*\n"
    text += " · ".join(f"{counts[topic]:,} {words}" for topic, words in _TOPICS.items() if topic in counts)
    lines = [_line(line) for line in fitting if not line.follow_up]
    if more := sum(counts.values()) - len(fitting) - len(sampled(post, frame)):
        lines.append(f"…and {more:,} more in the audit log")
    return [DIVIDER, section(markup(text)), *_print(lines)]


def _fitting(post: Post[View], frame: Frame) -> list[ReportLine[View]]:
    return post.report[: len(post.report) * frame.room // ROOM]


def _print(lines: list[str]) -> list[Json]:
    return [small_lines(lines[n : n + _LINES_A_BLOCK]) for n in range(0, len(lines), _LINES_A_BLOCK)]


def _line(line: ReportLine[View]) -> str:
    why = _TOPICS.get(line.topic, line.topic)
    record = line.record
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
