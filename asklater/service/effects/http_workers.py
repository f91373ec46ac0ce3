"""Workers over HTTP: one turn at a time for each branch, as the scripts in Redis give the others."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import Field

from asklater.domain.ledger import LONGEST_LEASE, EffectStep
from asklater.domain.packet import Id, InboxMessage
from asklater.domain.status import State
from asklater.service.effects.steps import take_step
from asklater.service.effects.unrun import note_workers
from asklater.service.intake.receipts import statuses_of
from asklater.service.transaction import Context, Transaction
from asklater.storage import feed
from asklater.storage.tables import feed as entries

MOST_TURNS = 1000

Count = Annotated[int, Field(ge=0, le=1_000_000_000)]
Entry = Annotated[str, Field(pattern=r"^[0-9]{1,18}$")]


class Turn(InboxMessage):
    entry: Entry
    holder: Id


class TurnRequest(InboxMessage):
    """Renews the turns that a worker holds, and takes more."""

    holder: Id = Field(description="A new, random name for the turns that this request takes")
    pipeline: Id | None = Field(None, description="Whose decisions; without it, those with no pipeline")
    lease: Annotated[float, Field(gt=0, le=LONGEST_LEASE)] = Field(30, description="Seconds")
    count: Annotated[int, Field(ge=0, le=MOST_TURNS)] = Field(1, description="How many to take at most")
    held: list[Turn] = Field([], max_length=MOST_TURNS, description="The turns to renew")
    horizon: Annotated[int, Field(ge=0, le=10**14)] | None = Field(
        None, description="Take only what was due by this `now` of an earlier reply"
    )
    review: bool = Field(False, description="Also take those that wait for siblings")


class TurnEnd(Turn):
    """By default, the decision is acknowledged and that is all."""

    acknowledge: bool = Field(True, description="false sets it aside for a minute, to wait for siblings")
    retry_in: Annotated[float, Field(ge=0, le=LONGEST_LEASE)] | None = Field(None, description="Seconds")
    failures: Count = Field(0, description="With retry_in: how often it has failed by now")
    done: dict[Id, Count] = Field({}, description="By packet id, the revision that was handled")
    reports: list[EffectStep] = Field([], description="`resumed` or `gave_up`, for each of those")


_SET_ASIDE = timedelta(minutes=1)
_SUSPECT_AFTER = 2  # crashes
_ROW, _OTHER = entries.c, entries.alias("other").c
_UNHANDLED = _ROW.due_at.is_not(None)
# A held turn comes first, even a lapsed one, and then the oldest decision that doesn't wait for siblings.
_IS_BEHIND = _ROW.holder.is_(None) & sa.exists().where(
    _OTHER.branch == _ROW.branch,
    _OTHER.due_at.is_not(None),
    _OTHER.holder.is_not(None) | ((_OTHER.seq < _ROW.seq) & ~_OTHER.waits),
)


def take_turns(context: Context, key: str, request: TurnRequest) -> dict[str, Any]:
    note_workers(context, {(key, request.pipeline or ""): context.clock()})
    with context.reading() as tx:  # most requests find nothing to do, and needn't wait to write
        renewals = any(_is_running_out(tx, row, request) for row in _held(tx, key, request))
        if not (renewals or request.review or _due(tx, key, request)):
            return _reply(tx, [])
    with context.transaction() as tx:
        until, held = tx.now + timedelta(seconds=request.lease), _held(tx, key, request)
        feed.change(tx.db, _ROW.seq.in_([row.seq for row in held]), due_at=until)
        if request.review:
            feed.change(
                tx.db, *_of(key, request), _ROW.waits, _ROW.holder.is_(None), due_at=_horizon(tx, request)
            )
        has_suspect = any(row.crashes >= _SUSPECT_AFTER for row in held)
        turns, branches = [], set[str]()
        due = _due(tx, key, request)
        decisions = statuses_of(tx, key, [row.packet_id for row in due])
        for row in due:
            lapsed = row.holder is not None
            suspect = row.crashes + lapsed >= _SUSPECT_AFTER
            # Suspects run one at a time, so that one which kills its process takes no other to a dead letter.
            if row.branch in branches or (suspect and has_suspect):
                continue
            has_suspect, failures = has_suspect or suspect, row.failures + lapsed
            branches.add(row.branch)
            taken = {"holder": request.holder, "failures": failures, "crashes": row.crashes + lapsed}
            feed.change(tx.db, _ROW.seq == row.seq, due_at=until, **taken)
            decision = decisions.get(row.packet_id)
            if decision and decision["status"] == State.PENDING:  # it was invalid, and has been corrected
                decision = None
            turns.append({"entry": str(row.seq), "failures": failures, "decision": decision})
        return _reply(tx, turns)


def end_turn(context: Context, key: str, ending: TurnEnd) -> dict[str, Any]:
    with context.transaction() as tx:
        tx.sender, changes = key, dict[str, Any](due_at=None)
        if ending.retry_in is not None:
            changes = {"due_at": tx.now + timedelta(seconds=ending.retry_in), "failures": ending.failures}
        elif not ending.acknowledge:
            changes = {"due_at": tx.now + _SET_ASIDE, "waits": True}
        its_own = (_ROW.seq == int(ending.entry), _ROW.key == key, _ROW.holder == ending.holder)
        if not feed.change(tx.db, *its_own, holder=None, **changes):
            return {"ended": False}
        if ending.retry_in is None:
            for packet_id, revision in ending.done.items():
                covered = (_ROW.packet_id == packet_id, _ROW.key == key, _ROW.revision <= revision)
                feed.change(tx.db, *covered, _ROW.holder.is_(None), due_at=None)
            for report in ending.reports:
                take_step(tx, report)
        return {"ended": True}


def _of(key: str, request: TurnRequest) -> list[sa.ColumnElement[bool]]:
    return [_ROW.key == key, _ROW.pipeline == (request.pipeline or ""), _UNHANDLED]


def _held(tx: Transaction, key: str, request: TurnRequest) -> list[feed.Entry]:
    holders = {int(turn.entry): turn.holder for turn in request.held}
    rows = tx.db.execute(entries.select().where(_ROW.seq.in_(holders), _ROW.key == key)) if holders else ()
    return [row for row in rows if row.holder == holders[row.seq]]


def _is_running_out(tx: Transaction, row: feed.Entry, request: TurnRequest) -> bool:
    return bool(row.due_at - tx.now < timedelta(seconds=request.lease * 0.9))


def _horizon(tx: Transaction, request: TurnRequest) -> datetime:
    # Up to the end of that millisecond.
    return (
        tx.now
        if request.horizon is None
        else min(tx.now, datetime.fromtimestamp((request.horizon + 1) / 1000, UTC))
    )


def _due(tx: Transaction, key: str, request: TurnRequest) -> list[feed.Entry]:
    query = entries.select().where(*_of(key, request), _ROW.due_at <= _horizon(tx, request), ~_IS_BEHIND)
    return list(tx.db.execute(query.order_by(_ROW.due_at).limit(request.count))) if request.count else []


def _reply(tx: Transaction, turns: list[dict[str, Any]]) -> dict[str, Any]:
    return {"turns": turns, "now": int(tx.now.timestamp() * 1000)}
