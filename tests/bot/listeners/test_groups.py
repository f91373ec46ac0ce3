"""Alike questions are one card, and each keeps its own decision."""

import pytest

from asklater.sandbox import controls, text_of
from tests.support.forms import calling
from tests.support.office import REVIEWER, SECOND, STRANGER, option_buttons
from tests.support.packets import packet

TOOLS = {"tag": {"reversible": True, "mask": ["token"]}}
CONFIG = {"escalation_policy": {"budget": "unlimited"}, "tools": TOOLS}


@pytest.fixture
def office(closed_office):
    return closed_office.open(**CONFIG, review={"group_alike": True})


def calls(count, tool="refund", **same):
    return [
        calling({"order": f"A-{n}", "currency": "EUR"} | same, f"p-{n}", tool, raised_by=f"agent-{n}")
        for n in range(count)
    ]


def statuses(office, count, name="option_key"):
    return [office.status(f"p-{n}").get(name) for n in range(count)]


def test_the_same_question_from_many_agents_is_answered_once(office):
    same = [packet(f"p-{n}", raised_by=f"agent-{n}", task_id=f"T-{n}") for n in range(4)]
    office.push(same[0], packet("other", question="Something else?"), *same[1:])
    [digest] = office.digest()
    assert text_of(digest).splitlines().count(same[0]["question"]) == 1
    assert "4 alike" in text_of(digest) and "agent-3 · T-3 · p-3" in text_of(digest)
    office.press("All 4: 2", digest, STRANGER)
    assert statuses(office, 4) == [None] * 4
    office.press("All 4: 2", digest)
    assert (statuses(office, 4), office.status("other")["status"]) == (["b"] * 4, "pending")
    assert [office.history(f"p-{n}")[-1].actor for n in range(4)] == [REVIEWER] * 4
    assert "✅ 4 × Stay on the primary" in office.posted()


def test_it_is_off_unless_the_config_asks(closed_office):
    office = closed_office.open(**CONFIG)
    office.push(packet(), packet("p-2"))
    assert len(option_buttons(office.digest()[0])) == 4


@pytest.mark.parametrize(
    "change",
    [
        {"reversible": False},
        {"safe_option_key": None},
        {"options": [packet()["options"][0], {"key": "b", "description": "Delete it", "consequence": ""}]},
        {"options": packet()["options"][::-1]},
        {
            "action": {
                "tool": "tag",
                "option_key": "a",
                "params": {"order": "B", "currency": "EUR", "force": True},
            }
        },
        {"evidence": [{"kind": "log", "title": "Look", "text": "here"}]},
    ],
)
def test_what_one_button_could_not_answer_stays_apart(office, change):
    first, second = calls(2, "tag")
    office.push(first, second | change)
    assert "alike" not in text_of(office.digest()[0])


def test_irreversible_calls_are_confirmed_with_every_ones_parameters_in_view(office):
    office.push(*calls(20, note="word " * 300 + "END"))
    digest = office.digest()[0]
    assert not [
        each for each in office.slack.messages() for c in option_buttons(each) if c["action_id"] == "choose:0"
    ]
    office.press("All 20: 1", office.slack.messages()[-1] if "All 20" not in text_of(digest) else digest)
    shown = text_of(office.modal())
    assert statuses(office, 20, "approved") == [False] * 20
    assert all(f'order: "A-{n}"' in shown for n in range(20))
    assert (shown.count("END"), shown.count('currency: "EUR"')) == (1, 1)
    office.send({"id": "p-3"}, "withdraw")
    assert "1 stayed as they were" in office.tap("Choose 1 for all 20")
    assert statuses(office, 20, "approved") == [n != 3 for n in range(20)]


def test_a_reversible_group_that_is_cut_opens_whole_first_and_secrets_stay_hidden(office):
    office.push(
        *(calling({"token": f"s3cret-{n}", "text": f"{n} " * 900 + "END"}, f"p-{n}", "tag") for n in range(3))
    )
    office.press("All 3: 1", office.digest()[0])
    assert (text_of(office.modal()).count("END"), statuses(office, 3)) == (3, [None] * 3)
    assert "s3cret" not in text_of(office.modal()) + office.posted()


def test_open_each_and_the_rest_stay_a_group(office):
    office.push(*calls(4, "tag"))
    office.press("Open each", office.digest()[0])
    assert text_of(office.modal()).startswith("1 of 4") and 'order: "A-0"' in text_of(office.modal())
    office.tap("2 ·")
    office.press("All 3: 1", office.slack.messages()[0], SECOND)
    assert statuses(office, 4) == ["b", "a", "a", "a"]


def test_in_review_all_a_group_is_one_card_confirmed_in_place_and_undone_together(closed_office):
    office = closed_office.open(**CONFIG, review={"group_alike": True, "undo": "PT5M"})
    office.push(*calls(3), packet("last"))
    office.press("Review all", office.digest()[0])
    assert text_of(office.modal()).startswith("1 of 2")
    office.tap("All 3: 1")
    assert office.tap("Go back").startswith("1 of 2")
    office.tap("All 3: 1")
    assert office.tap("Choose 1 for all 3").startswith("2 of 2")
    assert office.tap("Undo all 3").startswith("1 of 2")
    assert office.tap("Open each").startswith("1 of 4")
    assert len(office.slack.stacks[REVIEWER]) == 1
    assert all(office.record(f"p-{n}").waiting for n in range(3))


def test_a_group_that_slack_refuses_is_withheld_whole_and_none_of_it_counts_as_shown(office):
    office.slack.refuse_block("A-1", kind=None)
    office.push(*calls(3, "tag"), packet("other"))
    [digest] = office.digest()
    assert not [each for each in controls(digest) if "All 3" in text_of(each)]
    assert [bool(office.record(each).review.shown_at) for each in ("p-0", "p-1", "p-2", "other")] == [
        False
    ] * 3 + [True]
