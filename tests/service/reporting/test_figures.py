"""Each figure against a count worked out on paper."""

from dataclasses import asdict, replace

import pytest
import sqlalchemy as sa

from asklater.domain.config import Sprints
from asklater.insights.figures import figures
from asklater.insights.reading import reading
from asklater.service.reporting import metrics
from tests.support.histories import live_a_sprint
from tests.support.packets import packet


def test_every_figure(each_database):
    live_a_sprint(each_database)
    [summary] = metrics.summaries(each_database.context)
    assert asdict(summary.figures) == {
        "sprint": "2026-12-28",
        "packets": 13,
        "escalations": 10,
        "completed_tasks": 4,
        "escalations_per_task": 2.5,
        "pending": 1,
        "withdrawn": 1,
        "automatic": 2,
        "allowed_by_rule": 0,
        "denied_by_rule": 0,
        "answered": 6,
        "recommended": 6,
        "overrides": 3,
        "override_rate": 3 / 6,
        "override_rate_by_confidence": {"low": 1, "medium": None, "high": 1 / 4},
        "bulk_accepted": 1,
        "override_rate_without_bulk": 3 / 5,
        "timeouts": 3,
        "timeout_rate": 3 / 9,
        "never_shown_rate": 2 / 9,
        "expired_before_digest_rate": 1 / 9,
        "over_budget": 1,
        "over_budget_rate": 1 / 11,
        "defaults": 4,
        "abort_rate": 1 / 4,
        "other_tab_rate": 1 / 10,
        "urgent_rate": 1 / 10,
        "must_escalate_rate": 3 / 10,
        "median_seconds_to_decide": 350,
        "p90_seconds_to_decide": 550,
        "nine_in_ten_within_seconds": 600,
        "approvals": 5,
        "rejections": 1,
        "approvals_per_rejection": 5,
        "resume_success_rate": 3 / 4,
        "unresolved_effects": 1,
        "errors_after_resume": 3,
        "graded_wrong_by_source": {"over_budget": 1},
        "graded": 2,
        "graded_wrong_rate": 1 / 2,
    }
    by_agent = metrics.breakdown(each_database.context, "2026-12-28", "agent")
    assert {name: (each.escalations, each.override_rate) for name, each in by_agent.items()} == {
        "coder": (9, 2 / 5),
        "planner": (1, 1),
    }


def test_the_views_agree_for_a_finished_sprint(each_database):
    rig = each_database
    live_a_sprint(rig)
    rig.tick("P60D")
    query = """
        SELECT count(*), count(human_choice), count(*) FILTER (WHERE human_choice <> recommended_option),
               (SELECT count(*) FROM tasks WHERE status = 'completed' AND sprint = '2026-12-28')
        FROM decision_packets WHERE sprint = '2026-12-28'
    """
    with rig.database.read() as db:
        assert tuple(db.execute(sa.text(query)).one()) == (10, 6, 3, 4)
    sprint = metrics.summaries(rig.context)[0].figures
    assert (sprint.escalations, sprint.answered, sprint.overrides, sprint.timeout_rate) == (10, 6, 3, 4 / 10)


def test_a_task_and_its_packets_count_in_the_sprint_that_either_names(rig):
    rig.send_all(
        [packet("a", task_id="A"), packet("b", task_id="B", sprint="Beta"), packet("c", task_id="C")]
    )
    rig.send_all(
        [{"task_id": "A", "status": "completed", "sprint": 7}, {"task_id": "B", "status": "completed"}],
        "task",
    )
    rig.jump("P14D")
    rig.send(packet("late", task_id="A"))
    rig.send_all([{"task_id": name, "status": "completed"} for name in "AD"], "task")
    found = [each.figures for each in metrics.summaries(rig.context)]
    assert {each.sprint: (each.escalations, each.completed_tasks) for each in found} == {
        "7": (2, 1),
        "Beta": (1, 1),
        "2026-12-28": (1, 0),
        "2027-01-11": (0, 1),
    }


NOTHING = figures("s", [], [], 0)
SOME = replace(NOTHING, completed_tasks=10, answered=10, recommended=10, escalations=10, defaults=10)


def test_no_data_divides_nothing_by_zero():
    assert {value for name, value in asdict(NOTHING).items() if name.endswith("_rate")} == {None}
    assert reading(NOTHING, NOTHING, Sprints()).advice.startswith("Too little data")


@pytest.mark.parametrize(
    ("per_task", "overridden", "quadrant", "direction"),
    [
        (2, 0.1, "rubber_stamping", "rising"),
        (1.05, 0.5, "unclear_spec", "steady"),
        (1.3, 0.5, "unclear_spec", "steady"),  # three more questions in ten tasks
        (0.5, 0.5, "healthy", "falling"),
        (0.5, 0.1, "quiet", "falling"),
    ],
)
def test_the_reading(per_task, overridden, quadrant, direction):
    now = replace(SOME, escalations_per_task=per_task, override_rate=overridden)
    found = reading(now, replace(SOME, escalations_per_task=1), Sprints())
    assert (found.quadrant, found.direction, found.warnings) == (quadrant, direction, [])


@pytest.mark.parametrize(
    ("rate", "words"),
    [
        ("urgent_rate", "urgent"),
        ("must_escalate_rate", "must-escalate"),
        ("abort_rate", "aborted"),
        ("expired_before_digest_rate", "longer timeouts"),
    ],
)
def test_the_warnings(rate, words):
    [warning] = reading(replace(SOME, **{rate: 0.6}), None, Sprints()).warnings
    assert warning.startswith("6 of 10") and words in warning
