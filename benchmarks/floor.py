"""The least that durable intake can do: read, validate, insert, commit, reply and acknowledge."""

import time
from datetime import UTC, datetime, timedelta
from statistics import median

import redis
import sqlalchemy as sa
from pydantic import BaseModel

from asklater.storage.database import Database
from asklater.wire.queue import BATCH
from benchmarks.workload import fill_inbox

_IN, _OUT = "floor:in", "floor:out"
_TABLE = sa.Table(
    "floor",
    sa.MetaData(),
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("task_id", sa.Text, index=True),
    sa.Column("expires_at", sa.DateTime(timezone=True), index=True),
    sa.Column("body", sa.Text),
)


class _Option(BaseModel):
    key: str
    description: str
    consequence: str


class _Packet(BaseModel):
    id: str
    task_id: str
    question: str
    context: str
    options: list[_Option]
    timeout: timedelta


def intake_rate(redis_url: str, database_url: str, count: int) -> float:
    """Packets a second, with the service's own batch size and durability."""
    client, database = redis.Redis.from_url(redis_url, protocol=2), Database(database_url)
    _TABLE.create(database.engine)
    client.xgroup_create(_IN, "floor", id="0", mkstream=True)
    fill_inbox(client, count, _IN)
    started = time.perf_counter()
    while batch := client.xreadgroup("floor", "floor", {_IN: ">"}, count=BATCH):
        bodies = {entry: fields[b"packet"] for entry, fields in batch[0][1]}
        rows = [_row(body) for body in bodies.values()]
        with database.write() as db:
            db.execute(_TABLE.insert(), rows)
        replies = client.pipeline(transaction=False)
        for row in rows:
            replies.xadd(_OUT, {"id": row["id"]})
        replies.xack(_IN, "floor", *bodies).execute()
    seconds = time.perf_counter() - started
    assert client.xlen(_OUT) == count
    client.delete(_IN, _OUT)
    _TABLE.drop(database.engine)
    database.close()
    return count / seconds


def commit_and_round_trip(redis_url: str, database_url: str) -> float:
    """The median seconds of one synced commit and one write to Redis."""
    client, database = redis.Redis.from_url(redis_url, protocol=2), Database(database_url)
    _TABLE.create(database.engine)
    times = []
    for number in range(200):
        started = time.perf_counter()
        with database.write() as db:
            db.execute(_TABLE.insert(), {"id": str(number)})
        client.set(_OUT, number)
        times.append(time.perf_counter() - started)
    client.delete(_OUT)
    _TABLE.drop(database.engine)
    database.close()
    return median(times)


def _row(body: bytes) -> dict[str, object]:
    packet = _Packet.model_validate_json(body)
    expires_at = datetime.now(UTC) + packet.timeout
    return {"id": packet.id, "task_id": packet.task_id, "expires_at": expires_at, "body": body.decode()}
