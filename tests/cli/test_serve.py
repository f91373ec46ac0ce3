"""The service as the operator starts it: a real process on the real clock."""

import json
import re
from pathlib import Path

import pytest
import redis

from asklater import Client
from asklater.sandbox import text_of
from tests.cli.kit import run
from tests.support.office import CHANNEL, REVIEWER, option_buttons
from tests.support.packets import packet


@pytest.mark.parametrize(
    ("variables", "config", "message"),
    [
        ({"SLACK_APP_TOKEN": ""}, {}, "SLACK_APP_TOKEN isn't set"),
        ({"SLACK_BOT_TOKEN": "xoxb-wrong"}, {}, "Slack refused SLACK_BOT_TOKEN"),
        ({"SLACK_APP_TOKEN": "xapp-wrong"}, {}, "Slack refused SLACK_APP_TOKEN"),
        ({}, {"slack": {"channel": CHANNEL}}, "anyone"),
        ({}, {"digets": {}}, "digest"),
    ],
)
def test_a_fault_in_the_setup_is_one_clear_message(deployment, variables, config, message):
    deployment.configure(**config)
    service = deployment.run("serve", **variables)
    assert service.ends() != 0
    assert message in service.output
    assert "Traceback" not in service.output
    assert "-wrong" not in service.output


@pytest.mark.thorough
def test_from_a_packet_sent_before_the_first_start_to_a_click_after_a_crash(deployment, redis_url):
    slack = deployment.slack
    with Client(redis_url) as client:
        deployment.run("push", str(_file_with(deployment, packet()))).ends()
        service = deployment.serve()
        assert client.ask(packet("brief", timeout="PT1S")).status == "pending"
        assert client.wait("brief", timeout=30).source == "timeout"

        assert deployment.run("digest").ends() == 0
        [digest] = slack.messages()
        assert "1 timed out, never shown" in text_of(digest)
        second = deployment.run("serve")
        assert second.ends() != 0
        assert "already serving" in second.output

        service.kill()
        slack.wait_for(lambda: not slack.connections)
        service = deployment.serve()
        slack.wait_for(lambda: slack.connections)
        slack.click(REVIEWER, digest, option_buttons(digest)[1])
        assert client.wait("p-1", timeout=30).option_key == "b"
        slack.wait_for(lambda: "Nothing is left" in text_of(slack.messages()[0]))
    assert service.stop() == 0
    assert "Stopping" in service.output


def test_agents_are_served_while_slack_hangs(deployment, redis_url):
    deployment.slack.fail("chat.postMessage", "stall", times=None)
    deployment.serve()
    with Client(redis_url) as client:
        client.ask(packet("hot", urgent=True, urgent_reason="On fire", timeout="PT1S"))
        assert client.ask(packet()).status == "pending"
        status = client.wait("hot", timeout=30)
    assert (status.source, status.outcome) == ("timeout", "safe_option")
    assert deployment.slack.messages() == []


def _file_with(deployment, content):
    path = deployment.folder / "packet.json"
    path.write_text(json.dumps(content))
    return path


@pytest.mark.parametrize(("channel", "options"), [("#mine", []), ("direct", ["--http", "127.0.0.1:0"])])
def test_a_rehearsal_runs_the_users_config_and_touches_nothing_real(
    deployment, redis_url, browser, channel, options
):
    backup = {"after": "PT1S", "pagerduty": True}
    deployment.configure(slack={"channel": channel, "reviewers": ["S0TEAM"], "backup": backup})
    real = {"ASKLATER_DATABASE_URL": f"sqlite:///{deployment.folder}/data/real.sqlite3"}
    service = deployment.serve("--sandbox", *options, **real)
    exports = dict(re.findall(r"export (\w+)=(.+)", service.output))
    folder = Path(re.search(r"ASKLATER_DATA_DIR=(\S+) asklater digest", service.output)[1])
    assert exports.keys() == {"ASKLATER_REDIS_URL", "ASKLATER_REDIS_PREFIX"} and "@" not in str(exports)
    with Client(exports["ASKLATER_REDIS_URL"]) as client, browser.new_page() as page:
        client.ask(packet(urgent=True, urgent_reason="On fire"))
        page.goto(re.search(r"Slack is at (\S+)", service.output)[1])
        service.says("PagerDuty would now trigger")
        page.get_by_role("button", name="Stay on the primary").click()
        assert client.wait("p-1", timeout=20).decided_by == ["U0S0TEAM1"]
        assert "isn't connected" not in page.inner_text("body")
    assert service.stop() == 0
    assert not folder.exists()
    assert (deployment.slack.calls, redis.Redis.from_url(redis_url).keys()) == ([], [])
    assert not (deployment.folder / "data").exists()


def test_a_rehearsal_listens_on_loopback_only():
    result = run("serve", "--sandbox", "--health", "0.0.0.0:0")
    assert (result.exit_code, "loopback only" in result.output) == (2, True)
