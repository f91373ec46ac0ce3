"""Packets that can't wait for the digest: the urgent lane and the quiet last call."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from asklater.domain.config import Config, Route
from asklater.domain.config_values import DIRECT
from asklater.domain.posts import Kind
from asklater.domain.record import Record
from asklater.service.notify import audience
from asklater.storage import digests, messages, records

# Beyond this many on a route, another mention tells nobody anything.
MOST_URGENT = 10


def post_early(db: sa.Connection, config: Config, waiting: Sequence[Record], now: datetime) -> None:
    """`waiting` are already stored."""
    lanes: dict[tuple[Kind, str], list[int]] = defaultdict(list)
    for record in waiting:
        route = config.route(record.risk.route)
        if record.question.urgent:
            lanes[Kind.URGENT, route.name].append(record.seq)
        elif record.risk.must_escalate and record.review.expires_at <= route.digest.schedule.next_after(now):
            lanes[Kind.LAST_CALL, route.name].append(record.seq)
    for (kind, name), seqs in lanes.items():
        route = config.route(name)
        if kind == Kind.URGENT:
            room = max(MOST_URGENT + len(seqs) - records.count_urgent(db, name, MOST_URGENT + len(seqs)), 0)
            for seq in seqs[:room]:
                messages.create(db, kind, route, now, [seq])
                if not audience.reaches_someone(db, route.channel, route.reviewers, now):
                    audience.tell_directly(db, kind, route, [seq], now)
            kind, seqs = Kind.FLOOD, seqs[room:]
        if seqs:
            _join_thread(db, config, kind, route, seqs, now)


def _join_thread(
    db: sa.Connection, config: Config, kind: Kind, route: Route, packet_seqs: list[int], now: datetime
) -> None:
    """One channel message of this kind between two digests; later ones reply to it."""
    neighbours = [name for name, other in config.all_routes.items() if other.channel == route.channel]
    digest_seq = max((period.seq for name in neighbours if (period := digests.latest(db, name))), default=0)
    # A direct message finds its thread when it is copied for its reader.
    root = None if route.channel == DIRECT else messages.thread_root(db, kind, digest_seq, route.channel)
    messages.create(db, kind, route, now, packet_seqs, digest_seq=digest_seq, parent_seq=root)
