"""Who else is told when an urgent or must-escalate packet has waited too long. Each step happens once."""

from datetime import datetime, timedelta

import sqlalchemy as sa

from asklater.domain.config import Config, Route
from asklater.domain.record import Record
from asklater.domain.times import parse_duration
from asklater.service.context import Context
from asklater.service.notify import audience, unattended
from asklater.service.transaction import Transaction
from asklater.storage import audit, outbox, records
from asklater.storage.tables import alerts, packets


def call_backups(context: Context) -> None:
    routes = [route for route in context.config.all_routes.values() if route.backup]
    with context.reading() as tx:
        if not (unattended.needs_cover(tx) or any(any(_due(tx.db, route, tx.now)) for route in routes)):
            return
    with context.transaction() as tx:
        unattended.cover(tx)
        for route in routes:
            _call(tx, route)


def _due(db: sa.Connection, route: Route, now: datetime) -> tuple[list[Record], list[Record]]:
    """Those to tell the backup reviewers of, and those to tell PagerDuty of."""
    if (backup := route.backup) is None:
        return [], []

    def waited(span: timedelta, untold: sa.ColumnElement[bool]) -> list[Record]:
        return records.waited_since(db, route.name, now - span, untold, packets.c.expires_at > now)

    patience = (
        timedelta() if audience.all_away_until(db, route.reviewers, now) else parse_duration(backup.after)
    )
    unpaged = packets.c.seq.not_in(sa.select(alerts.c.packet_seq))
    return (
        waited(patience, packets.c.backup_at.is_(None)) if backup.reviewers else [],
        waited(parse_duration(backup.pagerduty.after or backup.after), unpaged) if backup.pagerduty else [],
    )


def _call(tx: Transaction, route: Route) -> None:
    to_tell, to_page = _due(tx.db, route, tx.now)
    for record in to_tell:
        record.review.backup_at = tx.now
        tx.save(record, "backup_told")
    if seqs := [record.seq for record in to_tell]:
        unattended.tell_backup(tx, route, seqs)
    if to_page and route.backup and (pagerduty := route.backup.pagerduty):
        row = pagerduty.model_dump(include={"routing_key_env", "severity"}) | {"state": "new"}
        tx.db.execute(alerts.insert(), [row | {"packet_seq": record.seq} for record in to_page])
        outbox.add(tx.db, outbox.PAGERDUTY, [record.seq for record in to_page], tx.now)
        for record in to_page:
            tx.log("pagerduty_told", audit.SERVICE, record)


def routing_key_variables(config: Config) -> set[str]:
    backups = (route.backup for route in config.all_routes.values())
    return {backup.pagerduty.routing_key_env for backup in backups if backup and backup.pagerduty}
