"""The HTTP examples as real processes. The service runs in this one."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest

from asklater.runtime.embedded import free_port
from asklater.runtime.programs import find_or_fetch
from asklater.service.notify.dispatcher import Dispatcher
from asklater.service.notify.webhooks import WebhookSender
from tests.support.api import serving_api
from tests.support.waiting import eventually

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def door(live_rig, deployment):
    with serving_api(live_rig.context) as door:
        deployment.environment = {"ASKLATER_URL": door.url}
        yield door


def needs(deployment, **packages):
    folders = [str(find_or_fetch([name], package, print).parent) for name, package in packages.items()]
    deployment.environment["PATH"] = os.pathsep.join(
        [os.path.dirname(sys.executable), *folders, os.environ["PATH"]]
    )


def test_curl_asks_and_waits(door, live_rig, deployment):
    needs(deployment, curl="curl", jq="jq")
    words = (EXAMPLES / "http/ask.sh", EXAMPLES / "packet.json")
    assert deployment.spawn(*words, ASKLATER_API_KEY=door.agent("other").key).says("raised_by").ends() == 2
    script = deployment.spawn(*words, ASKLATER_API_KEY=door.agent().key)
    [(_, packet_id)] = eventually(lambda: list(door.api.waits._waiting))
    live_rig.choose(packet_id, "b")
    assert script.says("option b from human").ends() == 0


def test_a_ci_job_parks_and_is_started_again(door, live_rig, deployment):
    needs(deployment)
    key = door.agent("ci").key

    def job():
        return deployment.spawn(EXAMPLES / "http/deploy-job.sh", "4.2", "touch", "done", ASKLATER_API_KEY=key)

    assert (job().says("Parked").ends(), (deployment.folder / "done").exists()) == (0, False)
    live_rig.choose("shop-deploy-4.2", "yes")
    assert (job().ends(), (deployment.folder / "done").exists()) == (0, True)


def test_typescript_compiles_against_the_document_and_verifies_a_webhook(door, live_rig, deployment):
    needs(deployment, npm="nodejs")
    port, folder = free_port(), deployment.folder
    notes = door.agent("notes", f"http://127.0.0.1:{port}/")
    left_out = shutil.ignore_patterns("node_modules")
    shutil.copytree(EXAMPLES / "http/typescript", folder, ignore=left_out, dirs_exist_ok=True)
    for command in ("npm ci --no-audit --no-fund --ignore-scripts", "npm run build"):
        subprocess.run(command.split(), cwd=folder, env=os.environ | deployment.environment, check=True)
    secrets = {"ASKLATER_API_KEY": notes.key, "WEBHOOK_SECRET": notes.secret, "PORT": str(port)}
    agent = deployment.spawn("node", "dist/agent.js", **secrets).says("Asked: pending")
    with pytest.raises(HTTPError, match="401"):
        urlopen(f"http://127.0.0.1:{port}/", b'{"data": {"id": "notes-4.2", "status": "resolved"}}')
    live_rig.choose("notes-4.2", "hold")
    assert Dispatcher(live_rig.context, WebhookSender()).send_next()
    assert agent.says("Resumed: option hold from human").ends() == 0
