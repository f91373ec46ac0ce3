"""What each earlier release stored, posted and parked goes on working. `record.py` made the files."""

import json
import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sa

from asklater import Client, Worker
from asklater.domain.reasons import Reason
from asklater.sandbox.model import Message
from asklater.storage.database import sqlite_file
from tests.cli.kit import data
from tests.releases import shop
from tests.releases.record import calling
from tests.support.office import REVIEWER, SECOND, Office
from tests.support.pagerduty import KEY, PagerDuty
from tests.support.waiting import eventually

RELEASES = ("first", "second")  # the commits 3af6ec8 and 4e1aaf3


def load_database(url, script):
    if file := sqlite_file(url):
        with closing(sqlite3.connect(file)) as db:
            db.executescript(script)
    else:
        with psycopg.connect(url.replace("+psycopg", "")) as db:
            db.execute(script.encode())


def rows(url, query):
    with sa.create_engine(url, poolclass=sa.NullPool).connect() as db:
        return [dict(row) for row in db.exec_driver_sql(query).mappings()]


@pytest.fixture(params=RELEASES)
def released(request, database_url, redis_url):
    """The database, Redis and Slack as that release left them, with today's service not yet started."""
    engine = "sqlite" if sqlite_file(database_url) else "postgres"
    folder = Path(__file__).with_name(request.param)
    load_database(database_url, (folder / f"{engine}.sql").read_text())
    outside = json.loads((folder / f"{engine}.json").read_text())
    with closing(Office(database_url, redis_url)) as office:
        office.now = datetime.fromisoformat(outside["now"])
        office.redis.mset(outside["statuses"])
        office.redis.xgroup_create("asklater:inbox", "asklater", mkstream=True)
        for decision in outside["decisions"]:
            office.redis.xadd("asklater:decisions", {"decision": decision})
        for message in outside["messages"]:
            office.slack.posts[message["channel"], message["ts"]] = Message(**message)
        yield office


def test_every_stored_value_is_kept(released, database_url):
    tables = ["packets", "audit", "budgets", "rejections", "digests", "cards"]
    before = {name: rows(database_url, f"SELECT * FROM {name} ORDER BY 1, 2") for name in tables}
    released.open(**shop.CONFIG)
    for name, old_rows in before.items():
        now = rows(database_url, f"SELECT {', '.join(old_rows[0])} FROM {name} ORDER BY 1, 2")
        assert [row for row in now if row.get("event") != "config_changed"] == old_rows


def test_old_rows_gain_a_reason_a_phase_and_their_calls_identity(released, database_url):
    released.open(**shop.CONFIG)
    found = rows(database_url, "SELECT id, task_id, rule, reason, phase, identity FROM packets")
    for row in filter(lambda row: row["rule"], found):
        assert row["reason"] != "other" and row["rule"].startswith(Reason(row["reason"]).worded())
    assert {"waiting", "closed", "approved"} <= {row["phase"] for row in found}
    gated = [row for row in found if row["task_id"] in ("T-9", "s-1")]
    assert [row for row in found if row["identity"]] == gated != []
    assert all(row["id"] == f"{row['identity']}-1" for row in gated)


@pytest.mark.parametrize("released", ["second"], indirect=True)
def test_a_held_choice_becomes_final_and_labels_are_found(released, database_url, monkeypatch):
    choice = {
        "outcome": "option",
        "source": "human",
        "rule": "chosen in slack",
        "option_key": "b",
        "by": [REVIEWER],
    }
    held = json.dumps({"held": {"decision": choice, "as_edited": False, "at": released.now.isoformat()}})
    load_database(
        database_url,
        f"""UPDATE packets SET details = '{held}', held_until = raised_at,
        body = '{{"labels": {{"trace": "4bf9"}}, ' || substr(body, 2) WHERE id = 'waiting';""",
    )
    office = released.open(**shop.CONFIG)
    office.pass_time(minutes=1)
    monkeypatch.setenv("ASKLATER_DATABASE_URL", database_url)
    [found] = data("list", "--label", "trace=4bf9")
    assert (found["id"], found["option_key"], found["rule"]) == ("waiting", "b", "chosen in slack")


def test_posted_buttons_decide_and_what_was_decided_still_counts(released):
    posted = released.slack.messages()
    office = released.open(**shop.CONFIG)
    for name in ("waiting", "voted"):
        [old_copy] = [message for message in posted if office.card(name, message)[0]]
        office.click("1 ·", name, SECOND, old_copy)
        assert [control["type"] for control in office.card(name)[1]] == ["overflow"]
    assert (office.status("waiting")["option_key"], office.status("waiting")["resume"]) == ("a", {"step": 2})
    assert len(office.status("voted")["decided_by"]) == 2

    claim = office.send({"id": "approved", "step": "claim", "holder": "w"}, "effect")
    assert claim["effect"]["state"] == "executing"
    again = office.push(calling("rejected", "edit_file") | {"id": "again"})
    assert (again["source"], again["note"]) == ("precedent", "Not this file")
    office.pass_time(hours=3)
    assert (office.status("silent")["source"], office.status("silent")["approved"]) == ("timeout", True)


