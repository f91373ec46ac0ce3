"""Alike questions are one card, and each keeps its own decision."""

import pytest

from asklater.sandbox import controls, text_of
from tests.support.configs import NO_BUDGET, REVERSIBLE_TAG
from tests.support.forms import calling
from tests.support.office import REVIEWER, SECOND, STRANGER, option_buttons
from tests.support.packets import packet

TOOLS = {"tag": {"reversible": True, "mask": ["token"]}}
CONFIG = {"escalation_policy": {"budget": "unlimited"}, "tools": TOOLS}


@pytest.fixture
def office(closed_office):
    return closed_office.open(**CONFIG, review={"group_alike": True})


def calls(count, tool="refund", **same):
    """Those of `tag` can be undone, and differ. The others are the same call, from different tasks."""
    orders = [f"A-{n if tool == 'tag' else 0}" for n in range(count)]
    return [
        calling({"order": order, "currency": "EUR"} | same, f"p-{n}", tool, task_id=f"T-{n}")
        for n, order in enumerate(orders)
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


def test_the_config_can_turn_it_off(closed_office):
    office = closed_office.open(**CONFIG, review={"group_alike": False})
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
    assert "order: A-0" in shown and all(f"T-{n} · p-{n}" in shown for n in range(20))
    assert (shown.count("END"), shown.count("currency: EUR")) == (1, 1)
    office.send({"id": "p-3"}, "withdraw")
    said = office.tap("Choose 1 for all 20")
    assert (
        "Your answer is recorded" in said and "19 × " in said and "so nothing changed.\n↩️ Withdrawn" in said
    )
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
    assert text_of(office.modal()).startswith("1 of 4") and "order: A-0" in text_of(office.modal())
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


def test_a_confirmation_whose_parameters_slack_refuses_has_no_button(closed_office):
    office = closed_office.open(**NO_BUDGET, **REVERSIBLE_TAG, review={"group_alike": True})
    office.push(
        *(calling({"order": f"A-{n}", "note": f"{n} " * 700 + "POISON"}, f"p-{n}", "tag") for n in range(3))
    )
    office.slack.refuse_block("POISON", kind=None)
    office.press("All 3: 1", office.digest()[0])
    assert ("Slack refused" in text_of(office.modal()), controls(office.modal())) == (True, [])


def test_bulk_leaves_out_what_is_drawn_as_a_group(closed_office):
    office = closed_office.open(**NO_BUDGET, **REVERSIBLE_TAG, review={"group_alike": True})
    base = dict.fromkeys("abcdef", "x")

    def long(n):
        return f"{n} " * 350 + f"HIDDEN{n}"

    office.push(
        calling(base, "p-0", "tag"),
        calling(base | {k: long(1) for k in "abc"}, "p-1", "tag"),
        calling(base | {k: long(2) for k in "def"}, "p-2", "tag"),
    )
    office.digest()
    office.send({"id": "p-0"}, "withdraw")
    office.pass_time(seconds=10)
    assert "HIDDEN" not in office.posted()
    assert "2 alike" in office.posted() and "routine ones" not in office.posted()


def test_a_decided_group_lends_no_members_wording_to_the_others(closed_office):
    office = closed_office.open(**NO_BUDGET, **REVERSIBLE_TAG, review={"group_alike": True})

    def one(n):
        options = [
            {"key": "a", "description": f"Refund order A-{n}", "consequence": "x"},
            packet()["options"][1],
        ]
        return calling({"order": f"A-{n}"}, f"p-{n}", "tag", options=options)

    office.push(*map(one, range(3)))
    office.press("All 3: 1", office.digest()[0])
    assert "3 × Run — " in office.posted()


def test_a_context_that_differs_is_shown(closed_office):
    office = closed_office.open(**NO_BUDGET, review={"group_alike": True})
    office.push(
        packet("p-1", context="Staging copy"), packet("p-2", context="PRODUCTION ledger", task_id="T-2")
    )
    office.press("Review all", office.digest()[0])
    assert "PRODUCTION" in text_of(office.modal()), text_of(office.modal())


def test_a_shared_value_hides_every_members_secret(closed_office):
    tools = {"tag": {"reversible": True, "mask": ["token"]}}
    office = closed_office.open(**NO_BUDGET, tools=tools, review={"group_alike": True})
    office.push(
        *(
            calling({"cmd": "rotate oldsecret01 newsecret02", "token": t}, f"p-{n}", "tag")
            for n, t in enumerate(["oldsecret01", "newsecret02"])
        )
    )
    office.digest()
    assert "newsecret02" not in office.posted()


def test_open_each_keeps_every_member_of_a_partly_decided_group(closed_office):
    office = closed_office.open(**NO_BUDGET, **REVERSIBLE_TAG, review={"group_alike": True})
    office.push(*(calling({"x": n}, f"p-{n}", "tag") for n in range(4)))
    office.press("Review all", office.digest()[0])
    office.tap("Skip")
    for n in (0, 1):
        office.send({"id": f"p-{n}"}, "withdraw")
    office.tap("Back")
    assert office.tap("Open each").startswith("1 of 3\ncoder · T-1 · p-0 x: 0\n↩️ Withdrawn")
    assert "p-1 x: 1" in text_of(office.modal()) and "x: 2" in office.tap("Next")


def test_a_group_names_each_of_its_choosers(closed_office):
    office = closed_office.open(**NO_BUDGET, **REVERSIBLE_TAG, review={"group_alike": True, "undo": "PT5M"})
    office.push(*(calling({"x": n}, f"p-{n}", "tag") for n in range(3)))
    office.press("Open each", office.digest()[0])
    office.tap("2 ·")
    office.press("All 2: 1", office.slack.messages()[0], SECOND)
    assert f"Chosen by <@{SECOND}>" in office.posted(), office.posted()


def test_a_cut_group_still_has_a_line_for_each_member(office):
    office.push(*(calling({"text": f"{n} " * 100}, f"p-{n}", "tag") for n in range(20)))
    office.digest()
    assert all(f"T-1 · p-{n}" in office.posted() for n in range(20))


def test_calls_too_long_to_confirm_in_one_view_are_no_group(office):
    office.push(*(calling({"ids": [n] * 2400}, f"p-{n}", "purge") for n in range(3)))
    office.digest()
    assert "alike" not in office.posted()


def shell(n, command="git status", person="alice", **changes):
    call = calling({"command": command}, f"p-{n}", "Bash", task_id=person, question="Run Bash?", **changes)
    return call | {"action": call["action"] | {"folder": "/workspace"}}


@pytest.mark.parametrize("reversible", [True, False])
@pytest.mark.parametrize("change", [{"command": "git push"}, {"person": "bob"}, {"raised_by": "bob"}])
def test_a_group_mixes_no_owners_or_commands(closed_office, change, reversible):
    office = closed_office.open(
        **NO_BUDGET, tools={"Bash": {"reversible": reversible}}, review={"group_alike": True}
    )
    office.push(shell(0), shell(1, **change), shell(2))
    office.digest()
    assert "2 alike" in office.posted() and office.card("p-1")[0]


def test_what_cannot_be_undone_is_not_grouped_with_other_calls(office):
    office.push(*(calling({"booking": n}, f"p-{n}", "cancel") for n in range(13)))
    office.digest()
    assert "alike" not in office.posted()


def test_a_group_shows_what_they_share_and_how_one_differs_under_a_true_title(office):
    members = [
        each | {"context": "There is no backup", "question": f"Tag {each['id']}?"} for each in calls(6, "tag")
    ]
    members[5] |= {"already_tried": ["tests FAIL"], "blast_radius": "production payments"}
    office.push(*members, packet("other"))
    office.digest()
    for words in ("6 × Calls of tag", "There is no backup", "tests FAIL", "production payments"):
        assert words in office.posted()
