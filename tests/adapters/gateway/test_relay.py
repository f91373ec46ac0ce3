"""What reaches the server, message by message."""

import json

import pytest

from asklater import AsklaterError, Client
from asklater.adapters.gateway.upstream import StdioServer
from tests.adapters.gateway.kit import relayed, words
from tests.support.waiting import eventually

PAY = {"name": "pay", "arguments": {"cents": 5}}


def gateway(plain, **options):
    return relayed(StdioServer(plain.command), allowed=["l??k"], **options)


def approved(peer, reviewer, tool="pay"):
    assert "parked" in words(peer.call(tool, cents=5))
    [packet] = reviewer.pending()
    return reviewer.answer(packet, packet.options[0].key).id


def test_one_approval_is_one_run_on_the_server_that_it_was_for(plain, asklater_reviewer):
    with gateway(plain) as peer, gateway(plain, name="another") as other:
        assert words(peer.call("look", cents=1)) == '{"cents": 1}'
        approved(peer, asklater_reviewer)
        assert "parked" in words(other.call("pay", cents=5))
        for _ in range(4):
            peer.send("tools/call", **PAY)
        replies = [peer.read()["result"] for _ in range(4)]
    assert [call["name"] for call in plain.calls] == ["look", "pay"]
    assert any(words(reply).startswith('{"cents": 5}') for reply in replies)


def test_the_tools_own_schema_checks_an_edit(plain, asklater_reviewer):
    with gateway(plain) as peer:
        peer.call("pay", cents=5)
        with pytest.raises(AsklaterError, match="at most 1000"):
            asklater_reviewer.edit(*asklater_reviewer.pending(), {"cents": 1001})
        assert "lists no tool" in words(peer.call("LOOK"))


def test_no_spelling_of_a_call_gets_past(plain, asklater_reviewer):
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": PAY}
    text = json.dumps(call).encode()
    parked = [[call], b"\xef\xbb\xbf\r\n" + text + b"\r\n", b'{"method":"ping",' + text[1:] + b"\n"]
    refused = [
        b"{\n",
        text + text + b"\n",
        b"[" * 100_000 + b"\n",
        [[call]],
        call | {"id": None},
        call | {"method": "Tools/Call"},
        call | {"method": "tools/call\0"},
        call | {"method": ["tools/call"]},
        call | {"method": "ping", "Method": "tools/call"},
        call | {"params": {"name": "look"}, "paramſ": PAY},
        call | {"params": {"name": "look", "NAME": "pay"}},
        call | {"params": ["pay", {}]},
        call | {"params": PAY | {"arguments": "{}"}},
        call | {"params": PAY | {"task": {}}},
    ]
    with gateway(plain) as peer:
        for line in parked:
            peer.write(line)
            assert "parked" in words(peer.read()["result"])
        for line in refused:
            peer.write(line)
            assert "error" in peer.read()
        # This server ends a line at a carriage return too.
        peer.write(b'{"id":2,"method":"ping","x":\r' + text + b"\r}\n")
        assert peer.read()["id"] == 2
    assert (plain.calls, len(asklater_reviewer.pending())) == ([], 1)


def test_a_servers_error_passes_unchanged(plain, asklater_reviewer):
    with gateway(plain) as peer:
        approved(peer, asklater_reviewer, "fail")
        reply = peer.request("tools/call", **PAY | {"name": "fail"})
    assert reply["error"] == {"code": -32001, "message": "No funds", "data": [1]}


@pytest.mark.parametrize("tool", ["die", "hang"])
def test_a_call_without_a_reply_is_in_doubt_and_is_not_run_again(plain, asklater_reviewer, tool):
    with gateway(plain) as peer:
        approved(peer, asklater_reviewer, tool)
        id = peer.send("tools/call", **PAY | {"name": tool})
        if tool == "die":
            assert "may have run" in words(peer.read()["result"])
        else:
            eventually(lambda: plain.calls)
            peer.notify("cancelled", requestId=id)
    with gateway(plain) as peer:
        assert "may have run" in words(peer.call(tool, cents=5))
    assert len(plain.calls) == 1
    assert [packet.action.option_key for packet in asklater_reviewer.pending()] == ["run_again"]


def test_a_waiting_call_holds_up_no_other_and_a_cancelled_one_keeps_its_approval(plain, asklater_reviewer):
    with gateway(plain, wait=600) as peer:
        given_up = peer.send("tools/call", **PAY)
        [packet] = eventually(asklater_reviewer.pending)
        peer.notify("cancelled", requestId=given_up)
        waiting = peer.send("tools/call", **PAY)
        assert not peer.call("look").get("isError")
        asklater_reviewer.answer(packet, "run")
        reply = peer.read()
        assert (reply["id"], words(reply["result"])) == (waiting, '{"cents": 5}')
        peer.send("tools/call", **PAY)  # which doesn't keep the gateway alive
    assert [call["name"] for call in plain.calls] == ["look", "pay"]


def test_input_that_the_server_asks_for_continues_the_approved_call_once(plain, asklater_reviewer):
    again = PAY | {"name": "confirm", "inputResponses": {}, "requestState": "s-1"}
    with gateway(plain) as peer:
        peer.call("confirm", cents=5)
        asklater_reviewer.edit(*asklater_reviewer.pending(), {"cents": 3})
        assert peer.request("tools/call", **again)["result"]["resultType"] == "input_required"
        assert "parked" in words(peer.request("tools/call", **again | {"arguments": {}})["result"])
        assert "reviewer changed" in words(peer.request("tools/call", **again)["result"])
        assert "parked" in words(peer.request("tools/call", **again)["result"])
    edited = {"name": "confirm", "arguments": {"cents": 3}}
    assert plain.calls == [edited, again | edited]


def test_a_result_that_the_model_never_got_is_told_and_not_run_again(plain, asklater_reviewer):
    with gateway(plain) as peer, Client() as client:
        kept = {"content": [{"type": "text", "text": "Paid."}]}
        client.perform(approved(peer, asklater_reviewer), lambda *_: kept)
        assert words(peer.call("pay", cents=5)).startswith("Paid. This call has already run")
    assert plain.calls == []
