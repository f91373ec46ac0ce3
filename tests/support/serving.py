"""`asklater serve` as a real process, against a local Slack."""

import json
import os
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from asklater.sandbox import Sandbox
from tests.support.configs import AT_ONCE
from tests.support.office import CHANNEL, REVIEWER, SECOND, SECURITY
from tests.support.waiting import eventually

ASKLATER = str(Path(sys.executable).with_name("asklater"))


class Process:
    def __init__(self, command, environment, folder):
        self._log = folder / f"{uuid.uuid4().hex}.log"
        with self._log.open("wb") as output:
            self.popen = subprocess.Popen(
                command, env=environment, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )

    @property
    def output(self):
        return self._log.read_text()

    def says(self, text, timeout=60):
        eventually(lambda: text in self.output or self.popen.poll() is not None, timeout)
        assert text in self.output, self.output
        return self

    def ends(self):
        return self.popen.wait(60)

    def stop(self):
        self.popen.terminate()
        return self.ends()

    def kill(self):
        self.popen.kill()
        self.ends()


class Deployment:
    """A folder with a config, the environment that points at the test's servers, and its processes."""

    def __init__(self, folder, redis_url, database_url=None):
        self.folder, self._processes, self.program = folder, [], ASKLATER
        self.slack = Sandbox().start()
        self.slack.add_channel(CHANNEL, "agent-review")
        self.slack.add_channel(SECURITY, "security")
        self.environment = {
            "SLACK_BOT_TOKEN": self.slack.bot_token,
            "SLACK_APP_TOKEN": self.slack.app_token,
            "SLACK_API_URL": self.slack.api_url,
            "PAGERDUTY_EVENTS_URL": self.slack.url + "no-pagerduty",
            "ASKLATER_REDIS_URL": redis_url,
            "ASKLATER_DATABASE_URL": database_url or "",
            "ASKLATER_DATA_DIR": str(folder / "data"),
        }
        self.configure()

    def configure(self, **sections):
        config = {"slack": {"channel": CHANNEL, "reviewers": [REVIEWER, SECOND]}} | AT_ONCE | sections
        (self.folder / "asklater.yml").write_text(json.dumps(config))

    def spawn(self, *command, **variables):
        self._processes.append(Process(command, os.environ | self.environment | variables, self.folder))
        return self._processes[-1]

    def run(self, *arguments, **variables):
        return self.spawn(self.program, *arguments, **variables)

    def serve(self, *arguments, **variables):
        return self.run("serve", *arguments, **variables).says("Serving")

    def close(self):
        for process in self._processes:
            process.kill()
        self.slack.stop()


@pytest.fixture
def deployment(tmp_path, redis_url):
    deployment = Deployment(tmp_path, redis_url)
    yield deployment
    deployment.close()
