"""Pausing, going on again, and withdrawing an agent's packets."""

from dataclasses import replace

import sqlalchemy as sa

from asklater.domain.answers import Person
from asklater.domain.config import DEFAULT_ROUTE, Config
from asklater.domain.decision import Decision
from asklater.domain.errors import SetupError
from asklater.domain.masking import hidden
from asklater.domain.pauses import LONGEST_GLOB, LONGEST_REASON, MOST_PAUSES, Pause, Target, pause_on, to_lift
from asklater.domain.posts import Kind
from asklater.domain.reasons import Reason
from asklater.domain.record import Record
from asklater.domain.status import Outcome, Source
from asklater.service.effects import ledgers
from asklater.service.review import homes
from asklater.service.review.resolution import resolve
from asklater.service.reviewers import scope_of
from asklater.service.transaction import Context, Transaction
from asklater.storage import lost_answers, messages, pauses, records
from asklater.storage.tables import packets

_WITHDRAWN = Decision(Outcome.WITHDRAWN, Source.AGENT, Reason.WITHDRAWN_BY_OPERATOR)
_BATCH, _RECENT = 500, 10_000


def pause(context: Context, target: Target, reason: str, by: str) -> None:
    """Put a pause into force. A SetupError quotes nothing that was typed."""
    if not 0 < len(reason := reason.strip()) <= LONGEST_REASON:
        raise SetupError(f"Give a reason of 1 to {LONGEST_REASON} characters. Nothing was paused.")
    if not all(0 < len(glob) <= LONGEST_GLOB for glob in (target.agent, target.tool) if glob is not None):
        raise SetupError(f"A name or glob has 1 to {LONGEST_GLOB} characters. Nothing was paused.")
    reason = hidden(reason)
    with context.transaction() as tx:
        others = [each for each in tx.pauses if (each.target, each.by) != (target, by)]
        # There is always room to stop everything.
        if len(others) >= MOST_PAUSES and (target.agent or target.tool):
            raise SetupError(f"{MOST_PAUSES} pauses are in force. Lift some, or pause everything.")
        tx.log("paused", by, detail=vars(target) | {"reason": reason})
        _put_in_force(tx, [*others, Pause(target, reason, by, tx.now)])


def is_known(context: Context, target: Target) -> bool:
    """Whether a target's names fit any recent packet, as they won't after a typo."""
    with context.database.read() as db:
        row = packets.c
        recent = sa.select(row.raised_by, row.key, row.tool).where(row.seq > records.last_seq(db) - _RECENT)
        return not (target.agent or target.tool) or any(
            target.names_agent(agent, key) and target.names_tool(tool)
            for agent, key, tool in db.execute(recent.distinct())
        )


def follow_routes(tx: Transaction, earlier: Config, config: Config) -> None:
    """Widen reviewers' pauses to follow routes that a new config renames, or whose packets it moves."""

    def followed(pause: Pause) -> Pause:
        if (routes := pause.target.routes) is None:
            return pause
        theirs = scope_of(tx.db, config, Person(pause.by)).routes
        has_lost_one = any(name in earlier.all_routes and name not in config.all_routes for name in routes)
        waiting = records.load(tx.db, packets.select().where(records.PENDING, packets.c.route.in_(routes)))
        moved_to = [each.risk_under(config).route for each in waiting if pause.target.covers(each, earlier)]
        # Unless they now review a route that takes its place, its packets may go anywhere.
        is_adrift = has_lost_one and set(theirs) <= set(routes)
        wider = None if is_adrift else tuple(dict.fromkeys([*routes, *theirs, *moved_to]))
        return replace(pause, target=replace(pause.target, routes=wider))

    _put_in_force(tx, list(map(followed, tx.pauses)))


