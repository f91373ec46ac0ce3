"""Whole messages: a heading, then as many cards as fit."""

from collections.abc import Sequence
from dataclasses import dataclass

from asklater.blocks import absence, report
from asklater.blocks.bulk import bulk_button
from asklater.blocks.card import card
from asklater.blocks.frame import Frame, alert, mention, mentions
from asklater.blocks.grading import spot_checks
from asklater.blocks.insights import sprint_end
from asklater.blocks.kit import DIVIDER, Json, markup, plain, section, size, small_print
from asklater.domain.posts import Kind, Post
from asklater.domain.record import Record
from asklater.domain.text import count, one_line

MAX_BLOCKS = 50


@dataclass(frozen=True)
class Drawing:
    text: str  # markup, for notifications and screen readers
    blocks: list[Json]
    shown: Sequence[Record] = ()


def fill(records: Sequence[Record], frame: Frame, room: int, slots: int, at_least: int = 1) -> Drawing:
    """The first cards that fit in so many characters and blocks."""
    blocks: list[Json] = []
    for index, record in enumerate(records):
        drawn = card(record, frame)
        if index and records[index - 1].pending and not record.pending:
            drawn = [DIVIDER, *drawn]  # or it would read as the outcome of the card above
        room -= size(drawn)
        if index >= at_least and (room < 0 or len(blocks) + len(drawn) > slots):
            return Drawing("", blocks, records[:index])
        blocks += drawn
    return Drawing("", blocks, records)


def draw_post(post: Post, frame: Frame, *, first_time: bool) -> Drawing:
    # A new message leaves room to spare, so that a later line on a card doesn't push another out.
    room, slots = (frame.room, MAX_BLOCKS - 6) if first_time else (frame.room * 5 // 4, MAX_BLOCKS)
    text, heading = _heading(post, frame)
    is_digest = post.kind == Kind.DIGEST
    footing = [*report.details(post, frame), *spot_checks(post, frame)] if is_digest else []
    around = heading + footing
    cards = fill(post.cards, frame, room - size(around), slots - len(around) - 2, at_least=not is_digest)
    bulk = bulk_button([*cards.shown, *post.routine_in_thread], frame) if is_digest else []
    blocks = [*heading, *cards.blocks, *footing]
    if is_digest and (in_thread := post.in_thread + len(post.cards) - len(cards.shown)):
        blocks.append(section(markup(f"🧵 *{count(in_thread, 'more card')} in the thread*")))
    return Drawing(text, blocks + bulk or [small_print(markup(text))], cards.shown)


def _heading(post: Post, frame: Frame) -> tuple[str, list[Json]]:
    waiting = any(record.pending for record in post.cards)
    match post.kind:
        case Kind.DIGEST:
            return _digest_heading(post, frame, mentions(frame.to))
        case Kind.SPRINT:
            return "A sprint has ended", sprint_end(post.content)
        case Kind.URGENT if waiting:
            line = f"🚨 *This can't wait for the digest* {alert(frame.to)}".strip()
            return f"{line}\n{_quoted(post.cards[0])}", [section(markup(line))]
        case Kind.LAST_CALL if waiting:
            line = "⏳ *Last call:* this expires before the next digest."
            return line, [section(markup(line))]
        case Kind.FLOOD if waiting:
            line = (
                "🚨 *More urgent questions.* Ten already wait, so further ones come quietly in this thread."
            )
            return line, [section(markup(line))]
        case Kind.HANDOVER if waiting:
            line = (
                f"👉 {mention(post.content['to'])}, {frame.names([post.content['by']])} handed this to you."
            )
            note = [small_print(plain(post.content["note"], 600))] if post.content["note"].strip() else []
            return f"{line}\n{_quoted(post.cards[0])}", [section(markup(line)), *note]
        case Kind.BACKUP if "away_until" in post.content and (waiting or not post.cards):
            return absence.backup_heading(post, frame)
        case Kind.BACKUP if waiting:
            backups = alert(frame.to)
            line = f"⏰ *This has waited too long, so the backup may decide* {backups}".strip()
            return line, [section(markup(line))]
    return count(len(post.cards), "question") + (" to decide" if waiting else ", settled"), []


def _digest_heading(post: Post, frame: Frame, reviewers: str) -> tuple[str, list[Json]]:
    facts = post.content
    cards, beyond = facts["cards"], facts["waiting"] - facts["cards"]
    if not cards:
        # Nothing is asked of anyone unless a branch needs follow-up, so nobody is disturbed.
        title, notes = "Nothing is waiting for you", []
        reviewers = reviewers if facts["report"]["aborted"] else ""
    elif post.left:
        title = f"{count(facts['waiting'], 'decision is', 'decisions are')} waiting"
        flagged = ((facts["urgent"], "urgent"), (facts["irreversible"], "can't be undone"))
        notes = [f"{number} {what}" for number, what in flagged if number]
        notes += [f"*{post.left} of {cards} left*"] * (post.left < cards)
    else:
        title, notes = "All clear" if not beyond else "This digest is done", [f"{cards} of {cards} settled"]
    if beyond:
        notes.append(f"showing the first {cards}; {beyond:,} more wait in `/escalations`")
    notes += ["catching up after an outage"] * facts["catch_up"]
    blocks = [{"type": "header", "text": plain(title, 150)}]
    if line := " · ".join(filter(None, [reviewers, *notes])):
        blocks.append(section(markup(line)))
    if agents := ", ".join(f"{one_line(name, 60)} ({number:,})" for name, number in facts["flooding"]):
        blocks.append(section(plain(f"🚨 The urgent lane overflowed, with questions from {agents}.")))
    return f"{title} {reviewers}".strip(), [*blocks, *report.summary(post, frame)]


def _quoted(record: Record) -> str:
    """The question for a notification. Slack reads that as markup, and has no `verbatim` for it."""
    question = one_line(record.packet.question, 200)
    return question.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("@", "＠")