def test_a_parked_branch_wakes_and_runs_its_call_once(released, redis_url, monkeypatch):
    monkeypatch.setattr(shop, "refunds", [])
    office = released.open(**shop.CONFIG)
    [parked] = rows(office.settings.database_url, "SELECT id FROM packets WHERE task_id = 'T-9'")
    office.click("1 ·", parked["id"])
    office.service.start()
    with Client(redis_url) as client:
        worker = Worker(lambda decision: shop.handle_ticket(client), pipeline="shop", redis_url=redis_url)
        eventually(worker.drain)
        shop.handle_ticket(client)
    assert shop.refunds == [("A-17", 1250)]


@pytest.mark.parametrize("released", ["second"], indirect=True)
def test_calls_that_the_hook_parked_run_on_their_approvals(released, redis_url):
    office = released.open(**shop.CONFIG)
    for parked in rows(office.settings.database_url, "SELECT id FROM packets WHERE task_id = 's-1'"):
        office.click("1 ·", parked["id"])
    office.service.start()
    assert [shop.through_the_hook(redis_url, *call) for call in shop.HOOKED] == ["allow", "allow"]


@pytest.mark.parametrize("released", ["first"], indirect=True)
def test_what_was_still_unsent_is_sent(released, database_url, monkeypatch):
    monkeypatch.setenv("PAGERDUTY_ROUTING_KEY", KEY)
    [seq] = (row["seq"] for row in rows(database_url, "SELECT seq FROM packets WHERE id = 'rejected'"))
    load_database(
        database_url,
        f"""INSERT INTO notices (packet_seq) VALUES ({seq}), ({seq});
        UPDATE messages SET due_at = created_at;
        INSERT INTO alerts SELECT seq, 'PAGERDUTY_ROUTING_KEY', 'error', 'triggered', raised_at FROM packets
        WHERE id IN ('rejected', 'waiting');""",
    )
    with closing(PagerDuty()) as pagerduty:
        released.settings = released.settings.model_copy(update={"pagerduty_url": pagerduty.url})
        office, announced = released.open(**shop.CONFIG), released.redis.xlen("asklater:decisions")
        office.settle()
        for dispatcher in office.service.dispatchers.values():
            dispatcher.drain()
        assert [event["event_action"] for event in pagerduty.events] == ["resolve"]
    assert office.redis.xlen("asklater:decisions") == announced + 1
    assert sum(call.method == "chat.update" for call in office.slack.calls) == len(office.slack.messages())


def test_its_audit_log_is_chained_and_stays_append_only(released, database_url, monkeypatch):
    stored = len(rows(database_url, "SELECT seq FROM audit")) + 1  # the tests' config is another version
    office = released.open(**shop.CONFIG)
    monkeypatch.setenv("ASKLATER_DATABASE_URL", database_url)
    before = data("verify")
    office.click("1 ·", "waiting", SECOND)
    after = data("verify", "--head", before["head"])
    assert (before["ok"], before["events"], after["ok"]) == (True, stored, True) and after["events"] > stored
    with pytest.raises((sqlite3.Error, psycopg.Error), match="append-only"):
        load_database(database_url, "UPDATE audit SET actor = 'someone'")
    assert data("show", "waiting")["config_version"] == 2


def test_its_parked_call_waits_out_a_pause(released, redis_url, monkeypatch):
    monkeypatch.setattr(shop, "refunds", [])
    office = released.open(**shop.CONFIG)
    [parked] = rows(office.settings.database_url, "SELECT id FROM packets WHERE task_id = 'T-9'")
    office.command("pause tool refund amounts look wrong")
    office.click("1 ·", parked["id"])
    office.service.start()
    with Client(redis_url) as client:
        worker = Worker(lambda decision: shop.handle_ticket(client), pipeline="shop", redis_url=redis_url)
        eventually(worker.drain)
        assert shop.refunds == []
        office.slack.command(REVIEWER, "unpause")
        eventually(worker.drain)
    assert shop.refunds == [("A-17", 1250)]


def test_a_releases_history_can_be_erased_and_its_chain_still_holds(released, database_url, monkeypatch):
    office = released.open(**shop.CONFIG)
    monkeypatch.setenv("ASKLATER_DATABASE_URL", database_url)
    head, rejected = data("verify")["head"], office.record("rejected")
    assert data("prune", "--task", rejected.question.task_id, "--yes", "--force")["packets"]
    office.settle()
    assert office.record("rejected").packet.question == office.published("rejected")["question"] == "[pruned]"
    assert "[pruned]" in office.posted() and data("verify", "--head", head)["ok"]
