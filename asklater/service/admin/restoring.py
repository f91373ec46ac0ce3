"""Making a backup's content safe to serve: it has forgotten what was answered, run and revoked since."""

from dataclasses import dataclass, field

import sqlalchemy as sa

from asklater.domain.judge import Refuse
from asklater.domain.phases import Phase
from asklater.domain.reasons import Reason
from asklater.domain.record import Record
from asklater.service.effects import ledgers
from asklater.service.review.histories import judge_decided
from asklater.service.transaction import Context, Transaction
from asklater.storage import audit, keys, lost_answers, records
from asklater.storage.database import rows_with
from asklater.storage.tables import packets

_BATCH, _NAMED = 200, 100
_OF_A_KEYS_LIFE = ("digest", "revoked_at", "previous_digest", "previous_until")


@dataclass
class Mended:
    """The names are public: `asklater restore --json` prints them."""

    pending: int = 0  # none of them goes ahead on silence
    stale: int = 0  # approvals whose action may have run since the backup
    ran_since: list[str] = field(default_factory=list)  # and are pending again, or unknown


def mend(context: Context, replaced: sa.Connection | None) -> Mended:
    """Mend a backup before it is served, with what the database that it replaces knows, if any."""
    mended, row = Mended(), packets.c
    with context.transaction() as tx:
        pending = tx.db.scalars(sa.select(row.id).where(records.PENDING)).all()
        lost_answers.add(tx.db, pending, Reason.RESTORED)
        mended.pending = len(pending)
        runnable = tx.db.scalars(
            sa.select(row.seq).where(row.phase == Phase.APPROVED, row.tool.is_not(None))
        ).all()
        if replaced is not None:
            _keep_keys_ended(tx, replaced)
            mended.ran_since = _run_but_forgotten(tx, replaced)
    for start in range(0, len(runnable), _BATCH):
        with context.transaction() as tx:
            mended.stale += _keep_from_running_again(tx, tx.load(*runnable[start : start + _BATCH]), replaced)
    with context.transaction() as tx:
        tx.log("restored", audit.OPERATOR, detail={"pending": mended.pending, "stale": mended.stale})
    return mended


def _keep_from_running_again(tx: Transaction, approved: list[Record], replaced: sa.Connection | None) -> int:
    """Leave an approval only where it is known to be unused, and count those that nobody can vouch for."""
    later = records.by_id(replaced, [each.id for each in approved]) if replaced is not None else {}
    stale = 0
    for record in approved:
        known = later.get(record.id)
        if known and known.question.fingerprint != record.question.fingerprint:
            known = None
        if known and known.phase is Phase.COMMITTED:
            ledgers.keep(tx, record, known.ledger, audit.OPERATOR)
        elif not (known and known.phase is Phase.APPROVED) and _could_run(tx, record):
            (ledger := record.ledger).go_stale(Refuse(Reason.MAY_HAVE_RUN))
            ledgers.keep(tx, record, ledger, audit.OPERATOR)
            stale += 1
    return stale


def _could_run(tx: Transaction, record: Record) -> bool:
    return not isinstance(judge_decided(tx, record), Refuse)


def _keep_keys_ended(tx: Transaction, replaced: sa.Connection) -> None:
    later = {key.name: key for key in keys.everyone(replaced)}
    for key in keys.everyone(tx.db):
        if known := later.get(key.name):
            keys.change(tx.db, key.seq, **{name: getattr(known, name) for name in _OF_A_KEYS_LIFE})


def _run_but_forgotten(tx: Transaction, replaced: sa.Connection) -> list[str]:
    """Return the ids of the latest actions that ran, and of whose approval the backup knows nothing."""
    ran = sa.select(packets.c.id).where(packets.c.phase == Phase.COMMITTED, packets.c.escalated)
    ids = replaced.scalars(ran.order_by(packets.c.decided_at.desc()).limit(_NAMED)).all()
    decided = {row.id for row in rows_with(tx.db, packets.c.id, ids) if row.outcome}
    return [each for each in ids if each not in decided]
