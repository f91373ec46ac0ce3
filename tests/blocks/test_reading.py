"""What a reviewer reads says which option it is, and code is code."""

from dataclasses import replace

import pytest

from asklater.blocks.card import card
from asklater.blocks.frame import Frame
from asklater.blocks.modals import whole_packet
from asklater.bot.controls import MENU
from asklater.domain.decision import Decision
from asklater.domain.reasons import Reason
from asklater.domain.record import Edit
from asklater.sandbox import controls, text_of
from asklater.sandbox.reading import nodes
from tests.blocks.hostile import CONFIG, NOW, REVIEWERS, record_of
from tests.support.forms import calling
from tests.support.packets import packet

FRAME = Frame(CONFIG, NOW, MENU)


def with_options(*texts, consequence="", **changes):
    options = [
        {"key": key, "description": text, "consequence": consequence}
        for key, text in zip("ab", texts, strict=True)
    ]
    return record_of(packet(options=options, **changes))


def boxes(blocks):
    found = (each for each in nodes(blocks) if each.get("type") == "rich_text_preformatted")
    return [(each.get("language"), text_of(each)) for each in found]


def whole(**changes):
    return whole_packet(record_of(packet(**changes)), FRAME)["blocks"]


@pytest.mark.parametrize("start", ["Move the orders " * 6, "s3://bucket/" + "x" * 90, "将订单表迁移" * 15])
def test_options_that_begin_alike_differ_on_their_buttons_and_once_decided(start):
    record = with_options(f"{start}tonight", f"{start}Sunday")
    first, second = (text_of(each) for each in controls(card(record, FRAME))[:2])
    assert first.endswith("tonight") and second.endswith("Sunday")
    record.resolve(Decision("option", "human", Reason.OTHER, "b", ("U1",)), NOW)
    assert "Sunday — " in text_of(card(record, FRAME))


def test_options_with_the_same_words_go_by_number():
    record = with_options("Go", "Go")
    assert [text_of(each) for each in controls(card(record, FRAME))[:2]] == ["Option 1: Go", "Option 2: Go"]


def test_a_confirmation_names_the_question_and_the_call():
    def confirmation(record):
        return text_of(controls(card(record, FRAME))[0]["confirm"]["text"])

    assert "order: A-7 · amount: 305" in confirmation(record_of(calling({"order": "A-7", "amount": 305})))
    said = confirmation(with_options("Drop it", "Keep it", consequence="x" * 400, reversible=False))
    assert said.startswith("Should the export read") and "1 · Drop it — xxx" in said and len(said) == 300


def test_a_long_value_is_one_box():
    token = "t" * 40_000
    assert boxes(whole_packet(record_of(calling({"key": token})), FRAME)["blocks"])[-1] == (
        None,
        f"key: {token}",
    )


def test_fences_are_code_in_every_field_and_an_unknown_language_is_no_line_of_it():
    record = with_options("Go", "Stay", consequence="Runs\n```sql\nDROP TABLE a;\n  -- gone\n```")
    assert boxes(card(record, FRAME))[0] == ("sql", "DROP TABLE a;\n  -- gone")
    blocks = whole(already_tried=["```\nls\n  -l\n```"], context="```elixir\nIO.puts 1\n```")
    assert boxes(blocks) == [(None, "IO.puts 1"), (None, "ls\n  -l")]
    assert "elixir" in text_of(blocks)


@pytest.mark.parametrize(
    ("params", "box"),
    [
        ({"command": 'rm -rf "$DIR"'}, ("bash", 'rm -rf "$DIR"')),
        ({"change": "@@ -1 +1 @@\n-a\n+b"}, ("diff", "@@ -1 +1 @@\n-a\n+b")),
        ({"path": "app.py", "content": "import os"}, ("python", "import os")),
    ],
)
def test_a_command_a_patch_and_a_file_are_drawn_as_such(params, box):
    assert boxes(card(record_of(calling(params)), FRAME))[-1] == box


def test_evidence_is_named_on_the_card_and_whole_one_tap_away():
    log = "\x1b[31mERROR\x1b[0m <!channel>\r\n" + "line\n" * 5000 + "END"
    evidence = [
        {"kind": "Diff", "title": "The fix", "text": "-a\n+b\n"},
        {"kind": "code", "title": "Caller", "text": "f()", "language": "py"},
        {"kind": "log", "title": "CI", "text": log},
        {"kind": "table", "title": "Narrow", "text": '\ufeffname,n\r\n"Lee, A",12\r\n\r\n'},
        {"kind": "table", "title": "Wide", "text": f"name,note\nLee,{'w' * 40}\nKim,short"},
    ]
    named = "📎 The fix (diff) · Caller (code) · CI (log) · Narrow (table) · Wide (table)"
    assert named in text_of(card(record_of(packet(evidence=evidence)), FRAME))
    assert boxes(whole(evidence=evidence)) == [
        ("diff", "-a\n+b"),
        ("python", "f()"),
        (None, "ERROR <!channel>\n" + "line\n" * 5000 + "END"),
        (None, "name    n\n──────  ──\nLee, A  12"),
        (None, f"name: Lee\nnote: {'w' * 40}\n\nname: Kim\nnote: short"),
    ]


def test_a_table_that_is_not_one_is_shown_as_it_came():
    assert boxes(whole(evidence={"kind": "table", "title": "T", "text": "a,b\n1"})) == [(None, "a,b\n1")]


def test_the_byline_says_which_of_two_approvers_edited():
    record = record_of(calling({"to": "a"}))
    record.review = replace(record.review, edit=Edit({"to": "b"}, (), REVIEWERS[1], 1))
    record.edited_params = ("to",)
    record.resolve(Decision("option", "human", Reason.OTHER, "a", tuple(REVIEWERS)), NOW, as_edited=True)
    assert f"Edited by <@{REVIEWERS[1]}>, and approved by <@{REVIEWERS[0]}> and" in text_of(
        card(record, FRAME)
    )


def test_prose_reads_normally_and_a_parameter_hides_nothing():
    question = "هل نحذف\u200f الجدول؟ Daten\xadbank"
    shown = text_of(card(record_of(calling({"to": "a\u200db"}, question=question)), FRAME))
    assert question in shown and "to: a\\u200db" in shown


def test_a_secret_is_hidden_in_evidence_too():
    log = {"kind": "log", "title": "CI", "text": "GET https://ci:hunter2hunter2@example.com/x"}
    assert boxes(whole(evidence=[log])) == [(None, "GET https://ci:••••••@example.com/x")]


@pytest.mark.parametrize(
    ("lines", "changed", "is_shown"), [(9, 1, True), (9000, 1, True), (1, 1, False), (9000, 900, False)]
)
def test_a_card_has_a_diff_that_is_short_and_sums_up_a_longer_text(lines, changed, is_shown):
    diff = {"kind": "diff", "title": "The change", "text": "-old\n+line\n" * changed}
    record = record_of(calling({"content": "line\n" * lines}) | {"evidence": [diff]})
    assert (("diff", "-old\n+line") in boxes(card(record, FRAME))) == is_shown
    assert ("-old" in text_of(card(record, FRAME))) == is_shown
