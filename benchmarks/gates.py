"""What the gateway adds to an allowed call, and how long the hook takes from start to exit.

Each pair takes turns, so that both meet the same load.
"""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager

import mcp

from tests.adapters.gateway import plain_server, shop
from tests.adapters.gateway.kit import GATEWAY, Peer
from tests.adapters.hooks.kit import event, verdict
from tests.support.rig import LiveRig
from tests.support.servers import RedisServer
from tests.support.waiting import eventually

CALLS, RUNS = 1000, 30
ALLOWING = [*GATEWAY, "--task", "T-1", "--allow", "look", "--"]
BARE, BAREST = "import pydantic, redis", "import json, socket"
TIMES = defaultdict(list)


@contextmanager
def timed(name):
    started = time.perf_counter()
    yield
    TIMES[name].append(time.perf_counter() - started)


async def call_tools():
    def connect(program, *arguments):
        return mcp.Client(mcp.StdioServerParameters(command=program, args=arguments, env=dict(os.environ)))

    server = [sys.executable, "-P", shop.__file__]
    async with connect(*server) as direct, connect(*ALLOWING, *server) as through:
        for _ in range(CALLS):
            for name, session in (("direct", direct), ("an allowed call", through)):
                with timed(name):
                    assert not (await session.call_tool("look", {})).is_error


def exchange_lines():
    """The worst case: neither end has an SDK, or does any work."""
    server = [sys.executable, plain_server.__file__, os.devnull]
    with ExitStack() as stack:
        peers = {}
        for name, command in (("bare lines", server), ("relayed lines", [*ALLOWING, *server])):
            process = stack.enter_context(
                subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            )
            peers[name] = Peer(process.stdin, process.stdout)
        for name, peer in list(peers.items()) * CALLS:
            with timed(name):
                peer.call("look")


def run_hooks(live_rig):
    def hook(name, call):
        with timed(name):
            reply = subprocess.check_output(
                [sys.executable, "-m", "asklater", "hook", "--for", "codex"], input=call
            )
        return reply and verdict("codex", json.loads(reply))

    for number in range(RUNS):
        call = event("Bash", {"command": f"make release-{number}"})
        with timed(BARE):
            subprocess.run([sys.executable, "-c", BARE], check=True)
        with timed(BAREST):
            subprocess.run([sys.executable, "-c", BAREST], check=True)
        assert not hook("a hook that a rule allows", event("Bash", {"command": f"cat {number}.py"}))
        packet_id = hook("a hook that parks", call)[2].split("parked as ")[1].split(",")[0]
        live_rig.choose(packet_id, "run")
        eventually(lambda id=packet_id: live_rig.published(id)["status"] == "resolved")
        assert hook("a hook that allows", call)[0] == "allow"


def report(name, beside, target):
    ours, theirs = (statistics.median(TIMES[each]) * 1000 for each in (name, beside))
    print(f"{name}: {ours:.2f} ms; {beside}: {theirs:.2f} ms; {ours / theirs:.2f} times (target: {target})")
    return ours / theirs <= target


def main():
    with tempfile.TemporaryDirectory() as folder, RedisServer() as server:
        os.environ["ASKLATER_REDIS_URL"] = server.url
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        asyncio.run(call_tools())
        exchange_lines()
        with LiveRig(f"sqlite:///{folder}/bench.sqlite3", server.url, rules=[{"use": "coding"}]) as live_rig:
            run_hooks(live_rig)
    pairs = [
        ("an allowed call", "direct", 3),
        ("relayed lines", "bare lines", 3),
        ("a hook that a rule allows", BAREST, 2),
        ("a hook that parks", BARE, 2),
        ("a hook that allows", BARE, 2),
    ]
    sys.exit(sum(not report(*pair) for pair in pairs))


if __name__ == "__main__":
    main()
