"""The steps in docs/operations.md, and a database from a later release."""

import json
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from asklater.cli.app import COMMANDS
from asklater.runtime.preflight import open_database
from asklater.runtime.settings import Settings
from asklater.sandbox import Sandbox
from asklater.storage.migrations import VERSION_TABLE
from tests.cli.kit import run
from tests.operations.kit import email, step
from tests.service.rig import SLACK
from tests.support.packets import packet
from tests.support.servers import _postgres_folder

MANUAL = (Path(__file__).parents[2] / "docs" / "operations.md").read_text(encoding="utf-8")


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


def test_a_restored_service_carries_on(start, database_url, tmp_path, request):
    old = start(database_url)
    old.send_all([packet("open"), email("sent"), email("sent-too", "b")])
    old.click("sent")
    old.click("sent-too")
    copy = copy_online(database_url, tmp_path, request)
    old.click("open")
    for id in ("sent", "sent-too"):
        key = step(old, id, "claim")["effect"]["idempotency_key"]
        step(old, id, "commit", run=1)
    old.push(packet("queued"))
    assert old.status("open")["status"] == "resolved"
    waiting = old.push(packet("queued-too"))

    old.redis.eval(re.search(r'EVAL "(.+?)" 0', MANUAL, re.DOTALL)[1], 0)
    new = start(copy)
    assert run("settle", "sent", "--ran", "--as", "U1").exit_code == 0
    assert (new.status("open")["status"], new.receipt(waiting)["status"]) == ("pending", "pending")
    assert (new.status("queued"), {each["id"] for each in new.decisions()}) == (None, {"sent", "sent-too"})
    new.click("open", option=1)
    assert new.status("open")["option_key"] == "b"
    assert step(new, "sent", "claim")["turn"] is None
    # The danger that the manual names: unsettled, it is granted again, though under the same key.
    claim = step(new, "sent-too", "claim")
    assert (claim["turn"], claim["effect"]["idempotency_key"]) == ("run", key)
    with pytest.raises(Exception, match="append-only"), new.database.write() as db:
        db.exec_driver_sql("DELETE FROM audit")


def commands(config):
    return {
        **{name: [] for name in ("serve", "doctor", "digest", "list", "metrics", "report", "export")},
        **{name: [] for name in ("suggestions", "rules")},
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
    names = {command.__name__.removesuffix("_packets") for command in COMMANDS}
    assert names - set(every) == {"init", "demo", "push", "validate", "schema", "mcp"}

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
