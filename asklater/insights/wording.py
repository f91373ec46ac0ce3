"""Suggestions and figures in words, the same in Slack, the terminal and the report. None of it is markup."""

import json
from dataclasses import dataclass
from datetime import timedelta

from asklater.domain.config import Config, Learning
from asklater.domain.masking import masked
from asklater.domain.packet import option_number
from asklater.domain.record import Record
from asklater.domain.text import count, one_line, visible
from asklater.domain.times import in_words
from asklater.insights.figures import Figures
from asklater.insights.reading import percent
from asklater.insights.suggestions import Advice, Finding

NO_FIGURES = "There are no figures yet. They start with the first packet or completed task."
# A call that can't be shown whole isn't offered as a standing answer.
LONGEST_CALL = 1500
COLUMNS = ("Escalations", "Per task", "Overridden", "Timed out", "Tasks", "Automatic")
NEXT_STEPS = {
    Advice.STANDING_ANSWER: "Accept it in Slack with /escalations suggestions, and add this to the spec:",
    Advice.NEVER_ESCALATE: "Change the config, and restart the service:",
    Advice.FIX_SPEC: "Tell the agents what reviewers know and they don't. For example:",
}


@dataclass(frozen=True)
class Suggestion:
    finding: Finding
    example: Record
    title: str
    evidence: str
    to_paste: str  # a config diff, a paragraph for the spec, or an example
    call: str = ""  # what a standing answer would cover


def suggestion(finding: Finding, example: Record, config: Config) -> Suggestion:
    support, category = finding.support, one_line(example.question.category or "", 100)
    question, answer = one_line(example.packet.question, 280), answer_of(example)
    call = ""
    match finding.advice:
        case Advice.STANDING_ANSWER:
            title, did = f"Always answer “{answer}” to: {question}", "chose this"
            call = call_of(example, config)
            about = f", for the call {call}," if call else ""
            to_paste = (
                f"The question “{question}”{about} is settled, so don't ask it. The answer is: {answer}."
            )
        case Advice.NEVER_ESCALATE:
            title, did = f"Add {category} to never_escalate", "took the recommendation"
            # The whole list, since a config that names one category loses the default ones.
            listed = config.escalation_policy.never_escalate
            old, new = (json.dumps(each) for each in (listed, [*listed, example.question.category]))
            to_paste = f" escalation_policy:\n-  never_escalate: {old}\n+  never_escalate: {new}"
        case Advice.FIX_SPEC:
            title, did = f"Fix the spec for {category}", "overrode the agent"
            to_paste = f"Latest: {question}\nThe reviewer's answer: {answer}"
    evidence = (
        f"{support.agreeing} of {support.answers} answers {did}, from {count(support.reviewers, 'reviewer')} "
        f"on {support.days} days. The true share is likely above {percent(support.lower_bound)}."
    )
    return Suggestion(finding, example, title, evidence, to_paste, call)


def no_suggestions(needed: Learning) -> str:
    takes = f"{needed.min_count} answers from {count(needed.min_reviewers, 'reviewer')}"
    return f"No suggestions yet. Each takes at least {takes} on {needed.min_days} days."


def call_of(record: Record, config: Config) -> str:
    """The tool and its parameters, whole. Two questions in the same words can differ in these alone."""
    if not (action := record.packet.action):
        return ""
    params = json.dumps(masked(action.params, action.tool, config), ensure_ascii=False)
    return f"{one_line(action.tool, 200)} {visible(params)}"


def answer_of(record: Record) -> str:
    if number := option_number(record.packet, record.option_key):
        chosen = one_line(record.packet.options[number - 1].description, 200) or f"option {number}"
        return f"{chosen}, with edits" if record.changes else chosen
    assert record.decision
    said = ((record.decision.reason_class or "").replace("_", " "), one_line(record.decision.note or "", 300))
    return ": ".join(filter(None, ["rejected" if said[0] else "", *said]))


def headline(figures: Figures) -> dict[str, str]:
    """The figures that a person reads first, by label."""
    by_level = ", ".join(
        f"{level} {percent(rate)}"
        for level, rate in figures.override_rate_by_confidence.items()
        if rate is not None
    )
    tasks, by_hand = count(figures.completed_tasks, "task"), figures.override_rate_without_bulk
    rest = "" if by_hand is None else f"; of the rest, {percent(by_hand)} overridden"
    median, slow = span(figures.median_seconds_to_decide), span(figures.p90_seconds_to_decide)
    after = f"{count(figures.errors_after_resume, 'error')}; {figures.unresolved_effects:,} unresolved"
    if figures.resume_success_rate is not None:
        after = f"{percent(figures.resume_success_rate)} resumed; {after}"
    return {
        "Escalations per task": f"{_per_task(figures)} ({figures.escalations:,} for {tasks})",
        "Overridden": _share(figures.override_rate, figures.answered, "answer"),
        "Overridden, by confidence": by_level or "–",
        "Accepted in bulk": f"{figures.bulk_accepted:,}{rest if figures.bulk_accepted else ''}",
        "Timed out": f"{percent(figures.timeout_rate)}; never shown {percent(figures.never_shown_rate)}",
        "Time to decide": f"median {median}; 90% within {slow}" if figures.answered else "–",
        "Urgent, must-escalate": f"{percent(figures.urgent_rate)}, {percent(figures.must_escalate_rate)}",
        "Needed another tab": percent(figures.other_tab_rate),
        "Approvals to rejections": f"{figures.approvals:,} to {figures.rejections:,}",
        "After the decision": after,
        "Resolved automatically": f"{figures.automatic:,}",
        "Graded wrong": _share(figures.graded_wrong_rate, figures.graded, "grade"),
    }


def columns(figures: Figures) -> list[str]:
    """A table's row, under COLUMNS."""
    return [
        f"{figures.escalations:,}",
        _per_task(figures),
        percent(figures.override_rate),
        percent(figures.timeout_rate),
        f"{figures.completed_tasks:,}",
        f"{figures.automatic:,}",
    ]


def _share(rate: float | None, cases: int, noun: str) -> str:
    return f"{percent(rate)} of {count(cases, noun)}" if cases else f"no {noun}s yet"


def _per_task(figures: Figures) -> str:
    return "–" if figures.escalations_per_task is None else f"{figures.escalations_per_task:.2f}"


def span(seconds: float | None) -> str:
    return "–" if seconds is None else in_words(timedelta(seconds=seconds))
