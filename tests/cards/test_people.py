"""Who gets a question, and when: sittings, owners and held calls."""

import json

import pytest

from asklater.domain.answers import Person
from asklater.domain.config import Config
from asklater.sandbox import text_of
from asklater.service.admin.configuring import replace_config
from asklater.service.admin.keys import add_key
from asklater.service.intake.batches import Incoming, take_in
from asklater.service.review.absence import leave
from tests.rules.kit import gated
from tests.support.office import CHANNEL, MONDAY, REVIEWER, SECOND, THIRD

SITTING = {"sitting": "PT10M"}


def direct(office, user=REVIEWER):
    return "\n".join(map(text_of, office.slack.direct_messages(user)))


@pytest.fixture
def sitting(closed_office):
    office = closed_office.open(review=SITTING, routes=[{"tool": "wire", "reviewers": [THIRD]}])
    office.push(gated("p-0", "step 0"))
    office.digest()
    return office


def test_five_next_questions_come_at_once_to_whoever_answered(sitting):
    sitting.click("Run it", "p-0")
    for n in range(1, 6):
        sitting.pass_time(minutes=9)
        sitting.push(gated(f"p-{n}", f"step {n}"))
        assert f"step {n}" in direct(sitting)
        sitting.click("Run it", f"p-{n}")
    sitting.push(gated("p-6", "step 6"))
    assert sitting.card("p-6")[0] is None and not direct(sitting, SECOND)


@pytest.mark.parametrize("why", ["late", "another task", "another route", "away"])
def test_other_questions_wait_for_the_digest(sitting, why):
    sitting.click("Run it", "p-0")
    sitting.pass_time(minutes=10 if why == "late" else 1)
    if why == "away":
        leave(sitting.context, Person(REVIEWER), MONDAY.replace(day=9))
    sitting.push(
        gated(
            "p-1",
            "next",
            "wire" if why == "another route" else "Bash",
            "T-2" if why == "another task" else "T-1",
        )
    )
    assert sitting.card("p-1")[0] is None


def test_review_all_picks_up_the_next_question_midway_and_at_its_end(sitting):
    sitting.push(gated("q-0", "other", task="T-2"), gated("r-0", "third", task="T-3"))
    sitting.press("Review all", sitting.digest()[0])
    assert sitting.tap("Run it").startswith("2 of 3")
    sitting.push(gated("p-1", "step 1"))
    assert "step 1" in (shown := sitting.tap("Run it")) and shown.startswith("3 of 4")
    sitting.tap("Run it")
    assert sitting.tap("Run it").startswith("Done")
    sitting.push(gated("p-2", "step 2"))
    assert text_of(sitting.modal()).startswith("5 of 5")
    sitting.tap("Run it")
    sitting.slack.close_modal(REVIEWER)
    sitting.push(gated("p-3", "step 3"))
    assert sitting.modal() is None and "step 3" in direct(sitting)


def test_a_held_call_is_posted_at_once(office):
    office.push(gated("p-1", "npm publish", held=True), gated("p-2", "make"))
    assert "holding this call open" in office.posted() and "make" not in office.posted()


def send(office, key, packet):
    [receipt] = take_in(office.context, [Incoming("packet", json.dumps(packet).encode(), sender=key)])
    assert receipt.body["status"] == "pending"


def test_one_route_sends_each_of_forty_owners_their_own(closed_office):
    office = closed_office.open(routes=[{"agent": "*", "reviewers": ["owner"]}])
    people = [f"U0OWNER{n:03}" for n in range(40)]
    for n, person in enumerate(people):
        office.slack.add_user(person, person)
        add_key(office.context, f"k{n}", owner=person.lower())
        send(office, f"k{n}", gated(f"p-{n}", f"deploy {n}x", agent=f"k{n}"))
    office.push(gated("claimed", "deploy claimed", agent="k0", owner=people[0]))
    office.restart()
    office.digest()
    for n, person in enumerate(people):
        assert f"deploy {n}x" in direct(office, person) and "1 decision is waiting" in direct(office, person)
    assert "deploy claimed" in office.posted(CHANNEL) and "x\n" not in office.posted(CHANNEL)
    for stranger in (people[1], REVIEWER):
        office.click("Run it", "p-0", stranger)
    assert office.record("p-0").pending
    office.click("Run it", "p-0", people[0])
    assert office.record("p-0").approved


@pytest.fixture
def four_eyes(closed_office):
    office = closed_office.open(
        routes=[{"agent": "*", "owner_may_approve": False}], rules=[{"use": "coding"}]
    )
    add_key(office.context, "kim", owner=REVIEWER)
    send(office, "kim", gated("p-1", "go test ./...", agent="kim"))
    office.digest()
    return office


def test_an_owner_can_refuse_but_not_approve_edit_or_allow(four_eyes):
    office = four_eyes
    assert "owns this agent" in office.posted()
    office.click("Run it")
    assert "someone else must approve" in office.told()
    for control, values in (("Edit…", {"param.0": "go vet"}), ("Allow…", None)):
        office.click(control)
        office.submit(values)
        assert "someone else must approve" in text_of(office.modal())
        office.slack.close_modal(REVIEWER)
    assert office.record().waiting and not office.record().changes
    office.click("Don't run it")
    assert office.record().option_key == "skip"


def test_a_colleague_approves_an_owners_call(four_eyes):
    four_eyes.click("Run it", user=SECOND)
    assert four_eyes.record().approved


def test_an_owners_held_approval_falls_to_a_reload(closed_office):
    office = closed_office.open(review={"undo": "PT10S"})
    add_key(office.context, "kim", owner=REVIEWER)
    send(office, "kim", gated("p-1", "make", agent="kim"))
    office.digest()
    office.click("Run it")
    stricter = office.context.config.model_dump(exclude_unset=True) | {
        "routes": [{"agent": "*", "owner_may_approve": False}]
    }
    replace_config(office.context, Config.model_validate(stricter))
    office.pass_time(seconds=11)
    assert office.record().waiting


@pytest.mark.parametrize(
    ("sections", "said"),
    [
        ({"slack": {"channel": CHANNEL, "reviewers": ["owner"]}}, "only on a route"),
        ({"routes": [{"agent": "*", "reviewers": "owner", "owner_may_approve": False}]}, "too few"),
        ({"routes": [{"agent": "*", "reviewers": "Owner", "approvals": 2}]}, "too few"),
        ({"owners": {"kim": REVIEWER}}, "Extra inputs"),
    ],
)
def test_a_config_that_leaves_nobody_to_approve_is_refused(sections, said):
    with pytest.raises(ValueError, match=said):
        Config.model_validate({"slack": {"channel": CHANNEL, "reviewers": [REVIEWER, SECOND]}} | sections)
