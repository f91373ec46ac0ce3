"""`asklater status`."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import datetime
from typing import Any

import typer

from asklater.cli.card import Field, local, pause_in_words
from asklater.cli.output import REFUSED, AsJson, print_fields, print_json, say
from asklater.domain.masking import hidden
from asklater.domain.text import count, one_line
from asklater.domain.times import in_words

_UNFINISHED = {
    "stale": "stale",
    "dead_letter": "in dead letters",
    "unrun": "not run",
    "no_worker": "without a worker",
}
_MOST_LINES = 4


def status(as_json: AsJson = False) -> None:
    """Say in one screen whether it is working. Exits with 1 if something needs a look."""
    from asklater.cli.database import service_context
    from asklater.service.reporting.status import service_status

    with service_context() as context:
        queued = _inbox_length()
        with context.reading() as tx:
            found = service_status(tx, queued)
    if as_json:
        print_json(found)
    else:
        say("All is well.\n" if found["ok"] else f"Needs a look: {'; '.join(found['problems'])}.\n", "bold")
        print_fields(_fields(found, tx.now))
    if not found["ok"]:
        raise typer.Exit(REFUSED)


def _inbox_length() -> int | None:
    from redis import RedisError

    from asklater.runtime.preflight import open_queue
    from asklater.runtime.settings import Settings

    try:
        with closing(open_queue(Settings())) as queue:
            length: Any = queue.redis.xlen(queue.keys.inbox)
            return int(length)
    except RedisError:
        return None


def _fields(found: dict[str, Any], now: datetime) -> Iterator[Field]:
    from asklater.storage.pauses import from_data

    yield (
        "Service",
        f"{count(found['replicas'], 'replica')} listening, config version {found['config_version']}",
    )
    queued = found["queued"]
    yield "Redis", "no answer; check ASKLATER_REDIS_URL" if queued is None else f"{queued:,} in the inbox"
    routes = sorted(found["routes"], key=lambda route: -route["pending"])
    yield "Queue", _lines([_route(each, now) for each in routes], 2 * _MOST_LINES)
    yield "Flooding", _lines(list(map(_flood, found["floods"])), otherwise="")
    yield "Workers", _lines([_worker(each, now) for each in found["workers"]])
    owed = ", ".join(f"{n:,} {_UNFINISHED[kind]}" for kind, n in found["unfinished"].items() if n)
    yield "Unfinished", f"{owed}; see `asklater list --unfinished`" if owed else "none"
    yield "Paused", _lines([pause_in_words(from_data(each)) for each in reversed(found["pauses"])])
    yield "Outages", _lines(list(map(_outage, reversed(found["outages"]))), otherwise="none in the last day")
    unsent = [f"{n:,} for {name}" for name, n in found["unsent"].items() if n]
    yield (
        "Unsent",
        _lines(
            ([", ".join(unsent)] if unsent else []) + [f"{to}: {why}" for to, why in found["failing"].items()]
        ),
    )


def _route(route: dict[str, Any], now: datetime) -> str:
    agents = [
        f"{one_line(hidden(name), 30, exact=True)} {number:,}" for name, number in route["agents"].items()
    ]
    named = ", ".join(agents[:3] + ([f"{len(agents) - 3:,} more"] if len(agents) > 3 else []))
    due = in_words(datetime.fromisoformat(route["next_digest_at"]) - now)
    return (
        f"{route['name']}: {route['pending']:,} pending{f' ({named})' if named else ''}, next digest in {due}"
    )


def _flood(flood: dict[str, Any]) -> str:
    refused = f", and {flood['over_quota']:,} over quota since the last digest" if flood["over_quota"] else ""
    return f"{one_line(hidden(flood['agent']), 60, exact=True)}: {flood['pending']:,} pending{refused}"


def _worker(worker: dict[str, Any], now: datetime) -> str:
    name = (worker["pipeline"] or "(no pipeline)") + (f" of the key {worker['key']}" if worker["key"] else "")
    if worker["running"]:
        return f"{name}: running"
    seen = worker["seen_at"] and f"last seen {in_words(now - datetime.fromisoformat(worker['seen_at']))} ago"
    return f"{name}: {seen or 'never seen'}" + (
        f", with {count(worker['waiting'], 'decision')} to take" if worker["waiting"] else ""
    )


def _outage(outage: dict[str, str]) -> str:
    since, until = (datetime.fromisoformat(outage[name]) for name in ("since", "until"))
    return f"{in_words(until - since)} from {local(since)}"


def _lines(lines: Sequence[str], most: int = _MOST_LINES, otherwise: str = "none") -> str:
    more = [f"…and {len(lines) - most:,} more, in --json"] if len(lines) > most else []
    return "\n".join([*(one_line(line, 500) for line in lines[:most]), *more]) or otherwise
