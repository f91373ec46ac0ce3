"""A digest's first lines are true, whatever has happened since."""

import pytest

from asklater.sandbox import text_of
from tests.support.office import MONDAY, SECOND
from tests.support.packets import packet

HOUR = 3600


@pytest.fixture
def office(closed_office):
    return closed_office.open(escalation_policy={"budget": "unlimited"}, digest={"times": "23:00"})


def digest_of(office):
    return next(each for each in office.slack.messages() if each.blocks[0]["type"] == "header")


def heading(office):
    return digest_of(office).text


def test_it_counts_what_waits_what_is_final_and_the_first_deadline_as_they_change(office):
    office.push(*(packet(f"p-{n}", timeout=f"PT{n + 1}H", reversible=n < 10) for n in range(12)))
    office.digest()
    start = int(MONDAY.timestamp())
    assert heading(office).startswith(
        f"12 decisions are waiting · ⚠️ 2 can't be undone · ⏳ first deadline <!date^{start + HOUR}^"
    )
    assert "\n" not in heading(office)
    office.click("2 ·", "p-0", SECOND)
    office.click("2 ·", "p-11")
    office.push(packet("later"))
    office.pass_time(seconds=5)
    assert heading(office).startswith(
        f"10 decisions are waiting · ⚠️ 1 can't be undone · ⏳ first deadline <!date^{start + 2 * HOUR}^"
    )

    office.pass_time(hours=12)
    office.pass_time(seconds=5)
    assert heading(office).startswith("Nothing is left")
    assert "2 decided · 10 timed out" in text_of(digest_of(office))
    assert "Review all" not in office.posted()


def test_it_counts_past_its_own_cards(closed_office):
    office = closed_office.open(escalation_policy={"budget": "unlimited"}, digest={"max_cards": 2})
    office.push(*(packet(f"p-{n}", reversible=False) for n in range(3)), packet("soon", timeout="PT5H"))
    office.digest()
    deadline = int(MONDAY.timestamp()) + 5 * HOUR
    assert heading(office).startswith(
        f"4 decisions are waiting · ⚠️ 3 can't be undone · ⏳ first deadline <!date^{deadline}^"
    )


def test_a_decided_line_leads_with_the_answer(office):
    office.push(packet(question="Drop the column?"), packet("p-2"))
    office.digest()
    office.click("2 ·")
    assert "✅ Drop" not in office.posted() and office.posted().count("✅ Stay on the primary — Drop") == 2
