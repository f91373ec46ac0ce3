"""The rules at intake and at the deadline, row by row."""

from datetime import timedelta

import pytest

from asklater.domain.answers import Person, Reject, Verdict
from asklater.domain.decision import question_key
from asklater.service.admin.configuring import config_in_force
from asklater.service.review.decisions import decide
from asklater.storage import tables
from tests.support.packets import packet
from tests.support.rig import TOOLS, action, pick

EDIT = {"action": action("edit_file", path="a.py")}
EMAIL = {"action": action("send_email", to="ops")}
UNSURE = {"recommendation": {"option_key": "a", "confidence": "low", "reason": "A guess"}}
URGENT = {"urgent": True, "urgent_reason": "The site is down"}
NO_BUDGET = {"budget": {"per_task": 0}}


@pytest.mark.parametrize(
    ("reason", "changes", "source"),
    [
        ("wrong_target", {}, "precedent"),
        ("not_now", {}, None),
        ("needs_information", {}, None),
        ("wrong_target", {"task_id": "T-2"}, None),
        ("wrong_target", {"plan_version": 2}, None),
        ("wrong_target", {"action": action("send_email", to="sales")}, None),
    ],
)
def test_a_rejection_answers_the_same_call_again(rig, reason, changes, source):
    rig.send(packet(**EMAIL))
    decide(rig.context, "p-1", Person("U1"), Reject(reason, "Not that list"))
    receipt = rig.send(packet("again", question="May I now?", **EMAIL) | changes)
    assert pick(receipt, "source", "approved") == (source, False)
    if source:
        assert pick(receipt, "outcome", "reason_class", "note") == ("rejected", reason, "Not that list")


@pytest.mark.parametrize("per_task", [0, 2])
@pytest.mark.parametrize(
    "changes",
    [{"category": "Security-Boundary"}, {"reversible": False, "category": "naming_and_style"}, EMAIL],
)
def test_must_escalate_spends_nothing_and_passes_a_spent_budget(rig, changes, per_task):
    rig.restart(escalation_policy={"budget": {"per_task": per_task}})
    assert pick(rig.send(packet(**changes)), "status", "budget_remaining") == ("pending", per_task)


def test_never_escalate_takes_the_recommendation_if_reversible(rig):
    rig.restart(escalation_policy={"must_escalate": []})
    free, held = rig.send_all(
        [packet(category="Naming and style", **EDIT), packet("p-2", category="naming_and_style", **EMAIL)]
    )
    assert pick(free, "source", "option_key", "approved", "budget_remaining") == (
        "never_escalate",
        "a",
        True,
        2,
    )
    assert pick(held, "status", "budget_remaining") == ("pending", 1)


def test_a_standing_answer_covers_reversible_packets_until_it_lapses(each_database):
    rig = each_database
    rig.restart(escalation_policy={"must_escalate": [], "budget": "unlimited"})
    rig.send(packet())
    answer = {"question_key": question_key(rig.record().packet), "option_key": "b", "example_seq": 1}
    accepted = {"accepted_by": "U1", "accepted_at": rig.now, "expires_at": rig.now + timedelta(days=1)}
    with rig.database.write() as db:
        db.execute(
            tables.standing_answers.insert(), answer | accepted | {"state": "active", "route": "default"}
        )
    assert pick(rig.send(packet("covered")), "source", "option_key") == ("standing_answer", "b")
    assert rig.send(packet("irreversible", reversible=False))["status"] == "pending"
    rig.jump("P1D")
    assert rig.send(packet("lapsed"))["status"] == "pending"


@pytest.mark.parametrize(
    ("fallback", "changes", "expected"),
    [
        ("proceed_with_recommendation", {}, ("option", "a", True)),
        ("proceed_with_recommendation", URGENT, ("option", "a", True)),
        ("proceed_with_recommendation", UNSURE, ("safe_option", "b", False)),
        ("proceed_with_recommendation", {"default_action": "take_safe_option"}, ("safe_option", "b", False)),
        ("proceed_with_recommendation", {"default_action": "abort_branch"}, ("abort_branch", None, False)),
        ("proceed_with_recommendation", EMAIL, ("abort_branch", None, False)),
        ("take_safe_option", {}, ("safe_option", "b", False)),
        ("abort_branch", {}, ("abort_branch", None, False)),
    ],
)
def test_over_budget_is_never_bolder_than_the_deadline(rig, fallback, changes, expected):
    policy = NO_BUDGET | {"must_escalate": [], "over_budget_fallback": {"reversible": fallback}}
    rig.restart(escalation_policy=policy)
    receipt = rig.send(packet(**EDIT) | changes)
    assert pick(receipt, "source", "outcome", "option_key", "approved") == ("over_budget", *expected)
    assert (rig.decisions(), rig.rows(tables.messages)) == ([receipt], [])


