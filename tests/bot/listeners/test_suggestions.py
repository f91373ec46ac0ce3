"""Paging and dismissing suggestions; suspending and restoring standing answers."""

import re
from datetime import timedelta

import pytest
from ruamel.yaml import YAML

from asklater.domain.answers import Choose, Person, Ref
from asklater.domain.config import Policy
from asklater.sandbox import controls, text_of
from asklater.service.reporting import learning
from asklater.service.reporting.export import replay
from asklater.service.review import decisions
from tests.cli.kit import data, run
from tests.support.histories import answer_often, ask
from tests.support.office import REVIEWER, SECOND, STRANGER


def reply(office):
    return office.slack.ephemerals(REVIEWER)[-1]


def questions_on_every_page(office, command):
    pages = [office.command(command)]
    found = re.findall(r"Question \d+", text_of(pages[0]))
    while any(each["text"]["text"] == "Next" for each in controls(reply(office))):
        office.press("Next", reply(office))
        found += re.findall(r"Question \d+", text_of(reply(office)))
    return set(found)


def test_every_suggestion_and_every_rule_can_be_reached(closed_office):
    office = closed_office.open(learning={"min_count": 3, "min_days": 2, "min_agreement": 0.5})
    everything = {f"Question {n}" for n in range(25)}
    for person in (REVIEWER, SECOND) * 2:
        office.now += timedelta(days=1)
        for question in sorted(everything):
            decisions.decide(office.context, ask(office, question=question)["id"], Person(person), Choose(1))
    assert questions_on_every_page(office, "suggestions") == everything

    last_page = re.search(r"page (\d) of \1", text_of(reply(office)))[0]
    office.press("Accept", reply(office))
    assert "It is a standing answer now." in office.told() and last_page in office.told()
    for each in learning.suggestions(office.context):
        assert learning.accept_standing_answer(office.context, Ref.of(each.example), Person(REVIEWER))
    assert questions_on_every_page(office, "rules") == everything
    office.press("Previous", reply(office))
    assert "Standing answers, page 1 of 2" in office.told()


def test_a_dismissed_suggestion_stays_away_until_its_evidence_is_too_old(office):
    answer_often(office)
    offer = office.command("suggestions")
    office.press("Dismiss", offer, STRANGER)
    assert len(learning.suggestions(office.context)) == 1
    office.press("Dismiss", offer)
    assert "It is dismissed." in office.told()
    answer_often(office)
    assert learning.suggestions(office.context, Person(SECOND)) == []
    office.now += timedelta(days=90)
    answer_often(office)
    assert len(learning.suggestions(office.context)) == 1


def test_pasting_one_never_escalate_suggestion_after_another_keeps_both(office):
    for category in ("queries", "logging"):
        answer_often(office, 0, category=category)
    found = [each for each in learning.suggestions(office.context) if each.finding.advice == "never_escalate"]
    assert len(found) == 2
    for each in found:
        pasted = "\n".join(line[1:] for line in each.to_paste.splitlines() if line[0] != "-")
        listed = YAML(typ="safe").load(pasted)["escalation_policy"]["never_escalate"]
        assert set(listed) == {*Policy().never_escalate, "queries", "logging"}


@pytest.fixture
def suspended(office):
    """The id of the packet whose grade suspended a rule."""
    answer_often(office)
    office.press("Accept", office.command("suggestions"))
    settled = ask(office)["id"]
    office.press("Wrong", office.digest()[0], SECOND)
    return settled


def test_a_suspension_is_said_with_who_and_why_and_can_be_undone(office, suspended):
    office.press("Right", office.slack.messages()[-1])
    for said in (office.told(SECOND), office.told(), text_of(office.command("rules"))):
        assert "suspended" in said and SECOND in said and f"graded its answer to {suspended} Wrong" in said
    assert ask(office)["status"] == "pending"

    office.press("Restore", reply(office), STRANGER)
    assert ask(office)["status"] == "pending"
    office.press("Restore", office.slack.ephemerals(SECOND)[-1], SECOND)
    assert ask(office)["source"] == "standing_answer"
    assert replay(office.context.database, office.context.config, 0).comparison.added_by == {}


def test_the_operator_sees_a_suspension_and_can_undo_it(office, suspended, monkeypatch):
    monkeypatch.setenv("ASKLATER_DATABASE_URL", office.settings.database)
    monkeypatch.setattr("asklater.cli.database.utc_now", office.clock)
    assert f"Rule 1 is suspended: {SECOND} graded its answer to {suspended} Wrong" in run("rules").stdout
    assert [(each["ended_by"], each["graded_id"]) for each in data("rules")] == [(SECOND, suspended)]
    commands = ["--restore", "--restore", "--revoke", "--restore"]
    assert [run("rules", each, 1).exit_code for each in commands] == [0, 1, 0, 1]


@pytest.mark.parametrize("since", ["expired", "replaced"])
def test_a_rule_that_is_over_cannot_be_restored(office, suspended, since):
    if since == "expired":
        office.now += timedelta(days=30)
    else:
        answer_often(office, 0)
        office.press("Accept", office.command("suggestions"))
    assert not learning.restore(office.context, 1, None)
