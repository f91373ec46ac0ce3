"""/escalations"""

import pytest

from asklater.sandbox import text_of
from tests.support.office import REVIEWER, SECOND, SECURITY, STRANGER
from tests.support.packets import packet


def questions(surface):
    return [line for line in text_of(surface).splitlines() if line.startswith("Question ")]


def test_the_queue_pages_and_its_buttons_decide(closed_office):
    office = closed_office.open(escalation_policy={"budget": "unlimited"})
    office.push(*(packet(f"p-{n}", question=f"Question {n}") for n in range(7)))
    assert questions(office.command()) == ["Question 0"]

    def reply():
        [only] = office.slack.ephemerals(REVIEWER)
        return only

    office.press("Next", reply())
    assert questions(reply()) == ["Question 1"] and "*2 of 7*\nPrevious\nNext" in text_of(reply())
    office.click("2 ·", "p-1", surface=reply())
    assert office.status("p-1")["option_key"] == "b"
    assert questions(reply()) == [] and "✅ Stay on the primary — Question 1" in text_of(reply())
    office.press("Next", reply())
    assert questions(reply()) == ["Question 2"]
    office.press("Previous", reply())
    assert questions(reply()) == ["Question 0"]


def test_a_packet_seen_in_the_queue_counts_as_shown(office):
    office.push(packet(timeout="PT10M", timeout_starts="shown"))
    office.command()
    assert office.status()["expires_at"] == "2026-03-02T08:10:00Z"


@pytest.mark.parametrize("typed", ["show a&b 1", "SHOW  “a&b 1” ", "show `a&amp;b 1`"])
def test_show_finds_a_packet_as_people_type_it(office, typed):
    office.push(packet("a&b 1"))
    office.click("1 ·", "a&b 1", surface=office.command(typed))
    assert "✅ Use the replica" in office.told()


@pytest.mark.parametrize("typed", ["", "show p-1", "digest"])
def test_only_reviewers_see_packets(office, typed):
    office.push(packet())
    assert text_of(office.command(typed, STRANGER)).startswith("Only reviewers")
    assert office.slack.messages() == []


def test_reviewers_see_only_their_own_routes(closed_office):
    office = closed_office.open(
        routes=[{"category": "security_boundary", "channel": SECURITY, "reviewers": SECOND}]
    )
    office.push(packet(category="security_boundary", question="Question of trust"))
    assert questions(office.command()) == questions(office.command("show p-1")) == []
    assert questions(office.command(user=SECOND)) == ["Question of trust"]


def test_digest_posts_one_now(office):
    office.push(packet())
    office.command("digest")
    assert office.slack.messages()[0].text.startswith("1 decision is waiting")


@pytest.mark.parametrize(
    ("typed", "expected"),
    [("", "Nothing is waiting"), ("help", "show ID"), ("<!here>", "isn't a command"), ("show", "Which one?")],
)
def test_other_replies(office, typed, expected):
    assert expected in office.command(typed).text


def test_going_back_skips_no_card_when_pages_are_short(closed_office):
    office = closed_office.open(escalation_policy={"budget": "unlimited"})
    long = {"recommendation": packet()["recommendation"] | {"reason": "x" * 2000}}
    office.push(*(packet(f"p-{n}", question=f"Question {n}", **long) for n in range(9)))
    pages = [questions(office.command())]
    for label in ("Next", "Next", "Previous"):
        office.press(label, office.slack.ephemerals(REVIEWER)[0])
        pages.append(questions(office.slack.ephemerals(REVIEWER)[0]))
    assert len(pages[1]) < 5
    assert pages[3] == pages[1]


def test_show_takes_a_tasks_id(closed_office):
    office = closed_office.open(escalation_policy={"budget": "unlimited"})
    office.push(*(packet(f"p-{n}", task_id="TICKET-7", question=f"Question {n}") for n in range(2)))
    shown = text_of(office.command("show TICKET-7"))
    assert "Question 0" in shown and "Question 1" in shown and "Also in this task" in shown


def test_an_urgent_card_is_never_routine_and_stats_count_the_agents_that_they_leave_out(closed_office):
    office = closed_office.open(escalation_policy={"budget": "unlimited"})
    office.push(packet(urgent=True, urgent_reason="Now"))
    assert "Urgent" in office.posted() and "Routine" not in office.posted()
    office.push(*(packet(f"q-{n}", raised_by=f"agent-{n}") for n in range(7)))
    assert "and 3 more" in text_of(office.command("stats"))
