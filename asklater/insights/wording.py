"""Suggestions and figures in words, the same in Slack, the terminal and the report. None of it is markup."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from math import ceil, floor
from typing import Any

from asklater.domain.config import Config, Learning
from asklater.domain.history import ListedRule
from asklater.domain.masking import hidden
from asklater.domain.packet import option_number
from asklater.domain.rules.model import Rule
from asklater.domain.text import count, one_line, visible
from asklater.domain.times import in_words
from asklater.domain.view import View
from asklater.insights.figures import Figures
from asklater.insights.reading import percent, so_many_of
from asklater.insights.suggestions import Advice, Finding

NO_FIGURES = "There are no figures yet. They start with the first packet or completed task."
# A call that can't be shown whole isn't offered as a standing answer.
LONGEST_CALL = 1500
COLUMNS = ("Escalations", "Per task", "Overridden", "Timed out", "Tasks", "Automatic")
NEXT_STEPS = {
    Advice.STANDING_ANSWER: "Accept it in Slack with /escalations suggestions, and add this to the spec:",
    Advice.NEVER_ESCALATE: "Change the config, and run asklater reload:",
    Advice.RULE: "Add this under `rules` in the config, and run asklater reload:",
    Advice.FIX_SPEC: "Tell the agents what reviewers know and they don't. For example:",
}


@dataclass(frozen=True)
class Suggestion:
    finding: Finding
    example: View
    title: str
    evidence: str
    to_paste: str  # a config diff, a paragraph for the spec, or an example
    call: str = ""  # what a standing answer would cover


def suggestion(finding: Finding, example: View, config: Config, categories: Sequence[str]) -> Suggestion:
    """Put a finding into words. `categories` are all that are suggested for never_escalate."""
    support, category = finding.support, one_line(example.question.category or "", 100)
    question, answer = one_line(example.packet.question, 280), answer_of(example)
    call = ""
    match finding.advice:
        case Advice.STANDING_ANSWER:
            title, did = f"Always answer “{answer}” to: {question}", "chose this"
            call = call_of(example)
            about = f", for the call {call}," if call else ""
            to_paste = (
                f"The question “{question}”{about} is settled, so don't ask it. The answer is: {answer}."
            )
        case Advice.NEVER_ESCALATE:
            title, did = f"Add {category} to never_escalate", "took the recommendation"
            to_paste = _config_diff(config.escalation_policy.never_escalate, categories)
        case Advice.RULE:
            return Suggestion(finding, example, *rule_in_words(finding), f"  - {json.dumps(finding.rule)}")
        case Advice.FIX_SPEC:
            title, did = f"Fix the spec for {category}", "overrode the agent"
            to_paste = f"Latest: {question}\nThe reviewer's answer: {answer}"
    evidence = (
        f"{support.agreeing} of {support.answers} answers {did}, from {count(support.reviewers, 'reviewer')} "
        f"on {support.days} days. The true share is likely above {floor(support.lower_bound * 100)}%."
    )
    return Suggestion(finding, example, title, evidence, to_paste, call)


def rule_in_words(finding: Finding) -> tuple[str, str]:
    """Return a suggested rule's title and its evidence."""
    support, refused = finding.support, [one_line(hidden(each), 200) for each in finding.let_through]
    approvals = f"{count(support.agreeing, 'approval')}, from {count(support.reviewers, 'reviewer')}"
    replayed = "nothing that anyone refused"
    if refused:
        replayed = f"{count(len(refused), 'call')} that someone refused or edited, such as {refused[-1]}"
    return (
        f"Allow {what_it_allows(finding.rule or {})}.",
        f"{approvals} on {count(support.days, 'day')}. Replayed, it lets through {replayed}.",
    )


def what_it_allows(offer: dict[str, Any]) -> str:
    rule = Rule(**offer)
    if rule.exact:
        return visible(
            f"exactly this command{'' if rule.folder == '.' else f', in {rule.folder}'}: {rule.label}"
        )
    if rule.command:
        return visible(f"{rule.label}, with its usual flags, on the project's files")
    return visible(f"changes to {rule.label}" if rule.path else f"calls of {rule.label}")


