"""A real `asklater serve` on durable servers, and the ways to time it."""

import json
import os
import subprocess
import sys
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import redis

from asklater.domain.answers import Ref
from asklater.sandbox import controls, text_of
from asklater.storage import records
from asklater.storage.database import Database
from asklater.wire.keys import Keys
from benchmarks.workload import SCHEMA, fill_inbox
from tests.support.forms import DRAFT, calling
from tests.support.office import CHANNEL, REVIEWER
from tests.support.servers import PostgresServer, RedisServer
from tests.support.serving import Deployment
from tests.support.waiting import eventually

KEYS = Keys()


def install_server(folder):
    """As an operator has it. In the tests' environment, redis alone imports several more packages."""
    root, uv = Path(__file__).parent.parent, [sys.executable, "-m", "uv", "--quiet"]
    environment = {"UV_SYSTEM_CERTS": "true"} | os.environ
    install = [*uv, "pip", "install", "--python", folder / "bin/python"]
    for command in (
        [*uv, "venv", "--python", sys.executable, folder],
        [*install, "--compile-bytecode", "-r", root / "requirements/server.txt"],
        [*install, "--compile-bytecode", "--no-deps", "--reinstall-package", "asklater", root],
    ):
        subprocess.run(command, env=environment, check=True)
    return folder / "bin/asklater"


@contextmanager
def installations():
    """Gives a function from `sqlite` or `postgres` to the first arguments of a new `Bench`."""
    with ExitStack() as stack:
        program = install_server(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        redis_url = stack.enter_context(RedisServer(durable=True)).url
        postgres = stack.enter_context(PostgresServer(durable=True))

        def fresh(kind):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            url = postgres.create_database() if kind == "postgres" else f"sqlite:///{folder / 'db.sqlite3'}"
            return program, folder, redis_url, url

        yield fresh


def megabytes_of(pid, kind="VmRSS"):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"{kind}:")[2].split()[0]) * 1024 / 1e6


class Bench:
    def __init__(self, program, folder, redis_url, database_url, cards, words=(), **sections):
        self.redis, self.urls = (
            redis.Redis.from_url(redis_url, protocol=2, socket_timeout=120),
            (redis_url, database_url),
        )
        self.deployment, self._wanted = Deployment(folder, redis_url, database_url), cards
        self.deployment.program = program
        no_slot_soon = f"{datetime.now(UTC) + timedelta(hours=12):%H:%M}"
        self.deployment.configure(digest={"times": no_slot_soon, "max_cards": cards}, **sections)
        # With the group in place, the service doesn't take this for a Redis that lost its data.
        self.redis.flushall()
        self.redis.xgroup_create(KEYS.inbox, "asklater", id="0", mkstream=True)
        self.pid = self.deployment.run("serve", *words).says("Serving", timeout=600).popen.pid
        self.slack = self.deployment.slack
        self.slack.wait_for(lambda: self.slack.connections)

    def close(self):
        self.deployment.close()
        self.redis.close()

    def queue_up(self, count):
        """Swaps a full stream for the drained inbox, so that the service finds them all waiting."""
        self.redis.xgroup_create("staged", "asklater", id="0", mkstream=True)
        fill_inbox(self.redis, count, "staged")
        self.redis.rename("staged", KEYS.inbox)

    def backlog(self):
        return self.redis.xlen(KEYS.inbox)

    def drain(self):
        eventually(lambda: not self.backlog(), timeout=600)

    def intake_rate(self, count):
        self.queue_up(count)
        started = time.perf_counter()
        self.drain()
        return count / (time.perf_counter() - started)

    def post_cards(self):
        """Posts a digest, and keeps the first button of each card with its packet's id."""
        self.slack.command(REVIEWER, "digest")

        def posted():
            found = [
                (m, c)
                for m in self.slack.messages(CHANNEL)
                for c in controls(m)
                if c["action_id"] == "choose:0"
            ]
            return found if len(found) == self._wanted else None

        buttons = eventually(posted, timeout=300)
        database = Database(self.urls[1])
        with database.read() as db:
            shown = records.by_seq(db, [Ref.read(button["value"]).seq for _, button in buttons])
        database.close()
        self._cards = [
            (message, button, shown[Ref.read(button["value"]).seq].id) for message, button in buttons
        ]

    def take_card(self, again=False):
        """The digest's last that is left. With `again`, it comes round once the others have."""
        self._cards[:0] = self._cards[-1:] if again else []
        return self._cards.pop()

    def click_to_agent(self):
        """Seconds from a click leaving Slack to the decision reaching a subscriber."""
        message, button, packet_id = self.take_card()
        send = self.slack.prepare_clicks(REVIEWER, [(message, button)])
        with self.redis.pubsub() as agent, ThreadPoolExecutor(1) as slack:
            agent.subscribe(KEYS.status(packet_id))
            agent.get_message(timeout=10)
            slack.submit(int).result()
            started = time.perf_counter()
            slack.submit(send)
            status = json.loads(agent.get_message(timeout=10)["data"])
            seconds = time.perf_counter() - started
        assert status["source"] == "human"
        return seconds

    def edit(self):
        """Seconds until an edit has been checked against its schema, committed and acknowledged."""
        name = uuid.uuid4().hex
        self.redis.xadd(KEYS.inbox, {"packet": json.dumps(calling(DRAFT, name, schema=SCHEMA, task_id=name))})
        eventually(lambda: self.redis.exists(KEYS.status(name)))
        self.slack.command(REVIEWER, f"show {name}")
        card = self.slack.wait_for(
            lambda: next((m for m in self.slack.ephemerals(REVIEWER) if name in text_of(m)), None)
        )
        menu = next(each for each in controls(card) if each["type"] == "overflow")
        self.slack.click(REVIEWER, card, menu, "Edit…")
        self.slack.wait_for(lambda: self.slack.modal(REVIEWER))
        time.sleep(1)  # the quickest that a person could type
        seconds = self.slack.submit(REVIEWER, {"param.1": "New terms"}).seconds
        eventually(lambda: b'"edited":true' in self.redis.get(KEYS.status(name)))
        return seconds

    def acknowledgements(self, together):
        """Seconds that each of so many simultaneous clicks waits for its acknowledgement."""
        cards = [self.take_card() for _ in range(together)]
        send = self.slack.prepare_clicks(REVIEWER, [card[:2] for card in cards])
        seconds = [ack.seconds for ack in send()]
        for *_, packet_id in cards:
            eventually(partial(self._is_decided, packet_id))
        return seconds

    def _is_decided(self, packet_id):
        return b'"human"' in (self.redis.get(KEYS.status(packet_id)) or b"")

    def megabytes(self, kind="VmRSS"):
        return megabytes_of(self.pid, kind)

    def idle_share(self, seconds):
        """Of one core."""

        def used():
            fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
            return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

        before = used()
        time.sleep(seconds)
        return (used() - before) / seconds
