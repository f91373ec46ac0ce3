"""Whether the service is working, and what waits. `asklater status --json` prints these names."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from asklater.domain.config import Config
from asklater.domain.pauses import Pause
from asklater.domain.times import iso
from asklater.service.notify.digests import too_many_waiting
from asklater.service.transaction import Transaction
from asklater.storage import (
    agents,
    configs,
    digests,
    keys,
    outbox,
    pauses,
    records,
    tables,
    unfinished,
    uptimes,
    workers,
)
from asklater.storage.unfinished import Tally


@dataclass(frozen=True)
class Backlog:
    pending: dict[str, int]
    last_digests: dict[str, datetime]
    unsent: int
    unsent_since: datetime | None
    unpublished: int
    listening: int
    outage_seconds: float
    receivers: list[keys.Receiver]
    unpaged: int
    unfinished: Tally
    pauses: list[Pause]
    config_version: int


def measure(db: sa.Connection, config: Config, now: datetime) -> Backlog:
    latest = {route: digests.latest(db, route) for route in config.all_routes}
    waiting = sa.select(sa.func.count(), sa.func.min(tables.outbox.c.due_at))
    unsent, unsent_since = db.execute(waiting.where(outbox.to(outbox.SLACK))).one()
    outages = uptimes.outages(db, now - timedelta(days=1), now)
    lengths = [each.until - each.since for each in outages if each.since and each.until < now]
    return Backlog(
        pending={route: records.count_pending(db, records.Scope([route])) for route in latest},
        last_digests={
            name: row.opened_at for name, row in latest.items() if row and row.slot != digests.START
        },
        unsent=unsent,
        unsent_since=unsent_since,
        unpublished=db.scalar(waiting.where(outbox.to(outbox.REDIS))) or 0,
        listening=uptimes.count_listening(db, now),
        outage_seconds=sum(lengths, timedelta()).total_seconds(),
        receivers=keys.receivers(db),
        unpaged=db.scalar(waiting.where(outbox.to(outbox.PAGERDUTY), tables.outbox.c.due_at <= now)) or 0,
        unfinished=unfinished.tally(db, unfinished.condition(db, config, now), now),
        pauses=pauses.in_force(db),
        config_version=configs.version(db),
    )


_RECENT = timedelta(days=1)
_LATE = timedelta(minutes=10)


def service_status(tx: Transaction, queued: int | None) -> dict[str, Any]:
    """Return the service's status. `queued` is the inbox's length, or None if Redis didn't answer."""
    db, now = tx.db, tx.now
    stored, by_agent = measure(db, tx.config, now), agents.pending(db)
    owed, seen = stored.unfinished, workers.last_seen(db, now)
    seen.pop(workers.OTHER_READERS, None)
    errors = db.execute(
        sa.select(tables.outbox.c.destination, sa.func.max(tables.outbox.c.error))
        .where(tables.outbox.c.error.is_not(None), ~outbox.to(outbox.WEBHOOK))
        .group_by(tables.outbox.c.destination)
    ).all()
    failing = {name: error for name, error in errors}  # noqa: C416 - mypy takes no row for a pair
    failing |= {f"{each.key}'s webhook": each.error for each in stored.receivers if each.error}
    floods = _floods(tx, by_agent)
    problems = {
        "an agent is flooding": floods,
        "no replica can record a click": not stored.listening,
        "Redis doesn't answer": queued is None,
        "Slack's messages are late": stored.unsent_since and now - stored.unsent_since > _LATE,
        "a delivery is failing": failing,
        "there is unfinished work": any(owed.counts.values()),
        "a pause is in force": stored.pauses,
    }
    return {
        "ok": not any(problems.values()),
        "problems": [words for words, applies in problems.items() if applies],
        "replicas": stored.listening,
        "config_version": stored.config_version,
        "queued": queued,
        "routes": [
            {
                "name": name,
                "pending": stored.pending[name],
                "agents": {agent: number for agent, its_route, number in by_agent if its_route == name},
                "next_digest_at": iso(route.digest.schedule.next_after(now)),
            }
            for name, route in tx.config.all_routes.items()
        ],
        "floods": floods,
        "workers": [
            {
                "key": name[0] or None,
                "pipeline": name[1] or None,
                "running": name in seen and now - seen[name] < workers.GONE_AFTER,
                "seen_at": iso(seen[name]) if name in seen else None,
                "waiting": owed.deserted.get(name, 0),
            }
            for name in sorted({*seen, *owed.deserted}, key=lambda name: (name not in owed.deserted, name))
        ],
        "unfinished": owed.counts,
        "pauses": list(map(pauses.as_data, stored.pauses)),
        "outages": [
            {"since": iso(each.since), "until": iso(each.until)}
            for each in uptimes.outages(db, now - _RECENT, now)
            if each.since and (each.until < now or not stored.listening)
        ],
        "unsent": {
            "slack": stored.unsent,
            "redis": stored.unpublished,
            "pagerduty": stored.unpaged,
            "webhooks": sum(each.unsent for each in stored.receivers),
        },
        "failing": failing,
    }


def _floods(tx: Transaction, by_agent: Sequence[sa.Row[str, str, int]]) -> list[dict[str, Any]]:
    """Agents that are at their quota now, or could fill a digest alone."""
    quota, pending, large = tx.config.escalation_policy.quotas.pending_per_agent, Counter[str](), set()
    for agent, route, number in by_agent:
        pending[agent] += number
        is_full = quota != "unlimited" and pending[agent] >= quota
        if is_full or number > too_many_waiting(tx.config.route(route)):
            large.add(agent)
    refused = Counter[str]()
    for route in tx.config.all_routes if large else ():
        last = digests.latest(tx.db, route)
        refused += agents.over_quota_since(tx.db, route, last.reported_up_to if last else 0)
    return [
        {"agent": agent, "pending": number, "over_quota": refused[agent]}
        for agent, number in pending.most_common()
        if agent in large
    ]
