from datetime import UTC, datetime, timedelta

import pytest
from slack_bolt import App
from slack_bolt.adapter.socket_mode import SocketModeHandler
from slack_sdk import WebClient

from asklater.sandbox import Sandbox


class Clock:
    def __init__(self):
        self.now = datetime(2030, 1, 7, 9, tzinfo=UTC)

    def __call__(self):
        return self.now

    def advance(self, seconds):
        self.now += timedelta(seconds=seconds)


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in ("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def slack(clock):
    with Sandbox(clock) as sandbox:
        sandbox.add_channel("C1", "reviews")
        sandbox.add_user("U1", "Reviewer")
        sandbox.add_user("U2", "Backup")
        yield sandbox


@pytest.fixture
def client(slack):
    return WebClient(slack.bot_token, base_url=slack.api_url, retry_handlers=[])


@pytest.fixture
def connect(slack, client):
    """Connect one more Bolt app. Listeners can be added to it afterwards."""
    handlers = []

    def connect():
        app = App(client=client)
        handlers.append(SocketModeHandler(app, slack.app_token))
        handlers[-1].connect()
        slack.wait_for(lambda: slack.connections == len(handlers))
        return app

    yield connect
    slack.stop()  # otherwise each handler waits 3 s for its last read
    for handler in handlers:
        handler.close()


@pytest.fixture
def app(connect):
    return connect()
