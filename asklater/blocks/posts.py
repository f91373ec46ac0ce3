"""Whole messages: a heading, then as many cards as fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from asklater.blocks import digest
from asklater.blocks.digest import follow_ups, overview, proposals, settled_report, spot_checks
from asklater.blocks.frame import Frame, alert, mention, mentions
from asklater.blocks.group import group_card
from asklater.blocks.insights import sprint_end
from asklater.blocks.kit import DIVIDER, Json, markup, section, size, small_print
from asklater.blocks.notices import backup_heading, log_head, unpaused
from asklater.domain.groups import gathered
from asklater.domain.posts import Kind, Post
from asklater.domain.text import count, one_line
from asklater.domain.view import View

MAX_BLOCKS = 50


@dataclass(frozen=True)
class Drawing:
    text: str  # markup, for notifications and screen readers
    blocks: list[Json]
    shown: Sequence[View] = ()


def fill(groups: Sequence[Sequence[View]], frame: Frame, room: int, slots: int, at_least: int = 1) -> Drawing:
    """The first cards that fit in so many characters and blocks. A group is one card."""
    blocks: list[Json] = []
    shown: list[View] = []
    for index, group in enumerate(groups):
        drawn = group_card(group, frame)
        if index and any(each.waiting for each in groups[index - 1]) and drawn[0] != DIVIDER:
            drawn = [DIVIDER, *drawn]  # or it would read as the outcome of the card above
        room -= size(drawn)
        if index >= at_least and (room < 0 or len(blocks) + len(drawn) > slots):
            break
        blocks += drawn
        shown += group
    return Drawing("", blocks, shown)


def draw_post(post: Post[View], frame: Frame, *, first_time: bool) -> Drawing:
    # A new message leaves room to spare, so that a later line on a card doesn't push another out.
    room, slots = (frame.room, MAX_BLOCKS - 6) if first_time else (frame.room * 5 // 4, MAX_BLOCKS)
    text, heading = _heading(post, frame)
    is_digest = post.kind == Kind.DIGEST
    if is_digest or post.is_page_of_digest:
        frame = replace(frame, in_bulk=digest.is_for_bulk if is_digest else digest.in_thread)
    footing = (
        [*[*settled_report(post, frame), *proposals(post, frame)], *spot_checks(post, frame), *log_head(post)]
        if is_digest
        else []
    )
    if post.moved:
        footing.insert(0, small_print(markup(f"{count(post.moved, 'question')} went to other reviewers.")))
    around, groups = heading + footing, gathered(post.cards, frame.config, in_runs=True)
    cards = fill(groups, frame, room - size(around), slots - len(around) - 3, at_least=not is_digest)
    closing = _closing(post, cards.shown, frame) if is_digest else []
    return Drawing(
        text, [*heading, *cards.blocks, *closing, *footing] or [small_print(markup(text))], cards.shown
    )


def _closing(post: Post[View], shown: Sequence[View], frame: Frame) -> list[Json]:
    """Draw what goes under a digest's own cards: the count in the thread, and the bulk button."""
    routine = []
    for records, is_covered in (
        (shown, digest.is_for_bulk),
        (post.routine_in_thread, digest.in_thread),
    ):
        # As they are drawn: a group's last waiting member has a card of its own.
        runs = gathered(records, frame.config, in_runs=True)
        groups = filter(None, ([each for each in run if each.waiting] for run in runs))
        routine += [group[0] for group in groups if not group[1:] and is_covered(group[0])]
    blocks = digest.bulk_receipt([*shown, *post.routine_in_thread], frame) or digest.bulk_button(
        routine, frame
    )
    if in_thread := post.in_thread + len(post.cards) - len(shown):
        blocks.insert(0, section(markup(f"🧵 *{count(in_thread, 'more question')} in the thread*")))
    return [DIVIDER, *blocks] if blocks else []


def _heading(post: Post[View], frame: Frame) -> tuple[str, list[Json]]:
    waiting = any(record.waiting for record in post.cards)
    match post.kind:
        case Kind.DIGEST:
            text, blocks = overview(post, frame)
            return text, [*blocks, *follow_ups(post, frame)]
        case Kind.SPRINT:
            return "A sprint has ended", sprint_end(post.content)
        case Kind.UNPAUSED:
            return unpaused(post.content)
        case Kind.URGENT if waiting:
            line = f"🚨 *This can't wait for the digest* {alert(frame.to)}".strip()
            return f"{line}\n{_quoted(post.cards[0])}", [section(markup(line))]
        case Kind.LAST_CALL if held := [
            each for each in post.cards if each.waiting and each.packet.held is True
        ]:
            line = "⏳ *An agent is holding this call open for an answer.*"
            return f"{line}\n{_quoted(held[0])}", [section(markup(line))]
        case Kind.NEXT if waiting:
            line = f"➡️ {mention(post.content['to'])}, the task that you just answered has another question."
            return f"{line}\n{_quoted(post.cards[0])}", [section(markup(line))]
        case Kind.LAST_CALL if any(each.waiting and not each.review.extensions for each in post.cards):
            line = "⏳ *Last call:* this expires before the next digest."
            return line, [section(markup(line))]
        case Kind.FLOOD if waiting:
            line = (
                "🚨 *More urgent questions.* So many have come that further ones are in this thread, quietly."
            )
            return line, [section(markup(line))]
        case Kind.HANDOVER if waiting and post.cards[0].review.assignee == post.content["to"]:
            line = (
                f"👉 {mention(post.content['to'])}, {frame.names([post.content['by']])} handed this to you."
            )
            return f"{line}\n{_quoted(post.cards[0])}", [section(markup(line))]
        case Kind.RETURN if waiting:
            line = "👋 *Welcome back.* These still wait for you."
            return line, [
                section(markup(line), digest.review_all_button(), block_id=frame.origin.block_id("title"))
            ]
        case Kind.FOLLOW_UP if waiting and "to" not in post.content:
            line = f"💬 An agent has answered a reviewer who is now away. {mentions(frame.to)}".strip()
            return f"{line}\n{_quoted(post.cards[0])}", [section(markup(line))]
        case Kind.FOLLOW_UP if waiting:
            line = f"💬 {mention(post.content['to'])}, the agent has answered your question."
            return f"{line}\n{_quoted(post.cards[0])}", [section(markup(line))]
        case Kind.BACKUP if "away_until" in post.content and (waiting or not post.cards):
            return backup_heading(post, frame)
        case Kind.BACKUP if waiting:
            backups = alert(frame.to)
            line = f"⏰ *This has waited too long, so the backup may decide* {backups}".strip()
            return line, [section(markup(line))]
    return count(len(post.cards), "question") + (" to decide" if waiting else ", settled"), []


def _quoted(record: View) -> str:
    """The question for a notification. Slack reads that as markup, and has no `verbatim` for it."""
    question = one_line(record.packet.question, 200)
    return question.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("@", "＠")
