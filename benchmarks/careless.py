"""What a careless agent sends. Each function gets a `Neighbourhood`, and returns once it has been served."""

import json
import socket
import threading
import time
from contextlib import ExitStack, suppress
from functools import reduce

from benchmarks.bench import KEYS
from benchmarks.workload import packet
from tests.rules.kit import gated
from tests.support.waiting import eventually


def _calling(params, **changes):
    action = {"tool": "load", "params": params, "option_key": "a"}
    return packet(raised_by="careless", action=action, **changes)


def _rows(size):
    return [{"id": n, "v": [n % 7]} for n in range(size // 23)]


def oversize_packets_in_redis(there):
    there.send([_calling({"rows": _rows(950_000)})] * 100)


def oversize_packets_over_http(there):
    there.post([_calling({"rows": _rows(950_000)})] * 100)


def entries_of_5_mb(there):
    there.send([_calling({"text": "x" * 5_000_000})] * 120)


def uploads_that_stop_short(there):
    with ExitStack() as stack:
        for _ in range(900):
            upload = stack.enter_context(socket.create_connection(there.address, timeout=0.05))
            with suppress(OSError):
                upload.sendall(there.request("careless", b" " * 1_000_000)[:-10])
        time.sleep(5)


def deeply_nested_numbers(there):
    nested = reduce(lambda inner, _: [inner], range(55), [1] * 30_000)
    there.send_and_show([_calling({"n": n, "values": nested}) for n in range(100)])


def many_small_objects(there):
    there.send_and_show([_calling({"n": n, "rows": [{}] * 20_000}) for n in range(100)])


def tables_of_2800_rows(there):
    there.send_and_show([_calling({"n": n, "rows": _rows(64_000)[:2800]}) for n in range(100)])


def evidence_at_its_limit(there):
    table = {"kind": "table", "title": "Rows", "text": "id,name\n" + "1234,Lisa\n" * 2800}
    there.send_and_show([_calling({"n": n}, evidence=[table] * 5) for n in range(100)])


def thousands_of_secrets(there):
    params = {"password": [f"s3cr{n:04}" for n in range(2500)], "words": ["s"] * 8000}
    there.send_and_show([_calling(params | {"n": n}) for n in range(20)])


def long_shell_lines(there):
    lines = ("ls a;" * 12_000, "cat " + "a " * 30_000, "(" * 30_000 + ")" * 30_000, "cd a; cat b;" * 90)
    there.send_and_show(
        [gated(f"shell-{n}", lines[n % 4], task=f"T-{n}", agent="careless") for n in range(100)]
    )


def long_lists_for_a_condition(there):
    sums = {"amounts": [1] * 9_000}
    there.send_and_show([gated(f"sum-{n}", sums, "pay", f"T-{n}", "careless") for n in range(100)])


def large_calls_that_all_time_out(there):
    late = {"timeout": "PT5S", "timeout_starts": "raised"}
    there.send(packets := [_calling({"n": n, "rows": [{}] * 20_000}, **late) for n in range(100)])
    eventually(lambda: b'"resolved"' in there.bench.redis.get(KEYS.status(packets[-1]["id"])), timeout=60)


def a_webhook_that_drips(there):
    def drip():
        with suppress(OSError), receiver.accept()[0] as connection:
            for byte in b"HTTP/1.1 200 OK\r\n" + b"X: y\r\n" * 100:
                connection.send(bytes([byte]))
                time.sleep(5)

    with socket.create_server(("127.0.0.1", 0)) as receiver:
        threading.Thread(target=drip, daemon=True).start()
        there.add_key("hooked", "--webhook", f"http://127.0.0.1:{receiver.getsockname()[1]}/")
        there.post([packet(raised_by="hooked", timeout="PT1S")], "hooked")
        eventually(lambda: "too long" in json.dumps(there.command("keys", "list")), timeout=40)


INPUTS = [
    oversize_packets_in_redis,
    oversize_packets_over_http,
    entries_of_5_mb,
    uploads_that_stop_short,
    deeply_nested_numbers,
    many_small_objects,
    tables_of_2800_rows,
    evidence_at_its_limit,
    thousands_of_secrets,
    long_shell_lines,
    long_lists_for_a_condition,
    large_calls_that_all_time_out,
    a_webhook_that_drips,
]
