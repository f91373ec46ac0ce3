"""`backup` and `restore`, on both databases."""

import subprocess
import sys
import zipfile
from datetime import timedelta
from itertools import count

import pytest
from filelock import FileLock

from asklater.storage import tables
from asklater.storage.database import sqlite_file
from tests.cli.kit import data, run
from tests.support.actions import email, step
from tests.support.packets import packet


@pytest.fixture
def backed_up(operated, tmp_path, monkeypatch):
    operated.restart(escalation_policy={"budget": "unlimited"})
    operated.send_all([packet("waiting"), email("ran"), email("unrun"), email("late")])
    operated.click("ran")
    operated.click("unrun")
    data("keys", "add", "billing")
    assert data("backup", tmp_path / "monday.zip")["packets"] == 4
    ticks = count()
    monkeypatch.setattr(
        "asklater.runtime.backups.utc_now", lambda: operated.now + next(ticks) * timedelta(seconds=1)
    )
    return operated


def restore(rig, file):
    rig.context.database.close()
    return run("restore", file, "--yes", "--json")


def everything(rig):
    return {name: rig.rows(table) for name, table in tables.metadata.tables.items()}


def test_a_restore_brings_back_the_rows_and_lets_nothing_run_twice(backed_up, tmp_path):
    rig, before = backed_up, everything(backed_up)
    rig.click("late")
    for name in ("ran", "late"):
        step(rig, name, "claim")
        step(rig, name, "commit", run=1)
    rig.send(packet("newer"))
    run("keys", "revoke", "billing")
    assert '"ran_since": [\n    "late"' in restore(rig, tmp_path / "monday.zip").stdout

    after = everything(rig)
    assert {name for name in before if before[name] != after[name]} <= {
        "packets",
        "audit",
        "facts",
        "doubts",
        "keys",
        "outbox",
    }
    assert after["audit"][: len(before["audit"])] == before["audit"] and data("verify")["ok"]
    assert [(row.id, row.phase) for row in after["packets"]] == [
        ("waiting", "waiting"),
        ("ran", "committed"),
        ("unrun", "approved"),
        ("late", "waiting"),
    ]
    assert data("keys", "list")[0]["revoked_at"]
    rig.restart()
    rig.tick("P3D")
    assert rig.record("waiting").outcome == "safe_option"
    assert rig.send(packet("newest"))["status"] == "pending" and data("keys", "add", "another")


def test_what_was_replaced_can_be_restored_in_turn(backed_up, tmp_path):
    backed_up.send(packet("newer"))
    restore(backed_up, tmp_path / "monday.zip")
    assert backed_up.record("newer") is None
    [aside] = [each for each in tmp_path.rglob("*before-restore*") if not each.name.endswith("-wal")]
    assert aside.name in run("prune", "--task", "T-1", "--dry-run").stdout.replace("\n", "")
    assert restore(backed_up, aside).exit_code == 0 and backed_up.record("newer")


def test_on_a_new_machine_no_approval_is_trusted_to_be_unused(backed_up, tmp_path, monkeypatch):
    monkeypatch.delenv("ASKLATER_DATABASE_URL")
    monkeypatch.setenv("ASKLATER_DATA_DIR", str(tmp_path / "new"))
    assert data("restore", tmp_path / "monday.zip", "--yes")["stale"] == 2
    assert "may have run already" in run("show", "ran").stdout


def test_a_bad_backup_or_a_no_changes_nothing(backed_up, tmp_path):
    good, before = (tmp_path / "monday.zip").read_bytes(), everything(backed_up)
    with zipfile.ZipFile(tmp_path / "monday.zip") as archive:
        bare = archive.read("asklater.sqlite3")
    middle = len(good) // 2
    flipped = good[:middle] + bytes([good[middle] ^ 1]) + good[middle + 1 :]
    for bad in (
        b"",
        b"words",
        good[:middle],
        good[:-1],
        flipped,
        bare[: len(bare) // 2],
        bare.replace(b"escalated", b"escalates"),
    ):
        (tmp_path / "bad").write_bytes(bad)
        refused = restore(backed_up, tmp_path / "bad")
        assert refused.exit_code == 2 and "Traceback" not in refused.output
    assert run("restore", tmp_path / "monday.zip", input="n\n").exit_code == 1
    assert everything(backed_up) == before
    assert run("backup", tmp_path / "monday.zip").exit_code == 1


def test_a_running_service_is_not_restored_over(backed_up, tmp_path):
    database = backed_up.context.database
    with FileLock(f"{sqlite_file(str(database.engine.url)) or tmp_path / 'none'}.lock"), database.read():
        assert "still running" in run("restore", tmp_path / "monday.zip", "--yes").output


def test_a_restore_that_is_killed_leaves_the_database_whole(backed_up, tmp_path):
    backed_up.send(packet("newer"))
    before = everything(backed_up)
    backed_up.context.database.close()
    last_step = "move_durably" if backed_up.context.database.is_sqlite else "insert_all"
    code = f"""
import os
from asklater.cli import main
from asklater.storage import snapshots
real = snapshots.{last_step}
is_staging = lambda first: getattr(getattr(first, "dialect", None), "name", None) == "sqlite"
snapshots.{last_step} = lambda *given: real(*given) if is_staging(given[0]) else os._exit(9)
main()"""
    assert (
        subprocess.run([sys.executable, "-c", code, "restore", tmp_path / "monday.zip", "--yes"]).returncode
        == 9
    )
    assert everything(backed_up) == before
    assert restore(backed_up, tmp_path / "monday.zip").exit_code == 0
    assert not list(tmp_path.rglob(".asklater-copying-*"))
