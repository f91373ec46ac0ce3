"""Nothing moves under a finger, and no card slips between two pages."""

from dataclasses import replace
from datetime import timedelta

import pytest

from asklater.bot import bot as background_calls
from asklater.bot.private_replies import refresh_homes
from asklater.sandbox import controls, text_of
from tests.support.forms import fill_in
from tests.support.office import REVIEWER, SECOND, option_buttons
from tests.support.packets import packet

CARDS = 12


@pytest.fixture
def office(closed_office, request):
    if hasattr(request, "param"):
        closed_office.settings.database_url = request.getfixturevalue(request.param)
    office = closed_office.open(escalation_policy={"budget": "unlimited"})
    office.push(*(packet(f"p-{n}", question=f"Question {n}") for n in range(CARDS)))
    return office


def open_view(office, name):
    """Returns a function that gives the view as it is now."""
    slack = office.slack
    if name == "thread":
        office.digest()
        return lambda: slack.messages()[1]
    if name == "queue":
        office.command()
        return lambda: slack.ephemerals(REVIEWER)[0]
    slack.open_home(REVIEWER)
    office.settle()
    return lambda: slack.home(REVIEWER)


def tap(office, view, position):
    """Press whichever option is at this place by now, and let 400 ms pass."""
    surface, bot = view(), office.service.bot
    options = [each for each in controls(surface) if each["action_id"].startswith("choose")]
    office.slack.click(REVIEWER, surface, options[position])
    office.now += timedelta(seconds=0.4)
    bot.background.join(10)
    refresh_homes(bot)
    while office.send_one():
        pass


def decided(office):
    return sum(office.status(f"p-{n}")["status"] == "resolved" for n in range(CARDS))


def questions(surface):
    return [int(line[9:]) for line in text_of(surface).splitlines() if line.startswith("Question ")]


def test_a_double_tap_decides_one_card_and_a_quick_run_decides_each(office, monkeypatch):
    monkeypatch.setattr(background_calls, "STILLNESS", timedelta(hours=1))  # its timers take real time
    view = open_view(office, "thread")
    before = questions(view())
    tap(office, view, 0)
    tap(office, view, 0)
    assert decided(office) == 1
    assert not any("already settled" in each.text for each in office.slack.ephemerals(REVIEWER))
    office.settle()

    tap(office, view, 0)
    tap(office, view, 2)
    tap(office, view, 4)
    office.settle()
    assert decided(office) == 4
    assert set(before[:4]).isdisjoint(questions(view()))


@pytest.mark.parametrize("name", ["queue", "home"])
def test_a_receipt_takes_its_cards_place_once_the_clicks_stop(office, name):
    view = open_view(office, name)
    tap(office, view, 0)
    office.slack.wait_for(lambda: "✅ Use the replica — Question 0" in text_of(view()))
    assert not option_buttons(view()) and decided(office) == 1


@pytest.mark.parametrize(
    ("office", "name"), [("postgres_url", "queue"), ("sqlite_url", "home")], indirect=["office"]
)
def test_paging_skips_no_card_whatever_colleagues_do_meanwhile(office, name):
    office.digest()
    view = open_view(office, name)
    for decided_meanwhile in ("p-0", "p-4"):
        office.click("1 ·", decided_meanwhile, SECOND)
    office.click("Hand over…", "p-11", SECOND)
    fill_in(office, {"Who should decide?": REVIEWER}, SECOND)

    seen = []
    while "Next\nNext:" in text_of(view()):
        office.press("Next", view())
        seen += questions(view())
    assert seen == [1, 2, 3, 5, 6, 7, 8, 9, 10] or seen == [11, 1, 2, 3, 5, 6, 7, 8, 9, 10]
    while "Previous" in text_of(view()):
        office.press("Previous", view())
    assert questions(view()) == [11]


def test_a_page_button_of_an_earlier_form_opens_the_first_page(office):
    page = office.command()
    for action_id in ("turn:on", "turn:back"):
        button = controls(page)[-1] | {"action_id": action_id, "value": "7"}
        old = replace(page, blocks=[{"type": "actions", "block_id": "queue.5.pages", "elements": [button]}])
        office.press("Next", old)
        assert questions(office.slack.ephemerals(REVIEWER)[0]) == [0]
