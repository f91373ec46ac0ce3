"""Two look-ups that mustn't slow down with the history: a gated call's repeat, and a search by label."""

import json
import statistics
import sys
import time
from contextlib import closing, suppress
from tempfile import TemporaryDirectory

from asklater import Client, Parked
from asklater.client.call import Call
from asklater.client.gate import Gate
from asklater.service.intake.batches import Incoming, take_in
from asklater.service.reporting.search import Search, find
from tests.support.packets import packet
from tests.support.rig import LiveRig
from tests.support.servers import PostgresServer, RedisServer

SIZES = (2_000, 20_000)


def milliseconds(work):
    def once():
        started = time.perf_counter()
        with suppress(Parked):
            work()
        return (time.perf_counter() - started) * 1000

    return statistics.median(once() for _ in range(21))


def store(rig, kind, messages):
    for start in range(0, len(messages), 250):
        take_in(
            rig.context, [Incoming(kind, json.dumps(each).encode()) for each in messages[start : start + 250]]
        )


def search(rig, **labels):
    with rig.context.reading() as tx:
        assert find(tx, Search(labels=labels), 101)


def measure(rig, client, size):
    gate = Gate(client, Call("push", {"to": "main"}, {"task_id": "T-1"}))
    identity = gate.identify(gate.call.params)
    call = Call("push", gate.call.params, gate.call.fields, identity=identity.name)
    store(rig, "packet", [call.packet(identity.attempt(n)) for n in range(1, size + 1)])
    store(rig, "withdraw", [{"id": identity.attempt(n)} for n in range(1, size)])
    labelled = [packet(f"p-{n}", labels={"attempt": "1", "trace": str(n)}) for n in range(size)]
    store(rig, "packet", labelled)
    return {
        "A call's repeat": milliseconds(lambda: gate.drive(gate.run_next(identity, print))),
        "A label that all have": milliseconds(lambda: search(rig, attempt="1")),
        "And one that one has": milliseconds(lambda: search(rig, attempt="1", trace="1")),
    }


def main():
    worst = 0
    with RedisServer() as redis, PostgresServer() as postgres, TemporaryDirectory() as folder:
        for name, url in (("SQLite", f"sqlite:///{folder}/db"), ("PostgreSQL", postgres.create_database())):
            with (
                closing(LiveRig(url, redis.url, prefix=name)) as rig,
                rig,
                Client(redis.url, prefix=name) as client,
            ):
                short, long = (measure(rig, client, size) for size in SIZES)
            for what in short:
                print(f"{name}: {what}: {short[what]:.1f} ms, then {long[what]:.1f} ms")
                worst = max(worst, long[what] / short[what])
    return worst > 3


if __name__ == "__main__":
    sys.exit(main())
