"""Edit…: numbers, optional values, schemas as tools publish them, and secrets inside text."""

import pytest

from asklater.blocks.card import diff
from asklater.blocks.kit import rich_text
from tests.cli.kit import run
from tests.support.forms import calling, fill_in, inputs, modal_text, pick
from tests.support.office import REVIEWER

TEXT_OR_NULL = {"anyOf": [{"type": "string"}, {"type": "null"}]}


def open_form(office, params, rules=None, required=(), **changes):
    schema = rules and {"properties": rules, "required": list(required)}
    office.push(calling(params, schema=schema, **changes))
    pick(office, "Edit…")


def shown_diff(office):
    blocks = rich_text(diff(office.view("p-1")))
    return ["".join(span["text"] for span in line["elements"]) for b in blocks for line in b["elements"]]


def test_a_whole_amount_can_take_cents_unless_the_schema_says_integer(office):
    open_form(office, {"amount": 120, "count": 2, "seats": 3}, {"seats": {"type": "integer"}})
    assert [each["element"]["is_decimal_allowed"] for each in inputs(office).values()] == [True, True, False]
    assert fill_in(office, {"amount": "99.50", "count": "3"}) == {}
    assert repr(office.status()["params"]) == repr({"amount": 99.5, "count": 3, "seats": 3})


def test_optional_values_can_be_filled_and_cleared(office):
    rules = {
        "cc": TEXT_OR_NULL,
        "bcc": TEXT_OR_NULL,
        "retries": {"type": "integer"},
        "cap": {"type": ["number", "null"]},
        "zip": {"type": "string"},
        "limit": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
        "dry_run": {"type": "boolean"},
        "tags": {"type": "array"},
        "untouched": {"type": "string"},
    }
    open_form(office, {"cc": None, "bcc": "a@example.com", "retries": 3, "cap": 1.5}, rules)
    cleared = {"bcc": "", "retries": "", "cap": ""}
    filled = {"cc": "b@example.com", "zip": "007", "limit": "10", "dry_run": "true", "tags": '["a"]'}
    assert fill_in(office, cleared | filled) == {}
    expected = {"cc": "b@example.com", "bcc": None, "cap": None, "zip": "007", "limit": 10, "dry_run": True}
    assert repr(office.status()["params"]) == repr(expected | {"tags": ["a"]})
    assert {"retries 3 → (not set)", "limit (not set) → 10"} <= set(shown_diff(office))


def test_no_limit_is_escaped_by_clearing_or_filling_and_no_secret_is_asked_for(closed_office):
    office = closed_office.open(tools={"pay": {"mask": "token", "limits": {"*": {"maximum": 5}}}})
    open_form(
        office, {"rows": 1}, {name: {"type": "integer"} for name in ("rows", "token", "fee")}, tool="pay"
    )
    assert list(inputs(office)) == ["rows", "fee"]
    errors = fill_in(office, {"rows": "", "fee": "6"})
    assert "operator's limit" in errors["rows"] and "at most 5" in errors["fee"]


@pytest.mark.parametrize(
    ("rule", "first", "bad", "said", "good"),
    [
        (
            {"format": "date-time"},
            "x",
            "next tuesday",
            "as in 2027-01-04T09:00:00Z",
            "2027-02-01T10:00:00+01:00",
        ),
        ({"format": "time"}, "x", "25:00:00Z", "the format time", "09:00:00Z"),
        ({"format": "duration"}, "x", "an hour", "the format duration", "PT1H"),
        ({"format": "uri"}, "x", "not one", "the format uri", "https://example.com/a"),
        ({"format": "hostname"}, "x", "a b", "the format hostname", "db"),
        ({"pattern": r"^\p{L}+$"}, "Zoe", "R2", "must match the pattern", "Zoë"),
        ({"pattern": r"^(?<word>[\w-.]+)$"}, "a", "a b", "must match the pattern", "a-b.c"),
        ({"multipleOf": 0.01}, 5.0, 19.999, "a multiple of 0.01", 19.99),
        (
            {"description": "A ticket, such as OPS-12", "anyOf": [{"pattern": "^OPS-"}, {"type": "null"}]},
            "OPS-1",
            "twelve",
            "This must fit the description “A ticket, such as OPS-12” (the agent's schema).",
            "OPS-12",
        ),
    ],
)
def test_a_schemas_rules_are_checked_as_json_schema_defines_them(office, rule, first, bad, said, good):
    open_form(office, {"value": first}, {"value": rule})
    assert said in fill_in(office, {"value": str(bad)})["value"]
    assert fill_in(office, {"value": str(good)}) == {}
    assert office.status()["params"] == {"value": good}


