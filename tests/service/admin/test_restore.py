"""The steps in docs/how-to/back-up-and-restore.md, and a database from a later release."""

import json
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest

from asklater.cli.agent_side import AGENT_SIDE
from asklater.cli.app import app
from asklater.runtime.preflight import open_database
from asklater.runtime.settings import Settings
from asklater.sandbox import Sandbox
from asklater.service.review.deadlines import sweep
from asklater.storage import records
from asklater.storage.migrations import VERSION_TABLE
from tests.cli.kit import run
from tests.support.acl import rules_of, signed_in
from tests.support.actions import email, step
from tests.support.office import Office
from tests.support.packets import packet
from tests.support.rig import LONG_AGO, SLACK, action
from tests.support.servers import _postgres_folder
from tests.support.waiting import eventually

MANUAL = (Path(__file__).parents[3] / "docs/how-to/back-up-and-restore.md").read_text(encoding="utf-8")


def copy_sqlite(source, target):
    with closing(sqlite3.connect(source)) as db:
        db.execute("VACUUM INTO ?", [str(target)])


def copy_online(url, folder, request):
    if url.startswith("sqlite"):
        copy_sqlite(url.removeprefix("sqlite:///"), folder / "copy.sqlite3")
        return f"sqlite:///{folder / 'copy.sqlite3'}"
    server, dump = request.getfixturevalue("shared_postgres"), folder / "asklater.dump"
    copy = server.create_database()
    source, target = (each.replace("+psycopg", "") for each in (url, copy))
    for program, *arguments in (
        ["pg_dump", "--format=custom", "--file", dump, source],
        ["pg_restore", "--single-transaction", "--no-owner", "--dbname", target, dump],
    ):
        subprocess.run([_postgres_folder() / program, *arguments], check=True)
    return copy


def test_a_restored_service_carries_on(start_long_ago, database_url, tmp_path, request):
    old = start_long_ago(database_url)
    old.send_all([packet("open"), email("sent"), email("sent-too", "b")])
    old.click("sent")
    old.click("sent-too")
    old.drain()
    copy = copy_online(database_url, tmp_path, request)
    old.click("open")
    for id in ("sent", "sent-too"):
        key = step(old, id, "claim")["effect"]["idempotency_key"]
        step(old, id, "commit", run=1)
    forgotten = old.status("open")
    waiting = old.enqueue(packet("queued"))

    new = start_long_ago(copy)
    assert run("settle", "sent", "--ran", "--as", "U1").exit_code == 0
    assert (new.status("open")["status"], new.receipt(waiting)["status"]) == ("pending", "pending")
    new.click("open", option=1)
    assert new.status("open")["option_key"] == "b"
    # Otherwise the workers would skip it.
    assert new.status("open")["revision"] > forgotten["revision"]
    assert step(new, "sent", "claim")["turn"] is None
    # The danger that the manual names: unsettled, it is granted again, though under the same key.
    claim = step(new, "sent-too", "claim")
    assert (claim["turn"], claim["effect"]["idempotency_key"]) == ("run", key)
    with pytest.raises(Exception, match="append-only"), new.database.write() as db:
        db.exec_driver_sql("DELETE FROM audit")


def edit(id):
    return packet(id, task_id=id, action=action("edit_file", path=id), timeout="P30D")


def approved_by_silence(rig, *ids):
    rig.drain()
    for id in ids:
        rig.show(id)
    rig.tick("P31D")
    return [id for id in ids if rig.status(id)["approved"]]


@pytest.fixture
def restore(start_long_ago, sqlite_url, redis_server, tmp_path):
    """Refuses two packets after a backup. Gives a function that starts on that backup, under the ACL."""
    redis_server.client().execute_command("ACL", "SETUSER", "service", *rules_of("service"))
    url = signed_in(redis_server.url, "service")
    old = start_long_ago(sqlite_url, url)
    old.send_all([edit("refused"), edit("untouched")])
    copy = copy_online(sqlite_url, tmp_path, None)
    redis_server.client().save()
    old.send(edit("later"))
    for id in ("refused", "later"):
        old.click(id, option=1)
    old.drain()
    return lambda **options: start_long_ago(copy, url, **options)


def test_a_refusal_after_the_backup_never_becomes_an_approval(restore):
    new = restore()
    assert new.send(edit("later"))["status"] == "pending"
    assert approved_by_silence(new, "refused", "later", "untouched") == ["untouched"]


