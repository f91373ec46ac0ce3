"""Nothing is dropped between people: absences, hand-overs and pauses."""

from asklater.sandbox import text_of
from tests.support.actions import step
from tests.support.configs import NO_BUDGET
from tests.support.forms import calling, fill_in, pick
from tests.support.office import CHANNEL, REVIEWER, SECOND, STRANGER, THIRD
from tests.support.packets import packet

THREE = {"channel": CHANNEL, "reviewers": [REVIEWER, SECOND, THIRD]}


def last_to(office, user):
    return text_of(office.slack.direct_messages(user)[-1])


def test_an_only_reviewer_gets_the_agents_answer_on_return(closed_office):
    office = closed_office.open(slack={"channel": CHANNEL, "reviewers": [REVIEWER]})
    office.push(packet())
    pick(office, "Ask the agent…")
    fill_in(office, {"Your question": "How stale?"})
    office.command("away friday")
    office.push(packet("p-2", follows="p-1", context="Five minutes"))
    before = len(office.slack.messages())
    office.command("back")
    new = office.slack.messages()[before:]
    assert any("Five minutes" in text_of(each) and REVIEWER in office.slack.notified(each) for each in new)


def test_coming_back_to_a_direct_route_shows_what_still_waits(closed_office):
    office = closed_office.open(**NO_BUDGET, slack={"channel": "direct", "reviewers": [REVIEWER, SECOND]})
    office.command("away friday")
    office.push(packet(question="Covered?"), packet("p-2", question="Left over?"))
    office.digest()
    office.click("1 ·", user=SECOND)
    office.command("back")
    assert "Left over?" in last_to(office, REVIEWER) and "Covered?" not in last_to(office, REVIEWER)


def test_a_card_isnt_handed_to_someone_who_has_approved_it(closed_office):
    office = closed_office.open(slack=THREE, routes=[{"category": "security_boundary", "approvals": 3}])
    office.push(packet(category="security_boundary"))
    office.digest()
    office.click("1 ·", user=SECOND)
    office.click("1 ·", user=SECOND)
    assert "needs 2 more reviewers" in office.told(SECOND)
    pick(office, "Hand over…")
    assert "already" in fill_in(office, {"Who should decide?": SECOND})["Who should decide?"]
    assert fill_in(office, {"Who should decide?": THIRD}) == {}


def test_the_queue_and_home_list_what_a_pause_holds_and_lift_it(closed_office):
    office = closed_office.open(**NO_BUDGET)
    office.push(*(calling({"n": n}, f"p-{n}", question=f"Send mail {n}?") for n in range(3)))
    office.digest()
    office.command("pause agent coder odd refunds", SECOND)
    for n in range(3):
        office.click("1 ·", f"p-{n}")
    office.slack.open_home(REVIEWER)
    for surface in (page := office.command(), office.slack.home(REVIEWER)):
        assert "odd refunds" in text_of(surface)
        assert "It holds 3 approved actions:\n• Send mail 0? (T-1)\n• Send mail 1?" in text_of(surface)

    office.press("Lift", page, STRANGER)
    assert step(office, "p-0", "claim")["effect"]["state"] == "pending"
    office.press("Lift", office.slack.home(REVIEWER))
    assert step(office, "p-0", "claim")["effect"]["state"] == "executing"
    assert "lifted" in last_to(office, SECOND)
