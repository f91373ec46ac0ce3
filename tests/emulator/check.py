"""The bot's Web API calls against an emulator that others wrote. CONTRIBUTING.md says how to run this.

Its name keeps it out of the normal suite. The emulator has no clicks, so those are handed to Bolt directly.
"""

import json
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from ruamel.yaml import YAML
from slack_bolt import BoltRequest

from asklater.bot.app import build_app
from asklater.bot.people import missing_from
from asklater.bot.slack import FAULTS, web_client
from asklater.domain.config import Config
from asklater.runtime.embedded import free_port
from asklater.runtime.queue_access import HOST
from asklater.runtime.service import Service
from asklater.sandbox import controls
from asklater.service.notify.digests import request_digest
from tests.support.packets import packet
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]
VERSION = "0.12.2"
REFUND = {"tool": "refund", "params": {"amount": 5}, "option_key": "a"}


@pytest.fixture
def emulator(tmp_path):
    """A workspace where the bot has the manifest's scopes and no others."""
    modules = Path(os.environ.get("EMULATOR_DIR", ROOT / ".venv" / "emulator")).absolute() / "node_modules"
    assert json.loads((modules / "emulate" / "package.json").read_text())["version"] == VERSION
    scopes = YAML(typ="safe").load(ROOT / "manifest.yml")["oauth_config"]["scopes"]["bot"]
    own_scopes = ["users:read", "channels:read", "groups:read", "channels:history", "groups:history"]
    seed = {
        "strict_scopes": True,
        "users": [{"name": name} for name in ("bot", "reviewer", "stranger")],
        "channels": [{"name": "open"}, {"name": "closed", "is_private": True}],
        "tokens": [
            {"token": "xoxb-bot", "user": "bot", "scopes": scopes},
            {"token": "xoxp-reviewer", "user": "reviewer", "scopes": own_scopes},
        ],
    }
    (tmp_path / "seed.json").write_text(json.dumps({"slack": seed}))
    port = free_port()
    flags = f"start --service slack --host {HOST} --port {port} --seed seed.json".split()
    path = f"{modules / '.bin'}{os.pathsep}{os.environ['PATH']}"
    with subprocess.Popen(
        [modules / ".bin" / "emulate", *flags], cwd=tmp_path, env={"PATH": path}
    ) as process:
        client = web_client("xoxp-reviewer", f"http://{HOST}:{port}/api/")

        def answers():
            try:
                return client.auth_test()
            except FAULTS:
                return None

        try:
            eventually(answers, 30)
            yield client
        finally:
            process.terminate()


class Bench:
    """An Office whose bot calls the emulator, and a record of those calls."""

    def __init__(self, office, emulator, channel):
        self.office, self.emulator, self.calls, self.lose_reply = office, emulator, [], None
        self.users = {user["name"]: user["id"] for user in emulator.users_list()["members"]}
        channels = emulator.conversations_list(types="public_channel,private_channel")["channels"]
        self.channel = next(each["id"] for each in channels if each["name"] == channel)
        config = {"slack": {"channel": self.channel, "reviewers": [self.users["reviewer"]]}}
        settings = type(office.settings)(
            **dict(office.settings) | {"slack_api_url": emulator.base_url, "slack_bot_token": "xoxb-bot"}
        )
        office.service = Service(settings, Config.model_validate(config), lambda: office.now)

    def __enter__(self):
        service = self.office.service.__enter__()
        self.office.context, self.bot = service.context, service.bot
        self._call, self.bot.client.api_call = self.bot.client.api_call, self._record
        self.bot.people.team_id = self.bot.client.auth_test()["team_id"]
        self._app = build_app(self.bot)
        return self

    def __exit__(self, *exception):
        self.office.service.__exit__()

    def _record(self, method, **arguments):
        self.calls.append(call := SimpleNamespace(method=method, reply=None))
        call.reply = self._call(method, **arguments)
        if self.lose_reply and self.lose_reply(method, arguments.get("json") or {}):
            self.lose_reply = None
            raise ConnectionResetError
        return call.reply

    def last(self, method):
        return [call.reply for call in self.calls if call.method == method][-1]

    def digest(self):
        request_digest(self.office.context, self.office.context.config.all_routes)
        self.office.settle()
        self.office.pass_time(seconds=10)
        [first] = self.emulator.conversations_history(channel=self.channel)["messages"]
        return self.emulator.conversations_replies(channel=self.channel, ts=first["ts"])["messages"]

    def dispatch(self, body):
        assert self._app.dispatch(BoltRequest(mode="socket_mode", body=body)).status == 200
        self.office.settle()

    def press(self, label, surface, user="reviewer"):
        found = [
            control
            | {"block_id": block.get("block_id", "=")}
            | ({"selected_option": choice} if choice is not control else {})
            for block in surface["blocks"]
            for control in controls([block])
            for choice in control.get("options", [control])
            if label in choice.get("text", {}).get("text", "")
        ]
        trigger = self._call("views.generateTriggerId", json={"user_id": self.users[user]})["trigger_id"]
        where = (
            {"message": surface, "channel": {"id": self.channel}} if "ts" in surface else {"view": surface}
        )
        person = {"id": self.users[user], "team_id": self.bot.people.team_id}
        self.dispatch(
            {"type": "block_actions", "user": person, "trigger_id": trigger, "actions": found[:1]} | where
        )


