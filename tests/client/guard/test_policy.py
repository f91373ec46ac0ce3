"""The operator's policy wins over what a guard's author says, also after an edit."""

from decimal import Decimal

import pytest
from pydantic import SecretStr

from asklater import NotPerformed, Parked, guard
from asklater.domain.ledger import Unfinished
from asklater.domain.pauses import Target
from asklater.service.admin import pausing
from tests.client.guard.kit import parks, replay
from tests.support.rig import REVIEWER

TWO = {"approvals": 2, "reviewers": [REVIEWER, "U0SECOND"]}


@pytest.mark.parametrize(
    ("sections", "is_asked"),
    [
        ({}, False),
        ({"tools": {"grant": {"reversible": False}}}, False),
        ({"tools": {"grant": {"category": "security_boundary"}}}, True),
        ({"routes": [{"tool": "grant"} | TWO]}, True),
    ],
)
def test_when_skips_a_question_only_where_the_config_is_silent(live_rig, client, sections, is_asked):
    live_rig.restart(**sections)
    ran = []
    grant = guard(lambda role: ran.append(role), tool="grant", when=lambda: False)
    if is_asked:
        packet_id = parks(client, grant, "admin")
        assert ran == []
        for reviewer in TWO["reviewers"] if "routes" in sections else [REVIEWER]:
            live_rig.choose(packet_id, "run", reviewer)
        client.wait(packet_id, 15)
    replay(client, grant, "admin")
    assert ran == ["admin"]


@pytest.mark.parametrize(("edited", "is_asked_again"), [(5000, True), (400, False)])
def test_an_edit_that_needs_more_approvals_is_asked_about_again(
    live_rig, client, approve, edited, is_asked_again
):
    live_rig.restart(routes=[{"category": "large"} | TWO])
    paid = []

    @guard(category=lambda dollars: "large" if dollars > 1000 else "small")
    def refund(dollars: int):
        paid.append(dollars)

    approve(parks(client, refund, 305), params={"dollars": edited})
    if is_asked_again:
        second = parks(client, refund, 305)
        assert (paid, live_rig.record(second).params) == ([], {"dollars": 5000})
        for reviewer in TWO["reviewers"]:
            assert parks(client, refund, 305) == second
            live_rig.choose(second, "run", reviewer)
        client.wait(second, 15)
    replay(client, refund, 305), replay(client, refund, 305)
    assert paid == [edited]


def test_a_person_is_asked_once_the_rule_that_said_yes_is_gone(live_rig, client):
    tools, ran = {"tag": {"reversible": True}}, []
    live_rig.restart(tools=tools)
    tag = guard(
        lambda: ran.append(True),
        tool="tag",
        reversible=True,
        category="test_structure",
        still_valid=lambda: 1 / 0,
    )
    with pytest.raises(ZeroDivisionError):  # approved, and not begun
        replay(client, tag)
    live_rig.restart(tools=tools, escalation_policy={"never_escalate": []})
    assert (live_rig.record(parks(client, tag)).waiting, ran) == (True, [])


def test_a_decimal_is_held_to_a_limit_as_a_number(live_rig, client):
    live_rig.restart(tools={"pay": {"limits": {"amount": {"maximum": 500}}}})

    @guard
    def pay(amount: Decimal): ...

    parks(client, pay, Decimal("19.99"))
    with pytest.raises(NotPerformed, match="at most 500"):
        replay(client, pay, Decimal("500.000000000000000001"))


def test_a_call_with_a_secret_is_reported_until_it_runs_and_its_error_keeps_none(live_rig, client, approve):
    @guard
    def sign_in(pin: SecretStr):
        raise ConnectionError(f"{pin.get_secret_value()} was refused")

    approve(packet_id := parks(client, sign_in, SecretStr("open sesame")))
    assert live_rig.record(packet_id).unfinished == Unfinished.UNRUN
    parks(client, sign_in, SecretStr("open sesame"))
    assert "•••••• was refused" in live_rig.record(packet_id).ledger.reason


def test_a_model_hears_the_true_reason_for_a_wait(live_rig, client, approve):
    live_rig.restart(escalation_policy={"quotas": {"pending_per_agent": 1}})
    pay = guard(lambda to: None, tool="pay")
    first = parks(client, pay, "acme")
    with pytest.raises(NotPerformed, match="too many questions waiting") as refusal:
        replay(client, pay, "bolt")
    assert refusal.value.can_ask_again
    approve(first)
    pausing.pause(live_rig.context, Target(), "Odd refunds", "operator")
    with pytest.raises(Parked, match=r"approved, but held until a pause is lifted.*Odd refunds"):
        replay(client, pay, "acme")
