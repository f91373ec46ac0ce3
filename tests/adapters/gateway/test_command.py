"""`asklater gateway` as a process, between the SDK's own client and server."""

import asyncio
import os
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager

import mcp
import pytest
import uvicorn
from mcp import types

from asklater.adapters.gateway.http_server import HttpServer
from tests.adapters.gateway import shop
from tests.adapters.gateway.kit import GATEWAY, Peer, relayed, words
from tests.support.waiting import eventually


@contextmanager
def on_http(app):
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listening:
        (thread := threading.Thread(target=server.run, args=[[listening]], daemon=True)).start()
        try:
            yield f"http://127.0.0.1:{listening.getsockname()[1]}/mcp"
        finally:
            server.should_exit = True
            thread.join()


async def everything(session):
    prompt = types.PromptReference(type="ref/prompt", name="greeting")
    with pytest.raises(mcp.MCPError) as missing:
        await session.read_resource("shop://nothing")
    return [
        session.protocol_version,
        session.instructions,
        missing.value.error,
        await session.list_tools(),
        await session.list_resources(),
        await session.read_resource("shop://hours"),
        await session.get_prompt("greeting", {"name": "acme"}),
        await session.complete(prompt, {"name": "name", "value": "a"}),
        await session.call_tool("look", {}),
    ]


@pytest.mark.parametrize(("transport", "mode"), [("stdio", "auto"), ("http", "auto"), ("http", "legacy")])
def test_all_passes_unchanged_but_a_gated_call(asklater_reviewer, monkeypatch, transport, mode):
    monkeypatch.setenv("SHOP_NAME", "Corner shop")
    progress = []

    async def note(done, total, message):
        progress.append(done)

    async def story(url, *server):
        arguments = [
            *GATEWAY[1:],
            "--task",
            "T-1",
            "--agent",
            "shop",
            "--allow",
            "look",
            "--no-context",
            *server,
        ]
        gateway = mcp.StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
        async with mcp.Client(url, mode=mode) as direct, mcp.Client(gateway, mode=mode) as session:
            seen, expected = await everything(session), await everything(direct)
            assert seen == expected
            assert (seen[0] >= "2026", seen[-1].content[0].text) == (mode == "auto", "Corner shop")
            if transport == "stdio":
                assert not (await session.call_tool("look", {"name": "ASKLATER_REDIS_URL"})).content[0].text
            assert (await session.call_tool("pay", {"to": "acme"})).is_error
            [packet] = asklater_reviewer.pending()
            assert (packet.raised_by, packet.context) == ("shop", "Pay a supplier.")
            asklater_reviewer.edit(packet, {"to": "bolt"})
            return await session.call_tool("pay", {"to": "acme"}, progress_callback=note)

    with on_http(shop.shop().streamable_http_app()) as url:
        server = ["--url", url] if transport == "http" else ["--", sys.executable, "-P", shop.__file__]
        paid = asyncio.run(story(url, *server))
    assert (paid.structured_content["result"], progress) == ("Paid bolt.", [1])
    assert '{"to": "bolt"}' in paid.structured_content["asklater_notice"]


def test_a_call_that_a_proxy_gives_up_on_is_in_doubt(asklater_reviewer):
    app, heard, is_failing = shop.shop().streamable_http_app(), [], False

    async def proxy(scope, receive, send):
        async def listen():
            heard.append((dict(scope.get("headers", [])).get(b"authorization"), event := await receive()))
            if is_failing and b"tools/call" in event.get("body", b""):
                raise ConnectionError
            return event

        await app(scope, listen if scope["type"] == "http" else receive, send)

    with on_http(proxy) as url, relayed(HttpServer(url, "Bearer t")) as peer:
        peer.greet().call("pay", to="acme")
        asklater_reviewer.answer(*asklater_reviewer.pending(), "run")
        is_failing = True
        assert "may have run" in words(peer.call("pay", to="acme"))
    assert {authorization for authorization, _ in heard} == {b"Bearer t"}


def test_being_stopped_in_mid_call_leaves_a_question_for_a_person(plain, asklater_reviewer):
    """On the base install, too."""
    code = "import sys; sys.modules.update(mcp=None, typer=None); from asklater.cli import main; main()"
    command = [sys.executable, "-c", code, "gateway", "--task", "T-1", "--wait", "600", "--", *plain.command]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        Peer(process.stdin, process.stdout).send("tools/call", name="hang")
        asklater_reviewer.answer(*eventually(asklater_reviewer.pending), "run")
        eventually(lambda: plain.calls)
        process.terminate()
        assert process.wait() == 143
    assert [packet.action.option_key for packet in asklater_reviewer.pending()] == ["run_again"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [([], "either --url"), (["--url", "shop"], "https://"), (["--", "./no-such-server"], "Can't start")],
)
def test_a_gateway_that_cant_start_says_why(asklater_reviewer, arguments, cause):
    done = subprocess.run([*GATEWAY, "--task", "T-1", *arguments], capture_output=True, text=True, input="")
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr.splitlines()[-1]
