"""What resume workers report, and a second chance for a branch that didn't resume."""

from datetime import datetime

import sqlalchemy as sa

from asklater.domain.config import DEFAULT_ROUTE
from asklater.domain.effects import EffectStep, Resumed
from asklater.domain.posts import Topic
from asklater.domain.record import Record
from asklater.domain.text import one_line
from asklater.service.context import Context
from asklater.service.effects import ledgers
from asklater.storage import audit, records


def take_report(db: sa.Connection, step: EffectStep, record: Record | None, now: datetime) -> None:
    """`step.run` counts the handler's failures. There is no record for an invalid packet."""
    earlier = record.resumed if record else None
    if step.step == "gave_up":
        resumed = Resumed.DEAD_LETTER
        if earlier != Resumed.DEAD_LETTER:
            detail = {"id": step.id, "worker": step.holder, "reason": one_line(step.reason or "", 300)}
            event = audit.Event(now, "dead_letter", step.holder, detail=detail, route=DEFAULT_ROUTE)
            event.topic, event.follow_up = Topic.DEAD_LETTER.value, True
            if record:
                event.packet_seq, event.task_id, event.route = record.seq, record.task_id, record.route
            audit.append(db, [event])
    else:
        resumed = Resumed.AFTER_ERRORS if step.run or earlier not in (None, Resumed.OK) else Resumed.OK
    if record and resumed != earlier:
        record.resumed = resumed
        records.save(db, record, "resumed")


def redeliver(context: Context, packet_id: str) -> Record | None:
    """Hand a decision to the workers again. A pending or pruned packet is returned as it is."""
    with context.database.write() as db:
        record = records.by_id(db, [packet_id]).get(packet_id)
        if record and not (record.pending or record.pruned):
            if record.resumed == Resumed.DEAD_LETTER:
                # So that a further dead letter is reported too.
                record.resumed = Resumed.RETRYING
                records.save(db, record, "resumed")
            ledgers.deliver_again(db, record)
            audit.append(db, [audit.about(record, context.clock(), "redelivered", "operator")])
        return record
