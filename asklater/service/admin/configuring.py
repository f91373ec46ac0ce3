"""Putting a config into force, and saying beforehand what it would change."""

import json
import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from asklater.domain.config import Config
from asklater.domain.judge import History, on_silence
from asklater.domain.limits import beyond_limits
from asklater.domain.record import Record
from asklater.domain.text import count, one_line
from asklater.service.admin.clock_jumps import rewind
from asklater.service.admin.pausing import follow_routes
from asklater.service.notify import immediate_posts
from asklater.service.review.resolution import count_again
from asklater.service.transaction import Context, Transaction
from asklater.storage import audit, configs, digests, facts, keys, messages, outbox, records
from asklater.storage.database import Database
from asklater.storage.tables import packets

log = logging.getLogger(__name__)

# Set from a change of config until every waiting packet is under it, so that a crash is made good.
_REFILING = "refiling"
_BATCH = 500


def adopt_config(context: Context) -> None:
    """Put the file's config into force at a start, so that every other replica follows it."""
    context.config_version = None
    with context.transaction() as tx:
        context.config = tx.config = tx.config.with_owners(keys.owners(tx.db))
        context.config_version = publish(tx, tx.config, audit.SERVICE)
        if facts.get(tx.db, facts.SPRINT) is None:
            facts.put(tx.db, facts.SPRINT, tx.config.sprint_at(tx.now))
        rewind(tx)
    settle_in(context)


def replace_config(context: Context, config: Config) -> int:
    """Put a config into force without a restart, and return its version. Every process follows it alike."""
    with context.transaction() as tx:
        version = publish(tx, config.with_owners(keys.owners(tx.db)), audit.OPERATOR)
    settle_in(context)
    return version


def publish(tx: Transaction, config: Config, actor: str) -> int:
    """Store a config, and return its version.

    It starts the clock of each new route, and notes whether what is waiting must be filed again.
    """
    db = tx.db
    before, version = configs.version(db), configs.publish(db, config)
    if before and before != version:
        tx.log("config_changed", actor, detail={"version": version})
        if tx.pauses and (earlier := configs.read(db, before)):
            follow_routes(tx, earlier, config)
    for route in config.all_routes.values():
        if digests.latest(db, route.name) is None:
            digests.add(db, route.name, digests.START, tx.now, reported_up_to=0)
        messages.move_unposted(db, route.name, route)
    # A restart or a reload is how an operator applies a fix.
    outbox.retry_now(db, outbox.SLACK)
    if before != version:
        facts.put(db, _REFILING, True)
    return version


def settle_in(context: Context) -> None:
    """File the waiting packets under the config that has just been published."""
    with context.transaction() as tx:
        must_refile = facts.get(tx.db, _REFILING)
    if must_refile:
        _refile(context)
    with context.database.read() as db:
        _warn_of_unreachable_approvals(db, context.config)


def config_in_force(database: Database) -> tuple[Config | None, int]:
    """Return the config in force and its version, so that commands agree with the service from any folder."""
    with database.read() as db:
        version = configs.version(db)
        return configs.read(db, version), version


def _refile(context: Context) -> None:
    seq = 0
    while True:
        with context.transaction() as tx:
            if not (batch := records.pending_after(tx.db, seq, _BATCH)):
                facts.forget(tx.db, _REFILING)
                return
            _file_again(tx, batch)
            seq = batch[-1].seq
        if len(batch) == _BATCH:
            context.database.let_others_write()


def _file_again(tx: Transaction, batch: list[Record]) -> None:
    earlier = configs.read(tx.db, max(configs.version(tx.db) - 1, 1))
    owed_a_post = []
    for record in batch:
        before, review = record.risk, record.review
        was_shown = bool(review.shown_at)
        record.tighten(tx.config, earlier)
        if has_moved := record.risk.route != before.route and review.shown_at is None:
            digest_at = tx.config.route(record.risk.route).digest.schedule.next_after(tx.now)
            is_pressing = record.question.urgent or (was_shown and review.expires_at <= digest_at)
            review.due_at = tx.now if is_pressing else digest_at
        if record.waiting and (
            has_moved or not (before.must_escalate or record.question.urgent or was_shown)
        ):
            owed_a_post.append(record)
        tx.save(record)
    messages.refresh_copies(tx.db, [record.seq for record in batch], tx.now)
    # Those that have just become must-escalate may now be owed a last call, and so may a new route.
    immediate_posts.post_early(tx.db, tx.config, owed_a_post, tx.now)
    count_again(tx, batch)


