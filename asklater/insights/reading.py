"""What a sprint's figures mean, and what to do about them. The texts hold no markup and no agent's words."""

from dataclasses import dataclass
from math import floor, sqrt

from asklater.domain.config import Sprints
from asklater.domain.status import Source
from asklater.domain.text import count
from asklater.insights.figures import Figures, ratio

# With fewer tasks or answers than this, one of them can flip the reading.
ENOUGH = 5
_NOTICEABLE = 0.1

# By whether escalations are high, and whether overrides are.
_QUADRANTS = {
    (True, False): (
        "rubber_stamping",
        "Agents ask often, and reviewers mostly agree. "
        "Lower the budget, and move routine kinds to never_escalate.",
    ),
    (True, True): (
        "unclear_spec",
        "Agents ask often, and are often wrong. "
        "Improve the spec or their context; a lower budget would hide that.",
    ),
    (False, True): ("healthy", "Agents seldom ask, and what they ask needs a person."),
    (False, False): (
        "quiet",
        "Agents seldom ask, and reviewers mostly agree. Grade the spot checks and watch timeouts, "
        "in case agents decide more than they should.",
    ),
}
_URGENT = "escalations were urgent, so the digest is being bypassed. Check the reasons that agents give."
_MUST_ESCALATE = (
    "escalations were must-escalate, which no budget limits. "
    "List reversible tools in the config, and check the categories that agents claim."
)
_ABORTS = "defaults aborted their branch, so work dies on silence. Keep that for what can't be undone."
_SHORT_TIMEOUTS = (
    "settled escalations expired before their digest. "
    "Use longer timeouts, timeout_starts: shown, or more digests."
)
_TIMEOUTS = "settled escalations timed out, so defaults decide. Check who reviews, and when the digests come."
_OVER_BUDGET = (
    "questions were over budget or over quota, and reached nobody. "
    "Raise the budget, improve the spec, or look for an agent that loops."
)
_BULK = "answers were accepted in bulk. Questions that need no reading belong in never_escalate."
_WHAT_SETTLED: dict[str, str] = {
    Source.HUMAN: "what reviewers saw on their cards",
    Source.TIMEOUT: "the defaults that timeouts take",
    Source.OVER_BUDGET: "the over-budget fallback",
    Source.NEVER_ESCALATE: "never_escalate",
    Source.PRECEDENT: "the earlier rejections that were repeated",
    Source.STANDING_ANSWER: "the standing answers",
}


@dataclass(frozen=True)
class Reading:
    quadrant: str | None
    advice: str
    direction: str | None  # falling, steady or rising: of escalations per task
    trend: str | None
    warnings: list[str]

    @property
    def label(self) -> str | None:
        return self.quadrant and self.quadrant.replace("_", " ").capitalize()


def reading(now: Figures, before: Figures | None, bounds: Sprints) -> Reading:
    direction, trend = _trend(now, before)
    warnings = _warnings(now)
    if now.defaults >= ENOUGH and now.defaults > now.answered:
        # The override rate would speak for a minority, and a tight budget would pass for few questions.
        advice = (
            f"No reading: people settled {now.answered:,} of the questions, and defaults {now.defaults:,}."
        )
        return Reading(None, advice, direction, trend, warnings)
    if now.completed_tasks < ENOUGH or now.answered < ENOUGH:
        have = f"{count(now.completed_tasks, 'completed task')} and {count(now.answered, 'answer')}"
        advice = f"Too little data for a reading: {have}, and it takes {ENOUGH} of each."
        advice += "" if now.completed_tasks else " Agents report a finished task with complete_task."
        return Reading(None, advice, direction, trend, warnings)
    if now.recommended < ENOUGH:
        advice = (
            f"These were calls, which recommend nothing: people approved {now.approvals:,} and refused "
            f"{now.rejections:,}. `asklater metrics --by tool` shows where a rule would save questions."
        )
        return Reading(None, advice, direction, trend, warnings)
    asks_often = (now.escalations_per_task or 0) >= bounds.high_escalations_per_task
    quadrant, advice = _QUADRANTS[asks_often, (now.override_rate or 0) >= bounds.high_override_rate]
    advice += " Keep it so." if quadrant == "healthy" and not warnings else ""
    return Reading(quadrant, advice, direction, trend, warnings)


def percent(rate: float | None) -> str:
    """Format a rate as a percentage, in which 0% and 100% mean exactly none and all."""
    if rate is None:
        return "–"
    rounded = f"{floor(round(rate * 100, 6) + 0.5)}%"  # a half goes up, as people round
    return {"0%": "under 1%", "100%": "over 99%"}.get(rounded, rounded) if 0 < rate < 1 else rounded


def so_many_of(rate: float | None, cases: int) -> str:
    return f"{round((rate or 0) * cases):,} of {cases:,}"


def _trend(now: Figures, before: Figures | None) -> tuple[str | None, str | None]:
    if before is None or min(now.completed_tasks, before.completed_tasks) < ENOUGH:
        return None, None
    old, new = before.escalations_per_task or 0, now.escalations_per_task or 0
    # One standard error of the difference, for Poisson counts: a few questions more are no trend.
    noise = sqrt(old / before.completed_tasks + new / now.completed_tasks)
    direction = "falling" if new < old else "rising"
    if abs(new - old) <= max(_NOTICEABLE * old, noise):
        direction = "steady"
    trend = f"Escalations per task are {direction}: {old:.2f} last sprint, {new:.2f} now."
    if min(now.recommended, before.recommended) >= ENOUGH:
        trend += f" Overrides went from {percent(before.override_rate)} to {percent(now.override_rate)}."
    return direction, trend


def _warnings(now: Figures) -> list[str]:
    def over(bound: float, rate: float | None, cases: int, text: str) -> list[str]:
        return [f"{so_many_of(rate, cases)} {text}"] if cases >= ENOUGH and (rate or 0) > bound else []

    causes = " and ".join(_WHAT_SETTLED.get(source, source) for source in now.graded_wrong_by_source)
    return [
        *over(0.25, now.timeout_rate, now.settled, _TIMEOUTS),
        *over(0.25, now.over_budget_rate, now.over_budget + now.escalations, _OVER_BUDGET),
        *over(0.25, now.urgent_rate, now.escalations, _URGENT),
        *over(0.5, now.must_escalate_rate, now.escalations, _MUST_ESCALATE),
        *over(0.5, now.abort_rate, now.defaults, _ABORTS),
        *over(0.2, now.expired_before_digest_rate, now.settled, _SHORT_TIMEOUTS),
        *over(0.5, ratio(now.bulk_accepted, now.answered), now.answered, _BULK),
        *over(0.2, now.graded_wrong_rate, now.graded, f"graded decisions were wrong. Check {causes}."),
    ]
