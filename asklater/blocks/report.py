"""The part of a digest that says what was settled without a person."""

from asklater.blocks import outcomes
from asklater.blocks.frame import ROOM, Frame
from asklater.blocks.kit import Json, markup, plain, section, small_print
from asklater.domain.posts import Post, ReportLine, Topic
from asklater.domain.status import Outcome
from asklater.domain.text import count, one_line

_TOPICS: dict[str, str] = {
    Topic.NEVER_SHOWN: "timed out, never shown",
    Topic.TIMEOUT: "timed out",
    Topic.OVER_BUDGET: "over budget",
    Topic.PRECEDENT: "rejected as before",
    Topic.STANDING_ANSWER: "by a standing answer",
    Topic.NEVER_ESCALATE: "by policy",
    Topic.NOTE: "decided by the agent",
}


def report(post: Post, frame: Frame) -> list[Json]:
    counts, aborted = post.content["report"]["counts"], post.content["report"]["aborted"]
    if not counts:
        return []
    total = sum(counts.values())
    summary = f"*Settled without you since the last digest: {total:,}*\n"
    summary += " · ".join(f"{counts[topic]:,} {words}" for topic, words in _TOPICS.items() if topic in counts)
    if aborted:
        summary += f"\n🛑 *{count(aborted, 'aborted branch needs', 'aborted branches need')} follow-up*"
    lines = [_line(line) for line in post.report[: len(post.report) * frame.room // ROOM]]
    if total > len(lines):
        lines.append(f"…and {total - len(lines):,} more, in asklater list --all")
    # Each line is already on one line and within bounds; `plain` would join them.
    return [section(markup(summary)), small_print(plain("-") | {"text": "\n".join(lines)})]


def _line(line: ReportLine) -> str:
    why = _TOPICS.get(line.topic, line.topic)
    if (record := line.record) is None:
        said = {name: one_line(line.detail.get(name, ""), 80) for name in ("raised_by", "decision", "reason")}
        return f"📝 {said['decision']} — {said['reason']} ({one_line(said['raised_by'], 30)})"
    if record.outcome == Outcome.ABORT_BRANCH:
        why += f"; follow up on {one_line(record.task_id, 30)}, {one_line(record.id, 40)}"
    question = one_line(record.packet.question, 70)
    return f"{outcomes.icon(record)} {one_line(outcomes.choice(record), 40)} — {question} ({why})"
