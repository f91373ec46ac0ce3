"""`asklater reload` and SIGHUP."""

import json
import signal

import pytest

from asklater.domain.answers import Verdict
from tests.cli.kit import data, run
from tests.support.configs import AT_ONCE
from tests.support.packets import packet
from tests.support.rig import SLACK, TOOLS, action

STRICTER = AT_ONCE | {
    "slack": SLACK,
    "tools": TOOLS,
    "routes": [{"name": "files", "tool": "edit_file", "reviewers": ["U3", "U4"], "approvals": 2}],
}


@pytest.fixture
def config_file(tmp_path, monkeypatch):
    monkeypatch.setenv("ASKLATER_CONFIG", str(file := tmp_path / "asklater.yml"))
    return file


def test_it_says_what_changes_and_a_running_replica_follows(operated, config_file):
    rig = operated
    rig.send_all(
        [packet("before"), packet("file", action=action("edit_file")), packet("after", task_id="T-2")]
    )
    rig.click("before")
    config_file.write_text(json.dumps(STRICTER))

    said = run("reload", "--dry-run").stdout
    for effect in (
        "move from the route default to files",
        "need 2 approvals",
        "end as safe_option on silence",
    ):
        assert f"1 of 2 pending packets will {effect}." in said
    assert "routes[0].approvals: not set → 2" in said and "Version 1 stays" in said
    assert rig.record("file").risk.route == "default"

    assert run("reload").stdout == said.replace("1 stays", "2 is now")
    assert (rig.record("file").risk.route, rig.click("file")) == ("files", Verdict.NOT_A_REVIEWER)
    rig.click("after")
    assert [data("show", id)["config_version"] for id in ("before", "after")] == [1, 2]
    assert rig.history("after")[-1].detail["config_version"] == 2
    assert ["routes" in json.loads(run("config", *words).stdout) for words in (["1"], [])] == [False, True]
    assert data("reload")["version"] == 2 and run("config", "3").exit_code == 1


def test_a_bad_file_changes_nothing(operated, config_file):
    config_file.write_text(json.dumps(STRICTER | {"digets": {}}))
    result = run("reload")
    assert result.exit_code == 2 and "digest" in result.output
    assert data("status")["config_version"] == 1


def test_sighup_reloads_and_a_bad_file_leaves_the_service_running(deployment):
    service = deployment.serve()
    deployment.configure(digest={"max_cards": "many"})
    service.popen.send_signal(signal.SIGHUP)
    service.says("wasn't reloaded")
    deployment.configure(digest={"max_cards": 7})
    service.popen.send_signal(signal.SIGHUP)
    service.says("which changes digest.max_cards").says("Version 2 of the config is in force")
    assert service.stop() == 0
