"""What only one person sees: their queue and Home, one packet, help, and why a click changed nothing."""

from collections.abc import Sequence

from asklater.blocks import outcomes
from asklater.blocks.card import card, decided_line, standing, undo_button
from asklater.blocks.digest import grade_buttons, review_all_button
from asklater.blocks.frame import Act, Direction, Frame
from asklater.blocks.group import group_card
from asklater.blocks.kit import DIVIDER, Json, actions, button, markup, plain, section, size, small_print
from asklater.blocks.posts import MAX_BLOCKS, Drawing, fill
from asklater.domain.answers import Result, Verdict
from asklater.domain.text import count
from asklater.domain.view import View

CARDS_A_PAGE = 5

HELP = """*/escalations* shows what is waiting for you, with buttons to decide.
`/escalations show ID` shows one question, waiting or decided, and lets you grade a decision.
`/escalations digest` posts a digest now, on the routes that you review.
`/escalations stats` shows this sprint's figures, or a named sprint's.
`/escalations suggestions` proposes ways to be asked less.
`/escalations rules` lists the standing answers, and revokes or restores them.
`/escalations away DATE` stops your notifications until that day, and `/escalations back` ends that early.
`/escalations pause REASON` holds agents' actions, and `/escalations unpause` lets them go on.
`/escalations help` shows this."""
NOT_A_REVIEWER = "Only reviewers can see and decide these. Whoever runs asklater can add you to its config."
FAILED = "asklater hit a fault, so that may not have been recorded. Please try again in a moment."

_REFUSALS = {
    Verdict.ALREADY_DECIDED: "This was already settled, so nothing changed.",
    Verdict.ALREADY_CHOSEN: "An answer has just been chosen for this, so nothing changed.",
    Verdict.TOO_LATE_TO_UNDO: "It is too late to undo: this is settled, and the agent has been told.",
    Verdict.NOT_YOURS: "Only whoever made a choice can take it back, so nothing changed.",
    Verdict.NOTHING_TO_UNDO: "There is no choice here to take back.",
    Verdict.TOO_LATE: "The deadline had passed, so nothing changed.",
    Verdict.ALREADY_COUNTED: "Your choice is already counted. It now needs another reviewer.",
    Verdict.EDITED_SINCE: "Someone has edited this since you saw it, so nothing changed. Look at it again.",
    Verdict.CONFLICT: "That isn't allowed, so nothing changed.",
    Verdict.NOT_A_REVIEWER: "You aren't a reviewer of this question, so nothing changed.",
    Verdict.UNKNOWN: "asklater has no record of this question, so nothing changed.",
}
_SUCCESSES = {
    Verdict.DECIDED: "Your answer is on its way to the agent.",
    Verdict.COUNTED: "Your choice is counted. It now needs another reviewer.",
    Verdict.UNDONE: "Taken back. The agent heard nothing. It waits again, and won't go ahead on silence.",
    Verdict.HANDED_OVER: "It is handed over.",
    Verdict.FLAGGED: "Noted: this card wasn't enough by itself. That counts against the agent, not you.",
}


def say(own_words: str) -> Drawing:
    return Drawing(own_words, [section(markup(own_words))])


def in_a_sentence(result: Result[View]) -> str:
    if result.verdict is Verdict.DECIDED and result.record and result.record.review.held:
        return "Your answer goes to the agent in a moment, unless you undo it."
    if result.verdict is Verdict.UNDONE and result.record and not result.record.pending:
        return "Taken back. The deadline had passed, so the question has timed out."
    return result.words or (_REFUSALS | _SUCCESSES)[result.verdict]


