"""Packets that can't wait for the digest: the urgent lane and the quiet last call."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from asklater.domain.config import Config, Route
from asklater.domain.posts import Kind
from asklater.domain.record import Record
from asklater.storage import digests, messages


def post_early(db: sa.Connection, config: Config, waiting: Sequence[Record], now: datetime) -> None:
    last_calls: dict[str, list[int]] = defaultdict(list)
    for record in waiting:
        route = config.route(record.route)
        if record.urgent:
            messages.create(db, Kind.URGENT, route, now, [record.seq])
        elif record.must_escalate and record.expires_at <= route.digest.schedule.next_after(now):
            last_calls[route.name].append(record.seq)
    for name, seqs in last_calls.items():
        _join_thread(db, config, Kind.LAST_CALL, config.route(name), seqs, now)


def _join_thread(
    db: sa.Connection, config: Config, kind: Kind, route: Route, packet_seqs: list[int], now: datetime
) -> None:
    """One channel message of this kind between two digests; later ones reply to it."""
    neighbours = [name for name, other in config.all_routes.items() if other.channel == route.channel]
    digest_seq = max((period.seq for name in neighbours if (period := digests.latest(db, name))), default=0)
    root = messages.thread_root(db, kind, digest_seq, route.channel)
    messages.create(db, kind, route, now, packet_seqs, digest_seq=digest_seq, parent_seq=root)
