import csv
import io
import json
import subprocess
import sys
from contextlib import closing

import pytest

from asklater.domain.answers import Person
from asklater.domain.record import Edit
from asklater.service.reporting import export
from asklater.service.reporting.export import decisions
from asklater.service.review.decisions import decide
from tests.cli.kit import run
from tests.support.packets import packet
from tests.support.rig import Rig, action

SECRET = "hunter2"


@pytest.fixture
def start(redis_url, monkeypatch):
    def started(url):
        monkeypatch.setenv("ASKLATER_DATABASE_URL", url)
        monkeypatch.setattr(export, "PAGE", 2)
        return closing(Rig(url, redis_url, escalation_policy={"budget": "unlimited"}))

    return started


def rows(*words):
    return [json.loads(line) for line in run("export", *words).stdout.splitlines()]


def table(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def test_everything_comes_out_once_without_secrets_and_can_be_narrowed(start, database_url):
    with start(database_url) as rig:
        assert rows() == [] == table(run("export", "--format", "CSV").stdout)
        call = action("edit_file", path="a", token=f"{SECRET}-old", env={"token": SECRET, "size": 1})
        call["params_schema"] = {"properties": {"token": {"default": SECRET}}}
        rig.send(packet(action=call, resume={"state": SECRET}))
        rig.send_all([packet("p-2", sprint="beta"), packet("p-3", category="test_structure")])
        rig.jump("P1D")
        edit = {"path": "b", "token": f"{SECRET}-new", "env": {"token": SECRET, "size": 2}}
        decide(rig.context, "p-1", Person("U1"), Edit(edit, ()))
        rig.send({"task_id": "T-9", "status": "completed", "sprint": "beta"}, "task")
        rig.send({"id": "n", "task_id": "T-8", "raised_by": "a", "decision": "d", "reason": "r"}, "note")
        assert SECRET not in run("export", "audit").stdout
        rig.restart(tools={"edit_file": {"reversible": True, "mask": ["token"]}})

    first, second, third = rows()
    assert [(row["id"], row["status"], row["source"]) for row in (first, second, third)] == [
        ("p-1", "resolved", "human"),
        ("p-2", "pending", None),
        ("p-3", "resolved", "never_escalate"),
    ]
    assert first["params"] == {"path": "b", "token": "••••••", "env": {"token": "••••••", "size": 2}}
    assert first["packet"]["action"]["params"]["path"] == "a"
    assert (first["decided_at"], first["seconds_to_decide"]) == ("2027-01-05T08:00:00Z", 86_400)
    events = rows("audit")
    assert [event["seq"] for event in events] == [1, 2, 3, 4, 5, 6, 7, 8]
    assert events[3]["detail"]["diff"]["path"] == {"from": "a", "to": "b"}
    assert events[3]["detail"]["diff"]["token"] == {"from": "••••••", "to": "••••••"}
    for command in ["export", "export --format csv", "export audit", "export audit --format csv", "show p-1"]:
        printed = run(*command.split()).stdout
        assert "p-1" in printed and SECRET not in printed
    assert SECRET not in json.dumps(json.loads(run("show", "p-1", "--json").stdout)["history"])

    assert [row["id"] for row in rows("--sprint", "beta")] == ["p-2"]
    assert [row["id"] for row in rows("--since", "2027-01-05")] == ["p-1"]
    assert rows("--since", "2027-01-05T09:00:01+01:00") == []
    assert [event["seq"] for event in rows("audit", "--sprint", "beta")] == [2, 6]
    narrowed = rows("audit", "--sprint", first["sprint"], "--since", "2027-01-05T08:00z")
    assert [event["event"] for event in narrowed] == ["edited", "resolved", "note", "config_changed"]


def test_no_cell_is_a_formula_and_mistakes_spoil_no_file(start, sqlite_url, tmp_path):
    cells = {
        "=1+1": "'=1+1",
        "+1": "'+1",
        "-1": "'-1",
        "@SUM(A1)": "'@SUM(A1)",
        "  =1": "'  =1",
        "\t=1": "\t'=1",
        "\r=1": "\\u000d=1",
        "＝1": "'＝1",
        'a;=1;"=2\n=3': "a;'=1;'\"=2\n'=3",
        'Größe, "a" - b\x1b': 'Größe, "a" - b\\u001b',
    }
    with start(sqlite_url) as rig:
        rig.send_all([packet(f"p-{n}", question=text) for n, text in enumerate(cells)])
    file = tmp_path / "out.CSV"
    assert "Wrote 10 rows" in run("export", "--output", file).stderr
    saved = file.read_bytes()
    assert [row["question"] for row in table(saved.decode())] == list(cells.values())
    assert [row["question"] for row in rows()] == list(cells)

    for words, code, message in [
        (["--output", file, "--sprint", "nope"], 1, "The latest are: 2026-12-28"),
        (["--output", file, "--since", "yesterday"], 2, "as in 2027-01-04"),
        (["--output", tmp_path / "missing" / "out"], 2, "No such file"),
        (["--output", sqlite_url.removeprefix("sqlite:///")], 2, "the database itself"),
    ]:
        result = run("export", *words)
        assert result.exit_code == code and message in result.stderr
    assert file.read_bytes() == saved and len(rows()) == 10


def test_a_slow_reader_holds_nothing_up_and_may_walk_away(start, sqlite_url):
    with start(sqlite_url) as rig:
        rig.send_all([packet(f"p-{n}") for n in range(200)])
        stream = decisions(rig.context, None, None)
        next(stream)
        rig.send(packet("late"))
        assert rig.database.engine.pool.checkedout() == 0
        with rig.database.read() as db:
            assert db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one() == (0, 0, 0)
        assert [row["id"] for row in stream] == [f"p-{n}" for n in range(1, 200)]
    command = [sys.executable, "-m", "asklater", "export"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert json.loads(process.stdout.readline())["id"] == "p-0"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)
