"""One worker resumes 10,000 parked branches, with a tenth of the decisions delivered twice.

Linux only, since it reads the worker's peak memory from /proc.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from asklater import Client
from asklater.wire.keys import Keys
from tests.support.packets import packet
from tests.support.rig import LiveRig
from tests.support.servers import RedisServer
from tests.support.waiting import eventually

BRANCHES = 10_000
REPEATS = BRANCHES // 10
TARGET_MB = 150
KEYS = Keys()

# A process of its own, which imports only what an agent would.
WORKER = """
import os, sys
from asklater import Worker

def handler(decision):
    os.write(1, f"{decision.resume['branch']} {decision.option_key}\\n".encode())

Worker(handler, pipeline="bench", redis_url=sys.argv[1], prefix=sys.argv[2]).run()
"""


def question(number):
    resume = {"branch": f"branch-{number}", "state": "x" * 1000}
    return packet(f"p-{number}", task_id=f"T-{number}", pipeline="bench", resume=resume)


def park_and_decide(server, raw, live_rig):
    for number in range(BRANCHES):
        raw.xadd(KEYS.inbox, {"packet": json.dumps(question(number))})
    eventually(lambda: not raw.xlen(KEYS.inbox), timeout=600)
    assert raw.xlen(KEYS.decisions) == 0, "every branch must be parked"
    for number in range(BRANCHES):
        live_rig.choose(f"p-{number}", "b")
    eventually(lambda: raw.xlen(KEYS.decisions) == BRANCHES, timeout=600)
    # Asking again makes the service deliver the decision again.
    with Client(server.url, prefix=KEYS.prefix) as client:
        for number in range(0, BRANCHES, BRANCHES // REPEATS):
            client.ask(question(number))
    eventually(lambda: raw.xlen(KEYS.decisions) == BRANCHES + REPEATS)


def resume_all(server, raw, output):
    """Returns the seconds taken, and the worker's /proc status at the end."""
    last = raw.xinfo_stream(KEYS.decisions)["last-generated-id"]

    def finished():
        assert worker.poll() is None, "the worker died"
        groups = raw.xinfo_groups(KEYS.decisions)
        return any(group["last-delivered-id"] == last and not group["pending"] for group in groups)

    started = time.monotonic()
    worker = subprocess.Popen([sys.executable, "-c", WORKER, server.url, KEYS.prefix], stdout=output)
    try:
        eventually(finished, timeout=600)
        lines = Path(f"/proc/{worker.pid}/status").read_text().splitlines()
        return time.monotonic() - started, dict(line.split(":", 1) for line in lines)
    finally:
        worker.terminate()
        worker.wait()


def main():
    with tempfile.TemporaryDirectory() as folder, RedisServer() as server, server.client() as raw:
        log = Path(folder, "handled")
        live_rig = LiveRig(f"sqlite:///{folder}/bench.sqlite3", server.url, prefix=KEYS.prefix)
        with live_rig, log.open("ab") as output:
            park_and_decide(server, raw, live_rig)
            seconds, process = resume_all(server, raw, output)
        handled, version = Counter(log.read_text().splitlines()), raw.info()["redis_version"]
    assert handled == {f"branch-{number} b": 1 for number in range(BRANCHES)}, "not each exactly once"
    peak = int(process["VmHWM"].split()[0]) * 1024 / 1e6
    print(f"{BRANCHES + REPEATS:,} deliveries, {handled.total():,} branches resumed, each once")
    print(f"{seconds:.1f} s, {process['Threads'].strip()} threads, Redis {version}")
    print(f"Peak RSS {peak:.0f} MB (target: under {TARGET_MB})")
    sys.exit(peak >= TARGET_MB)


if __name__ == "__main__":
    main()
