"""Records what a release stores, for `test_upgrade.py`.

Copy this folder into a checkout of the release, and run there: python -m tests.releases.record FOLDER
"""

import json
import sqlite3
import subprocess
import sys
import tempfile
import threading
from contextlib import closing, suppress
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path

from asklater import Client, Parked
from tests.releases import shop
from tests.support.office import Office
from tests.support.packets import packet
from tests.support.servers import PostgresServer, RedisServer, _postgres_folder


def calling(id, tool, **changes):
    return packet(id, action={"tool": tool, "params": {"name": id}, "option_key": "a"}, **changes)


def park(office, redis_url):
    def agent():
        with Client(redis_url) as client, suppress(Parked):
            shop.handle_ticket(client)
        if find_spec("asklater.cli.hook"):
            for call in shop.HOOKED:
                shop.through_the_hook(redis_url, *call)

    (thread := threading.Thread(target=agent)).start()
    while thread.is_alive():
        office.service.inbox.step(20)


def work(redis_url, database_url):
    with closing(Office(database_url, redis_url)) as office:
        office.open(**shop.CONFIG)
        park(office, redis_url)
        office.push(
            packet("waiting", pipeline="plans", resume={"step": 2}),
            calling("silent", "edit_file", timeout="PT3H"),
            calling("approved", "edit_file"),
            calling("rejected", "edit_file"),
            calling("voted", "grant"),
        )
        office.pass_time(hours=1)
        office.click("1 ·", "approved")
        office.click("1 ·", "voted")
        office.click("Reject…", "rejected")
        office.submit({"reason": "against_policy", "note": "Not this file"})
        office.status("rejected")
        keys, decisions = office.redis.keys("asklater:status:*"), office.redis.xrange("asklater:decisions")
        return {
            "now": office.now.isoformat(),
            "messages": [asdict(message) for message in office.slack.messages()],
            "statuses": {key.decode(): office.redis.get(key).decode() for key in sorted(keys)},
            "decisions": [each[b"decision"].decode() for _, each in decisions],
        }


def record(folder, engine, database_url, dump):
    with RedisServer() as redis:
        outside = work(redis.url, database_url)
    (folder / f"{engine}.json").write_text(json.dumps(outside, ensure_ascii=False) + "\n")
    (folder / f"{engine}.sql").write_text(dump())


def dump_postgres(url):
    command = [_postgres_folder() / "pg_dump", "--inserts", "--no-owner", url.replace("+psycopg", "")]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    # Its settings and psql's own commands differ from version to version.
    left_out = ("--", "\\", "SET ", "SELECT pg_catalog.set_config")
    return "".join(f"{line}\n" for line in lines if line and not line.startswith(left_out))


def dump_sqlite(file):
    with closing(sqlite3.connect(file)) as db:
        return "".join(f"{line}\n" for line in db.iterdump())


if __name__ == "__main__":
    (target := Path(sys.argv[1])).mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, PostgresServer() as postgres:
        file = f"{scratch}/asklater.sqlite3"
        record(target, "sqlite", f"sqlite:///{file}", lambda: dump_sqlite(file))
        record(target, "postgres", postgres.url, lambda: dump_postgres(postgres.url))
