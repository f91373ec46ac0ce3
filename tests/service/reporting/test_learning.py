"""From answers to suggestions, standing answers and grades, in Slack."""

from dataclasses import replace
from datetime import timedelta

import pytest

from asklater.domain.answers import Person, Ref
from asklater.domain.config import Policy
from asklater.domain.history import Evidence, StandingAnswer
from asklater.insights.suggestions import WINDOW, findings, lower_bound
from asklater.sandbox import text_of
from asklater.service.reporting import learning, metrics
from tests.support.actions import email
from tests.support.histories import answer_often, ask
from tests.support.office import REVIEWER, SECOND, STRANGER
from tests.support.packets import packet


def advice(office):
    return {each.finding.advice for each in learning.suggestions(office.context)}


@pytest.fixture
def with_a_rule(office):
    answer_often(office)
    offer = office.command("suggestions")
    assert "12 of 12 answers chose this, from 2 reviewers on 3 days" in text_of(offer)
    office.press("Accept", offer, STRANGER)
    assert learning.standing_answers(office.context) == []
    office.press("Accept", offer)
    office.press("Accept", offer, SECOND)
    assert len(learning.standing_answers(office.context)) == 1
    return office


def test_a_standing_answer_covers_the_same_question_and_nothing_else(with_a_rule):
    office, original = with_a_rule, packet()
    respelled = ask(office, question=f"  {original['question'].upper()} ", options=original["options"][::-1])
    assert (respelled["source"], respelled["option_key"], respelled["budget_remaining"]) == (
        "standing_answer",
        "b",
        2,
    )
    worse = [original["options"][0], original["options"][1] | {"consequence": "Checkout goes down"}]
    for change in ({"options": worse}, {"reversible": False}, {"category": "security_boundary"}):
        assert ask(office, **change)["status"] == "pending"
    office.now += timedelta(days=30)
    assert ask(office)["status"] == "pending"


def test_a_revoked_rule_is_not_suggested_again_on_the_same_evidence(with_a_rule):
    office = with_a_rule
    office.press("Revoke", office.command("rules"))
    assert "revoked" in text_of(office.command("rules"))
    assert ask(office)["status"] == "pending"
    assert advice(office) == set()


def test_a_wrong_spot_check_suspends_the_rule_and_changes_no_decision(with_a_rule):
    office = with_a_rule
    settled = ask(office)
    [digest] = office.digest()
    office.press("Wrong", digest)
    assert "✓ Wrong" in office.posted()
    assert office.status(settled["id"]) == settled
    assert ask(office)["status"] == "pending"


def test_any_past_decision_can_be_graded(office):
    office.push(packet())
    office.click("1 ·", surface=office.command("show p-1"))
    office.press("Right", office.command("show p-1"))
    assert "✓ Right" in office.told()
    assert metrics.summaries(office.context)[0].figures.graded == 1


@pytest.mark.parametrize(
    ("how", "expected"),
    [
        ({"option": 0}, {"standing_answer", "never_escalate"}),
        ({"option": 1}, {"standing_answer", "fix_spec"}),
        ({"option": 0, "reversible": False}, set()),
        ({"bulk": True}, set()),
        ({"reviewers": (REVIEWER,), "days": 6}, set()),
        ({"days": 2, "each": 10}, set()),
        ({"each": 1}, set()),
    ],
)
def test_what_counts_as_evidence(office, how, expected):
    answer_often(office, category="Queries", **how)
    assert advice(office) == expected


def test_one_long_monday_is_not_enough_and_a_team_of_one_can_say_so(closed_office):
    office = closed_office.open(learning={"min_reviewers": 1})
    answer_often(office, 0, days=1, reviewers=(REVIEWER,), each=20, category="queries")
    answer_often(office, 0, days=2, reviewers=(REVIEWER,), each=1, category="queries")
    assert advice(office) == set()
    answer_often(office, 0, days=2, reviewers=(REVIEWER,), each=3, category="queries")
    assert '"test_structure", "choice_between_equivalent_libraries_already_in_repo", "queries"]' in text_of(
        office.command("suggestions")
    )


