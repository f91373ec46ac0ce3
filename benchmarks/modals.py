"""How long a reviewer waits for a form, an edit and App Home, with 10,000 packets pending."""

import json
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median

from asklater.sandbox import controls, text_of
from asklater.wire.keys import Keys
from benchmarks.workload import SCHEMA
from tests.support.forms import DRAFT, calling
from tests.support.office import CHANNEL
from tests.support.servers import RedisServer
from tests.support.serving import Deployment
from tests.support.waiting import eventually

PENDING, ROUNDS = 10_000, 20
SLACK_WAITS = 3
KEYS = Keys()


def fill(raw):
    """A spare packet for each that gets approved."""
    for number in range(PENDING + ROUNDS):
        draft = calling(DRAFT, f"p-{number}", schema=SCHEMA, task_id=f"T-{number}")
        raw.xadd(KEYS.inbox, {"packet": json.dumps(draft)})
    eventually(lambda: not raw.xlen(KEYS.inbox), timeout=600)


def review(slack, user, timed):
    with timed("Opening Home, until it is published"):
        slack.open_home(user)
        home = slack.wait_for(lambda: slack.home(user))
    menu = next(each for each in controls(home) if each["type"] == "overflow")
    with timed("Edit… in a menu, until the form is open"):
        slack.click(user, home, menu, "Edit…")
        form = slack.wait_for(lambda: slack.modal(user))
    [subject] = [
        b["block_id"] for b in form.blocks if b["type"] == "input" and b["label"]["text"] == "subject"
    ]
    with timed("Submitting an edit, until the form closes"):
        slack.submit(user, {subject: "New terms"})
    assert slack.modal(user) is None, slack.modal(user).errors
    slack.wait_for(lambda: "Recently decided" in text_of(slack.home(user)))


def main():
    seconds = defaultdict(list)

    @contextmanager
    def timed(name):
        started = time.perf_counter()
        yield
        seconds[name].append(time.perf_counter() - started)

    with (
        tempfile.TemporaryDirectory() as folder,
        RedisServer() as server,
        server.client() as raw,
        closing(Deployment(Path(folder), server.url)) as deployment,
    ):
        no_digest_soon = {"times": f"{datetime.now(UTC) + timedelta(hours=12):%H:%M}"}
        deployment.configure(slack={"channel": CHANNEL, "reviewers": "anyone"}, digest=no_digest_soon)
        deployment.serve()
        deployment.slack.wait_for(lambda: deployment.slack.connections)
        fill(raw)
        for number in range(ROUNDS):
            review(deployment.slack, f"U0PERSON{number}", timed)
            # Within Slack's hundred Homes a minute.
            time.sleep(1)
        statuses = [json.loads(raw.get(key)) for key in raw.scan_iter(KEYS.status("*"), count=1000)]
    assert sum(each["status"] == "pending" for each in statuses) == PENDING
    assert sum(bool(each.get("edited")) for each in statuses) == ROUNDS
    print(f"{PENDING:,} packets pending, {ROUNDS} rounds (Slack waits {SLACK_WAITS} s)")
    for name, taken in seconds.items():
        print(f"{name}: median {median(taken) * 1000:.0f} ms, worst {max(taken) * 1000:.0f} ms")
    sys.exit(max(map(max, seconds.values())) >= SLACK_WAITS)


if __name__ == "__main__":
    main()
