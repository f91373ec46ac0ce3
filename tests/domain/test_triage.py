import math

import pytest

from asklater import Thresholds, triage

SAFE = {"confidence": 0.9, "impact": 0.5, "irreversibility": 0}


@pytest.mark.parametrize(
    ("changes", "advice", "score", "triggers"),
    [
        ({}, "act", 0.05, ()),
        ({"confidence": 0.6}, "act", 0.2, ()),
        ({"confidence": 0.9, "impact": 0.6, "irreversibility": 0.2}, "act", 0.2, ()),
        ({"irreversibility": 0.5}, "ask_approval", 0.4, ()),
        ({"irreversibility": 0.5, "budget_remaining": 1}, "ask_approval", 0.4, ()),
        ({"irreversibility": 0.5, "budget_remaining": 0}, "act", 0.4, ()),
        ({"irreversibility": 0.5, "candidates": [1, 1]}, "clarify", 0.4, ("ambiguity",)),
        ({"candidates": [1, 1], "novel": True}, "clarify", 0.05, ("ambiguity", "novelty")),
        ({"irreversibility": 0.9, "candidates": [1, 1]}, "ask_approval", 0.68, ("risk", "ambiguity")),
        ({"confidence": 1, "impact": 0.9}, "ask_approval", 0, ("risk",)),
        ({"confidence": 0.4, "impact": 0.1}, "ask_approval", 0.06, ("uncertainty",)),
        ({"gated": True}, "ask_approval", 0.05, ("policy",)),
        ({"category": "Security Boundary"}, "ask_approval", 0.05, ("policy",)),
        ({"novel": True}, "ask_approval", 0.05, ("novelty",)),
        ({"failures": 1}, "act", 0.05, ()),
        ({"failures": 2}, "ask_approval", 0.05, ("repeated_failure",)),
        ({"irreversibility": 1, "thresholds": Thresholds(risk_aversion=0)}, "ask_approval", 0.05, ("risk",)),
    ],
)
def test_the_advice(changes, advice, score, triggers):
    result = triage(**SAFE | changes)
    assert (result.advice, result.score, result.triggers) == (advice, score, triggers)
    assert result.reasons
    if triggers:
        assert triage(**SAFE | changes | {"budget_remaining": 0}) == result


def test_entropy_is_in_bits_and_weights_need_not_add_up_to_one():
    cases = ([], [7], [1, 0], [3, 3], {"a": 0.5, "b": 0.25, "c": 0.25}, iter([1] * 8))
    assert [triage(**SAFE, candidates=each).entropy for each in cases] == [0, 0, 0, 1, 1.5, 3]


def test_thresholds_by_category():
    lines = {"Money-Movement": Thresholds(act_up_to=0, ask_above=0.01), "*": Thresholds(max_failures=5)}
    assert triage(**SAFE, category="money movement", thresholds=lines).triggers == ("risk",)
    assert triage(**SAFE, category="drafts", failures=5, thresholds=lines).advice == "act"


@pytest.mark.parametrize(
    "changes",
    [
        *({"confidence": bad} for bad in (90, -0.1, math.nan, "high", True, None)),
        *({"candidates": bad} for bad in ([0, 0], [-1, 2], [math.inf, 1], ["alice", "bob"])),
        {"impact": math.inf},
        {"irreversibility": 2},
        {"failures": -1},
        {"budget_remaining": -1},
        {"thresholds": {"money": {"ask_above": 0.1}}},
    ],
)
def test_a_bad_value_is_named(changes):
    with pytest.raises(ValueError, match=f"{next(iter(changes))} .*must"):
        triage(**SAFE | changes)


def test_bad_thresholds_are_refused():
    for changes in ({"act_up_to": 0.7}, {"risk_aversion": 2}, {"max_entropy": math.nan}):
        with pytest.raises(ValueError, match=next(iter(changes))):
            Thresholds(**changes)
