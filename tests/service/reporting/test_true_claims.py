"""What the figures say in words is true, and is about the sprint that the reader means."""

from dataclasses import replace

import pytest

from asklater.domain.answers import Ref
from asklater.domain.config import Sprints
from asklater.insights.figures import figures
from asklater.insights.reading import percent, reading
from asklater.insights.wording import headline
from asklater.sandbox import controls, text_of
from asklater.service.reporting import learning, metrics
from tests.support.actions import email, leave_unclear
from tests.support.histories import U1, ask
from tests.support.packets import packet


def raise_many(rig, number, prefix, **changes):
    rig.send_all([packet(f"{prefix}{n}", **{"task_id": f"{prefix}{n}"} | changes) for n in range(number)])


def complete_tasks(rig, number):
    rig.send_all([{"task_id": f"done-{n}", "status": "completed"} for n in range(number)], "task")


def summary(rig):
    return metrics.summaries(rig.context)[0]


@pytest.mark.parametrize(
    ("seconds", "said"),
    [
        ([5220] * 10, "median 1 hour 27 minutes; 90% within 1 hour 27 minutes"),
        ([3601] * 10, "median 1 hour; 90% within 1 hour 1 minute"),
        ([60, 600], "median 5 minutes 30 seconds; 90% within 10 minutes"),
    ],
)
def test_nine_in_ten_answers_did_come_within_the_time_that_is_said(seconds, said):
    assert headline(replace(figures("s", [], seconds, 0), answered=len(seconds)))["Time to decide"] == said


def test_no_share_is_rounded_to_none_or_to_all():
    assert [percent(rate) for rate in (0, 0.004, 0.996, 1)] == ["0%", "under 1%", "over 99%", "100%"]
    assert [percent(rate) for rate in (5 / 8, 1 / 8, 0.145)] == ["63%", "13%", "15%"]


def test_a_share_names_what_it_is_a_share_of(rig):
    raise_many(rig, 29, "long")
    raise_many(rig, 4, "short", timeout="PT10M")
    for n in range(12):
        rig.click(f"long{n}")
    rig.tick("PT11M")
    [warning] = summary(rig).reading.warnings
    assert warning.startswith("4 of 16 settled escalations expired")
    assert headline(summary(rig).figures)["Timed out"] == "4 of 16 settled; 4 never shown"


def test_a_sprint_of_timeouts_is_not_healthy(rig):
    raise_many(rig, 25, "p", timeout="PT3H")
    for n in range(5):
        rig.click(f"p{n}", 1)
    complete_tasks(rig, 50)
    rig.tick("PT4H")
    found = summary(rig).reading
    assert (found.quadrant, found.advice) == (
        None,
        "No reading: people settled 5 of the questions, and defaults 20.",
    )
    assert found.warnings[0].startswith("20 of 25 settled escalations timed out")


def test_a_sprint_over_budget_is_not_healthy(rig):
    for task in "abc":
        raise_many(rig, 15, task, task_id=task)
        assert [rig.click(f"{task}{n}", 1).name for n in range(2)] == ["DECIDED"] * 2
    complete_tasks(rig, 50)
    found = summary(rig)
    assert (found.reading.quadrant, headline(found.figures)["Over budget"]) == (None, "39 of 45 questions")
    assert found.reading.warnings[0].startswith("39 of 45 questions were over budget")


def test_nobody_is_told_to_keep_what_has_a_warning():
    fine = replace(figures("s", [], [], 50), answered=10, recommended=10, escalations=10, override_rate=0.5)
    advice = [reading(each, None, Sprints()).advice for each in (fine, replace(fine, urgent_rate=0.5))]
    assert [each.endswith("Keep it so.") for each in advice] == [True, False]


@pytest.mark.parametrize(
    ("sprints", "expected"),
    [
        ([None] * 5 + ["spike"], "2026-12-28"),
        ([None, "spike", None], "2026-12-28"),
        (["41"] * 5 + [None], "41"),
        (["41"] * 5 + ["spike", "41", "41"], "41"),
        (["41"] * 5 + ["42", "41", "42"], "42"),
    ],
)
def test_a_stray_sprint_does_not_become_the_default(rig, sprints, expected):
    for sprint in sprints:
        rig.jump("PT1M")
        ask(rig, **{"sprint": sprint} if sprint else {})
    assert metrics.current_sprint(rig.context) == expected


def test_a_trend_passes_over_a_stray_sprint(rig):
    complete_tasks(rig, 5)
    rig.jump("P1D")
    ask(rig, sprint="spike")
    rig.jump("P14D")
    rig.send_all([{"task_id": f"later-{n}", "status": "completed"} for n in range(5)], "task")
    assert metrics.summaries(rig.context)[-1].reading.direction == "steady"


def test_stats_shows_the_running_sprint_and_lists_the_others(office):
    raise_many(office, 3, "p")
    ask(office, sprint="R&D <!here>")
    assert "Sprint 2026-02-23 so far" in text_of(office.command("stats"))
    [unknown] = office.command("stats 41").blocks
    assert unknown["text"]["type"] == "plain_text"
    assert unknown["text"]["text"].endswith("The latest are: 2026-02-23, R&D <!here>.")
    assert "Sprint R&D <!here>" in text_of(office.command("stats “R&amp;D &lt;!here&gt;”"))


def test_a_withdrawn_packet_takes_no_grade_and_an_old_one_does_not_count(office):
    office.push(packet())
    office.send({"id": "p-1"}, "withdraw")
    assert not [
        each for each in controls(office.command("show p-1")) if each["action_id"].startswith("grade")
    ]
    with office.context.transaction() as tx:
        record = tx.find("p-1")
        record.grade = "wrong"
        tx.save(record)
    assert summary(office).figures.graded == 0


def test_what_would_count_nowhere_is_refused(rig):
    rig.send_all([email("sent"), packet("gone")])
    rig.send({"id": "gone"}, "withdraw")
    rig.click("sent")
    rig.click(inquiry := leave_unclear(rig, "sent"))
    gone, inquiry = (Ref.of(rig.record(each)) for each in ("gone", inquiry))
    results = [learning.grade(rig.context, ref, U1, "right") for ref in (gone, inquiry)]
    results.append(learning.flag_other_tab(rig.context, inquiry, U1))
    assert [each.verdict.name for each in results] == ["CONFLICT"] * 3


def test_a_spot_checks_tick_follows_a_grade_given_elsewhere_and_its_flag_counts(office):
    office.push(packet(category="naming_and_style"), packet("p-2"))
    office.press("Wrong", office.digest()[0])
    office.press("Right", office.command("show p-1"))
    assert "✓ Right" in office.posted() and "✓ Wrong" not in office.posted()
    office.click("Needed another tab")
    assert summary(office).figures.other_tab_rate == 1 / 2


def test_a_grade_finds_its_digest_in_each_database(each_database):
    rig = each_database
    rig.send(packet(category="naming_and_style"))
    rig.tick("PT2H")
    rig.deliver()
    assert rig.claim_post() is None
    learning.grade(rig.context, Ref.of(rig.record("p-1")), U1, "right")
    assert rig.claim_post() is not None
