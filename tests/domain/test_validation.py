import json

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from asklater.domain.packet import Packet
from asklater.domain.validation import MAX_BYTES, MAX_PROBLEMS, parse
from tests.support.packets import packet

OPTIONAL = ("context", "safe_option_key")
ACTION = {"tool": "send_email", "params": {}, "option_key": "a"}


def check(data):
    return parse(Packet, data if isinstance(data, bytes) else json.dumps(data).encode())


def errors(data):
    return {problem.field: problem.message for problem in check(data).errors}


def options(*keys):
    return [{"key": key, "description": "d", "consequence": "c"} for key in keys]


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


@pytest.mark.parametrize(
    ("field", "allowed", "refused"),
    [
        ("id", ["x", "é" * 200], ["", "x" * 201, 7, None]),
        ("task_id", ["x", "x" * 200], ["", "x" * 201]),
        ("run_id", ["x", "x" * 200, None], ["", "x" * 201]),
        ("question", ["?", "🙂" * 280], ["", " \n\t", "x" * 281]),
        ("context", ["", "x" * 1200, "\\u0000"], ["x" * 1201, "a\0b", "\ud800"]),
        ("options", [options(*"ab"), options(*"abcd")], [[], options(*"abcde"), "a or b"]),
        (
            "timeout",
            ["PT1S", "P90D", "P1W", "P1DT2H"],
            ["PT0S", "P90DT1S", "P1M", "P1Y", "-PT1H", "P", "PT", 60],
        ),
        ("reversible", [True, False], ["false", 0, None]),
        ("default_action", ["abort_branch", "Take safe option"], ["proceed", None]),
        ("timeout_starts", ["raised", "shown"], ["later"]),
        ("already_tried", [[]], ["nothing"]),
        ("safe_option_key", ["a"], ["z"]),
        ("budget_remaining_after", [-1, 2.0, 10**30], [1.5, "1", True]),
        ("resume", ["x" * 4094], ["x" * 4095, float("nan"), float("inf")]),
        ("plan_version", [3, "v3"], [[3], True]),
    ],
)
def test_each_bound(field, allowed, refused):
    for value in allowed:
        assert errors(packet() | {field: value}) == {}
    for value in refused:
        assert list(errors(packet() | {field: value})) == [field], value


@pytest.mark.parametrize("field", [name for name in packet() if name not in OPTIONAL])
def test_a_missing_field_is_explained(field):
    data = packet()
    del data[field]
    assert errors(data)[field].startswith("is required. ")


def test_the_size_limit_counts_bytes_and_keeps_the_id_readable():
    room = MAX_BYTES - len(json.dumps(packet(blast_radius="")))
    assert errors(packet(blast_radius="x" * room)) == {}
    parsed = check(json.dumps(packet(blast_radius="x" * (room - 1) + "é"), ensure_ascii=False).encode())
    assert "65,537 bytes" in parsed.errors[0].message
    assert (parsed.message, parsed.readable("id")) == (None, "p-1")


@pytest.mark.parametrize(
    ("changes", "field", "hint"),
    [
        ({"options": options("a")}, "options", "at least 2"),
        ({"options": options(*"aba")}, "options[2].key", "repeats"),
        ({"options": options(*"bc")}, "recommendation.option_key", '"b", "c"'),
        ({"action": ACTION | {"option_key": "z"}}, "action.option_key", "no option's key"),
        ({"action": ACTION | {"option_key": "b"}}, "action.option_key", "safe"),
        ({"action": ACTION | {"params": {"to": ["\0"]}}}, "action.params.to[0]", "NUL"),
        ({"urgent": True}, "urgent_reason", "required"),
        ({"urgent": True, "urgent_reason": " "}, "urgent_reason", "required"),
        ({"timeout": "P1M"}, "timeout", "PT1M"),
        ({"extra": nested(70)}, "extra[0]", "nested"),
        ({"catagory": "x"}, "catagory", '"category"'),
        ({"Category": "x"}, "Category", '"category"'),
        ({"categories": ["x"]}, "categories", '"category"'),
        ({"safeOptionKey": "b"}, "safeOptionKey", '"safe_option_key"'),
        ({"runId": "r"}, "runId", '"run_id"'),
        ({"actoin": ACTION}, "actoin", '"action"'),
        ({"irreversible": True}, "irreversible", '"reversible"'),
        ({"action": ACTION | {"param_schema": {}}}, "action.param_schema", '"params_schema"'),
    ],
)
def test_an_error_names_the_field_and_the_fix(changes, field, hint):
    assert hint in errors(packet(**changes))[field]


