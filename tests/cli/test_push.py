import json

import pytest
import redis

from asklater.wire.keys import Keys
from tests.cli.kit import data, lines, run, service
from tests.support.packets import packet
from tests.support.waiting import eventually

ONE, TWO = packet("p-1", context="Größe\u2028],{"), packet("p-2")
TWICE = json.dumps(TWO).replace('"reversible": true', '"reversible": false, "reversible": true')


def verdicts(text):
    return [(each["line"], each["status"]) for each in data("validate", input=text)]


@pytest.mark.parametrize(
    "text",
    [
        lines(ONE, TWO),
        "\ufeff\n" + lines(ONE, TWO).replace("\n", "\r\n\r\n"),
        "\ufeff" + lines(ONE) + "\ufeff" + lines(TWO),
        json.dumps([ONE, TWO], ensure_ascii=False),
        json.dumps([ONE, TWO], indent="\t"),
        json.dumps(ONE, indent=2) + json.dumps(TWO, indent=2),
    ],
    ids=["lines", "windows", "joined", "array", "indented array", "indented objects"],
)
def test_every_form_of_file_gives_the_same_packets(text, tmp_path):
    (file := tmp_path / "packets").write_bytes(text.encode())
    assert [(each["id"], each["status"]) for each in data("validate", file)] == [
        ("p-1", "valid"),
        ("p-2", "valid"),
    ]
    assert run("validate", input=text.encode()).exit_code == 0


def test_errors_name_the_place_and_each_field():
    result = run("validate", input=json.dumps([ONE, packet("p-2", timeout="8h", catagory="x")]))
    assert result.exit_code == 1
    assert "line 1, index 1 (p-2): timeout: must be an ISO 8601 duration" in result.stderr
    assert "line 1, index 1 (p-2): catagory: " in result.stderr
    assert result.stdout == "2 packets: 1 valid, 1 invalid.\n"


@pytest.mark.parametrize(
    "broken",
    ['{"id":', '{"id": "cut', "[INFO] hello", "null", "[" * 100_000, TWICE, '{"n": ' + "9" * 5000 + "}"],
    ids=lambda text: text[:12],
)
def test_a_bad_line_spares_its_neighbours(broken):
    assert verdicts(f"{lines(ONE)}{broken}\n{lines(TWO)}") == [(1, "valid"), (2, "invalid"), (3, "valid")]


def test_a_syntax_error_in_an_array_is_placed_in_the_file():
    text = f"[\n{lines(ONE, TWO)}]"
    assert verdicts(text) == [(3, "invalid")]
    assert "Expecting ',' delimiter at column 1" in run("validate", input=text).stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"```json\n{json.dumps([ONE])}\n```", "remove the ``` lines"),
        (f"// for Monday\n{lines(ONE)}", "no comments"),
        (f"[{lines(ONE)},\n]", "remove the comma"),
        ('{"id": "p-1", }', "remove the comma"),
    ],
    ids=["fence", "comment", "comma in an array", "comma in an object"],
)
def test_a_common_slip_is_named(text, cause):
    assert cause in run("validate", input=text).stderr


@pytest.mark.parametrize("ending", ["\r", "\r\n"])
def test_every_line_ending_counts_lines_alike(ending):
    text = f"{lines(ONE)}{{\n{lines(TWO)}".replace("\n", ending)
    assert verdicts(text.encode()) == [(1, "valid"), (2, "invalid"), (3, "valid")]


def test_one_id_can_be_repeated_but_not_reused():
    text = lines(ONE, ONE, ONE | {"question": "Another?"})
    assert verdicts(text) == [(1, "valid"), (2, "valid"), (3, "invalid")]


@pytest.mark.parametrize(
    ("content", "cause"), [(b" \n", "no packets"), (lines(ONE).encode("utf-16"), "save it as UTF-8")]
)
def test_an_unusable_file_gets_one_message(content, cause):
    result = run("validate", input=content)
    assert result.exit_code == 1
    assert cause in result.stderr


def test_a_missing_file_is_named(tmp_path):
    result = run("push", tmp_path / "gone.json")
    assert result.exit_code == 2
    assert "gone.json: No such file" in result.stderr


def test_validate_agrees_with_the_service(monkeypatch, redis_url, sqlite_url):
    texts = [TWICE, json.dumps(packet("p-3", urgent=True, timeout="P1M")), json.dumps(packet("a\0"))]
    with service(monkeypatch, redis_url, sqlite_url), redis.Redis.from_url(redis_url) as queue:
        for text in texts:
            entry = queue.xadd(Keys().inbox, {"packet": text}).decode()
            receipt = json.loads(eventually(lambda entry=entry: queue.lpop(Keys().receipt(entry))))
            assert data("validate", input=f"[{text}]")[0]["errors"] == receipt["errors"]


def test_push_sends_the_valid_ones_in_order(monkeypatch, redis_url, sqlite_url):
    with service(monkeypatch, redis_url, sqlite_url):
        result = run("push", "--json", input=lines(ONE, {"id": "bad"}, TWO, packet("p-3")))
        states = [(each["status"], each.get("source")) for each in json.loads(result.stdout)]
        assert result.exit_code == 1
        assert states == [
            ("pending", None),
            ("invalid", None),
            ("pending", None),
            ("resolved", "over_budget"),
        ]
        assert "option a (over_budget)" in run("push", input=lines(packet("p-3"))).stdout

        taken = run("push", input=lines(TWO | {"question": "Another?"}))
        assert taken.exit_code == 1
        assert "line 1 (p-2): id: " in taken.stderr


def test_with_no_service_push_waits_for_one_receipt_only(monkeypatch, redis_url, sqlite_url):
    live_rig = service(monkeypatch, redis_url, sqlite_url, escalation_policy={"budget": "unlimited"})
    monkeypatch.setattr("asklater.client.operations.RECEIPT_SECONDS", 0.1)
    with redis.Redis.from_url(redis_url) as queue:
        queue.config_resetstat()
        result = run("push", input=lines(*(packet(f"p-{n}") for n in range(20))))
        assert queue.info("commandstats")["cmdstat_blpop"]["calls"] == 1
    assert result.exit_code == 0
    assert "20 packets: 20 queued." in result.stdout
    assert "didn't answer" in result.stderr
    with live_rig:
        eventually(lambda: len(data("list")) == 20)
    assert [each["id"] for each in data("list", "--status", "all")] == [f"p-{n}" for n in range(19, -1, -1)]
