"""An answer from the command line only claims its reviewer's name."""

import getpass
import socket

import pytest

from tests.cli.kit import data, run
from tests.support.actions import email
from tests.support.office import REVIEWER
from tests.support.rig import point_commands_at


@pytest.fixture
def office(office, monkeypatch, redis_url):
    point_commands_at(office, monkeypatch, redis_url)
    office.push(email("p-1"))
    office.digest()
    return office


def test_the_log_has_the_account_and_slack_says_where_it_came_from(office):
    said = run("decide", "p-1", "a", "--as", REVIEWER, "--yes")
    assert (said.exit_code, "can't see it yet" in said.stderr) == (0, True)
    detail = office.history()[-1].detail
    assert (detail["account"], detail["host"]) == (getpass.getuser(), socket.gethostname())
    run("settle", "p-1", "--ran", "--as", REVIEWER)
    office.settle()
    assert f"Decided by <@{REVIEWER}>, from the command line" in office.posted()
    assert "Done. A reviewer said so from the command line" in office.posted()


def test_it_returns_once_the_agent_can_see_the_decision(office, monkeypatch):
    monkeypatch.setattr("asklater.cli.database.PUBLISHING_SECONDS", 30)
    office.service.start()
    assert data("decide", "p-1", "a", "--as", REVIEWER, "--yes")["published"]
    assert office.published()["approved"]


def test_the_config_can_refuse_both_commands(office):
    office.open(review={"command_line": False})
    refusals = [run("decide", "p-1", "a", "--as", REVIEWER, "--yes")]
    office.click("1 ·")
    refusals.append(run("settle", "p-1", "--ran", "--as", REVIEWER))
    assert [(each.exit_code, "command_line: false" in each.stderr) for each in refusals] == [(1, True)] * 2


def test_status_exits_with_1_when_something_needs_a_look(office):
    run("pause", "--reason", "Odd")
    assert [run("status", *form).exit_code for form in ([], ["--json"])] == [1, 1]
