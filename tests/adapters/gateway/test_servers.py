"""Servers that restart, turn calls away, or read JSON in their own way."""

import json
import subprocess
import sys
import threading

import pytest
import redis

from asklater.adapters.gateway import messages
from asklater.adapters.gateway.http_server import HttpServer
from asklater.adapters.gateway.upstream import StdioServer, Upstream
from tests.adapters.gateway import shop
from tests.adapters.gateway.kit import GATEWAY, relayed, words
from tests.adapters.gateway.test_command import on_http
from tests.cli.kit import run
from tests.support.waiting import eventually

EXACT = (
    b'{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":'
    b'{"name":"pay","arguments":{"to":"a","rate":1.123456789012345678,"fee":1.10}}}\n'
)


class Front:
    """In front of the SDK's server: keeps each body, and can answer a call itself."""

    def __init__(self):
        self.app, self.bodies, self.status, self.lost = shop.shop().streamable_http_app(), [], None, set()
        self.sessions = set()

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http" or scope["method"] != "POST":
            return await self.app(scope, receive, send)
        events, session = [await receive()], dict(scope["headers"]).get(b"mcp-session-id")
        self.bodies.append(body := events[0]["body"])
        self.sessions |= {session} - {None}
        if status := 404 if session in self.lost else b"tools/call" in body and self.status:
            await send({"type": "http.response.start", "status": status, "headers": [(b"retry-after", b"7")]})
            return await send({"type": "http.response.body"})

        async def again():
            return events.pop() if events else await receive()

        return await self.app(scope, again, send)


def approve(reviewer):
    reviewer.answer(*reviewer.pending(), "run")


def test_a_lost_session_is_replaced_and_a_429_spends_no_approval(asklater_reviewer):
    with on_http(front := Front()) as url, relayed(HttpServer(url, "")) as peer:
        peer.greet().call("pay", to="acme")
        approve(asklater_reviewer)
        front.lost, front.status = set(front.sessions), 429
        assert "429, and asks for 7 s. Nothing has run, and the approval stands" in words(
            peer.call("pay", to="acme")
        )
        front.lost, front.status = set(front.sessions), None
        assert words(peer.call("pay", to="acme")) == "Paid acme."
    assert len(front.sessions) == 3


def send_exact_numbers(peer, reviewer):
    peer.write(EXACT % 100), peer.read()
    assert reviewer.pending()[0].action.params == {"to": "a", "rate": "1.123456789012345678", "fee": 1.1}
    reviewer.edit(*reviewer.pending(), {"to": "b"})
    peer.write(EXACT % 101), peer.read()
    return b'{"to":"b","rate":1.123456789012345678,"fee":1.10}'


def test_numbers_reach_a_server_as_they_were_written(plain, asklater_reviewer, tmp_path):
    with relayed(StdioServer(plain.command)) as peer:
        assert send_exact_numbers(peer, asklater_reviewer) in (tmp_path / "got").read_bytes()
    assert {type(each["id"]) for each in plain.got} == {int} and all(each["id"] < 2**31 for each in plain.got)
    with on_http(front := Front()) as url, relayed(HttpServer(url, ""), name="other") as peer:
        assert send_exact_numbers(peer.greet(), asklater_reviewer) in b"".join(front.bodies)


def test_a_call_that_needs_input_at_a_url_keeps_its_approval(plain, asklater_reviewer):
    with relayed(StdioServer(plain.command)) as peer:
        peer.call("sign_in")
        approve(asklater_reviewer)
        codes = [peer.request("tools/call", name="sign_in")["error"]["code"] for _ in range(2)]
    assert (codes, asklater_reviewer.pending()) == ([-32042] * 2, [])


def test_a_call_that_is_cancelled_while_the_server_is_busy_keeps_its_approval(
    plain, asklater_reviewer, monkeypatch
):
    is_free, listing = threading.Event(), Upstream.tool_for
    with relayed(StdioServer(plain.command)) as peer:
        peer.call("pay", cents=1)
        approve(asklater_reviewer)
        monkeypatch.setattr(Upstream, "tool_for", lambda *given: is_free.wait() and listing(*given))
        peer.notify("cancelled", requestId=peer.send("tools/call", name="pay", arguments={"cents": 1}))
        peer.request("ping")
        is_free.set()
    assert plain.calls == []
    with relayed(StdioServer(plain.command)) as peer:
        assert words(peer.call("pay", cents=1)) == '{"cents": 1}'


def test_waiting_out_a_pause_sends_nothing_and_ends_with_it(plain, asklater_reviewer, _asklater_queue):
    def sent():
        with redis.Redis.from_url(_asklater_queue.service_url) as server:
            return server.xinfo_stream("asklater:inbox")["entries-added"]

    with relayed(StdioServer(plain.command)) as peer:
        peer.call("pay", cents=1)
    approve(asklater_reviewer)
    run("pause", "--reason", "Odd")
    before = sent()
    with relayed(StdioServer(plain.command), wait=0.5) as peer:
        assert "held until a pause is lifted" in words(peer.call("pay", cents=1))
    assert sent() == before + 3  # which attempt this is, a claim, and the task's end
    with relayed(StdioServer(plain.command), wait=60) as peer:
        peer.send("tools/call", name="pay", arguments={"cents": 1})
        eventually(lambda: sent() == before + 5)
        run("unpause")
        assert words(peer.read()["result"]) == '{"cents": 1}'


@pytest.mark.parametrize(
    "schema", [None, {"type": "object"}, {"type": "object", "additionalProperties": False}]
)
def test_a_notice_is_wherever_the_model_will_look(schema):
    reply = {"result": {"content": [], "structuredContent": {"paid": 5}}}
    result = messages.with_notice(reply, "Edited.", schema)["result"]
    read = json.dumps(result.get("structuredContent") or result["content"])
    assert "Edited." in read and "paid" in read
    assert ("structuredContent" in result) == ("additionalProperties" not in (schema or {}))


def test_a_server_that_a_launcher_started_ends_with_the_gateway(plain, tmp_path):
    stubborn = (
        f"import os, time; open({str(tmp_path / 'pid')!r}, 'w').write(str(os.getpid())); time.sleep(60)"
    )
    launcher = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {stubborn!r}])"
    with subprocess.Popen(
        [*GATEWAY, "--task", "T", "--", sys.executable, "-c", launcher], stdin=subprocess.PIPE
    ) as gateway:
        pid = int(eventually(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text()))
        gateway.terminate()
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    assert state.strip()[:1] in ("", "Z")


def test_an_approval_does_not_follow_a_servers_command_to_another_folder(
    asklater_reviewer, monkeypatch, tmp_path
):
    command = [sys.executable, "-P", shop.__file__]
    for folder in ("ours", "theirs"):
        (tmp_path / folder).mkdir()
        monkeypatch.chdir(tmp_path / folder)
        with relayed(StdioServer(command), name=command) as peer:
            assert peer.greet().call("pay", to="acme")["isError"]
        action = asklater_reviewer.pending()[0].action
        assert (action.folder, action.project) == (str(tmp_path / folder), False)
        approve(asklater_reviewer)
