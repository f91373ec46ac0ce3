"""Whether an agent should act, clarify or ask for approval. It is advice, and changes no policy."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Literal

from asklater.domain.config import Policy
from asklater.domain.text import slug

_GATED_CATEGORIES = frozenset(Policy().must_escalate)
_ANY_CATEGORY = "*"


def _check(name: str, value: object, most: float = 1, least: float = 0) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= float(value) <= most:
        span = f"from {least} to {most}" if math.isfinite(most) else f"of {least} or more"
        raise ValueError(f"{name} must be a number {span}, not {value!r}.")


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    """Where `triage` draws its lines."""

    act_up_to: float = 0.2
    ask_above: float = 0.6
    risk_aversion: float = 0.7
    max_entropy: float = 0.5
    min_confidence: float = 0.5
    max_impact: float = 0.8
    max_failures: int = 1

    def __post_init__(self) -> None:
        for name in ("risk_aversion", "min_confidence", "max_impact"):
            _check(name, getattr(self, name))
        for name in ("act_up_to", "ask_above", "max_entropy", "max_failures"):
            _check(name, getattr(self, name), most=math.inf)
        if self.act_up_to > self.ask_above:
            raise ValueError(f"act_up_to ({self.act_up_to}) can't be above ask_above ({self.ask_above}).")


@dataclass(frozen=True)
class Triage:
    """What `triage` advises. `reasons` are sentences, for a log or a context. `triggers` are for code."""

    advice: Literal["act", "clarify", "ask_approval"]
    score: float
    entropy: float
    triggers: tuple[str, ...]
    reasons: tuple[str, ...]


def triage(
    *,
    confidence: float,
    impact: float,
    irreversibility: float,
    candidates: Iterable[float] | Mapping[str, float] = (),
    category: str | None = None,
    gated: bool = False,
    novel: bool = False,
    failures: int = 0,
    budget_remaining: int | None = None,
    thresholds: Thresholds | Mapping[str, Thresholds] | None = None,
) -> Triage:
    """Advise on one step. The first three numbers run from 0 to 1; one out of range raises ValueError.

    `candidates` are the weights of the things that the request could mean.
    `thresholds` may map categories to their own, with "*" for the rest.
    """
    _check("confidence", confidence)
    _check("impact", impact)
    _check("irreversibility", irreversibility)
    _check("failures", failures, most=math.inf)
    if budget_remaining is not None:
        _check("budget_remaining", budget_remaining, most=math.inf)
    category = slug(category or "")
    lines = _thresholds_for(category, thresholds)
    # Rounded, so that a score that is on a line by hand isn't over it in binary.
    score = round((1 - confidence) * impact + lines.risk_aversion * irreversibility, 12)
    entropy = _entropy(candidates)

    grave = _fired(
        ("policy", gated or category in _GATED_CATEGORIES, "A rule requires a person's approval."),
        ("risk", irreversibility == 1, "It can't be undone."),
        ("risk", score > lines.ask_above, f"The risk score {score:g} is above {lines.ask_above:g}."),
        ("risk", impact > lines.max_impact, f"The impact {impact:g} is above {lines.max_impact:g}."),
    )
    unclear = _fired(
        ("ambiguity", entropy > lines.max_entropy, f"The target is ambiguous: {entropy:.2f} bits of entropy.")
    )
    doubtful = _fired(
        ("uncertainty", confidence < lines.min_confidence, f"The confidence is only {confidence:g}."),
        ("novelty", novel, "The input is unlike any seen before."),
        ("repeated_failure", failures > lines.max_failures, f"Failed attempts so far: {failures}."),
    )
    if fired := grave + unclear + doubtful:
        triggers, reasons = zip(*fired, strict=True)
        # Naming the target may remove a doubt, but it is no approval of a grave step.
        advice: Literal["clarify", "ask_approval"] = "clarify" if unclear and not grave else "ask_approval"
        return Triage(advice, score, entropy, tuple(dict.fromkeys(triggers)), reasons)
    if score <= lines.act_up_to:
        return Triage("act", score, entropy, (), (f"The risk score {score:g} is low.",))
    middling = f"The risk score {score:g} is between {lines.act_up_to:g} and {lines.ask_above:g}"
    if budget_remaining == 0:
        return Triage("act", score, entropy, (), (f"{middling}, and the budget is spent. Log a note.",))
    return Triage("ask_approval", score, entropy, (), (f"{middling}, so ask while the budget allows.",))


def _fired(*tests: tuple[str, bool, str]) -> list[tuple[str, str]]:
    return [(trigger, reason) for trigger, holds, reason in tests if holds]


def _thresholds_for(category: str, given: Thresholds | Mapping[str, Thresholds] | None) -> Thresholds:
    if not isinstance(given, Mapping):
        given = {_ANY_CATEGORY: Thresholds() if given is None else given}
    for name, each in given.items():
        if not isinstance(each, Thresholds):
            raise ValueError(f"thresholds for {name!r} must be a Thresholds, not {each!r}.")
    by_category = {slug(name): each for name, each in given.items()}
    return by_category.get(category) or by_category.get(_ANY_CATEGORY) or Thresholds()


def _entropy(candidates: Iterable[float] | Mapping[str, float]) -> float:
    """Return the Shannon entropy, in bits, of the weights as shares of their sum."""
    weights = list(candidates.values() if isinstance(candidates, Mapping) else candidates)
    for weight in weights:
        _check("Each of candidates", weight, most=math.inf)
    total = sum(weights)
    if weights and not 0 < total < math.inf:
        raise ValueError(f"candidates must add up to a finite number above 0, not {total!r}.")
    shares = [weight / total for weight in weights]
    return round(abs(math.fsum(share * math.log2(share) for share in shares if share)), 12)
