"""With a million decisions stored: the time of one sprint's stats, and the memory of an export.

Linux only, since it reads peak memory from /proc.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from statistics import median

from asklater.service.reporting import metrics
from asklater.service.transaction import Context
from asklater.storage.database import Database
from benchmarks.filling import CONFIG, fill
from tests.support.servers import PostgresServer

TARGET_SECONDS = 1
ALLOWED_GROWTH = 1.1

# The peak that wait4 reports starts from the parent's size, so the command reads its own.
COMMAND = """
import atexit, sys
from asklater.cli import main

atexit.register(lambda: sys.stderr.write(open("/proc/self/status").read()))
main()
"""


def time_stats(context, sprint):
    """The calls that `/escalations stats` makes."""
    started = time.perf_counter()
    assert sprint in metrics.sprint_names(context)
    [summary] = metrics.summaries(context, [sprint])
    metrics.breakdowns(context, sprint)
    return time.perf_counter() - started, summary.figures.packets


def export(url, *words):
    """Prints what it took, and returns the peak in MB."""
    started = time.perf_counter()
    command = [sys.executable, "-c", COMMAND, "export", *words]
    environment = os.environ | {"ASKLATER_DATABASE_URL": url}
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        lines = sum(chunk.count(b"\n") for chunk in iter(lambda: process.stdout.read(1 << 16), b""))
        status = process.stderr.read().decode()
    assert process.returncode == 0, status
    peak = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    seconds = time.perf_counter() - started
    print(f"export {' '.join(words)}: {lines:,} lines, {seconds:.0f} s, peak RSS {peak:.0f} MB", flush=True)
    return peak


def measure(url):
    """Whether both targets are met."""
    with closing(Database(url)) as database:
        context = Context(database, CONFIG)
        sprint = metrics.sprint_names(context)[-2]
        seconds, packets = zip(*(time_stats(context, sprint) for _ in range(5)), strict=True)
    print(f"Stats of {packets[0]:,} packets: median {median(seconds):.2f} s, worst {max(seconds):.2f} s")
    growths = []
    for words in (["decisions"], ["audit", "--format", "csv"]):
        one_sprint = export(url, *words, "--sprint", sprint)
        growths.append(export(url, *words) / one_sprint)
    print(
        f"Targets: a median under {TARGET_SECONDS} s, and at most {ALLOWED_GROWTH} times one sprint's memory"
    )
    return median(seconds) < TARGET_SECONDS and max(growths) <= ALLOWED_GROWTH


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--decisions", type=int, default=1_000_000)
    parser.add_argument("--postgres", action="store_true", help="on a temporary server, and not on SQLite")
    options = parser.parse_args()
    with ExitStack() as stack:
        if options.postgres:
            url = stack.enter_context(PostgresServer()).create_database()
        else:
            url = f"sqlite:///{stack.enter_context(tempfile.TemporaryDirectory())}/bench.sqlite3"
        started = time.perf_counter()
        fill(url, options.decisions)
        print(f"{options.decisions:,} decisions stored in {time.perf_counter() - started:.0f} s", flush=True)
        sys.exit(not measure(url))


if __name__ == "__main__":
    main()