def test_nor_if_redis_was_lost_too(restore, redis_server):
    redis_server.flush()
    assert approved_by_silence(restore(), "refused", "untouched") == []


def test_nor_if_redis_has_let_the_refusal_expire(restore, redis_server):
    redis_server.client().delete("asklater:status:refused", "asklater:decisions")
    new = restore(now=LONG_AGO + timedelta(days=8))
    assert approved_by_silence(new, "refused", "untouched") == ["untouched"]


def test_nor_if_redis_was_restored_too_and_the_manual_is_followed(restore, redis_server):
    redis_server.kill()
    redis_server.durable = False
    redis_server.start()
    redis_server.client().execute_command("ACL", "SETUSER", "service", *rules_of("service"))
    new = restore()
    assert b"pending" in new.redis.get("asklater:status:refused")
    new.redis.execute_command(*re.search(r"XGROUP DESTROY asklater:inbox \w+", MANUAL)[0].split())
    assert approved_by_silence(new, "refused") == []


def test_nor_if_the_database_goes_back_under_a_running_service(start_long_ago, sqlite_url, tmp_path):
    rig = start_long_ago(sqlite_url)
    rig.send_all([edit("refused"), edit("untouched")])
    copy = copy_online(sqlite_url, tmp_path, None)
    rig.click("refused", option=1)
    rig.drain()
    rig.inbox.reconciler.step()
    backup, live = (sqlite3.connect(url.removeprefix("sqlite:///")) for url in (copy, sqlite_url))
    with closing(backup), closing(live):
        backup.backup(live)
    rig.inbox.reconciler.step()
    assert approved_by_silence(rig, "refused", "untouched") == ["untouched"]


def test_no_deadline_is_applied_until_redis_has_been_asked(redis_server, sqlite_url):
    with closing(Office(sqlite_url, redis_server.url)) as office:
        office.open().push(packet(timeout="PT1M"))
        redis_server.kill()
        office.restart()
        office.service.start()
        office.now += timedelta(hours=1)
        sweep(office.context)
        with office.context.database.read() as db:
            assert records.by_id(db, ["p-1"])["p-1"].pending
        redis_server.start()
        eventually(lambda: office.status().get("source") == "timeout")


def commands(config):
    return {
        **{name: [] for name in ("serve", "doctor", "digest", "list", "metrics", "report", "export")},
        **{name: [] for name in ("suggestions", "rules", "status", "reload", "config", "unpause", "verify")},
        "pause": ["--reason", "a test"],
        "withdraw": ["--agent", "*"],
        **{name: ["p-1"] for name in ("show", "redeliver")},
        "decide": ["p-1", "a", "--as", "U1"],
        "settle": ["p-1", "--ran", "--as", "U1"],
        "replay": ["--config", config],
        "prune": ["--older-than", "7d", "--yes"],
    }


@pytest.mark.parametrize("left_by", ["a stop", "a crash", "a backup"])
def test_every_command_leaves_a_newer_file_as_it_is(left_by, tmp_path, monkeypatch, redis_url):
    monkeypatch.chdir(tmp_path)
    file, later = tmp_path / "asklater.sqlite3", tmp_path / "later.sqlite3"
    with open_database(Settings(database_url=f"sqlite:///{later}")) as database:
        with database.write() as db:
            db.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
        if left_by == "a backup":
            copy_sqlite(later, file)
        for ending in ("", "-wal") if left_by == "a crash" else ():
            shutil.copy(f"{later}{ending}", f"{file}{ending}")
    if left_by == "a stop":
        later.rename(file)
    (config := tmp_path / "asklater.yml").write_text(json.dumps({"slack": SLACK}))
    for name in ("SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"):
        monkeypatch.setenv(name, "unused")
    monkeypatch.setenv("ASKLATER_REDIS_URL", redis_url)
    before, every = file.read_bytes(), commands(config)
    names = {command.name for command in app.registered_commands}
    assert names - set(every) == {
        "backup",
        "restore",
        "init",
        "demo",
        "push",
        "validate",
        "schema",
        *AGENT_SIDE,
    }

    # serve would take over this process's signals and logging.
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("asklater.runtime.logs.start_logging", lambda *_: None)
    ends = {}
    with Sandbox() as slack:
        monkeypatch.setenv("SLACK_API_URL", slack.api_url)
        for name, arguments in every.items():
            result = run(name, *arguments)
            ends[name] = result.exit_code, result.output
    assert [
        name for name, (code, said) in ends.items() if not (code and "from a newer asklater" in said)
    ] == []
    assert file.read_bytes() == before
