"""Batches, uploads and outside calls have bounds, and what is past one holds up nobody else."""

import json
import socket
import threading
from contextlib import ExitStack, suppress

import pytest

from asklater.domain.validation import MAX_READ_BYTES
from asklater.service import outside
from asklater.service.batching import Batches
from asklater.service.intake import batches
from asklater.wire.queue import BATCH_BYTES
from tests.support.forms import calling
from tests.support.packets import packet
from tests.support.rig import pick
from tests.support.waiting import eventually


def large(id, size=60_000, **changes):
    return calling({"text": "x" * size}, id, task_id=id, **changes)


def test_an_entry_that_is_too_large_never_leaves_redis(rig):
    rig.drain()
    huge, honest = rig.enqueue(large("huge", 5_000_000)), rig.enqueue(packet())
    sent_before = rig.redis.info("stats")["total_net_output_bytes"]
    rig.drain()
    assert rig.redis.info("stats")["total_net_output_bytes"] - sent_before < MAX_READ_BYTES
    assert pick(rig.receipt(huge)["errors"][0], "field", "code") == ("packet", "too_large")
    assert rig.receipt(honest)["status"] == "pending"


def test_an_oversize_packet_still_wakes_its_branch(rig):
    status = rig.send(large("p-1", 900_000, resume={"step": 3}, pipeline="billing"))
    assert pick(status, "id", "status", "resume", "pipeline") == ("p-1", "invalid", {"step": 3}, "billing")
    assert status["errors"][0]["code"] == "too_large"


@pytest.mark.parametrize("was_read_by_a_dead_process", [False, True])
def test_a_backlog_is_taken_a_bounded_batch_at_a_time(rig, monkeypatch, was_read_by_a_dead_process):
    rig.drain()
    entries, sizes, handle = [rig.enqueue(large(f"p-{n}")) for n in range(60)], [], batches._handle
    while was_read_by_a_dead_process and (read := rig.queue.read(None)):
        assert sum(each.size for each in read) < 2 * BATCH_BYTES

    def measuring(tx, messages):
        sizes.append(sum(len(each.body) for each, _ in messages))
        return handle(tx, messages)

    monkeypatch.setattr(batches, "_handle", measuring)
    rig.restart()
    rig.drain()
    assert [rig.receipt(each)["id"] for each in entries] == [f"p-{n}" for n in range(60)]
    assert max(sizes) <= BATCH_BYTES


def test_large_packets_that_expire_together_all_end(rig):
    rig.send_all([large(f"p-{n}", timeout="PT1M", timeout_starts="raised") for n in range(30)])
    rig.tick("PT2M")
    assert len(rig.decisions()) == 30


def test_a_sender_of_large_items_delays_another_by_one_bounded_batch():
    seen, may_go = [], threading.Event()
    work = Batches(lambda items: may_go.wait() and (seen.append(items) or items), size=len)
    results = [work.submit("x" * 100_000, "careless") for _ in range(50)]
    honest = work.submit("honest", "honest")
    may_go.set()
    assert honest.result(10) and results[-1].result(10)
    assert "honest" in seen[0] + seen[1] + seen[2]
    assert max(sum(map(len, each)) for each in seen) < BATCH_BYTES + 10


def unfinished_upload(door, agent):
    upload = socket.create_connection(("127.0.0.1", door.port), timeout=15)
    head = (
        f"POST /v1/packets HTTP/1.1\r\nAuthorization: Bearer {agent.key}\r\nContent-Length: {2**20}\r\n\r\n"
    )
    upload.sendall(head.encode() + b" " * 100_000)
    return upload


def test_one_keys_unfinished_uploads_are_limited_and_another_is_served(door):
    careless, honest = door.agent("careless"), door.agent()
    with ExitStack() as stack:

        def is_refused_after_one_more():
            stack.enter_context(unfinished_upload(door, careless))
            return careless("POST", "/v1/packets", {}).code == 429

        eventually(is_refused_after_one_more)
        assert honest("POST", "/v1/packets", packet()).code == 201
    eventually(lambda: careless("POST", "/v1/packets", {}).code == 422)


def test_the_oldest_upload_is_cut_off_when_all_together_are_too_many(door, monkeypatch):
    monkeypatch.setattr("asklater.runtime.http_limits._MOST_UNFINISHED_BYTES", 250_000)
    agent = door.agent()
    with ExitStack() as stack:
        oldest = stack.enter_context(unfinished_upload(door, agent))
        for n in range(2):
            assert agent("POST", "/v1/packets", packet(f"p-{n}")).code == 201
            stack.enter_context(unfinished_upload(door, agent))
        with suppress(ConnectionResetError):
            assert oldest.recv(1) == b""


@pytest.mark.parametrize("head", [b"HTTP/1.1 200 OK\r\nX: ", b"HTTP/1.1 200 OK\r\n\r\n"])
def test_a_reply_that_drips_ends_at_the_deadline(monkeypatch, head):
    seconds, a_read = iter(range(10**6)), threading.Semaphore(0)
    # Each look at the clock finds a second gone, and lets one more byte come.
    monkeypatch.setattr(outside, "monotonic", lambda: a_read.release() or next(seconds))

    def drip():
        with suppress(OSError), server.accept()[0] as connection:
            connection.sendall(head)
            while a_read.acquire(timeout=5):
                connection.sendall(b"x")

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=drip, daemon=True).start()
        with pytest.raises(OSError, match="took too long"):
            outside.opener().open(f"http://127.0.0.1:{server.getsockname()[1]}", timeout=15).read()
    assert next(seconds) < 20


def test_a_large_packets_secret_is_hidden_as_soon_as_the_config_names_it(rig):
    rig.send(calling({"pin": "Zq81x-77", "rows": [{}] * 5000}))
    assert rig.view().params["pin"] == "Zq81x-77"
    rig.restart(tools={"send_email": {"mask": ["pin"]}})
    assert "Zq81x" not in json.dumps(rig.view().params) and len(rig.view().params["rows"]) == 5000