def unpause(
    context: Context, named: Target, by: str, maker: str | None = None
) -> tuple[list[Pause], list[Pause], int]:
    """Lift pauses. Returns the lifted ones, the ones that stay, and how many branches were woken."""
    with context.transaction() as tx:
        if not (lifted := to_lift(tx.pauses, named, by, maker, tx.config.all_routes)):
            return [], tx.pauses, 0
        woken = _lift(tx, lifted, by)
        return lifted, tx.pauses, woken


def lift(context: Context, key: str, by: str, routes: tuple[str, ...]) -> bool:
    """Lift one pause for a reviewer of these routes, and say whether it is over, as it may be already."""
    with context.transaction() as tx:
        named = [each for each in tx.pauses if each.key == key]
        own = Target(routes=None if len(routes) == len(tx.config.all_routes) else routes)
        if lifted := [
            each
            for each in named
            if each.by == by or (routes and own.has_within(each.target, tx.config.all_routes))
        ]:
            _lift(tx, lifted, by)
        return lifted == named


def _lift(tx: Transaction, lifted: list[Pause], by: str) -> int:
    # A deadline that fell in the pause may not have been acted on yet.
    overdue = records.load(tx.db, packets.select().where(records.PENDING, packets.c.expires_at <= tx.now))
    lost_answers.add(tx.db, [each.id for each in overdue if pause_on(each, lifted, tx.config)], Reason.PAUSED)
    _put_in_force(tx, [each for each in tx.pauses if each not in lifted])
    for each in lifted:
        tx.log("unpaused", by, detail=dict(vars(each.target)))
        if each.by != by:
            _tell_its_maker(tx, each, by)
    return _wake(tx)


def _tell_its_maker(tx: Transaction, pause: Pause, by: str) -> None:
    """Tell a pause's maker that it was lifted: in the channel for the operator, who has no Slack id."""
    route = tx.config.route(DEFAULT_ROUTE)
    content = {"pause": str(pause.target), "reason": pause.reason, "maker": pause.by, "by": by}
    channel = pause.by if pause.is_by_a_member else route.channel
    messages.create(tx.db, Kind.UNPAUSED, route, tx.now, content=content, channel=channel)


def _put_in_force(tx: Transaction, in_force: list[Pause]) -> None:
    tx.pauses = in_force
    pauses.replace(tx.db, in_force)
    homes.redraw_deadlines(tx.db, tx.now)


def _wake(tx: Transaction) -> int:
    """Wake the branches that a pause turned away and no longer holds, and count them.

    Any other has its decision still, or has acted without `perform`.
    """
    owed = packets.c.unfinished.is_not(None) & (packets.c.effect_state == "approved")
    held = [each for each in records.load(tx.db, packets.select().where(owed)) if each.ledger.is_held_back]
    freed = [each for each in held if not pause_on(each, tx.pauses, tx.config)]
    for record in freed:
        record.effect = record.ledger
        record.effect.is_held_back = False
        ledgers.deliver_again(tx, record)
    return len(freed)


def withdraw_all(context: Context, agent: str) -> int:
    """Withdraw an agent's pending packets, in batches short enough for a running service, and count them."""
    target, withdrawn = Target(agent), 0
    with context.database.read() as db:
        own = sa.select(packets.c.seq, packets.c.raised_by, packets.c.key).where(
            records.PENDING, packets.c.about_seq.is_(None)
        )
        seqs = [seq for seq, *names in db.execute(own) if target.names_agent(*names)]
    for start in range(0, len(seqs), _BATCH):
        with context.transaction() as tx:
            withdrawn += _withdraw(tx, tx.load(*seqs[start : start + _BATCH]))
        context.database.let_others_write()
    return withdrawn


def _withdraw(tx: Transaction, batch: list[Record]) -> int:
    """Withdraw and count the pending packets, even overdue ones, since their default might go ahead."""
    pending = [each for each in batch if each.pending]
    tx.accounts.load(each.question.spenders for each in pending)
    for record in pending:
        resolve(tx, record, _WITHDRAWN)
    return len(pending)