@pytest.mark.parametrize(
    ("changes", "shown", "expected"),
    [
        (EMAIL, True, ("abort_branch", None, False)),
        ({"reversible": False}, True, ("abort_branch", None, False)),
        ({"default_action": "abort_branch"}, True, ("abort_branch", None, False)),
        ({"default_action": "take_safe_option"}, True, ("safe_option", "b", False)),
        (UNSURE, True, ("safe_option", "b", False)),
        (UNSURE | {"safe_option_key": None}, True, ("safe_option", None, False)),
        ({"category": "security_boundary"}, True, ("safe_option", "b", False)),
        ({}, False, ("safe_option", "b", False)),
        (URGENT | {"timeout": "PT5M"}, False, ("safe_option", "b", False)),
        ({"timeout": "PT5M"}, False, ("option", "a", True)),
        ({}, True, ("option", "a", True)),
    ],
)
def test_at_the_deadline(rig, changes, shown, expected):
    rig.send(packet(timeout="PT2H", **EDIT) | changes)
    if shown:
        rig.show()
    rig.tick("PT2H")
    assert pick(rig.status(), "source", "outcome", "option_key", "approved") == ("timeout", *expected)


def test_the_deadline_is_exact(each_database):
    rig = each_database
    rig.send(packet(timeout="PT10S"))
    rig.tick("PT9.999S")
    assert rig.status()["status"] == "pending"
    rig.now += timedelta(milliseconds=1)
    assert rig.click() == Verdict.TOO_LATE


@pytest.mark.parametrize("strict_first", [True, False])
@pytest.mark.parametrize(
    ("strict", "outcome"),
    [
        ({"tools": TOOLS | {"edit_file": {"reversible": False}}}, "abort_branch"),
        ({"escalation_policy": {"must_escalate": ["schema"]}}, "safe_option"),
        ({"routes": [{"category": "schema", "approvals": 2}]}, "safe_option"),
    ],
)
def test_expiry_uses_the_stricter_policy(rig, strict, outcome, strict_first):
    before, after = (strict, {}) if strict_first else ({}, strict)
    rig.restart(**before)
    rig.send(packet(category="schema", **EDIT))
    rig.show()
    rig.restart(**after)
    rig.tick("P2D")
    assert pick(rig.status(), "outcome", "approved") == (outcome, False)


def test_a_packet_that_becomes_must_escalate_gets_its_last_call_once(rig):
    rig.send(packet(category="schema", timeout="PT30M"))
    assert rig.posts("last_call") == []
    rig.restart(escalation_policy={"must_escalate": ["schema"]})
    rig.restart(escalation_policy={"must_escalate": ["schema", "billing"]})
    assert [[card.id for card in post.cards] for post in rig.posts("last_call")] == [["p-1"]]


def test_commands_read_the_config_that_the_service_started_with(each_database):
    rig = each_database
    routes = [{"tool": "iam_*", "approvals": 2, "digest": {"times": "7:30"}}]
    rig.restart(escalation_policy={"budget": "unlimited"}, digest={"timezone": "Asia/Tokyo"}, routes=routes)
    stored, _ = config_in_force(rig.database)
    assert stored.model_dump() == rig.context.config.model_dump()
    assert stored.route("iam_*").digest.timezone == "Asia/Tokyo"


@pytest.mark.parametrize(("policy", "own"), [("shown", None), ("raised", "shown")])
def test_a_timeout_can_start_at_the_first_showing(each_database, policy, own):
    rig = each_database
    rig.restart(escalation_policy={"timeout_starts": policy})
    rig.send(packet(timeout="PT10M", timeout_starts=own))
    rig.tick("PT1H")
    rig.show()
    rig.tick("PT5M")
    rig.show()
    assert pick(rig.status(), "status", "expires_at", "revision") == ("pending", "2027-01-04T09:10:00Z", 2)
    rig.tick("PT5M")
    assert pick(rig.status(), "outcome", "revision") == ("option", 3)


def test_a_packet_can_refuse_to_wait_for_its_showing(rig):
    rig.restart(escalation_policy={"timeout_starts": "shown"})
    assert rig.send(packet(timeout_starts="raised"))["expires_at"] == "2027-01-06T08:00:00Z"


def test_waiting_to_be_shown_adds_seven_days_at_most(rig):
    rig.send_all([packet(name, timeout="PT1H", timeout_starts="shown") for name in ("late", "never")])
    rig.tick("P7DT30M")
    rig.show("late")
    assert rig.status("late")["expires_at"] == rig.status("never")["expires_at"] == "2027-01-11T09:00:00Z"
    rig.tick("PT30M")
    assert [rig.status(name)["outcome"] for name in ("late", "never")] == ["option", "safe_option"]


def test_the_audit_log_says_who_when_and_by_which_rule(each_database):
    rig = each_database
    raised = rig.now
    names = ["clicked", "ignored", "over"]
    rig.send_all([*(packet(n, timeout="PT5M") for n in names), packet("style", category="test_structure")])
    rig.jump("PT1M")
    rig.show("clicked")
    rig.click("clicked", by="U2")
    rig.tick("PT4M")

    def log(name):
        return [(e.event, e.actor, (e.at - raised).seconds, e.rule) for e in rig.history(name)]

    assert log("clicked") == [
        ("escalated", "coder", 0, "within budget"),
        ("shown", "asklater", 60, None),
        ("resolved", "U2", 60, "chosen in slack"),
    ]
    assert log("ignored")[1:] == [
        ("resolved", "asklater", 300, "default_action: proceed_with_recommendation")
    ]
    assert log("over") == [("resolved", "asklater", 0, "over_budget_fallback: proceed_with_recommendation")]
    assert log("style") == [("resolved", "asklater", 0, "never_escalate: test_structure")]