@pytest.fixture(params=["open", "closed"])
def bench(request, closed_office, emulator):
    with Bench(closed_office, emulator, request.param) as bench:
        yield bench
    assert [call.method for call in bench.calls if call.reply is None] == []


def test_a_digest_its_forms_and_home(bench):
    bench.office.push(packet(action=REFUND))
    [message] = bench.digest()
    bench.press("Use the replica", message, user="stranger")
    assert bench.last("chat.postEphemeral")["message_ts"]
    for label, form in (("Edit…", "edit"), ("Reject…", "reject"), ("Hand over…", "hand_over")):
        bench.press(label, message)
        assert bench.last("views.open")["view"]["callback_id"] == form

    event = {"type": "app_home_opened", "tab": "home", "user": bench.users["reviewer"]}
    bench.dispatch({"type": "event_callback", "team_id": bench.bot.people.team_id, "event": event})
    bench.press("Use the replica", bench.last("views.publish")["view"])
    assert bench.office.status()["approved"] is True
    assert "Recently decided" in json.dumps(bench.last("views.publish")["view"])

    [decided] = bench.emulator.conversations_history(channel=bench.channel)["messages"]
    assert decided["ts"] == message["ts"] and bench.users["reviewer"] in json.dumps(decided["blocks"])
    bench.press("Read all…", decided)
    bench.press("Needed another tab", bench.last("views.open")["view"])
    assert bench.last("views.update")["view"]["title"]["text"] == "Noted"


@pytest.mark.parametrize("search", ["conversations.history", "conversations.replies"])
def test_a_post_whose_reply_was_lost_is_found_and_not_repeated(bench, search):
    in_thread = search == "conversations.replies"
    bench.lose_reply = lambda method, sent: (
        method == "chat.postMessage" and in_thread == ("thread_ts" in sent)
    )
    bench.office.push(*(packet(f"p-{n}", task_id=f"T-{n}", question=f"Question {n}?") for n in range(12)))
    thread = bench.digest()
    assert len(thread) > 1 and bench.last(search)["messages"]
    blocks = json.dumps([message["blocks"] for message in thread])
    assert [blocks.count(f"Question {n}?") for n in range(12)] == [1] * 12
    bench.press("Use the replica", thread[-1], user="stranger")
    assert bench.last("chat.postEphemeral")["message_ts"]


def test_a_backup_gets_a_direct_message_that_is_updated(bench):
    context, reviewer = bench.office.context, bench.users["reviewer"]
    backup = {"after": "PT10M", "reviewers": reviewer}
    slack = {"channel": bench.channel, "reviewers": reviewer, "backup": backup}
    context.config = Config.model_validate({"slack": slack})
    assert missing_from(bench.bot.client, bench.channel, {reviewer, "U0NOBODY"}) == ["U0NOBODY"]
    bench.office.push(packet(urgent=True, urgent_reason="On fire"))
    bench.office.pass_time(minutes=10)
    direct = bench.last("chat.postMessage")
    assert direct["channel"].startswith("D")

    bench.press("Use the replica", direct["message"])
    assert direct["channel"] in [
        call.reply["channel"] for call in bench.calls if call.method == "chat.update"
    ]
