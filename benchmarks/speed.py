"""Intake, clicks, memory and idling, each against its target. Linux only.

python -m benchmarks.speed [sqlite] [postgres] [sqlite-scale] [postgres-scale]
"""

import sys
import time
from contextlib import closing
from statistics import median

from asklater.blocks.frame import Frame
from asklater.blocks.posts import draw_post
from asklater.bot.controls import MENU
from asklater.service.notify.digests import open_due_digests, request_digest
from asklater.service.transaction import Context
from asklater.service.views import view_of_post
from asklater.storage import tables
from asklater.storage.database import Database
from benchmarks import filling, floor
from benchmarks.bench import Bench, installations

ROUNDS, A_ROUND, BURST = 5, 10_000, 100_000
CLICKS, TOGETHER, CROWDS = 40, 50, 3
missed = []


def report(name, value, target="", met=True):
    print(f"  {name:<44} {value:<44} {target}{'' if met else '  MISSED'}", flush=True)
    missed.extend([name] * (not met))


def ms(seconds):
    return f"{seconds * 1000:.1f} ms"


def click_times(bench):
    times = []
    for _ in range(CLICKS):
        times.append(bench.click_to_agent())
        time.sleep(0.1)
    return times


def measure(bench):
    time.sleep(3)
    share, idle = bench.idle_share(30), bench.megabytes()
    report("Idle processor", f"{share:.2%} of a core", "under 1%", share < 0.01)
    report("Idle memory", f"{idle:.0f} MB", "under 100", idle < 100)

    rounds = [(floor.intake_rate(*bench.urls, A_ROUND), bench.intake_rate(A_ROUND)) for _ in range(ROUNDS)]
    bare, ours = (median(rates) for rates in zip(*rounds, strict=True))
    ratios = sorted(ours / bare for bare, ours in rounds)
    spread = f"{median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
    report("Intake", f"{ours:,.0f} a second; bare loop {bare:,.0f}")
    report("Intake, of the bare loop", spread, "0.5 or more", median(ratios) >= 0.5)

    bench.post_cards()
    least, click = floor.commit_and_round_trip(*bench.urls), median(click_times(bench))
    times = f"{ms(click)}, or {click / least:.1f} times {ms(least)}"
    report("Click to agent, median", times, "10 times at most", click <= 10 * least)
    slowest = median(max(bench.acknowledgements(TOGETHER)) for _ in range(CROWDS))
    edit = median(bench.edit() for _ in range(ROUNDS))
    for name, seconds in {f"The slowest of {TOGETHER} clicks at once": slowest, "An edit": edit}.items():
        times = f"{ms(seconds)}, or {seconds / click:.1f} times a click"
        report(name, times, "10 times at most", seconds <= 10 * click)

    bench.queue_up(BURST)
    waits, memory = [], []
    while left := bench.backlog():
        memory += [bench.megabytes()] * (left < 0.95 * BURST)
        waits += bench.acknowledgements(1) if len(waits) < CLICKS else []
        time.sleep(0.2)
    slowest = max(waits)
    report(
        "The slowest click in a burst",
        f"{ms(slowest)} of {len(waits)}",
        "under 300",
        slowest < 0.3,
    )
    growth = f"{memory[0]:.0f} MB at first, {max(memory):.0f} at most"
    report(f"Memory while draining {BURST:,}", growth, "flat", max(memory) < 1.1 * memory[0])


def digest_seconds(url):
    """To open a digest of a hundred cards, and to draw its first message."""
    with closing(Database(url)) as database:
        context, times = Context(database, filling.CONFIG), []
        for _ in range(9):
            request_digest(context, ["default"])
            started = time.perf_counter()
            open_due_digests(context)
            with context.reading() as tx:
                post = view_of_post(tx, tx.db.execute(tables.messages.select()).one())
            draw_post(post, Frame(context.config, context.clock(), MENU), first_time=True)
            times.append(time.perf_counter() - started)
            with database.write() as db:
                db.execute(tables.outbox.delete())
                db.execute(tables.cards.delete())
                db.execute(tables.messages.delete())
    return median(times)


def at_scale(program, folder, redis_url, database_url, resolved):
    filling.fill(database_url, resolved, resolved // 10)
    digest = digest_seconds(database_url)
    with closing(Bench(program, folder, redis_url, database_url, CLICKS)) as bench:
        bench.post_cards()
        click = median(click_times(bench))
        intake = median(100 / bench.intake_rate(A_ROUND // 2) for _ in range(ROUNDS))
    return {"Intake of 100": intake, "Click to agent": click, "A digest of 100 cards": digest}


def main(parts):
    with installations() as fresh:
        for kind in ("sqlite", "postgres"):
            if kind in parts:
                print(kind)
                with closing(Bench(*fresh(kind), cards=2 * CLICKS + CROWDS * TOGETHER)) as bench:
                    measure(bench)
            if f"{kind}-scale" in parts:
                print(f"{kind}: 100,000 pending and a million resolved, against a tenth of that")
                small, large = (at_scale(*fresh(kind), resolved) for resolved in (100_000, 1_000_000))
                for name, seconds in large.items():
                    times = f"{ms(seconds)}, or {seconds / small[name]:.2f} times {ms(small[name])}"
                    report(name, times, "1.5 times at most", seconds <= 1.5 * small[name])
    sys.exit(bool(missed))


if __name__ == "__main__":
    main(sys.argv[1:] or ["sqlite", "postgres", "sqlite-scale", "postgres-scale"])
