"""Fixtures that the LangGraph tests share."""

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver

from asklater import Client
from asklater.storage import records
from tests.adapters.langgraph_kit import sent
from tests.support.rig import LiveRig
from tests.support.waiting import eventually


class Desk:
    """The service and its reviewer. Each answer returns the decision as an agent gets it."""

    def __init__(self, live_rig, client, saver, redis_url):
        self.live_rig, self.client, self.saver, self.redis_url = live_rig, client, saver, redis_url

    def pending(self):
        """Ids by what they ask: whom to pay, or else the question."""
        with self.live_rig.context.database.read() as db:
            found = records.by_id(db, list(sent(self.redis_url))).values()
        return {each.params.get("to", each.packet.question): each.id for each in found if each.pending}

    def choose(self, about, option_key="yes"):
        self.live_rig.choose(id := self.pending()[about], option_key)
        return self.client.wait(id, 15)

    def reject(self, about, note=""):
        self.live_rig.reject(id := self.pending()[about], "wrong_target", note)
        return self.client.wait(id, 15)

    def settle(self, about, outcome, option_key=None, **details):
        """Record an edit or a write-in."""
        self.live_rig.store(id := self.pending()[about], outcome, option_key, **details)
        return self.client.wait(id, 15)

    def expect(self, *abouts):
        eventually(lambda: sorted(self.pending()) == sorted(abouts), 60)


@pytest.fixture
def desk(redis_url, sqlite_url, tmp_path, monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING_V2", "false")
    monkeypatch.setenv("ASKLATER_REDIS_URL", redis_url)
    with (
        LiveRig(sqlite_url, redis_url, escalation_policy={"budget": "unlimited"}) as live_rig,
        Client() as client,
        SqliteSaver.from_conn_string(str(tmp_path / "threads.sqlite3")) as saver,
    ):
        yield Desk(live_rig, client, saver, redis_url)
