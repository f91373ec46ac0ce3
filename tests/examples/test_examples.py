"""The examples as real processes, against `asklater serve`, with answers from `asklater decide`."""

import re
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.cli.kit import run
from tests.support.office import REVIEWER
from tests.support.waiting import eventually

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def service(deployment, monkeypatch):
    deployment.serve()
    monkeypatch.chdir(deployment.folder)
    for name, value in deployment.environment.items():
        monkeypatch.setenv(name, value)


def example(deployment, name, *arguments):
    return deployment.spawn(sys.executable, str(EXAMPLES / name), *arguments)


def approve(process, tool):
    process.says(f" on {tool}-")
    packet_id = eventually(lambda: re.search(rf"{tool}-\w{{32}}-1", process.output))[0]
    decide = run("decide", packet_id, "run", "--as", REVIEWER, "--yes")
    assert decide.exit_code == 0, decide.output


def rows(path, query):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(query).fetchall()


def test_the_team_works_around_a_parked_step_and_resumes_or_opens_a_ticket(deployment):
    approved, silent = deployment.folder / "approved", deployment.folder / "silent"
    starts = [
        example(deployment, "team.py", "start", "approved"),
        example(deployment, "team.py", "start", "silent", "--timeout", "PT1S"),
    ]
    assert [start.ends() for start in starts] == [0, 0], starts[0].output
    independent = {"copy-numbers", "add-endpoint", "write-docs", "review-api"}
    for folder in (approved, silent):
        assert {mark.stem for mark in folder.glob("*.done")} == independent

    workers = [example(deployment, "team.py", "resume", name) for name in ("approved", "silent")]
    approve(starts[0], "drop_column")
    assert [worker.ends() for worker in workers] == [0, 0]
    assert "the task is complete" in workers[0].output
    assert rows(approved / "shop.db", "SELECT * FROM customers") == [(1, "+12025550100")]
    assert "(abort_branch)" in (silent / "drop-old-column.ticket").read_text()
    assert {mark.stem for mark in silent.glob("*.done")} == independent
    assert rows(silent / "shop.db", "SELECT phone FROM customers") == [("+1 202 555 0100",)]


def test_a_payment_killed_mid_call_is_booked_once_and_can_be_compensated(deployment):
    doomed = {when: example(deployment, "payment.py", when, "--hang", when) for when in ("before", "after")}
    for process in doomed.values():
        approve(process, "pay")
    for process in doomed.values():
        process.says("kill -9").kill()

    def booked(folder):
        return [
            cents for (cents,) in rows(deployment.folder / folder / "bank.db", "SELECT cents FROM transfers")
        ]

    assert (booked("before"), booked("after")) == ([], [12500])
    before = example(deployment, "payment.py", "before")
    after = example(deployment, "payment.py", "after", "--sold-out")
    approve(after, "recall")
    assert before.says("the bank does not have the transfer").ends() == 0
    assert after.says("the bank has the transfer").ends() == 0
    assert (booked("before"), booked("after")) == ([12500], [12500, -12500])
