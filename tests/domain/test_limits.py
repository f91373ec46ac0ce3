"""The operator's limits on parameters."""

from datetime import date

import pytest

from asklater.domain.config import Config
from asklater.domain.limits import beyond_limits

CAP = {"maximum": 500}


def limiting(limits):
    slack = {"channel": "C0REVIEW01", "reviewers": "anyone"}
    return Config.model_validate({"slack": slack, "tools": {"pay": {"limits": limits}}})


@pytest.mark.parametrize(
    ("limits", "within", "beyond"),
    [
        ({"amount": CAP}, {"Amount": 500}, {"Amount": 501}),
        ({"*_cents": CAP}, {"count": 501}, {"fee_cents": 501}),
        ({"amount": {"multipleOf": 0.01}}, {"amount": 19.99}, {"amount": 19.999}),
        ({"rows": {"items": CAP}}, {"rows": [1]}, {"rows": ["9999"]}),
        ({"to": {"properties": {"cap": CAP}}}, {"to": {"cap": 1}}, {"to": {"cap": "9999"}}),
        ({"amount": {"anyOf": [CAP, {"const": "none"}]}}, {"amount": "none"}, {"amount": "9999"}),
        ({"to": {"not": {"pattern": "prod"}}}, {"to": "test"}, {"to": ["prod"]}),
    ],
)
def test_another_spelling_or_type_gets_round_no_limit(limits, within, beyond):
    config = limiting(limits)
    assert beyond_limits(config, "pay", within) == []
    assert [conflict.param for conflict in beyond_limits(config, "pay", beyond)] == list(beyond)


@pytest.mark.parametrize(
    ("limit", "cause"),
    [
        ({"items": {"maximun": 5}}, "did you mean 'maximum'"),
        ({"properties": {"to": {"format": "email"}}}, "did you mean 'pattern'"),
        ({"items": {"$ref": "#"}}, "write the limit out"),
        ({"maximum": float("nan")}, "JSON doesn't have"),
        ({"maximum": 10**400}, "too large"),
        ({"enum": [date(2026, 1, 1)]}, "put it in quotes"),
    ],
)
def test_a_limit_that_would_bind_nothing_is_refused(limit, cause):
    with pytest.raises(ValueError, match=cause):
        limiting({"amount": limit})


def test_a_pattern_that_runs_away_refuses_the_call():
    [conflict] = beyond_limits(limiting({"to": {"pattern": "^(a|aa|a?)+$"}}), "pay", {"to": "a" * 5000 + "!"})
    assert "too long" in conflict.message
