"""`asklater verify`, on the database and on an export."""

import hashlib
import json
import re
from datetime import timedelta

import pytest

from asklater.domain import chain
from asklater.sandbox import text_of
from asklater.storage import audit
from tests.cli.kit import data, run
from tests.support.actions import email
from tests.support.packets import packet
from tests.support.rig import TOOLS, point_commands_at


@pytest.fixture
def rig(operated):
    operated.send_all([email("p-1"), packet("p-2")])
    operated.send(
        {"id": "n", "task_id": "T-1", "raised_by": "é🙂", "decision": 'a "b"\n', "reason": ""}, "note"
    )
    assert run("decide", "p-1", "--edit", "to=other@example.com", "--as", "U1", "--yes").exit_code == 0
    operated.click("p-2")
    return operated


def tamper(rig, statement):
    with rig.database.write() as db:
        for change in ("update", "delete") * rig.database.is_sqlite:
            db.exec_driver_sql(f"DROP TRIGGER IF EXISTS audit_refuses_{change}")
        if not rig.database.is_sqlite:
            db.exec_driver_sql("ALTER TABLE audit DISABLE TRIGGER USER")
        db.exec_driver_sql(statement)


def test_the_form_of_the_chain_never_changes(rig):
    first = json.loads(run("export", "audit").stdout.splitlines()[0])
    text = '[1,"2027-01-04T08:00:00.000000+00:00","escalated","coder",1,'
    text += '"T-1","default","must_escalate",null,false,null]'
    assert (first["hashed"], first["hash"]) == (text, hashlib.sha256(("0" * 64 + text).encode()).hexdigest())


def test_a_change_to_any_column_names_its_event(rig):
    assert data("verify") == {"ok": True, "events": 6, "head": data("verify")["head"]}
    changes = [
        "at = '2030-01-01 00:00:00.000000'",
        "event = 'x'",
        "actor = 'U2'",
        "packet_seq = 9",
        "rule = 'x'",
    ]
    changes += [
        "detail = '{\"approved\": false}'",
        "task_id = 'x'",
        "route = 'x'",
        "topic = 'x'",
        "hash = NULL",
    ]
    changes += [
        "follow_up = true",
        *["detail = 'no JSON'", "at = 'never'", "at = at || '+09:00'"] * rig.database.is_sqlite,
    ]
    tamper(rig, "CREATE TABLE original AS SELECT * FROM audit")
    for change in changes:
        tamper(rig, f"UPDATE audit SET {change} WHERE seq = 5")
        result = run("verify", "--json")
        assert (result.exit_code, json.loads(result.stdout)["first_bad_event"]) == (1, 5), change
        assert "Event 5 was changed" in result.stderr
        column = change.split()[0]
        tamper(
            rig, f"UPDATE audit SET {column} = (SELECT {column} FROM original WHERE seq = 5) WHERE seq = 5"
        )
        assert data("verify")["ok"]


def test_a_removal_shows_at_the_end_in_the_middle_and_at_the_start(rig):
    for which, said in (
        ("= 6", "from event 6 on"),
        ("= 3", "Event 3 was removed"),
        ("= 1", "before it were removed"),
    ):
        tamper(rig, f"DELETE FROM audit WHERE seq {which}")
        assert run("verify").exit_code == 1 and said in run("verify").stderr
        rig.send(packet(which, task_id=which))
        assert not data("verify")["ok"]


def test_only_a_head_from_outside_shows_that_the_log_was_rebuilt(office, monkeypatch, redis_url):
    point_commands_at(office, monkeypatch, redis_url)
    office.push(packet())
    [anchor] = re.findall(r"Audit log head `(\w+)`", text_of(office.digest()[0]))
    assert run("verify", "--head", f"`{anchor.upper()}`").exit_code == 0
    events = office.history()
    events[0].actor = "someone else"
    tamper(office.context, "DELETE FROM audit")
    tamper(office.context, f"UPDATE facts SET value = '{json.dumps(chain.START)}' WHERE name = 'audit_head'")
    with office.context.database.write() as db:
        audit.append(db, events)
    assert [run("verify", *words).exit_code for words in ([], ["--head", anchor], ["--head", "xyz"])] == [
        0,
        1,
        2,
    ]


def test_pruning_and_masked_exports_stay_verifiable(rig, tmp_path):
    head, file = data("verify")["head"], tmp_path / "audit.jsonl"
    rig.restart(tools=TOOLS | {"send_email": {"mask": ["to"]}})
    rig.drain()
    rig.jump("P30D")
    assert data("prune", "--older-than", "7d", "--yes")["packets"] == 2
    assert data("verify", "--head", head)["events"] == 8
    lines = run("export", "audit").stdout.splitlines()
    assert "example.com" not in "".join(lines)

    def check(lines, *words):
        file.write_bytes(("\ufeff" + "\r\n\r\n".join(lines)).encode())
        return data("verify", "--file", file, *words)

    assert check(lines, "--head", head) == data("verify") | {"masked": 2}
    assert check(lines[4:])["events"] == 4
    assert not check(lines[:5], "--head", head)["ok"]
    assert check(lines[:2] + lines[3:])["first_bad_event"] == 4
    for forged in (
        {"actor": "U2"},
        {"detail": {}},
        {"detail": {}, "masked": True},
        {"at": "2027-01-05T00:00:00Z"},
    ):
        assert (
            check([*lines[:4], json.dumps(json.loads(lines[4]) | forged), *lines[5:]])["first_bad_event"] == 5
        )
    run("export", "audit", "--output", table := tmp_path / "audit.csv")
    assert "as JSON Lines" in run("verify", "--file", table).stderr


def test_an_export_since_a_time_has_no_gap_where_times_are_out_of_order(rig, tmp_path):
    for minutes in (10, 5, 11):
        with rig.context.transaction(rig.now + timedelta(minutes=minutes)) as tx:
            tx.log("note", "coder")
    run("export", "audit", "--since", "2027-01-04T08:08", "--output", file := tmp_path / "audit.jsonl")
    assert data("verify", "--file", file) == data("verify") | {"events": 3}
