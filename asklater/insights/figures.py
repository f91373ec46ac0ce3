"""A sprint's figures. Their names are public: `asklater metrics --json` prints them."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil
from statistics import quantiles

from asklater.domain.history import WRONG, Tally
from asklater.domain.ledger import Resumed
from asklater.domain.packet import UNRECOMMENDED
from asklater.domain.phases import UNRESOLVED, Phase
from asklater.domain.status import Outcome, Source

CONFIDENCES = ("low", "medium", "high")
_ASKED = (Source.HUMAN, Source.TIMEOUT)
_RESUMED = (Resumed.OK, Resumed.AFTER_ERRORS)


@dataclass(frozen=True)
class Figures:
    """One sprint's figures. A rate with no denominator is None."""

    sprint: str
    packets: int
    escalations: int
    completed_tasks: int
    escalations_per_task: float | None
    pending: int
    withdrawn: int
    automatic: int
    allowed_by_rule: int
    denied_by_rule: int
    answered: int
    recommended: int  # the answered ones that had a recommendation to override
    overrides: int
    override_rate: float | None
    override_rate_by_confidence: dict[str, float | None]
    bulk_accepted: int
    override_rate_without_bulk: float | None
    timeouts: int
    timeout_rate: float | None
    never_shown_rate: float | None
    expired_before_digest_rate: float | None
    over_budget: int
    over_budget_rate: float | None
    defaults: int
    abort_rate: float | None
    other_tab_rate: float | None
    urgent_rate: float | None
    must_escalate_rate: float | None
    median_seconds_to_decide: float | None
    p90_seconds_to_decide: float | None
    nine_in_ten_within_seconds: int | None
    approvals: int
    rejections: int
    approvals_per_rejection: float | None
    resume_success_rate: float | None
    unresolved_effects: int
    errors_after_resume: int
    graded: int
    graded_wrong_rate: float | None
    graded_wrong_by_source: dict[str, int]

    @property
    def settled(self) -> int:
        return self.answered + self.timeouts


def figures(sprint: str, tallies: Sequence[Tally], seconds: Sequence[int], completed_tasks: int) -> Figures:
    def where(among: Sequence[Tally], test: Callable[[Tally], object]) -> list[Tally]:
        return [tally for tally in among if test(tally)]

    def share(among: Sequence[Tally], test: Callable[[Tally], object]) -> float | None:
        return ratio(_total(where(among, test)), _total(among))

    def overridden(among: Sequence[Tally]) -> float | None:
        return share(where(among, _was_recommended), lambda t: t.overridden)

    escalations = where(tallies, _is_escalation)
    also_flagged = where(tallies, lambda t: t.other_tab and not _is_escalation(t))
    # An earlier rejection can settle one that waits, and that counts as automatic.
    settled = where(escalations, lambda t: t.source in _ASKED)
    answered = where(settled, lambda t: t.source == Source.HUMAN)
    defaults = where(tallies, lambda t: t.source in (Source.TIMEOUT, Source.OVER_BUDGET))
    approvals = _total(where(answered, lambda t: t.approved if t.has_action else t.outcome == Outcome.OPTION))
    rejections = _total(where(answered, _is_rejection))
    over_budget = _total(where(defaults, lambda t: t.source == Source.OVER_BUDGET))
    graded = where(tallies, lambda t: t.grade and t.outcome != Outcome.WITHDRAWN)
    wrong = Counter[str]()
    for tally in where(graded, lambda t: t.grade == WRONG):
        wrong[str(tally.source)] += tally.packets
    return Figures(
        sprint=sprint,
        packets=_total(tallies),
        escalations=_total(escalations),
        completed_tasks=completed_tasks,
        escalations_per_task=ratio(_total(escalations), completed_tasks),
        pending=_total(where(escalations, lambda t: not t.outcome)),
        withdrawn=_total(where(tallies, lambda t: t.outcome == Outcome.WITHDRAWN)),
        automatic=_total(
            where(tallies, lambda t: t.outcome not in (None, Outcome.WITHDRAWN) and t.source not in _ASKED)
        ),
        allowed_by_rule=_total(where(tallies, lambda t: t.source == Source.RULE and t.approved)),
        denied_by_rule=_total(where(tallies, lambda t: t.source == Source.RULE and not t.approved)),
        answered=_total(answered),
        recommended=_total(where(answered, _was_recommended)),
        overrides=_total(where(answered, lambda t: t.overridden and _was_recommended(t))),
        override_rate=overridden(answered),
        override_rate_by_confidence={
            level: overridden([t for t in answered if t.confidence == level]) for level in CONFIDENCES
        },
        bulk_accepted=_total(where(answered, lambda t: t.bulk)),
        override_rate_without_bulk=overridden(where(answered, lambda t: not t.bulk)),
        timeouts=_total(settled) - _total(answered),
        timeout_rate=share(settled, lambda t: t.source == Source.TIMEOUT),
        never_shown_rate=share(settled, lambda t: t.source == Source.TIMEOUT and not t.was_shown),
        expired_before_digest_rate=share(
            settled, lambda t: t.source == Source.TIMEOUT and t.outlived_by_digest
        ),
        over_budget=over_budget,
        over_budget_rate=ratio(over_budget, over_budget + _total(escalations)),
        defaults=_total(defaults),
        abort_rate=share(defaults, lambda t: t.outcome == Outcome.ABORT_BRANCH),
        other_tab_rate=share(escalations + also_flagged, lambda t: t.other_tab),
        urgent_rate=share(escalations, lambda t: t.urgent),
        must_escalate_rate=share(escalations, lambda t: t.must_escalate),
        median_seconds_to_decide=_percentile(seconds, 0.5),
        p90_seconds_to_decide=_percentile(seconds, 0.9),
        nine_in_ten_within_seconds=sorted(seconds)[ceil(len(seconds) * 9 / 10) - 1] if seconds else None,
        approvals=approvals,
        rejections=rejections,
        approvals_per_rejection=ratio(approvals, rejections),
        resume_success_rate=share(where(tallies, lambda t: t.resumed), lambda t: t.resumed in _RESUMED),
        unresolved_effects=_total(where(tallies, lambda t: t.effect_state in UNRESOLVED)),
        errors_after_resume=_total(where(tallies, _went_wrong)),
        graded=_total(graded),
        graded_wrong_rate=share(graded, lambda t: t.grade == WRONG),
        graded_wrong_by_source=dict(wrong.most_common()),
    )


def ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _total(tallies: Sequence[Tally]) -> int:
    return sum(tally.packets for tally in tallies)


def _was_recommended(tally: Tally) -> bool:
    return tally.confidence != UNRECOMMENDED


def _is_escalation(tally: Tally) -> bool:
    return tally.escalated and tally.outcome != Outcome.WITHDRAWN


def _is_rejection(tally: Tally) -> bool:
    declined_the_action = tally.has_action and tally.outcome == Outcome.OPTION and not tally.approved
    return tally.outcome == Outcome.REJECTED or declined_the_action


def _went_wrong(tally: Tally) -> bool:
    return tally.resumed not in (None, Resumed.OK) or tally.effect_state == Phase.FAILED


def _percentile(seconds: Sequence[int], fraction: float) -> float | None:
    """Return a percentile, interpolated as SQL's percentile_cont is."""
    if len(seconds) < 2:
        return seconds[0] if seconds else None
    return quantiles(seconds, n=10, method="inclusive")[round(fraction * 10) - 1]
