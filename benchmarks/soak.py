"""Two replicas on PostgreSQL, under steady work with rules: does their memory level off? Linux only.

python -m benchmarks.soak [MINUTES]
"""

import json
import random
import sys
import threading
import time
from contextlib import closing, suppress
from itertools import count
from statistics import linear_regression

from asklater.sandbox import controls
from asklater.sandbox.model import NoAck
from benchmarks.bench import KEYS, Bench, installations, megabytes_of
from benchmarks.speed import missed, report
from benchmarks.workload import packet
from tests.rules.kit import gated
from tests.support.office import REVIEWER

A_SECOND, A_DIGEST_EVERY = 12, 120
COMMANDS = ("ls src/{}", "git diff -- {}.py", "cat {}.md | head", "npm publish --tag {}", "make {}")


def some_packet(chance, number):
    """Calls that rules allow, deny or ask about, and plain questions. Whatever waits times out in minutes."""
    soon = {"timeout": "PT3M", "timeout_starts": "raised"}
    task, agent = f"task-{number // 20}", f"agent-{number // 20 % 40}"
    if chance.random() < 0.2:
        return packet(question=f"Question {number}", raised_by=agent, **soon)
    said = [{"by": "user", "text": f"Please see to item {number}. " * chance.randrange(1, 150)}]
    call = gated(f"call-{number}", chance.choice(COMMANDS).format(number), task=task, agent=agent)
    return call | soon | {"background": said}


def review(slack, chance, acks, over):
    for second in count():
        if over.wait(1):
            return
        recent = [(m, c) for m in slack.messages()[-10:] for c in controls(m) if c["action_id"] == "choose:0"]
        acks.append(None)
        with suppress(NoAck):
            if second % A_DIGEST_EVERY == 20:
                acks[-1] = slack.command(REVIEWER, "digest")
            elif second % 10 == 0 or not recent:
                acks[-1] = slack.command(REVIEWER) if second % 20 else slack.open_home(REVIEWER)
            else:
                acks[-1] = slack.click(REVIEWER, *chance.choice(recent))


def main(minutes):
    chance, acks, over, memory = random.Random(1), [], threading.Event(), []
    config = {"rules": [{"use": "coding"}], "review": {}}
    with installations() as fresh, closing(Bench(*fresh("postgres"), 100, **config)) as bench:
        replicas = [bench.pid, bench.deployment.serve().popen.pid]
        reviewer = threading.Thread(target=review, args=(bench.slack, random.Random(2), acks, over))
        reviewer.start()
        started = time.monotonic()
        for number in range(total := minutes * 60 * A_SECOND):
            time.sleep(max(started + number / A_SECOND - time.monotonic(), 0))
            bench.redis.xadd(KEYS.inbox, {"packet": json.dumps(some_packet(chance, number))})
            if (number + 1) % (60 * A_SECOND) == 0:
                memory.append(list(map(megabytes_of, replicas)))
                print(f"Minute {len(memory)}:", *(f"{each:.1f} MB" for each in memory[-1]), flush=True)
        over.set()
        reviewer.join()
        bench.drain()
        answered = sum(1 for _ in bench.redis.scan_iter(KEYS.receipt("*"), 1000))
    report("Packets with a receipt", f"{answered:,} of {total:,}", "all", answered == total)
    report("Taps acknowledged", f"{len(acks) - acks.count(None):,} of {len(acks):,}", "all", all(acks))
    for number, figures in enumerate(zip(*memory[-(minutes // 3) :], strict=True), 1):
        slope = linear_regression(range(len(figures)), figures).slope
        growth = f"{figures[-1]:.0f} MB, {slope:+.2f} MB a minute in the last third"
        report(f"Replica {number}", growth, "under 0.2", slope < 0.2)
    sys.exit(bool(missed))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 30)
