"""Running commands as a user would, but in this process."""

import json

from typer.testing import CliRunner

from asklater.cli.app import app
from tests.support.rig import LiveRig


def run(*words, input=None):
    return CliRunner().invoke(app, [str(word) for word in words], input=input, catch_exceptions=False)


def data(*words, input=None):
    return json.loads(run(*words, "--json", input=input).stdout)


def lines(*packets):
    return "".join(json.dumps(each) + "\n" for each in packets)


def service(monkeypatch, redis_url, database_url, **sections):
    """A live rig, with the environment in which commands find it."""
    monkeypatch.setenv("ASKLATER_REDIS_URL", redis_url)
    monkeypatch.setenv("ASKLATER_DATABASE_URL", database_url)
    return LiveRig(database_url, redis_url, **sections)
