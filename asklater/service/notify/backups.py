"""Who else is told when an urgent or must-escalate packet has waited too long. Each step happens once."""

from datetime import datetime, timedelta

import sqlalchemy as sa

from asklater.domain.config import Config, PagerDuty, Route
from asklater.domain.record import Record
from asklater.domain.times import parse_duration
from asklater.service.context import Context
from asklater.service.notify import allowances, audience, unattended
from asklater.service.transaction import Transaction
from asklater.storage import audit, outbox, records
from asklater.storage.tables import alerts, packets

# While a route has this many incidents open, further packets are gathered for a while.
_PROMPT_INCIDENTS, _BETWEEN_PAGES = 3, timedelta(minutes=10)


def call_backups(context: Context) -> bool:
    """Says whether it told of any, since there may then be more."""
    routes = [route for route in context.config.all_routes.values() if route.backup]
    with context.reading() as tx:
        is_due = any(any(_due(tx.db, route, tx.now)) for route in routes)
        if not (is_due or unattended.needs_cover(tx)):
            return False
    context.database.give_way()
    with context.transaction() as tx:
        unattended.cover(tx)
        for route in routes:
            _call(tx, route)
    return is_due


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
    left = allowances.allowance(db, route.name, allowances.BACKUP, now)
    untold = packets.c.backup_at.is_(None) & packets.c.agent.not_in(left.without_mentions)
    return (
        waited(patience, untold) if backup.reviewers and left.has_mentions else [],
        waited(parse_duration(backup.pagerduty.after or backup.after), unpaged) if backup.pagerduty else [],
    )


def _call(tx: Transaction, route: Route) -> None:
    to_tell, to_page = _due(tx.db, route, tx.now)
    left = allowances.allowance(tx.db, route.name, allowances.BACKUP, tx.now)
    cards = {record.seq: record for record, _ in allowances.with_a_card(tx.db, left, to_tell)}
    for record in to_tell:
        record.review.backup_at = tx.now
        # A flood's other packets are in the backup's queue, without a card.
        tx.save(record, "backup_told" if record.seq in cards else "backup_may_decide")
    if cards:
        unattended.tell_backup(tx, route, list(cards.values()))
    if to_page and route.backup and route.backup.pagerduty:
        _page(tx, route.name, route.backup.pagerduty, to_page)


def _page(tx: Transaction, route: str, pagerduty: PagerDuty, due: list[Record]) -> None:
    """An incident that was acknowledged pages nobody again, so they join only one that is yet to be sent."""
    row = pagerduty.model_dump(include={"routing_key_env", "severity"}) | {"state": "new", "route": route}
    own = (
        alerts.c.joins.is_(None),
        alerts.c.route == route,
        alerts.c.routing_key_env == row["routing_key_env"],
    )
    incidents = tx.db.execute(sa.select(alerts.c.packet_seq, alerts.c.state).where(*own)).all()
    unsent = next((seq for seq, state in incidents if state != "triggered"), None)
    first = unsent or due[0].seq
    rows = [row | {"packet_seq": each.seq, "joins": None if each.seq == first else first} for each in due]
    tx.db.execute(alerts.insert(), rows)
    if not unsent:
        is_a_flood = len(incidents) >= _PROMPT_INCIDENTS
        outbox.add(tx.db, outbox.PAGERDUTY, [first], tx.now + _BETWEEN_PAGES if is_a_flood else tx.now)
    for record in due:
        tx.log("pagerduty_told", audit.SERVICE, record)


def routing_key_variables(config: Config) -> set[str]:
    backups = (route.backup for route in config.all_routes.values())
    return {backup.pagerduty.routing_key_env for backup in backups if backup and backup.pagerduty}
