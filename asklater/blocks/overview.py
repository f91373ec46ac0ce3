"""A digest's first screen: what waits, how pressing it is, and the way in."""

from collections.abc import Sequence

from asklater.blocks import comparison, outcomes, warnings
from asklater.blocks.frame import ROOM, Act, Frame, Step, mentions
from asklater.blocks.kit import Json, actions, button, local_time, markup, option, plain, section, small_lines
from asklater.domain.alike import gathered
from asklater.domain.posts import Post
from asklater.domain.text import count, one_line
from asklater.domain.view import View

_LISTED, _IN_MENU, _LINE = 15, 25, 44  # a line of small print on a phone


def review_all_button(label: str = "Review all", after: int = 0) -> Json:
    return button(label, f"{Act.REVIEW}:{Step.ALL}", str(after), style="primary")


def overview(post: Post[View], frame: Frame) -> tuple[str, list[Json]]:
    """The notification's one line, and the blocks."""
    facts, waiting = post.content, post.waiting
    if waiting.total:
        title = f"{count(waiting.total, 'decision is', 'decisions are')} waiting"
        notes = [f"🚨 *{waiting.urgent:,} urgent*"] * bool(waiting.urgent)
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
    flags = ["⏸️ paused"] * bool(post.pauses) + ["📭 unfinished work"] * is_unfinished
    text = f"{' · '.join([title, *notes, *flags]).replace('*', '')} {people}".strip()
    lines = [people, " · ".join(notes[:-1]), *notes[-1:]]
    notes = [f"{number:,} {what}" for what, number in post.ended.items() if number]
    if (beyond := waiting.total - post.left) > 0:
        notes.append(f"{beyond:,} more than this digest's cards, in *Review all*")
    notes += ["catching up after an outage"] * facts["catch_up"]
    blocks = [{"type": "header", "text": plain(title, 150)}]
    if line := "\n".join(filter(None, [*lines, " · ".join(notes)])):
        blocks.append(section(markup(line)))
    # Above the way in, since whoever takes that reads no further.
    blocks += warnings.in_digest(post, frame)
    if waiting.total:
        blocks += _contents(post, frame)
    return text, blocks


def _contents(post: Post[View], frame: Frame) -> list[Json]:
    """Decided questions keep their lines, so that nothing below them moves."""
    groups = gathered(post.listed, frame.config, in_runs=True) if frame.room >= ROOM else []
    ways_in = [review_all_button()]
    if len(left := [group for group in groups if any(each.waiting for each in group)]) > 1:
        choices = [
            option(_line(group), str(next(each.seq for each in group if each.waiting)))
            for group in left[:_IN_MENU]
        ]
        menu = {
            "type": "static_select",
            "action_id": f"{Act.REVIEW}:{Step.FROM}",
            "placeholder": plain("Go to…"),
        }
        ways_in.append(menu | {"options": choices})
    lines = [_line(group) for group in groups[:_LISTED]]
    if more := post.content["cards"] - sum(map(len, groups[:_LISTED])):
        lines.append(f"…and {more:,} more")
    return [
        actions(frame.origin.block_id("overview"), ways_in),
        *([small_lines(lines)] if groups[1:] else []),
    ]


def _line(group: Sequence[View]) -> str:
    first = next((each for each in group if each.waiting), group[0])
    times = f"{len(group)} × " if group[1:] else ""
    if not first.waiting:
        # The answer leads, since a tick before the bare question would read as a yes.
        answers = {outcomes.choice(each.as_chosen) for each in group}
        said = answers.pop() if len(answers) == 1 else "Various answers"
        line = one_line(f"{times}{said} — {comparison.title(group)}", _LINE)
        return f"{outcomes.icon(first.as_chosen)} {line}"
    mark = "🚨" if first.question.urgent else "⚠️" if first.risk.irreversible else "▫️"
    return f"{mark} {one_line(times + comparison.title(group), _LINE)}"
