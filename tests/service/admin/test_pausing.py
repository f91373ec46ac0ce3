"""`pause`, `unpause` and `withdraw`, from the command line and from Slack."""

import json

import pytest

from asklater.domain.pauses import Target
from asklater.sandbox import text_of
from asklater.service.admin import pausing
from asklater.service.admin.keys import add_key
from asklater.service.effects.unrun import end_stale_approvals
from asklater.service.intake.batches import Incoming, take_in
from asklater.service.review.deadlines import sweep
from tests.cli.kit import data, run
from tests.support.actions import email, step
from tests.support.office import REVIEWER, SECOND, STRANGER, THIRD
from tests.support.packets import packet
from tests.support.rig import action, pick


@pytest.fixture
def rig(operated):
    return operated


def state(rig, id, name="claim", **more):
    return step(rig, id, name, **more)["effect"]["state"]


def edit(id, **fields):
    return packet(id, task_id=id, action=action("edit_file", path=id), **fields)


def test_nothing_goes_ahead_and_unpause_wakes_only_those_that_were_turned_away(rig):
    rig.send_all([email("tried"), email("untried", "b@example.com"), edit("silent", timeout="PT10M")])
    assert run("pause", "--reason", "Odd refunds").exit_code == 0
    rig.restart()
    rig.click("tried"), rig.click("untried")
    effect = step(rig, "tried", "claim")["effect"]
    assert effect == {"state": "pending", "reason": "Paused by operator: Odd refunds"}
    over_budget = rig.send_all([packet(f"p-{n}", task_id="T-2") for n in range(3)])[-1]
    by_policy = rig.send(edit("minor", category="test_structure"))
    rig.tick("PT10M")
    ends = [pick(each, "outcome", "source") for each in (over_budget, by_policy, rig.status("silent"))]
    assert ends == [("safe_option", source) for source in ("over_budget", "never_escalate", "timeout")]
    assert "paused" in by_policy["warnings"][0]

    before = len(rig.decisions())
    assert "1 branch woken" in run("unpause").stdout
    assert [pick(each, "id", "revision") for each in rig.decisions()[before:]] == [("tried", 3)]
    assert state(rig, "tried") == "executing"
    assert rig.send(edit("later", category="test_structure"))["approved"]


def test_a_pause_holds_only_what_it_names_and_others_stay_when_it_is_lifted(rig):
    rig.send_all([email("mail"), edit("file"), edit("theirs", raised_by="Billing-eu")])
    for id in ("mail", "file", "theirs"):
        rig.click(id)
    run("pause", "--tool", "send_*", "--reason", "Bounces")
    run("pause", "--agent", "billing-*", "--reason", "A bad deploy")
    assert [state(rig, id) for id in ("mail", "file", "theirs")] == ["pending", "executing", "pending"]
    assert run("unpause", "--tool", "other").exit_code == 1
    assert "Still paused: the agent billing-*" in run("unpause", "--tool", "SEND_*").stdout
    assert [state(rig, id) for id in ("mail", "theirs")] == ["executing", "pending"]


def test_a_run_that_has_begun_can_report_but_not_start_again(rig):
    rig.send_all([edit("ends"), edit("absent")])
    for id in ("ends", "absent"):
        rig.click(id), step(rig, id, "claim")
    run("pause", "--reason", "Stop")
    assert state(rig, "ends", "commit", run=1) == "committed"
    assert [state(rig, "absent", name, run=1) for name in ("unclear", "absent")] == ["reconciling", "pending"]
    run("unpause")
    assert step(rig, "absent", "claim")["run"] == 2


def test_a_call_that_asks_nobody_is_held_too(rig):
    run("pause", "--reason", "Stop")
    rig.send(packet(action=action("edit_file") | {"ledger_only": True}))
    assert state(rig, "p-1", unasked=True) == "pending"
    run("unpause")
    assert (rig.status()["revision"], state(rig, "p-1", unasked=True)) == (2, "executing")


def test_a_deadline_in_the_pause_stays_safe_though_it_is_judged_after(rig):
    rig.send(edit("p-1", timeout="PT10M"))
    run("pause", "--reason", "Stop")
    rig.jump("PT10M")
    run("unpause")
    sweep(rig.context)
    assert rig.status()["outcome"] == "safe_option"


def test_an_approval_that_runs_out_in_the_pause_wakes_its_branch_as_stale(rig):
    rig.send(email("p-1"))
    run("pause", "--reason", "Stop")
    rig.click(), step(rig, "p-1", "claim")
    rig.jump("P1D")
    end_stale_approvals(rig.context)
    assert (rig.status()["revision"], state(rig, "p-1")) == (3, "stale")


@pytest.mark.parametrize(
    "words", [[], ["--reason", " "], ["--reason", "x" * 301], ["--reason", "x", "--agent", ""]]
)
def test_a_pause_that_is_unclear_is_refused(start_long_ago, sqlite_url, words):
    start_long_ago(sqlite_url)
    assert run("pause", *words).exit_code == 2
    assert run("unpause").stdout == "Nothing is paused.\n"


