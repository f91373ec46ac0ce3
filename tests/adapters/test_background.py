"""Where a background comes from, and how the gates tell of haste and of a task's end."""

import json
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from asklater.adapters.gateway.upstream import StdioServer
from asklater.adapters.hooks.transcript import read_transcript
from asklater.client.background import Said, background_for, conversation_in
from asklater.domain.packet import Packet
from asklater.domain.validation import parse
from tests.adapters.gateway.conftest import Plain
from tests.adapters.gateway.kit import GATEWAY, Peer, relayed
from tests.adapters.hooks.kit import event
from tests.cli.kit import data, run
from tests.rules.kit import gated

ASKED = {"command": "git tag"}
EXPECTED = [Said("user", "Tag it."), Said("agent", "Looking."), Said("tool", "v1.2", "Bash", ASKED)]
FORMS = {
    "claude-code": [
        {"type": "api-request-blob", "message": {"role": "user", "content": "A copy"}},
        {"type": "user", "isMeta": True, "message": {"role": "user", "content": "Caveat"}},
        {
            "type": "user",
            "message": {
                "role": "user",
                "content": [
                    {"type": "text", "text": "<system-reminder>x"},
                    {"type": "text", "text": "Tag it."},
                ],
            },
        },
        {"type": "user", "isSidechain": True, "message": {"role": "user", "content": "An agent's brief"}},
        {
            "type": "assistant",
            "message": {
                "role": "assistant",
                "content": [
                    {"type": "thinking", "thinking": "Hm"},
                    {"type": "text", "text": "Looking."},
                    {"type": "tool_use", "id": "1", "name": "Bash", "input": ASKED},
                ],
            },
        },
        {
            "type": "user",
            "message": {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": "1", "content": "v1.2"}],
            },
        },
    ],
    "codex": [
        {"type": "response_item", "payload": each}
        for each in (
            {"type": "message", "role": "developer", "content": [{"type": "input_text", "text": "Rules"}]},
            {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Tag it."}]},
            {
                "type": "message",
                "role": "assistant",
                "content": [{"type": "output_text", "text": "Looking."}],
            },
            {"type": "function_call", "call_id": "1", "name": "Bash", "arguments": json.dumps(ASKED)},
            {"type": "function_call_output", "call_id": "1", "output": "v1.2"},
        )
    ],
    "gemini": [
        {"id": "u", "type": "user", "content": [{"text": "Tag it."}]},
        {"id": "g", "type": "gemini", "content": "Looking."},
        {
            "id": "g",
            "type": "gemini",
            "content": "Looking.",
            "toolCalls": [
                {
                    "id": "1",
                    "name": "Bash",
                    "args": ASKED,
                    "result": [{"functionResponse": {"response": {"output": "v1.2"}}}],
                }
            ],
        },
    ],
}


def transcript(folder, entries):
    (file := folder / "transcript.jsonl").write_text("".join(json.dumps(each) + "\n" for each in entries))
    return str(file)


def hook(raw, *options):
    command = [sys.executable, "-m", "asklater", "hook", "--for", "claude-code", *options]
    return subprocess.run(command, input=raw, capture_output=True, timeout=60)


@pytest.mark.parametrize("host", FORMS)
def test_each_hosts_transcript_is_read(tmp_path, host):
    assert read_transcript(transcript(tmp_path, FORMS[host])) == EXPECTED


def test_frameworks_messages_are_read():
    from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
    from pydantic_ai import messages as m

    call = {"id": "1", "name": "Bash", "args": ASKED}
    chain = [SystemMessage("Rules"), HumanMessage("Tag it."), AIMessage("Looking.", tool_calls=[call])]
    assert (
        conversation_in([each.model_dump() for each in [*chain, ToolMessage("v1.2", tool_call_id="1")]])
        == EXPECTED
    )
    history = [
        m.ModelRequest([m.SystemPromptPart("Rules"), m.UserPromptPart("Tag it.")]),
        m.ModelResponse([m.TextPart("Looking."), m.ToolCallPart("Bash", ASKED, "1")]),
        m.ModelRequest([m.ToolReturnPart("Bash", "v1.2", "1")]),
    ]
    assert conversation_in(json.loads(m.ModelMessagesTypeAdapter.dump_json(history))) == EXPECTED


def test_a_missing_odd_or_huge_transcript_is_no_obstacle(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    (junk := tmp_path / "junk").write_bytes(b"{\xff\n" + b'{"a":' * 50_000 + b"\n[1]\n")
    for path in (pipe, junk, tmp_path, tmp_path / "gone", "a\0b"):
        assert read_transcript(str(path)) == []
    huge = transcript(tmp_path, [{"role": "user", "content": "First."}])
    with open(huge, "r+b") as file:
        file.seek(10 * 2**30)  # a hole, which takes no room
        file.write(b'\n{"role": "user", "content": "Last."}\n')
    assert [each.text for each in read_transcript(huge)] == ["First.", "Last."]


TEXTS = st.text(st.characters(), max_size=30) | st.sampled_from(
    ["A7K2P " * 2000, "é" * 9000, '{"a": "\\ud800 A7K2P"}']
)


@given(
    st.lists(
        st.builds(
            Said,
            st.sampled_from(["user", "agent", "tool"]),
            TEXTS,
            TEXTS,
            st.dictionaries(TEXTS, TEXTS, max_size=2),
        ),
        max_size=40,
    )
)
def test_any_conversation_gives_a_background_that_the_service_takes(said):
    packet = gated(
        "p-1", {"order_id": "A7K2P"}, "cancel", background=background_for({"order_id": "A7K2P"}, said)
    )
    parsed = parse(Packet, json.dumps(packet).encode())
    assert (parsed.errors, parsed.warnings) == ([], [])


def test_the_hook_sends_a_background_unless_told_not_to(asklater_reviewer, tmp_path):
    path = transcript(tmp_path, FORMS["claude-code"])
    hook(event("Bash", {"command": "git push origin v1.2"}, transcript_path=path), "--wait", "0.01")
    hook(
        event("Bash", {"command": "git push v1.2"}, transcript_path=path),
        "--no-context",
        "--urgent",
        "Outage",
    )
    held, bare = sorted(asklater_reviewer.pending(), key=lambda each: bool(each.urgent))
    assert ([each["text"] for each in held.background], held.held) == (["Tag it.", "Looking.", "v1.2"], True)
    assert (bare.background, bare.urgent_reason) == (None, "Outage")


def test_the_gateway_asks_for_a_reason_that_the_server_never_sees(asklater_reviewer, tmp_path):
    plain = Plain(tmp_path / "got")
    with relayed(StdioServer(plain.command), allowed=["look"]) as peer:
        listed = [
            peer.request("tools/list", **page)["result"]["tools"][0] for page in ({}, {"cursor": "next"})
        ]
        assert ["asklater_reason" in each["inputSchema"]["properties"] for each in listed] == [False, True]
        peer.call("look", invoice_id="INV-7", asklater_reason="To see")
        peer.call("look", invoice_id="INV-8")
        peer.call("pay", invoice_id="INV-7", asklater_reason="It is due")
        [packet] = asklater_reviewer.pending()
        assert [(each["by"], each["text"]) for each in packet.background] == [
            ("tool", '{"invoice_id":"INV-7"}'),
            ("agent", "It is due"),
        ]
        asklater_reviewer.answer(packet, "run")
        assert not peer.call("pay", invoice_id="INV-7", asklater_reason="Other words").get("isError")
    assert len(plain.calls) == 3 and "asklater_reason" not in json.dumps(plain.got)


def test_a_task_counts_when_its_connection_or_session_ends_with_nothing_waiting(asklater_reviewer, tmp_path):
    def connect(*calls):
        command = [*GATEWAY, "--task", "T-1", "--", *Plain(tmp_path / "got").command]
        with subprocess.Popen(command, stdin=-1, stdout=-1) as process:
            for each in calls:
                Peer(process.stdin, process.stdout).call(each, cents=1)
        return sum(each["completed_tasks"] for each in data("metrics", "--json"))

    assert (connect(), connect("pay")) == (0, 0)
    asklater_reviewer.answer(*asklater_reviewer.pending(), "skip")
    assert (connect("pay"), connect("pay")) == (1, 1)
    ended = hook(json.dumps({"hook_event_name": "SessionEnd", "session_id": "s-9"}).encode())
    assert (ended.returncode, ended.stdout) == (0, b"")
    [pay] = data("metrics", "--by", "tool", "--json")
    assert (pay["tool"], pay["completed_tasks"], pay["rejections"], pay["override_rate"]) == (
        "pay",
        2,
        1,
        None,
    )
    assert "Denied by rules" in run("metrics", "--by", "tool").output


def test_the_end_of_a_session_never_blocks_and_never_undoes_a_cancellation(rig, monkeypatch):
    monkeypatch.setenv("ASKLATER_REDIS_URL", "nonsense")
    assert hook(json.dumps({"hook_event_name": "Stop", "session_id": "s-9"}).encode()).returncode == 0
    rig.send_all([{"task_id": "T-1", "status": each} for each in ("cancelled", "stopped")], "task")
    assert rig.send(gated("p-1", "make"))["outcome"] == "withdrawn"


def test_wake_resumes_only_what_was_parked_here_and_is_news(asklater_reviewer, tmp_path, monkeypatch):
    def park(session, command):
        hook(event("Bash", {"command": command}, session_id=session, cwd=str(tmp_path)))

    def wake():
        host = ["sh", "-c", 'echo "$1 $ASKLATER_AGENT" >>woken', "sh"]
        subprocess.run(
            [sys.executable, "-m", "asklater", "wake", "--for", "claude-code", "--once", "--", *host],
            check=True,
        )
        return (tmp_path / "woken").read_text().splitlines() if (tmp_path / "woken").exists() else []

    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("XDG_STATE_HOME", str(tmp_path / "elsewhere"))
        park("theirs", "a")
    with monkeypatch.context() as named:
        named.setenv("ASKLATER_AGENT", "kim")
        park("mine", "a")
        park("mine", "b")
    park("told", "a")
    assert wake() == []
    for packet in asklater_reviewer.pending():
        asklater_reviewer.answer(packet, "run")
    park("told", "a")
    assert wake() == wake() == ["mine kim"]