def whom_it_is_for(terms: dict[str, Any]) -> str:
    agent, task = (one_line(hidden(terms[name] or ""), 200) for name in ("agent", "task"))
    return f"{agent}, in the task {task}" if task else f"{agent}, in any task"


def _config_diff(listed: Sequence[str], added: Sequence[str]) -> str:
    """Return the never_escalate diff, with every suggested category, as it replaces any earlier paste."""
    lines = [" escalation_policy:", f"-  never_escalate: {json.dumps(listed)}"]
    if len(added) > 1:
        lines.append(f"+  # The last {len(added)} are all suggested. Take out any that you don't want.")
    return "\n".join([*lines, f"+  never_escalate: {json.dumps([*listed, *added])}"])


def no_suggestions(needed: Learning) -> str:
    takes = f"{needed.min_count} answers from {count(needed.min_reviewers, 'reviewer')}"
    return (
        f"No suggestions yet. A rule takes {needed.min_count} approvals of alike calls that one could allow, "
        f"with hardly a refusal. Any other takes {takes} on {needed.min_days} days, "
        "of which three from a reviewer's day count."
    )


def call_of(record: View) -> str:
    """The tool and its parameters, whole. Two questions in the same words can differ in these alone."""
    if not (action := record.packet.action):
        return ""
    params = json.dumps(action.params, ensure_ascii=False)
    return f"{one_line(action.tool, 200, exact=True)} {visible(params)}"


def why_suspended(rule: ListedRule) -> str:
    """Say why a rule was suspended, to follow the name of whoever did it. It can hold an agent's text."""
    graded = rule.ending and rule.ending.graded_id
    return f"graded its answer{f' to {one_line(graded, 200)}' if graded else ''} Wrong"


def answer_of(record: View) -> str:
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
    median = in_words(timedelta(seconds=figures.median_seconds_to_decide or 0))
    slow = in_words(timedelta(seconds=figures.nine_in_ten_within_seconds or 0), ceil)
    timed_out = f"{so_many_of(figures.timeout_rate, figures.settled)} settled"
    if figures.never_shown_rate:
        timed_out += f"; {round(figures.never_shown_rate * figures.settled):,} never shown"
    by_rules = f"; rules allowed {figures.allowed_by_rule:,} and denied {figures.denied_by_rule:,}"
    asked = figures.over_budget + figures.escalations
    after = f"{count(figures.errors_after_resume, 'error')}; {figures.unresolved_effects:,} unresolved"
    if figures.resume_success_rate is not None:
        after = f"{percent(figures.resume_success_rate)} resumed; {after}"
    return {
        "Escalations per task": f"{_per_task(figures)} ({figures.escalations:,} for {tasks})",
        "Overridden": _share(figures.override_rate, figures.recommended, "answer")
        if figures.recommended or not figures.answered
        else "nothing was recommended",
        "Overridden, by confidence": by_level or "–",
        "Accepted in bulk": f"{figures.bulk_accepted:,}{rest if figures.bulk_accepted else ''}",
        "Timed out": timed_out,
        "Over budget": f"{figures.over_budget:,} of {count(asked, 'question')}",
        "Time to decide": f"median {median}; 90% within {slow}" if figures.answered else "–",
        "Urgent, must-escalate": f"{percent(figures.urgent_rate)}, {percent(figures.must_escalate_rate)}",
        "Needed another tab": percent(figures.other_tab_rate),
        "Approvals to rejections": f"{figures.approvals:,} to {figures.rejections:,}",
        "After the decision": after,
        "Resolved automatically": f"{figures.automatic:,}"
        + (by_rules if figures.allowed_by_rule or figures.denied_by_rule else ""),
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
    if (rate := figures.escalations_per_task) is None:
        return "–"
    return "under 0.01" if 0 < rate < 0.005 else f"{rate:.2f}"