def _warn_of_unreachable_approvals(db: sa.Connection, config: Config) -> None:
    """Warn of waiting packets that need more approvals than their route now has reviewers."""
    needs = (packets.c.route, packets.c.approvals)
    several = sa.select(*needs, sa.func.count()).where(records.PENDING, packets.c.approvals > 1)
    for name, approvals, waiting in db.execute(several.group_by(*needs)):
        if not config.route(name).can_gather(approvals):
            log.warning(
                "On the route %a, %s %d approvals, which is more than it has reviewers. "
                "Add reviewers, or they can only be refused or time out.",
                name,
                count(waiting, "waiting packet needs", "waiting packets need"),
                approvals,
            )


@dataclass(frozen=True)
class Changes:
    """What a new config would change. The names are public: `asklater reload --json` prints them."""

    settings: dict[str, dict[str, Any]]  # by path, with `from` and `to`
    pending: int
    effects: dict[str, int]  # on how many pending packets

    def in_words(self) -> list[str]:
        lines = [
            f"{path}: {_brief(each['from'])} → {_brief(each['to'])}" for path, each in self.settings.items()
        ]
        return lines + self.effects_in_words()

    def effects_in_words(self) -> list[str]:
        waiting = count(self.pending, "pending packet")
        lines = [f"{number:,} of {waiting} will {effect}." for effect, number in self.effects.items()]
        return lines or [f"Nothing changes for the {waiting}." if self.pending else "No packet is pending."]


def changes_to(context: Context, config: Config) -> Changes:
    config = config.with_owners(context.config.owners)
    before, after = (dict(_leaves(_spelled_out(each))) for each in (context.config, config))
    paths = [path for path in before | after if before.get(path) != after.get(path)]
    effects, pending, seq = Counter[str](), 0, 0
    while True:
        with context.database.read() as db:
            if not (batch := records.pending_after(db, seq, 500)):
                break
        effects.update(effect for each in batch for effect in _effects(each, context.config, config))
        pending, seq = pending + len(batch), batch[-1].seq
    return Changes(
        {path: {"from": before.get(path), "to": after.get(path)} for path in paths}, pending, dict(effects)
    )


def _effects(record: Record, old: Config, new: Config) -> Iterator[str]:
    was, tool, before = record.risk, record.question.tool, on_silence(record, old, History())
    record.tighten(new)
    risk, left, route = record.risk, old.route(was.route), new.route(record.risk.route)
    if risk.route != was.route:
        yield f"move from the route {was.route} to {risk.route}"
    if route.channel != left.channel:
        yield f"be posted in {route.channel} from now on"
    if set(route.reviewers) != set(left.reviewers):
        yield f"be decided by {', '.join(route.reviewers)}"
    if vars(route.digest.schedule) != vars(left.digest.schedule):
        yield "get other digest times"
    if risk.irreversible != was.irreversible:
        yield "count as irreversible"
    elif risk.must_escalate != was.must_escalate:
        yield "become must-escalate"
    if risk.approvals != was.approvals:
        yield f"need {risk.approvals} approvals"
    if not route.can_gather(risk.approvals):
        yield "need more approvals than there are reviewers"
    if risk.objection and risk.objection.is_denial:
        yield "be denied by a rule, so that nobody can approve them"
    if tool and beyond_limits(new, tool, record.params) and not beyond_limits(old, tool, record.params):
        yield "exceed a tool's limits, and need an edit to be approved"
    if (outcome := on_silence(record, new, History()).outcome) != before.outcome:
        yield f"end as {outcome} on silence"


def _spelled_out(config: Config) -> dict[str, Any]:
    rules = [each.model_dump(mode="json", exclude_defaults=True) for each in config.rules]
    return config.model_dump(mode="json") | {"rules": rules}


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, each in value.items():
            yield from _leaves(each, f"{path}.{name}" if path else name)
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        for index, each in enumerate(value):
            yield from _leaves(each, f"{path}[{index}]")
    elif value not in (None, []):
        yield path, value


def _brief(value: Any) -> str:
    return "not set" if value is None else one_line(json.dumps(value, ensure_ascii=False), 200)
