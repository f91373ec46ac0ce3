"""Every control can be tapped twice: the second tap changes nothing, and isn't told that it failed."""

import re
from itertools import count

import pytest

from asklater.sandbox import controls, text_of
from asklater.storage import tables
from tests.rules.kit import CODING, gated
from tests.support.configs import NO_BUDGET, TWO_APPROVALS
from tests.support.forms import calling, fill_in, inputs
from tests.support.office import REVIEWER, SECOND, THIRD
from tests.support.packets import packet

FAILURE = re.compile("nothing changed|no choice here|already|try again|went wrong", re.IGNORECASE)
TYPED = {
    "Why?": "Not now",
    "Your answer": "Phone them",
    "Your question": "Who is this?",
    "Who should decide?": SECOND,
    "subject": "Other terms",
}
QUESTIONS = {
    "question": lambda id: packet(id, task_id=id),
    "call": lambda id: calling(id=id, task_id=id, question=id),
    "command": lambda id: gated(id, {"command": f"make {id}"}, task=id),
    "two approvals": lambda id: packet(id, task_id=id, category="security_boundary"),
}
SURFACES = ["digest", "direct message", "queue", "home", "show", "review all"]


@pytest.fixture
def office(closed_office, request):
    channel = "direct" if getattr(request, "param", None) == "direct message" else "C0REVIEW01"
    return closed_office.open(
        **NO_BUDGET,
        **TWO_APPROVALS,
        rules=[CODING],
        slack={"channel": channel, "reviewers": [REVIEWER, SECOND, THIRD]},
        review={"undo": "PT5M", "group_alike": True},
    )


def open_surface(office, name, id):
    """Show the only waiting question, and return a function that gives the surface as it is now."""
    slack = office.slack
    if name in ("digest", "direct message"):
        office.digest()
        among = (lambda: slack.direct_messages(REVIEWER)) if name != "digest" else slack.messages
        ts = next(each.ts for each in reversed(among()) if office.card(id, each)[1])
        return lambda: next(each for each in among() if each.ts == ts)
    if name == "home":
        slack.open_home(REVIEWER)
        office.settle()
        return lambda: slack.home(REVIEWER)
    reply = office.command(f"show {id}" if name == "show" else "")
    if name == "review all":
        office.press("Review all", reply)
        return lambda: slack.stacks[REVIEWER][0]
    return lambda: next(each for each in slack.ephemerals(REVIEWER) if each.ts == reply.ts)


def targets(surface):
    return [(each, option) for each in controls(surface) for option in each.get("options", [None])]


def events(office):
    with office.context.database.read() as db:
        return [row.event for row in db.execute(tables.audit.select()) if row.actor == REVIEWER]


def tap_twice(office, surface, target):
    """Tap as a thumb does, before anything is redrawn. Then finish any form that opened."""
    slack, label = office.slack, text_of(target[1] or target[0])
    told, depth = len(slack.ephemerals(REVIEWER)), len(slack.stacks.get(REVIEWER, ()))
    slack.click(REVIEWER, surface, *target)
    office.service.bot.background.join(10)
    after_one = events(office)
    slack.click(REVIEWER, surface, *target)
    office.settle()
    assert events(office) == after_one, label
    assert len(slack.stacks.get(REVIEWER, ())) <= depth + 1, label
    for each in (*slack.ephemerals(REVIEWER)[told:], *slack.stacks.get(REVIEWER, ())):
        assert not FAILURE.search(text_of(each)), label
    if office.modal() and "submit" in office.modal().raw:
        assert fill_in(office, {name: TYPED[name] for name in inputs(office) if name in TYPED}) == {}, label


def clear(office, id):
    if office.modal():
        office.slack.close_modal(REVIEWER, everything=True)
    office.pass_time(minutes=6)
    office.send({"id": id}, "withdraw")


@pytest.mark.parametrize(
    ("office", "name", "kind"),
    [(name, name, "command") for name in SURFACES]
    + [("digest", "digest", "question"), ("home", "home", "call"), ("", "review all", "two approvals")],
    indirect=["office"],
)
def test_every_control_of_a_card_and_of_its_receipt(office, name, kind):
    ids, tapped = (f"p-{n}" for n in count()), set()
    for is_answered in (False, True):
        for position in count():
            office.push(QUESTIONS[kind](id := next(ids)))
            view = open_surface(office, name, id)
            if is_answered:
                office.press("1 ·", view())
                office.pass_time(seconds=1)
            if target := next(iter(targets(view())[position:]), None):
                tapped.add(text_of(target[1] or target[0]).partition("\n")[0])
                tap_twice(office, view(), target)
            clear(office, id)
            if not target:
                break
    assert tapped >= {"Undo", "Reject…", "Hand over…", *(["Allow…"] if kind == "command" else [])}


def test_a_second_tap_says_that_the_answer_is_recorded(office):
    office.push(packet())
    [digest] = office.digest()
    for _ in range(2):
        office.click("1 ·", surface=digest)
    assert office.told().startswith("Your answer is recorded")
    receipt = office.slack.messages()[0]
    for _ in range(2):
        office.press("Undo", receipt)
    assert office.told().startswith("Taken back")


def test_a_groups_confirmation_and_the_bulk_button(office):
    office.push(*(calling({"order": 7}, f"g-{n}", "delete", task_id=f"G-{n}") for n in range(9)))
    office.push(*(packet(f"r-{n}", task_id=f"R-{n}", question=f"Routine {n}") for n in range(2)))
    digest, *_ = messages = office.digest()
    office.press("All 9: 1", next(each for each in messages if "All 9" in text_of(each)))
    for surface, label in ((office.modal(), "for all 9"), (digest, "Accept 2")):
        tap_twice(office, surface, next(each for each in targets(surface) if label in text_of(each[0])))
    assert text_of(office.modal()).startswith("Done\nYour answer is recorded")
    office.pass_time(minutes=5)
    assert office.status("r-1")["status"] == office.status("g-8")["status"] == "resolved"


def test_lifting_a_pause(office):
    office.command("pause odd refunds")
    page = office.command()
    tap_twice(office, page, *targets(page))
    assert "The pause is lifted" in office.told() and "Paused" not in office.told()
