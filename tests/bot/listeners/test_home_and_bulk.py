"""App Home, and accepting routine cards together."""

import pytest

from asklater.sandbox import controls, text_of
from asklater.service.notify.digests import open_due_digests, request_digest
from asklater.service.review import homes
from asklater.storage import audit
from tests.support.forms import calling, fill_in
from tests.support.office import REVIEWER, SECOND, STRANGER
from tests.support.packets import packet


@pytest.fixture
def office(closed_office):
    tools = {"publish": {"reversible": True}}
    return closed_office.open(escalation_policy={"budget": "unlimited"}, tools=tools)


def numbered(count, **changes):
    return [packet(f"p-{n}", question=f"Question {n}", **changes) for n in range(count)]


def open_home(office, user=REVIEWER):
    office.slack.open_home(user)
    office.slack.wait_for(lambda: office.slack.home(user))
    office.settle()


def waiting(office, user=REVIEWER):
    return [line for line in text_of(office.slack.home(user)).splitlines() if line.startswith("Question ")]


def test_home_is_paged_decidable_in_place_and_fresh_for_everyone(office):
    office.push(*numbered(7))
    for user in (REVIEWER, SECOND, STRANGER):
        open_home(office, user)
    assert waiting(office, STRANGER) == []
    before = office.slack.home(SECOND)

    office.click("2 ·", "p-0", surface=office.slack.home(REVIEWER))
    for user in (REVIEWER, SECOND):
        assert "✅ Stay on the primary — Question 0" in text_of(office.slack.home(user))
    office.click("1 ·", "p-0", SECOND, before)
    assert f"already answered by <@{REVIEWER}>" in text_of(office.modal(SECOND))

    office.press("Next", office.slack.home(REVIEWER))
    assert waiting(office) == ["Question 1"]
    assert "Recently decided\n✅ Stay on the primary — Question 0" in text_of(office.slack.home(REVIEWER))
    office.click("Reject…", "p-1", surface=office.slack.home(REVIEWER))
    fill_in(office, {"Why?": "Not now"})
    assert office.status("p-1")["outcome"] == "rejected" and waiting(office) == []


def test_a_home_that_nobody_is_looking_at_starts_no_timeout(office):
    open_home(office)
    office.push(*numbered(1, timeout="PT1H", timeout_starts="shown"))
    unshown = office.status("p-0")["expires_at"]
    with office.context.database.write() as db:
        homes.outdate_all(db)
    office.settle()
    assert waiting(office) == ["Question 0"]
    assert office.status("p-0")["expires_at"] == unshown


def test_bulk_covers_only_routine_cards_that_the_digest_showed_whole(office):
    unsure = {"option_key": "a", "confidence": "medium", "reason": "Perhaps"}
    others = [
        packet("irreversible", reversible=False),
        packet("security", category="security_boundary"),
        packet("unsure", recommendation=unsure),
        calling({"text": "x" * 9000}, "hidden", "publish"),
    ]
    office.push(*numbered(12), *others, calling({"text": "x"}, "out of sight", "publish"))
    office.digest()
    office.push(packet("later"))
    office.click("2 ·", "p-3", SECOND)
    office.pass_time(seconds=5)
    root = office.slack.messages()[0]
    assert "confirm" in controls(root)[-1]
    office.click("2 ·", "p-4", SECOND)

    office.press("Accept 11 routine", root, STRANGER)
    assert office.status("p-0")["status"] == "pending"
    office.press("Accept 11 routine", root)
    assert "on 10 questions. 1 stayed" in office.told()
    assert [office.status(f"p-{n}")["option_key"] for n in range(12)] == list("aaabbaaaaaaa")
    assert {
        office.status(name)["status"] for name in ("later", "out of sight", *(p["id"] for p in others))
    } == {"pending"}
    with office.context.database.read() as db:
        assert audit.history(db, 1)[-1].detail["bulk"] is True


def test_bulk_leaves_out_pages_that_were_never_posted(office):
    office.push(*numbered(20))
    request_digest(office.context, ["default"])
    open_due_digests(office.context)
    office.send_one()
    office.slack.fail("chat.postMessage", "500", times=None)
    [root] = office.slack.messages()
    office.press("routine", root)
    decided = [n for n in range(20) if office.status(f"p-{n}")["status"] == "resolved"]
    assert decided == [n for n in range(20) if f"\nQuestion {n}\n" in text_of(root)]
    assert 1 < len(decided) < 20


@pytest.mark.parametrize("direct_messages", [True, False])
def test_a_card_that_was_handed_over_is_left_for_that_person_and_counted_once(office, direct_messages):
    office.slack.messages_tab = direct_messages
    office.push(*numbered(3))
    [before] = office.digest()
    office.click("Hand over…", "p-1")
    fill_in(office, {"Who should decide?": SECOND})
    assert "Accept 2 routine" in text_of(office.slack.messages()[0])

    office.press("Accept 3 routine", before)
    assert [office.status(f"p-{n}")["status"] for n in range(3)] == ["resolved", "pending", "resolved"]
    assert office.slack.messages()[0].text.startswith("1 decision is waiting")


def test_a_hand_over_leads_the_queue_with_its_notes_author_and_has_one_holder_when_handed_back(office):
    office.push(*numbered(7))
    office.digest()
    open_home(office, SECOND)
    office.click("Hand over…", "p-6")
    fill_in(office, {"Who should decide?": SECOND, "Anything they should know?": "You wrote it"})
    assert waiting(office, SECOND) == ["Question 0"] and "*2 of 7*" in text_of(office.slack.home(SECOND))
    open_home(office, SECOND)
    assert waiting(office, SECOND) == ["Question 6"]
    assert f"by <@{REVIEWER}>, who wrote:\n“You wrote it”" in text_of(office.slack.home(SECOND))

    office.click("Hand over…", "p-6", SECOND)
    fill_in(office, {"Who should decide?": REVIEWER}, SECOND)
    first = text_of(office.slack.direct_messages(SECOND)[0])
    assert f"Handed to <@{REVIEWER}>" in first and "handed this to you" not in first


def test_asking_for_a_digest_with_nothing_waiting_gets_an_answer(office):
    assert "Nothing is waiting for you" in text_of(office.command("digest"))