def test_the_lower_bound_is_wilsons():
    assert [round(lower_bound(*each), 3) for each in ((10, 10), (8, 10), (0, 0))] == [0.722, 0.49, 0]


def test_stats_and_one_post_at_the_sprints_end(office):
    assert "no figures yet" in text_of(office.command("stats"))
    answer_often(office, raised_by="<!channel>")
    office.send_all([{"task_id": f"T-{n}", "status": "completed"} for n in range(6)], "task")
    assert "Only reviewers" in text_of(office.command("stats", STRANGER))
    stats = text_of(office.command("stats"))
    assert "2.00 (12 for 6 tasks)" in stats and "Unclear spec" in stats and "<!channel> 12" in stats

    office.now += timedelta(days=7)
    for _ in range(2):
        metrics.close_sprint(office.context)
        office.settle()
    [post] = office.slack.messages()
    assert "/escalations stats 2026-02-23" in text_of(post)
    assert "The sprint from 2026-02-23 has ended" in text_of(post) and "1 way to be asked less" in text_of(
        post
    )


@pytest.mark.parametrize("listed", ["must_escalate", "never_escalate"])
def test_nothing_is_offered_that_todays_config_would_pass_over(office, listed):
    answer_often(office, 0, category="queries")
    config = office.context.config.model_copy(update={"escalation_policy": Policy(**{listed: ["queries"]})})
    assert learning.suggestions(replace(office.context, config=config)) == []


def test_never_escalate_is_not_offered_where_it_would_undo_a_standing_answer(office):
    def evidence(number, key, overridden):
        at, by = office.now - timedelta(days=number % 60), [f"U{number % 7}"]
        return Evidence(number, "default", "queries", key, "b", overridden, False, False, by, at, None, False)

    answers = [evidence(n, f"once-{n}", False) for n in range(300)] + [evidence(0, "again", True)] * 10
    rule = StandingAnswer(
        1, "default", "again", "b", 0, "U1", office.now, office.now + WINDOW, "active", None
    )
    found = [findings(answers, rules, office.context.config, office.now) for rules in ([], [rule])]
    assert [[each.advice for each in some] for some in found] == [["never_escalate"], []]


def test_a_lone_reviewers_overrides_need_the_full_bound(closed_office):
    office = closed_office.open(learning={"min_reviewers": 1})
    answer_often(office, 0, days=1, reviewers=(REVIEWER,), each=2, category="queries")
    answer_often(office, 1, days=4, reviewers=(REVIEWER,), each=3, category="queries")
    assert advice(office) == set()
    answer_often(office, 1, days=1, reviewers=(SECOND,), each=1, category="queries")
    assert advice(office) == {"fix_spec"}


def test_a_revocation_counts_against_the_suggestion_for_its_whole_category(office):
    answer_often(office, option=0, category="exports")
    assert advice(office) == {"standing_answer", "never_escalate"}
    learning.accept_standing_answer(
        office.context, Ref.of(learning.suggestions(office.context)[0].example), Person(REVIEWER)
    )
    assert learning.revoke(office.context, 1, None) and advice(office) == set()


def test_advice_on_wrong_grades_names_what_settled_them(with_a_rule):
    office = with_a_rule
    for settled in [ask(office) for _ in range(5)]:
        learning.grade(office.context, Ref.of(office.record(settled["id"])), Person(REVIEWER), "wrong")
    assert metrics.summaries(office.context)[-1].reading.warnings[-1].endswith("Check the standing answers.")


def test_a_duplicate_that_a_rejection_settles_is_no_timeout(rig):
    rig.send_all([email("p-1"), email("p-2"), email("p-3", "b@example.com")])
    rig.reject()
    found = metrics.summaries(rig.context)[0].figures
    assert (found.packets, found.answered, found.automatic, found.timeouts, found.pending) == (3, 1, 1, 0, 1)