def test_an_agents_packets_are_withdrawn_in_one_step(rig):
    rig.send_all(
        [*(packet(f"f-{n}", task_id=f"f-{n}", raised_by=f"loop-{n % 2}") for n in range(501)), packet()]
    )
    rig.click("f-0")
    assert data("withdraw", "--agent", "LOOP-*") == {"withdrawn": 500}
    assert [rig.status(id).get("outcome") for id in ("f-0", "f-500", "p-1")] == ["option", "withdrawn", None]
    assert (rig.history("f-1")[-1].actor, rig.budget("f-1")) == ("operator", 2)


def test_a_reviewer_pauses_from_slack_and_the_digest_and_home_say_who_and_why(office):
    office.slack.open_home(SECOND)
    assert "needs a reason" in text_of(office.command("pause"))
    assert "Only reviewers" in text_of(office.command("pause everything", STRANGER))
    office.command("pause —agent “billing-*” —reason &lt;!channel&gt; odd refunds")
    [digest] = office.digest()
    for surface in (digest, office.slack.home(SECOND)):
        assert "Paused: the agent billing-* — <!channel> odd refunds" in text_of(surface)
        assert f"By <@{REVIEWER}>" in text_of(surface)
    assert "<!channel>" not in digest.text
    assert "Unpaused" in text_of(office.command("unpause"))
    assert "Paused" not in text_of(office.slack.home(SECOND))


def test_a_reviewer_pauses_and_lifts_only_on_their_own_routes(office):
    office.open(
        routes=[{"agent": "billing", "reviewers": [THIRD]}], tools={"edit_file": {"reversible": True}}
    )
    office.command("pause odd refunds", THIRD)
    assert office.command("unpause").text == "Nothing is paused."
    receipts = office.push(
        *(edit(name, raised_by=name, category="test_structure") for name in ("billing", "coder"))
    )
    assert [each["approved"] for each in receipts] == [False, True]
    assert "Unpaused" in text_of(office.command("unpause", THIRD))


@pytest.mark.parametrize("name", ["billing", "key:billing", "billing/*"])
def test_a_keys_agent_is_paused_by_any_of_its_names(rig, name):
    add_key(rig.context, "billing")
    take_in(
        rig.context,
        [Incoming("packet", json.dumps(email("p-1", raised_by="billing/eu")).encode(), sender="billing")],
    )
    assert run("pause", "--agent", name, "--reason", "Odd").stderr == ""
    assert "paused by operator" in data("show", "p-1")["why"]
    assert data("withdraw", "--agent", name) == {"withdrawn": 1}


def test_a_pause_that_may_hold_nothing_says_so(office):
    office.push(packet())
    assert "Nothing was paused" in office.command("pause agent is looping").text
    assert office.command("unpause").text == "Nothing is paused."
    assert "may hold nothing" in office.command('pause agent "ledger" looping').text
    office.push(packet("p-2", raised_by="Billing Bot"))
    for typed in ('"Billing Bot"', "“Billing Bot”"):
        assert "Paused: the agent Billing Bot — looping" in text_of(
            office.command(f"pause agent {typed} looping")
        )
    assert office.command("pause agent coder is looping").text.startswith("Paused.")


@pytest.mark.parametrize("reviewers", [[THIRD], [STRANGER]])
def test_a_reviewers_pause_outlasts_their_routes_name(office, reviewers):
    tools = {"edit_file": {"reversible": True}}
    office.open(routes=[{"agent": "billing", "reviewers": [THIRD]}], tools=tools)
    office.command("pause odd refunds", THIRD)
    office.open(routes=[{"agent": ["billing", "invoices"], "reviewers": reviewers}], tools=tools)
    assert not office.push(edit("p-1", raised_by="billing", category="test_structure"))["approved"]
    assert office.command("unpause", THIRD).text.startswith("Unpaused") == (reviewers == [THIRD])


def test_unpause_ends_only_ones_own_and_anothers_must_be_named(office):
    def in_force():
        with office.context.reading() as tx:
            return [(each.by, each.reason) for each in tx.pauses]

    office.push(packet())
    pausing.pause(office.context, Target(), "An incident", "operator")
    office.command("pause agent coder odd", SECOND)
    office.command("pause agent coder looping")
    assert f"unpause by {SECOND}" in office.command("unpause").text
    assert (in_force(), office.slack.direct_messages(SECOND)) == (
        [("operator", "An incident"), (SECOND, "odd")],
        [],
    )
    office.command("unpause agent coder")
    assert f"<@{REVIEWER}> lifted your pause" in text_of(office.slack.direct_messages(SECOND)[0])
    office.command("unpause by operator")
    assert in_force() == [] and "lifted the operator's pause" in office.posted()
