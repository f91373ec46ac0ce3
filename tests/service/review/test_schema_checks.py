"""A checker that is slow to start, as on a busy machine."""

import threading
from contextlib import closing

import pytest

from asklater.service.review import edits

SCHEMA, BROKEN = {"properties": {"n": {"maximum": 3}}}, [[["n"], "maximum", 3, ""]]


@pytest.fixture
def checks(tmp_path, monkeypatch):
    """Its processes note their start, and then wait for the file `go`."""
    script = 'echo started >>"$0/starts"; until [ -e "$0/go" ]; do sleep 0.02; done; exec "$@"'
    monkeypatch.setattr(edits, "_COMMAND", ["sh", "-c", script, tmp_path, *edits._COMMAND])
    monkeypatch.setattr(edits, "_HURRIED_START_SECONDS", 0.01)
    with closing(edits.SchemaChecks()) as checks:
        yield checks


def test_trying_again_uses_the_process_that_was_starting(checks, tmp_path):
    for _ in range(2):
        with pytest.raises(TimeoutError):
            checks.broken_rules(SCHEMA, {"n": 4}, hurried=True)
    (tmp_path / "go").touch()
    checks.finish_warming_up()
    assert checks.broken_rules(SCHEMA, {"n": 4}, hurried=True) == BROKEN
    assert (tmp_path / "starts").read_text() == "started\n"


def test_outside_slack_the_start_is_not_counted(checks, tmp_path):
    threading.Timer(edits._CHECK_SECONDS, (tmp_path / "go").touch).start()
    assert checks.broken_rules(SCHEMA, {"n": 4}, hurried=False) == BROKEN
