"""Who else is told when an urgent or must-escalate packet has waited too long. Each step happens once."""

from datetime import datetime

import sqlalchemy as sa

from asklater.domain.config import Config, Route
from asklater.domain.posts import Kind
from asklater.domain.record import Record
from asklater.domain.times import parse_duration
from asklater.service.context import Context
from asklater.service.notify import audience
from asklater.service.transaction import Transaction
from asklater.storage import audit, messages, outbox, records
from asklater.storage.tables import alerts, packets


def call_backups(context: Context) -> None:
    routes = [route for route in context.config.all_routes.values() if route.backup]
    with context.reading() as tx:
        if not any(any(_due(tx.db, route, tx.now)) for route in routes):
            return
    with context.transaction() as tx:
        for route in routes:
            _call(tx, route)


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


def _call(tx: Transaction, route: Route) -> None:
    to_tell, to_page = _due(tx.db, route, tx.now)
    for record in to_tell:
        record.review.backup_at = tx.now
        tx.save(record, "backup_told")
    if seqs := [record.seq for record in to_tell]:
        messages.create(tx.db, Kind.BACKUP, route, tx.now, seqs)
        audience.tell_directly(tx.db, Kind.BACKUP, route, seqs, tx.now)
    if to_page and route.backup and (pagerduty := route.backup.pagerduty):
        row = pagerduty.model_dump(include={"routing_key_env", "severity"}) | {"state": "new"}
        tx.db.execute(alerts.insert(), [row | {"packet_seq": record.seq} for record in to_page])
        outbox.add(tx.db, outbox.PAGERDUTY, [record.seq for record in to_page], tx.now)
        for record in to_page:
            tx.log("pagerduty_told", audit.SERVICE, record)


def routing_key_variables(config: Config) -> set[str]:
    backups = (route.backup for route in config.all_routes.values())
    return {backup.pagerduty.routing_key_env for backup in backups if backup and backup.pagerduty}
