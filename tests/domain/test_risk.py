import pytest

from asklater.domain.config import Config
from asklater.domain.decision import Decision, approves
from asklater.domain.packet import Packet
from asklater.domain.reasons import Reason
from asklater.domain.risk import assess
from asklater.domain.status import Outcome, Source
from tests.support.packets import packet

CONFIG = Config.model_validate(
    {
        "slack": {"channel": "C1", "reviewers": ["U1", "U2"]},
        "tools": {
            "edit_*": {"reversible": True},
            "edit_ledger": {"reversible": False},
            "iam_*": {"reversible": True, "category": "Security boundary"},
            "purge": {"reversible": True, "category": "irreversible_action"},
            "charge": {"category": "billing"},
        },
        "routes": [
            {"name": "first", "agent": "planner"},
            {"name": "second", "agent": "plan*"},
            {"name": "strict", "category": "schema", "approvals": 2},
        ],
    }
)


def calling(tool, **changes):
    return Packet.model_validate(packet(action={"tool": tool, "params": {}, "option_key": "a"}, **changes))


@pytest.mark.parametrize(
    ("tool", "claims", "irreversible", "must_escalate"),
    [
        ("edit_file", {}, False, False),
        ("edit_file", {"reversible": False}, True, True),
        ("edit_file", {"category": "Irreversible Action"}, True, True),
        ("edit_file", {"category": "schema"}, False, True),
        ("edit_ledger", {}, True, True),
        ("Edit_Ledger", {}, True, True),
        ("iam_grant", {"category": "naming_and_style"}, False, True),
        ("purge", {}, True, True),
        ("charge", {}, True, True),
        ("unlisted", {}, True, True),
    ],
)
def test_a_packet_can_claim_more_risk_but_never_less(tool, claims, irreversible, must_escalate):
    risk = assess(calling(tool, **claims), CONFIG)
    assert (risk.irreversible, risk.must_escalate) == (irreversible, must_escalate)


@pytest.mark.parametrize(
    ("agent", "category", "route"),
    [("coder", None, "default"), ("planner", None, "first"), ("planner", "schema", "strict")],
)
def test_the_route_with_most_approvals_wins_and_then_the_first(agent, category, route):
    assert assess(calling("edit_file", raised_by=agent, category=category), CONFIG).route == route


@pytest.mark.parametrize("tool", ["iam_grant", "edit_ledger"])
def test_only_a_person_or_a_rule_that_picks_its_option_approves_a_risky_action(tool):
    asked = calling(tool)
    every = [(outcome, source, key) for outcome in Outcome for source in Source for key in ("a", "b", None)]
    risk = assess(asked, CONFIG)
    approving = [
        (o, s, key) for o, s, key in every if approves(asked, risk, Decision(o, s, Reason.OTHER, key))
    ]
    assert approving == [("option", "human", "a"), ("option", "rule", "a")]
