from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Barrier

import pytest

from asklater.domain.answers import Choose, Person, Ref, Reject, Result, Verdict
from asklater.service.review.decisions import decide, look
from asklater.storage import facts
from tests.support.packets import packet
from tests.support.rig import action, pick

EMAIL = packet(action=action("send_email", to="ops"))


def two_of(*reviewers):
    return [{"tool": "send_email", "reviewers": list(reviewers), "approvals": 2}]


@pytest.mark.parametrize(("option", "approved"), [(0, True), (1, False)])
def test_only_the_actions_own_option_approves_it(rig, option, approved):
    rig.send(EMAIL)
    rig.click(option=option)
    assert pick(rig.status(), "approved", "params", "edited") == (approved, {"to": "ops"}, False)


def test_a_click_after_the_deadline_loses_with_no_sweep(each_database):
    rig = each_database
    rig.send(EMAIL)
    rig.jump("P2D")
    assert look(rig.context, "p-1", Person("U1")).verdict == Verdict.TOO_LATE
    assert [rig.click(), rig.click()] == [Verdict.TOO_LATE] * 2
    assert [pick(d, "source", "outcome", "approved") for d in rig.decisions()] == [
        ("timeout", "abort_branch", False)
    ]


def test_of_simultaneous_clicks_in_two_processes_one_wins(database_url, redis_url, start_rig):
    processes = [
        start_rig(database_url, redis_url, slack={"channel": "C1", "reviewers": "anyone"}) for _ in "ab"
    ]
    rig = processes[0]
    rig.send_all([packet(), packet("twin")])
    together = Barrier(6)

    def click(n):
        together.wait(timeout=30)
        return decide(processes[n % 2].context, "p-1", Person(f"U{n}"), Choose(n % 2))

    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(click, range(6)))
    (winner,) = [n for n, result in enumerate(results) if result.verdict != Verdict.ALREADY_DECIDED]
    assert [result.record.decision.by for result in results] == [(f"U{winner}",)] * 6
    assert [pick(d, "id", "option_key") for d in rig.decisions()] == [("p-1", "ab"[winner % 2])]


@pytest.mark.parametrize(
    ("reviewers", "person", "allowed"),
    [
        (["U1"], Person("U1"), True),
        (["U1"], Person("U9"), False),
        (["U1"], Person("U1", outsider=True), True),
        (["S1"], Person("U5"), True),
        (["S1"], Person("U9"), False),
        (["S1"], Person("S1"), False),
        (["S1"], Person("U5", outsider=True), False),
        (["S2"], Person("U5"), False),
        (["anyone"], Person("U9"), True),
        (["anyone"], Person("U9", outsider=True), False),
    ],
)
def test_who_may_decide(rig, reviewers, person, allowed):
    rig.restart(slack={"channel": "C1", "reviewers": reviewers})
    with rig.database.write() as db:
        facts.put(db, facts.members_of("S1"), ["U5"])
    rig.send(packet())
    result = decide(rig.context, "p-1", person, Choose(0))
    assert result.verdict == (Verdict.DECIDED if allowed else Verdict.NOT_A_REVIEWER)
    assert (result.record is not None, rig.status()["status"] == "resolved") == (allowed, allowed)


def test_a_button_that_fits_no_packet_changes_nothing(each_database):
    rig = each_database
    rig.send(packet())
    ref = Ref.of(rig.record())
    strays = [replace(ref, fingerprint="0" * 12), Ref.read("9" * 40 + ".a.0"), Ref.read("junk"), "p-2"]
    for target, index in [*((stray, 0) for stray in strays), (ref, 2), (ref, -1)]:
        assert decide(rig.context, target, Person("U1"), Choose(index)) == Result(Verdict.UNKNOWN)
    rig.restart()
    assert rig.click(Ref.read(str(ref))) == Verdict.DECIDED


def test_two_approvals_need_two_of_the_routes_own_reviewers(each_database):
    rig = each_database
    rig.restart(routes=two_of("U3", "U4"))
    rig.send(EMAIL)
    verdicts = [rig.click(by=person) for person in ("U1", "U3", "U3", "U4")]
    assert verdicts == [Verdict.NOT_A_REVIEWER, Verdict.COUNTED, Verdict.ALREADY_COUNTED, Verdict.DECIDED]
    assert pick(rig.status(), "approved", "decided_by") == (True, ["U3", "U4"])


def test_one_reviewer_can_stop_what_needs_two(rig):
    rig.restart(routes=two_of("U1", "U2"))
    rig.send(EMAIL)
    assert [rig.click(by="U1"), rig.click(option=1, by="U2")] == [Verdict.COUNTED, Verdict.DECIDED]
    assert pick(rig.status(), "approved", "decided_by") == (False, ["U2"])


def test_the_vote_of_a_former_reviewer_no_longer_counts(rig):
    rig.restart(routes=two_of("U1", "U2"))
    rig.send(EMAIL)
    rig.click(by="U1")
    rig.restart(routes=two_of("U2", "U3"))
    assert [rig.click(by="U2"), rig.click(by="U3")] == [Verdict.COUNTED, Verdict.DECIDED]
    assert rig.status()["decided_by"] == ["U2", "U3"]


def test_a_packet_with_a_vote_has_been_seen(rig):
    rig.restart(routes=two_of("U1", "U2"))
    rig.send(EMAIL)
    rig.click()
    rig.tick("P2D")
    assert rig.posts()[0].content["report"]["counts"] == {"timeout": 1}


def test_a_note_that_is_not_unicode_holds_up_no_decision(each_database):
    rig = each_database
    rig.send_all([packet(), packet("p-2")])
    decide(rig.context, "p-1", Person("U1"), Reject("other", "caf\udce9"))
    rig.click("p-2")
    assert [pick(d, "id", "note") for d in rig.decisions()] == [("p-1", "caf?"), ("p-2", None)]
