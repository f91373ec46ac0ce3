"""What only one person sees: one packet, help, and what came of a click."""

from collections import defaultdict
from collections.abc import Sequence

from asklater.blocks import outcomes
from asklater.blocks.card import card, standing, undo_button
from asklater.blocks.digest import grade_buttons, list_line
from asklater.blocks.frame import Frame
from asklater.blocks.group import group_card
from asklater.blocks.kit import (
    Json,
    markup,
    plain,
    section,
    small_lines,
    small_print,
)
from asklater.blocks.posts import Drawing
from asklater.domain.answers import Result, Verdict
from asklater.domain.groups import gathered
from asklater.domain.status import Source
from asklater.domain.text import count, one_line
from asklater.domain.view import View

_MOST_NAMED = 4

HELP = """*/escalations* shows what is waiting for you, with buttons to decide.
`/escalations show ID` shows a question by its id or its task's, and lets you grade a decision.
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
    Verdict.EDITED_SINCE: "Someone has edited this since you saw it, so nothing changed. Look at it again.",
    Verdict.CONFLICT: "That isn't allowed, so nothing changed.",
    Verdict.NOT_A_REVIEWER: "You aren't a reviewer of this question, so nothing changed.",
    Verdict.UNKNOWN: "asklater has no record of this question, so nothing changed.",
}
_SUCCESSES = {
    Verdict.UNDONE: "Taken back. The agent heard nothing. It waits again, and won't go ahead on silence.",
    Verdict.HANDED_OVER: "It is handed over.",
    Verdict.FLAGGED: "Noted: this card wasn't enough by itself. That counts against the agent, not you.",
}


def say(own_words: str) -> Drawing:
    return Drawing(own_words, [section(markup(own_words))])


def in_a_sentence(result: Result[View], frame: Frame) -> str:
    verdict, record = result.verdict, result.record
    if record and verdict in (Verdict.DECIDED, Verdict.RECORDED):
        then = (
            "The agent hears in a moment, unless you undo it."
            if record.review.held
            else "It goes to the agent."
        )
        return f"Your answer is recorded. {then}"
    if record and verdict in (Verdict.COUNTED, Verdict.ALREADY_COUNTED):
        return f"Your choice is counted. It {outcomes.still_needs(record)}."
    if record and verdict is Verdict.UNDONE and not record.waiting:
        return "Taken back." + (
            " The deadline had passed, so the question has timed out."
            if record.decision and not record.decision.by
            else ""
        )
    chosen = record and record.as_chosen.decision
    if (
        chosen
        and chosen.source == Source.HUMAN
        and verdict in (Verdict.ALREADY_CHOSEN, Verdict.ALREADY_DECIDED)
    ):
        return f"This was already answered by {frame.names(chosen.by)}, so nothing changed."
    return in_plain_text(result)


def in_plain_text(result: Result[View]) -> str:
    """Say it without names, for the error under a field, where Slack would show a mention as typed."""
    return result.words or (_REFUSALS | _SUCCESSES).get(result.verdict, "Your answer is recorded.")


def explain(results: Sequence[Result[View]], frame: Frame) -> Drawing:
    """What came of one click. Where its packets fared differently, each stands under its own sentence."""
    alike = defaultdict(list)
    for result in sorted(results, key=lambda each: not each.took_effect):
        alike[in_a_sentence(result, frame)].append(result)
    blocks = []
    for text, theirs in alike.items():
        blocks += [section(markup(text)), *_about(theirs, frame, names_them=len(results) > 1)]
    return Drawing(" ".join(alike), blocks)


def _about(results: Sequence[Result[View]], frame: Frame, *, names_them: bool) -> list[Json]:
    first, shown = results[0], [each.record for each in results if each.record]
    if first.conflicts:
        return [small_print(*(plain(str(each)) for each in first.conflicts[:10]))]
    if not shown or first.verdict is Verdict.FLAGGED:
        return []
    if first.verdict in (Verdict.COUNTED, Verdict.ALREADY_COUNTED, Verdict.HANDED_OVER):
        return _passed_on(shown[0], first.verdict, frame)
    done, waiting = [each for each in shown if not each.waiting], [each for each in shown if each.waiting]
    groups = gathered(done, frame.config) if done[1:] else [done] * len(done)
    lines = [block for group in groups[:_MOST_NAMED] for block in group_card(group, frame)]
    named = [*(waiting if names_them else []), *(each for group in groups[_MOST_NAMED:] for each in group)]
    return lines + ([_listed(named)] if named else [])


def _listed(records: Sequence[View]) -> Json:
    lines = [f"{list_line([each], 80)} ({one_line(each.question.task_id, 20)})" for each in records[:20]]
    return small_lines([*lines, *([f"…and {len(records) - 20} more"] if records[20:] else [])])


def _passed_on(record: View, verdict: Verdict, frame: Frame) -> list[Json]:
    """Draw which question was passed on, since the next one may follow on the same screen."""
    can_undo = verdict is not Verdict.HANDED_OVER and frame.config.review.undo_window
    question, block_id = plain(record.packet.question, 90), frame.origin.block_id(f"passed-{record.seq}")
    people = standing(record, frame)[:-1]  # without its deadline
    return [
        section(question, undo_button([record]) if can_undo else None, block_id=block_id),
        small_print(*people),
    ]


def explain_bulk(results: Sequence[Result[View]]) -> Drawing:
    """Say which of a bulk button's packets it didn't take. The rest have their receipt in its place."""
    left = [each for each in results if not each.took_effect]
    if all(each.verdict is Verdict.NOT_A_REVIEWER for each in results):
        return say(_REFUSALS[Verdict.NOT_A_REVIEWER])
    text = (
        f"Accepted the recommendation on {count(len(results) - len(left), 'question')}. "
        f"{len(left)} stayed as they were: already settled, handed over, or no longer routine."
    )
    named = [each.record for each in left if each.record]
    return Drawing(text, [section(markup(text)), *([_listed(named)] if named else [])])


def one_packet(record: View, frame: Frame, of_its_task: Sequence[View] = ()) -> Drawing:
    grading = [] if record.pending else [grade_buttons(record, frame)]
    others = [f"{list_line([each], 80)} ({one_line(each.id, 200)})" for each in of_its_task]
    listed = [small_lines(["Also in this task:", *others])] if others else []
    return Drawing("One question", [*card(record, frame), *grading, *listed], [record])
