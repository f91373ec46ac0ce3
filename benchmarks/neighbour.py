"""Each costly input, beside an honest agent and a clicking reviewer, under a cap on memory. Linux only.

python -m benchmarks.neighbour [sqlite] [postgres] [an input's name…]
"""

import json
import resource
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

from asklater.runtime.embedded import free_port
from asklater.runtime.web import allow_many_connections
from asklater.sandbox import controls, text_of
from benchmarks.bench import KEYS, Bench, installations
from benchmarks.careless import INPUTS
from benchmarks.speed import missed, report
from benchmarks.workload import packet
from tests.support.office import CHANNEL, REVIEWER, SECOND
from tests.support.waiting import eventually

CARDS, PATIENCE = 40, 90
# Beyond what the service has mapped at rest. Each thread's stack counts 8 MB of it.
SPARE_MB = 600
CONFIG = {
    "rules": [
        {"use": "coding"},
        {"tool": "pay", "when": "params.amounts.all(a, params.amounts.exists(b, b > a))", "then": "allow"},
    ],
    "routes": [
        {"agent": "careless", "channel": CHANNEL, "reviewers": [SECOND], "digest": {"max_cards": 100}}
    ],
    "review": {"undo": "PT0S", "sitting": "PT0S"},
}


class Neighbourhood:
    def __init__(self, bench, port):
        self.bench, self.address, self._keys = bench, ("127.0.0.1", port), {}
        for name in ("careless", "honest"):
            self.add_key(name)

    def command(self, *words):
        (running := self.bench.deployment.run(*words, "--json")).ends()
        return json.loads(running.output)

    def add_key(self, name, *options):
        self._keys[name] = self.command("keys", "add", name, *options)["key"]

    def request(self, name, body):
        head = f"POST /v1/packets HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {self._keys[name]}\r\n"
        return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body

    def post(self, packets, name="careless"):
        """Send them all at once, and return each one's HTTP status."""

        def one(body):
            with socket.create_connection(self.address, timeout=PATIENCE) as connection:
                with suppress(ConnectionError):  # a refusal can come before the body has gone
                    connection.sendall(self.request(name, body))
                with suppress(ConnectionError):
                    return int(connection.recv(12)[9:])

        with ThreadPoolExecutor(len(packets)) as pool:
            return list(pool.map(one, _encoded(packets)))

    def send(self, packets):
        """As fast as Redis takes them. Returns their receipts."""
        with self.bench.redis.pipeline(transaction=False) as pipeline:
            for body in _encoded(packets):
                pipeline.xadd(KEYS.inbox, {"packet": body})
            receipts = [f"{KEYS.prefix}receipt:{each.decode()}" for each in pipeline.execute()]
        eventually(lambda: self.bench.redis.exists(*receipts) == len(receipts), PATIENCE)
        return [json.loads(self.bench.redis.lindex(each, 0)) for each in receipts]

    def send_and_show(self, packets):
        """Their reviewer then gets a digest, and opens the queue and Review all."""
        slack, receipts = self.bench.slack, self.send(packets)
        assert {each["status"] for each in receipts} == {"pending"}, receipts[0]
        slack.command(SECOND, "digest")
        [digest] = eventually(
            lambda: [m for m in slack.messages() if SECOND in m.text and "waiting" in m.text], PATIENCE
        )
        way_in = next(each for each in controls(digest) if text_of(each) == "Review all")
        self.acks += [slack.command(SECOND), slack.click(SECOND, digest, way_in)]
        eventually(lambda: slack.modal(SECOND) and slack.ephemerals(SECOND), PATIENCE)
        time.sleep(10)  # the thread's pages follow

    def beside_the_honest(self, careless):
        """Returns the seconds that each click, and each receipt or urgent card, took."""
        self.acks, self._waits, over = [], [], threading.Event()

        def repeat(action, pause):
            action()
            while not over.wait(pause):
                action()

        probes = ((self._click, 0.5), (self._receipts, 0.5), (self._urgent_card, 3))
        with ThreadPoolExecutor() as pool:
            running = [pool.submit(repeat, *each) for each in probes]
            try:
                careless(self)
            finally:
                over.set()
            for each in running:
                each.result()
        return [each.seconds for each in self.acks], self._waits

    def _click(self):
        message, button, _ = self.bench.take_card(again=True)
        self.acks.append(self.bench.slack.click(REVIEWER, message, button))

    def _timed(self, action):
        started = time.perf_counter()
        result = action()
        self._waits.append(time.perf_counter() - started)
        return result

    def _receipts(self):
        assert self._timed(lambda: self.send([packet()]))[0]["status"] == "pending"
        assert self._timed(lambda: self.post([packet(raised_by="honest")], "honest")) == [201]

    def _urgent_card(self):
        name, slack = packet()["id"], self.bench.slack
        self.bench.redis.xadd(
            KEYS.inbox, {"packet": json.dumps(packet(raised_by=name, urgent=True, urgent_reason=name))}
        )
        self._timed(
            lambda: eventually(
                lambda: any(name in text_of(m) for m in slack.messages() if m.text.startswith("🚨")), PATIENCE
            )
        )


def _encoded(packets):
    once = {id(each): each for each in packets}
    bodies = {key: json.dumps(each, separators=(",", ":")).encode() for key, each in once.items()}
    return [bodies[id(each)] for each in packets]


def measure(bench, port, careless):
    there = Neighbourhood(bench, port)
    there.send([packet(question=f"Question {n}") for n in range(CARDS)])
    bench.post_cards()
    cap = int((bench.megabytes("VmData") + SPARE_MB) * 1e6)
    resource.prlimit(bench.pid, resource.RLIMIT_DATA, (cap, cap))
    name, started = careless.__name__.replace("_", " ").capitalize(), time.perf_counter()
    try:
        clicks, waits = there.beside_the_honest(careless)
    except (AssertionError, OSError) as error:
        report(name, f"{bench.megabytes('VmHWM'):.0f} MB; {error!r:.200}", met=False)
        return
    peak, seconds = bench.megabytes("VmHWM"), time.perf_counter() - started
    figures = f"{peak:3.0f} MB, {max(clicks):.2f} s of {len(clicks)} clicks, {max(waits):.1f} s to be served"
    report(name, figures, f"in {seconds:.0f} s", peak < 300 and max(clicks) < 1 and max(waits) < 5)


def main(words):
    allow_many_connections()
    print("Targets: a peak under 300 MB, clicks within 1 s, an honest receipt or urgent card within 5 s")
    with installations() as fresh:
        for kind in [each for each in ("sqlite", "postgres") if each in words] or ["sqlite", "postgres"]:
            print(kind)
            for careless in [each for each in INPUTS if each.__name__ in words] or INPUTS:
                serve = ["--api", f"127.0.0.1:{(port := free_port())}"]
                with closing(Bench(*fresh(kind), CARDS, serve, **CONFIG)) as bench:
                    measure(bench, port, careless)
    sys.exit(bool(missed))


if __name__ == "__main__":
    main(sys.argv[1:])
