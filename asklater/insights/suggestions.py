"""Changes that past answers support. Each is only proposed: a person makes or accepts it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from functools import partial
from math import sqrt
from typing import Any
from zoneinfo import ZoneInfo

from asklater.domain.config import Config
from asklater.domain.history import ACTIVE, WRONG, Evidence, StandingAnswer
from asklater.domain.text import content_key

WINDOW = timedelta(days=90)
# Answers given in one sitting aren't independent, so only this many of a reviewer's day count in favour.
_PER_SITTING = 3
_Z = 1.96
_NEARLY_ALWAYS = 0.95
_MORE_OFTEN_THAN_NOT = 0.5


class Advice(StrEnum):
    STANDING_ANSWER = "standing_answer"
    NEVER_ESCALATE = "never_escalate"
    FIX_SPEC = "fix_spec"
    RULE = "rule"


@dataclass(frozen=True)
class Support:
    agreeing: int
    answers: int
    days: int
    reviewers: int
    lower_bound: float  # Wilson's, at 95%


@dataclass(frozen=True)
class Finding:
    advice: Advice
    routes: frozenset[str]  # where its evidence was seen
    example: Evidence  # the latest answer in favour
    support: Support
    rule: dict[str, Any] | None = None
    let_through: tuple[str, ...] = ()  # the packets that the rule would have allowed, and a person didn't

    @property
    def key(self) -> str:
        """A key that stays the same while the same change is proposed, whatever the latest evidence."""
        each = self.example
        is_one_question = self.advice == Advice.STANDING_ANSWER
        subject = [each.route, each.question_key, each.option_key] if is_one_question else [each.category]
        return content_key([self.advice, *([self.rule] if self.rule else subject)])


def findings(
    answers: Sequence[Evidence], rules: Sequence[StandingAnswer], config: Config, now: datetime
) -> list[Finding]:
    judge = _Judge(config)
    found = [*_recurring_questions(judge, answers, rules, now), *_categories(judge, answers, rules, now)]
    return sorted(found, key=lambda finding: -finding.support.agreeing)


def lower_bound(successes: int, trials: int) -> float:
    if not trials:
        return 0
    rate, pull = successes / trials, _Z * _Z / trials
    return (rate + pull / 2 - _Z * sqrt(rate * (1 - rate) / trials + pull / (4 * trials))) / (1 + pull)


class _Judge:
    def __init__(self, config: Config) -> None:
        self.config, self._zone = config, ZoneInfo(config.digest.timezone)

    def find(
        self,
        advice: Advice,
        answers: Sequence[Evidence],
        test: Callable[[Evidence], bool],
        least_share: float,
    ) -> Iterator[Finding]:
        needed = self.config.learning
        favour = [answer for answer in answers if test(answer) and answer.grade != WRONG]
        sittings = Counter(
            (each.decided_by[0], each.decided_at.astimezone(self._zone).date()) for each in favour
        )
        counted = sum(min(number, _PER_SITTING) for number in sittings.values())
        support = Support(
            agreeing=len(favour),
            answers=len(answers),
            days=len({day for _, day in sittings}),
            reviewers=len({reviewer for each in favour for reviewer in each.decided_by}),
            lower_bound=lower_bound(counted, counted + len(answers) - len(favour)),
        )
        # One person who picks at random among three options overrides more often than not.
        is_corroborated = advice == Advice.FIX_SPEC and support.reviewers > 1
        bound = _MORE_OFTEN_THAN_NOT if is_corroborated else needed.min_agreement
        if (
            counted >= needed.min_count
            and support.days >= needed.min_days
            and support.reviewers >= needed.min_reviewers
            and support.lower_bound >= bound
            and len(favour) >= least_share * len(answers)
        ):
            yield Finding(advice, frozenset(each.route for each in answers), favour[-1], support)


def _recurring_questions(
    judge: _Judge, answers: Sequence[Evidence], rules: Sequence[StandingAnswer], now: datetime
) -> Iterator[Finding]:
    latest_rules = {(rule.route, rule.question_key): rule for rule in rules}
    for alike in _grouped(answers, lambda each: (each.route, each.question_key)):
        if rule := latest_rules.get((alike[0].route, alike[0].question_key)):
            if rule.state_at(now) == ACTIVE:
                continue
            # What led to a rule that was then stopped can't lead to it again.
            alike = [each for each in alike if rule.ended_at is None or each.decided_at > rule.ended_at]
        if alike and all(map(_may_be_automatic, alike)) and (last := alike[-1].option_key) is not None:
            yield from judge.find(Advice.STANDING_ANSWER, alike, partial(_chose, last), least_share=1)


def _categories(
    judge: _Judge, answers: Sequence[Evidence], rules: Sequence[StandingAnswer], now: datetime
) -> Iterator[Finding]:
    policy = judge.config.escalation_policy
    ruled = {(rule.route, rule.question_key) for rule in rules if rule.state_at(now) == ACTIVE}
    stopped = {(rule.route, rule.question_key): rule.ended_at for rule in rules if rule.ended_at}
    for alike in _grouped([each for each in answers if each.category], lambda each: each.category):
        # never_escalate comes first at intake, so it would undo a standing answer that corrects the agent.
        is_corrected = any(each.overridden and (each.route, each.question_key) in ruled for each in alike)
        if not is_corrected and alike[0].category not in (*policy.never_escalate, *policy.must_escalate):
            # never_escalate would give the answers that were stopped, so what led to those doesn't count.
            ends = [stopped[key] for each in alike if (key := (each.route, each.question_key)) in stopped]
            since = max(ends, default=None)
            covered = [e for e in alike if _may_be_automatic(e) and (since is None or e.decided_at > since)]
            yield from judge.find(Advice.NEVER_ESCALATE, covered, lambda e: not e.overridden, _NEARLY_ALWAYS)
        yield from judge.find(Advice.FIX_SPEC, alike, lambda each: each.overridden, least_share=0)


def _may_be_automatic(answer: Evidence) -> bool:
    return not (answer.irreversible or answer.must_escalate)


def _chose(option_key: str, answer: Evidence) -> bool:
    return answer.option_key == option_key and not answer.edited


def _grouped(answers: Sequence[Evidence], key: Callable[[Evidence], Hashable]) -> list[list[Evidence]]:
    groups = defaultdict(list)
    for answer in answers:
        groups[key(answer)].append(answer)
    return list(groups.values())
