"""What only one person sees: the queue, one packet, help, and why a click changed nothing."""

from collections.abc import Sequence

from asklater.blocks import outcomes
from asklater.blocks.card import card, decided_line
from asklater.blocks.frame import Act, Direction, Frame
from asklater.blocks.grading import grade_buttons
from asklater.blocks.kit import DIVIDER, Json, actions, button, markup, plain, section, size, small_print
from asklater.blocks.posts import MAX_BLOCKS, Drawing, fill
from asklater.domain.answers import Result, Verdict
from asklater.domain.record import Record
from asklater.domain.text import count

CARDS_A_PAGE = 5

HELP = """*/escalations* shows what is waiting for you, with buttons to decide.
`/escalations show ID` shows one question, waiting or decided, and lets you grade a decision.
`/escalations digest` posts a digest now, on the routes that you review.
`/escalations stats` shows this sprint's figures, or a named sprint's.
`/escalations suggestions` proposes ways to be asked less.
`/escalations rules` lists the standing answers, and revokes them.
`/escalations away DATE` stops your notifications until that day, and `/escalations back` ends that early.
`/escalations help` shows this."""
NOT_A_REVIEWER = "Only reviewers can see and decide these. Whoever runs asklater can add you to its config."
FAILED = "asklater hit a fault, so that may not have been recorded. Please try again in a moment."

_REFUSALS = {
    Verdict.ALREADY_DECIDED: "This was already settled, so nothing changed.",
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
    Verdict.HANDED_OVER: "It is handed over.",
    Verdict.FLAGGED: "Noted: this card wasn't enough by itself. That counts against the agent, not you.",
}


def say(own_words: str) -> Drawing:
    return Drawing(own_words, [section(markup(own_words))])


def in_a_sentence(result: Result) -> str:
    return (_REFUSALS | _SUCCESSES)[result.verdict]


def explain(result: Result, frame: Frame) -> Drawing:
    said, record = say(in_a_sentence(result)), result.record
    if result.conflicts:
        return Drawing(
            said.text, [*said.blocks, small_print(*(plain(str(c)) for c in result.conflicts[:10]))]
        )
    if record is None or record.pending or result.verdict is Verdict.FLAGGED:
        return said
    text = f"{said.text} {outcomes.byline(record, frame)}"
    return Drawing(text, [*said.blocks, *decided_line(record, frame)])


def explain_bulk(results: Sequence[Result]) -> Drawing:
    taken = sum(result.took_effect for result in results)
    if all(result.verdict is Verdict.NOT_A_REVIEWER for result in results):
        return say(_REFUSALS[Verdict.NOT_A_REVIEWER])
    text = f"Accepted the recommendation on {count(taken, 'question')}."
    if left := len(results) - taken:
        text += f" {left} stayed as they were: already settled, handed over, or no longer routine."
    return say(text)


def one_packet(record: Record, frame: Frame) -> Drawing:
    grading = [] if record.pending else [grade_buttons(record, frame)]
    return Drawing("One question", [*card(record, frame), *grading], [record])


def fitting(records: Sequence[Record], frame: Frame, above: Sequence[Json] = ()) -> Drawing:
    return fill(records, frame, frame.room - size(list(above)), MAX_BLOCKS - len(above) - 3)


def queue_page(
    records: Sequence[Record], total: int, frame: Frame, above: Sequence[Json] = (), earlier: int = 0
) -> Drawing:
    """`above` is what came of the reader's last click. `earlier` cards wait on the pages before."""
    if not records:
        said = say("Nothing is waiting for you. 🎉")
        return Drawing(said.text, [*above, *said.blocks])
    cards = fitting(records, frame, above)
    end = earlier + len(cards.shown)
    title = f"*{count(total, 'decision is', 'decisions are')} waiting*"
    title += f" · showing {earlier + 1}–{end}" if len(cards.shown) < total else ""
    turns = [button("Previous", f"{Act.TURN}:{Direction.BEFORE}", str(cards.shown[0].seq))] * (earlier > 0)
    turns += [button("Next", f"{Act.TURN}:{Direction.AFTER}", str(cards.shown[-1].seq))] * (end < total)
    footer = [DIVIDER, actions(frame.origin.block_id("pages"), turns)] if turns else []
    return Drawing(title, [*above, section(markup(title)), *cards.blocks, *footer], cards.shown)