@pytest.mark.parametrize("name", ["priority", "uid", "agent", "tags", "trace_id", "raised_at", "metadata"])
def test_an_unknown_field_is_kept_with_a_warning(name):
    parsed = check(packet(**{name: 1}))
    assert parsed.message.model_extra == {name: 1}
    assert [warning.split()[0] for warning in parsed.warnings] == [name]


def test_all_errors_come_at_once():
    data = packet(question=" ", context="\0", timeout="8h", catagory="x", urgent=True, safe_option_key="z")
    del data["options"][0]["consequence"]
    expected = "question context timeout catagory urgent_reason safe_option_key options[0].consequence"
    assert set(errors(data)) == set(expected.split())


def test_a_flood_of_errors_is_cut_short():
    assert len(errors(packet(already_tried=[0] * 5000))) == MAX_PROBLEMS


@pytest.mark.parametrize(
    "raw",
    [b"", b"{", b"\xff\xfe{}", b"[]", b"null", b"[" * 50_000, b'{"id": "a", "id": "b"}', b"1" * 5000],
    ids=lambda raw: repr(raw[:12]),
)
def test_what_is_not_one_json_object_gets_one_error(raw):
    assert list(errors(raw)) == ["packet"]


def test_spacing_key_order_and_a_bom_do_not_change_the_content():
    saved = json.dumps(packet(), indent=2, sort_keys=True).replace("\n", "\r\n").encode("utf-8-sig")
    assert check(saved).errors == []
    assert check(saved).data == check(packet()).data


def text(least=0, most=40):
    return st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=least, max_size=most)


@st.composite
def basic_packets(draw):
    """Any packet made of the required fields, `context` and `budget_remaining_after`."""
    keys = draw(st.lists(text(), min_size=2, max_size=4, unique=True))
    recommendation = {
        "option_key": st.sampled_from(keys),
        "confidence": st.sampled_from(["low", "medium", "high"]),
        "reason": text(),
    }
    required = {
        "id": text(1, 200),
        "task_id": text(1, 200),
        "raised_by": text(),
        "question": text(1, 280).filter(str.strip),
        "recommendation": st.fixed_dictionaries(recommendation),
        "already_tried": st.lists(text(), max_size=5),
        "blast_radius": text(),
        "reversible": st.booleans(),
        "timeout": st.integers(1, 90 * 86_400).map("PT{}S".format),
        "default_action": st.sampled_from(
            ["proceed_with_recommendation", "take_safe_option", "abort_branch"]
        ),
    }
    optional = {"context": text(0, 1200), "budget_remaining_after": st.integers()}
    offered = [{"key": key, "description": draw(text()), "consequence": draw(text())} for key in keys]
    return draw(st.fixed_dictionaries(required, optional=optional)) | {"options": offered}


PUBLISHED = jsonschema.Draft202012Validator(Packet.model_json_schema())


@given(basic_packets())
def test_every_basic_packet_is_accepted_unchanged(data):
    parsed = check(data)
    assert (parsed.errors, parsed.warnings) == ([], [])
    assert parsed.message.model_dump(exclude_unset=True) == data
    PUBLISHED.validate(data)


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "a", "\0", "\udc00"]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["key", "option_key", "\ud800"]), inner),
    max_leaves=6,
)


@given(st.dictionaries(st.sampled_from([*Packet.model_fields, "\ud800", "\0"]), ANY_JSON, max_size=5))
def test_any_json_gives_a_packet_or_errors_that_can_be_stored(changes):
    parsed = check(packet() | changes)
    assert (parsed.message is None) == bool(parsed.errors)
    assert b"\0" not in "".join(map(str, parsed.errors + parsed.warnings)).encode()