def explain(results: Sequence[Result[View]], frame: Frame) -> Drawing:
    """What came of one click, which may have been about several packets."""
    taken = [result for result in results if result.took_effect]
    first = (taken or results)[0]
    text = in_a_sentence(first)
    if taken and (left := len(results) - len(taken)):
        text += f" {left} stayed as they were: {in_a_sentence(next(r for r in results if not r.took_effect))}"
    blocks = say(text).blocks
    if first.conflicts:
        return Drawing(text, [*blocks, small_print(*(plain(str(c)) for c in first.conflicts[:10]))])
    if first.verdict in (Verdict.COUNTED, Verdict.HANDED_OVER) and first.record:
        return Drawing(text, [*blocks, *_passed_on(first.record, first.verdict, frame)])
    done = [each.record for each in taken or results if each.record and not each.record.waiting]
    if not done or first.verdict is Verdict.FLAGGED:
        return Drawing(text, blocks)
    return Drawing(f"{text} {outcomes.byline(done[0].as_chosen, frame)}", [*blocks, *group_card(done, frame)])


def _passed_on(record: View, verdict: Verdict, frame: Frame) -> list[Json]:
    """Draw which question was passed on, since the next one may follow on the same screen."""
    can_undo = verdict is Verdict.COUNTED and frame.config.review.undo_window
    question, block_id = plain(record.packet.question, 90), frame.origin.block_id(f"passed-{record.seq}")
    people = standing(record, frame)[:-1]  # without its deadline
    return [
        section(question, undo_button([record]) if can_undo else None, block_id=block_id),
        small_print(*people),
    ]


def explain_bulk(results: Sequence[Result[View]], frame: Frame) -> Drawing:
    taken = [result.record for result in results if result.took_effect and result.record]
    if all(result.verdict is Verdict.NOT_A_REVIEWER for result in results):
        return say(_REFUSALS[Verdict.NOT_A_REVIEWER])
    text = f"Accepted the recommendation on {count(len(taken), 'question')}."
    if left := len(results) - len(taken):
        text += f" {left} stayed as they were: already settled, handed over, or no longer routine."
    undo = undo_button(taken) if taken and taken[0].review.held else None
    return Drawing(text, [section(markup(text), undo, block_id=frame.origin.block_id("accepted"))])


def one_packet(record: View, frame: Frame) -> Drawing:
    grading = [] if record.pending else [grade_buttons(record, frame)]
    return Drawing("One question", [*card(record, frame), *grading], [record])


def fitting(records: Sequence[View], frame: Frame, above: Sequence[Json] = ()) -> Drawing:
    return fill(
        [[each] for each in records], frame, frame.room - size(list(above)), MAX_BLOCKS - len(above) - 3
    )


def queue_page(
    records: Sequence[View], total: int, frame: Frame, above: Sequence[Json] = (), earlier: int = 0
) -> Drawing:
    """Draw a page of a reviewer's queue.

    `above` is what came of their last click. `earlier` cards wait on the pages before.
    """
    if not records:
        said = say("Nothing is waiting for you. 🎉")
        return Drawing(said.text, [*above, *said.blocks])
    cards = fitting(records, frame, above)
    end = earlier + len(cards.shown)
    waiting = total - sum(not each.waiting for each in records)
    title = f"*{count(waiting, 'decision is', 'decisions are')} waiting*"
    title += f"\nShowing {earlier + 1}–{end}" if len(cards.shown) < total else ""
    turns = (
        [button("Previous", f"{Act.TURN}:{Direction.BEFORE}", str(cards.shown[0].seq))] if earlier > 0 else []
    )
    turns += (
        [button("Next", f"{Act.TURN}:{Direction.AFTER}", str(cards.shown[-1].seq))] if end < total else []
    )
    footer = [DIVIDER, actions(frame.origin.block_id("pages"), turns)] if turns else []
    return Drawing(
        title,
        [
            *above,
            section(markup(title), review_all_button(), block_id=frame.origin.block_id("title")),
            *cards.blocks,
            *footer,
        ],
        cards.shown,
    )


def home(queue: list[Json], recent: Sequence[View], frame: Frame) -> Json:
    lines = [block for record in recent for block in decided_line(record, frame)]
    history = [DIVIDER, _header("Recently decided"), *lines] if lines else []
    return {"type": "home", "blocks": [_header("Your queue"), *queue, *history]}


def _header(text: str) -> Json:
    return {"type": "header", "text": plain(text)}
