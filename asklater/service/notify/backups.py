"""Who else is told when an urgent or must-escalate packet has waited too long. Each step happens once."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa

from asklater.domain.config import Config, Route
from asklater.domain.posts import Kind
from asklater.domain.record import Record
from asklater.domain.times import parse_duration
from asklater.service.context import Context
from asklater.service.notify import audience
from asklater.storage import audit, messages, records
from asklater.storage.tables import alerts, packets

# Longer than a call may take, so that no other process resolves an alert that is being triggered.
_LEASE = timedelta(seconds=30)

_IS_RESOLVED = sa.exists().where(packets.c.seq == alerts.c.packet_seq, ~records.PENDING)
_NEXT_ALERT = (
    alerts.select()
    .where(alerts.c.held_until <= sa.bindparam("now"), (alerts.c.state != "triggered") | _IS_RESOLVED)
    .order_by(alerts.c.held_until)
    .limit(1)
)


@dataclass(frozen=True)
class Alert:
    """An event that PagerDuty is owed: a trigger while the packet is pending, and then a resolve."""

    record: Record
    routing_key_env: str
    severity: str


def call_backups(context: Context) -> None:
    config = context.config
    with context.database.read() as db:
        if not any(any(_due(db, route, context.clock())) for route in config.all_routes.values()):
            return
    with context.database.write() as db:
        for route in config.all_routes.values():
            _call(db, route, context.clock())


def _due(db: sa.Connection, route: Route, now: datetime) -> tuple[list[Record], list[Record]]:
    """Those to tell the backup reviewers of, and those to tell PagerDuty of."""
    if (backup := route.backup) is None:
        return [], []

    def waited(span: str, untold: sa.ColumnElement[bool]) -> list[Record]:
        return records.waited_since(
            db, route.name, now - parse_duration(span), untold, packets.c.expires_at > now
        )

    unpaged = packets.c.seq.not_in(sa.select(alerts.c.packet_seq))
    return (
        waited(backup.after, packets.c.backup_at.is_(None)) if backup.reviewers else [],
        waited(backup.pagerduty.after or backup.after, unpaged) if backup.pagerduty else [],
    )


def _call(db: sa.Connection, route: Route, now: datetime) -> None:
    to_tell, to_page = _due(db, route, now)
    if to_tell:
        for record in to_tell:
            record.backup_at = now
        records.save_pending(db, to_tell, "backup_at")
        seqs = [record.seq for record in to_tell]
        messages.create(db, Kind.BACKUP, route, now, seqs)
        audience.tell_directly(db, Kind.BACKUP, route, seqs, now)
    if to_page and route.backup and (pagerduty := route.backup.pagerduty):
        row = pagerduty.model_dump(include={"routing_key_env", "severity"}) | {
            "state": "new",
            "held_until": now,
        }
        db.execute(alerts.insert(), [row | {"packet_seq": record.seq} for record in to_page])
    for event, told in (("backup_told", to_tell), ("pagerduty_told", to_page)):
        audit.append(db, [audit.about(record, now, event, audit.SERVICE) for record in told])


def claim_alert(context: Context) -> Alert | None:
    now = context.clock()
    with context.database.read() as db:
        if db.execute(_NEXT_ALERT, {"now": now}).first() is None:
            return None
    with context.database.write() as db:
        while row := db.execute(_NEXT_ALERT, {"now": now}).first():
            record, this = records.by_seq(db, [row.packet_seq])[row.packet_seq], _row_of(row.packet_seq)
            if record.pending or row.state != "new":
                db.execute(alerts.update().where(this).values(state="attempted", held_until=now + _LEASE))
                return Alert(record, row.routing_key_env, row.severity)
            # Decided before anyone was paged.
            db.execute(alerts.delete().where(this))
    return None


def record_alert_sent(context: Context, alert: Alert) -> None:
    this = _row_of(alert.record.seq)
    with context.database.write() as db:
        if alert.record.pending:
            db.execute(alerts.update().where(this).values(state="triggered", held_until=context.clock()))
        else:
            db.execute(alerts.delete().where(this))


def record_alert_refused(context: Context, alert: Alert, retry_in: timedelta) -> None:
    """A trigger is kept, since someone may correct the key while the packet still waits."""
    this = _row_of(alert.record.seq)
    with context.database.write() as db:
        if alert.record.pending:
            db.execute(alerts.update().where(this).values(held_until=context.clock() + retry_in))
        else:
            db.execute(alerts.delete().where(this))


def hold_alerts(context: Context, span: timedelta) -> None:
    until = context.clock() + span
    with context.database.write() as db:
        db.execute(alerts.update().where(alerts.c.held_until < until).values(held_until=until))


def routing_key_variables(config: Config) -> set[str]:
    backups = (route.backup for route in config.all_routes.values())
    return {backup.pagerduty.routing_key_env for backup in backups if backup and backup.pagerduty}


def _row_of(packet_seq: int) -> sa.ColumnElement[bool]:
    return alerts.c.packet_seq == packet_seq