def test_the_agents_own_loose_format_blocks_no_other_edit(office):
    rule = {"anyOf": [{"type": "string", "format": "date-time"}, {"type": "null"}]}
    open_form(office, {"at": "2027-01-04T09:00:00", "to": "a"}, {"at": rule})
    assert fill_in(office, {"to": "b"}) == {}


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("Renewal terms for Acme", "Your contract for 2027", "\nBefore: {}\nAfter: {}"),
        ("Renewal terms", "New offer", "\nBefore: {}\nAfter: {}"),
        ("Renewal terms for Acme", "Renewal price for Acme", "Renewal terms → price for Acme"),
    ],
)
def test_a_rewritten_line_is_shown_before_and_after(office, before, after, expected):
    open_form(office, {"subject": before})
    fill_in(office, {"subject": after})
    assert shown_diff(office) == ["subject " + expected.format(before, after)]


def test_a_joiner_is_spelled_out_in_the_form_the_diff_and_the_terminal(office, monkeypatch):
    monkeypatch.setenv("ASKLATER_DATABASE_URL", office.settings.database)
    open_form(office, {"user": "zoë\u200dadmin"})
    assert inputs(office)["user"]["element"]["initial_value"] == '"zoë\\u200dadmin"'
    fill_in(office, {"user": '"zoëadmin"'})
    assert shown_diff(office) == ["user zoë\\u200dadmin → zoëadmin"]
    assert '"zoë\\u200dadmin" → "zoëadmin"' in run("show", "p-1").stdout


def test_a_secret_inside_text_is_never_shown_nor_overwritten(closed_office, monkeypatch):
    office = closed_office.open(tools={"sh": {"mask": "key"}})
    monkeypatch.setenv("ASKLATER_DATABASE_URL", office.settings.database)
    params = {
        "command": "curl https://ci:hunter2hunter2@example.com/x",
        "then": "login hunter3hunter3",
        "key": "hunter3hunter3",
        "note": "a",
    }
    open_form(office, params, {"note": {"description": "Not hunter3hunter3"}}, tool="sh")
    assert list(inputs(office)) == ["note"] and "https://ci:••••••@example.com/x" in modal_text(office)
    assert "hunter" not in str(office.slack.modal(REVIEWER))
    assert "only stands for a secret" in fill_in(office, {"note": "https://ci:••••••@example.com"})["note"]
    assert "can't gain a password" in fill_in(office, {"note": "https://me:mine@example.com"})["note"]
    assert fill_in(office, {"note": "b"}) == {}
    assert office.status()["params"] == params | {"note": "b"}

    commands = ["show p-1", "show p-1 --json", "list --status all --json", "export", "export --format csv"]
    printed = [run(*each.split()).stdout for each in commands]
    assert all("example.com/x" in each for each in printed)
    assert "hunter" not in "".join([*printed, office.posted()])


def test_an_earlier_edit_keeps_a_secret_that_the_config_names_later(office, monkeypatch):
    monkeypatch.setenv("ASKLATER_DATABASE_URL", office.settings.database)
    open_form(office, {"command": "login hunter3hunter3", "key": "hunter3hunter3"}, tool="sh")
    fill_in(office, {"command": "whoami"})
    office.open(tools={"sh": {"mask": "key"}})
    for shown in (shown_diff(office)[0], run("export", "audit").stdout):
        assert "login" in shown and "hunter" not in shown


def test_a_form_opens_when_every_name_is_masked(closed_office):
    office = closed_office.open(tools={"sh": {"mask": "*"}})
    open_form(office, {"command": "ls"}, {"command": {"type": "string"}}, tool="sh")
    assert "no parameter that can be edited" in modal_text(office)


SCOTLAND = "\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"


@pytest.mark.parametrize(
    "body", ["1\u202f200,00\xa0€", "Thanks ❤\ufe0f", SCOTLAND, "می\u200cخواهم", "👩\u200d💻"]
)
def test_a_message_reads_and_edits_as_written(office, body):
    open_form(office, {"body": body})
    assert body in office.posted() and inputs(office)["body"]["element"]["initial_value"] == body


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("body", "pay \u202eabc", "\\u202e"),
        ("body", "see https://pay\xadpal.com", "\\u00ad"),
        ("body", "\U0001f3f4\U000e0072\U000e006d\U000e007f", "\\udb40"),
        ("command", "rm a\xa0b", "\\u00a0"),
        ("file_path", "می\u200cخ", "\\u200c"),
        ("log", "\x1b[31mFAIL\x1b[0m here", "log: FAIL here"),
    ],
)
def test_what_could_mislead_is_spelled_out_and_colours_are_not(office, name, value, shown):
    open_form(office, {name: value})
    assert shown in office.posted()


def test_types_are_kept_at_every_depth_and_curly_quotes_are_caught(office):
    open_form(office, {"flags": [{"on": True}], "command": "echo hi"})
    errors = fill_in(office, {"flags": '[{"on": "false"}]', "command": "echo “hi”"})
    assert "must stay true or false" in errors["flags"] and "curly quotes" in errors["command"]
