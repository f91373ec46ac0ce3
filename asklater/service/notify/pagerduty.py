"""PagerDuty's Events API v2. Its dedup key makes a repeat harmless, so a failed event is sent again."""

import json
import logging
import os
from datetime import timedelta
from http import HTTPStatus
from http.client import HTTPException
from typing import Any, NamedTuple
from urllib.request import Request

import sqlalchemy as sa

from asklater.domain.config import Config
from asklater.domain.record import Record
from asklater.domain.text import one_line
from asklater.domain.times import iso
from asklater.domain.view import view_of
from asklater.service import outside
from asklater.service.notify.dispatcher import Claim, Retry, Sender, Sent
from asklater.service.transaction import Transaction
from asklater.storage import outbox
from asklater.storage.records import PENDING
from asklater.storage.tables import alerts, packets

log = logging.getLogger(__name__)

# Shorter than the lease, so that no other process resolves an alert that is being triggered.
_TIMEOUT_SECONDS = 10
# PagerDuty asks for a pause of some minutes after a 429.
_THROTTLED, _REFUSED, _FAILED = timedelta(minutes=2), timedelta(minutes=10), timedelta(seconds=30)


class Alert(NamedTuple):
    """An event that PagerDuty is owed: a trigger while any of an incident's packets waits, then a resolve."""

    opener: Record
    waiting: Record | None
    config: Config
    routing_key_env: str
    severity: str


class PagerDutySender(Sender[Alert]):
    destination, activity = outbox.PAGERDUTY, "PagerDuty"

    def __init__(self, url: str) -> None:
        self._url = url

    def prepare(self, tx: Transaction, owed: list[outbox.Owed]) -> Alert | None:
        first = owed[0].subject
        row = tx.db.execute(alerts.select().where(alerts.c.packet_seq == first)).first()
        members = sa.select(packets.c.seq).join(alerts, alerts.c.packet_seq == packets.c.seq)
        waiting = tx.db.scalar(members.where(_of_incident(first), PENDING).limit(1))
        if row is None or (row.state == "new" and not waiting):  # decided before anyone was paged
            tx.db.execute(alerts.delete().where(_of_incident(first)))
            return None
        if waiting and row.state == "triggered":
            return None
        tx.db.execute(alerts.update().where(alerts.c.packet_seq == first).values(state="attempted"))
        [opener] = tx.load(first)
        named = opener if opener.pending else tx.load(waiting)[0] if waiting else None
        return Alert(opener, named, tx.config, row.routing_key_env, row.severity)

    def send(self, payload: Alert, claim: Claim) -> Sent | Retry:
        first, is_trigger = payload.opener.seq, payload.waiting is not None
        triggered = alerts.update().where(alerts.c.packet_seq == first).values(state="triggered")
        # A packet that joins meanwhile loses its row too, and so opens the next incident.
        done = triggered if is_trigger else alerts.delete().where(_of_incident(first))
        sent = Sent(lambda tx: tx.db.execute(done))
        request = Request(
            self._url, json.dumps(_event(payload)).encode(), {"Content-Type": "application/json"}
        )
        try:
            with outside.opener().open(request, timeout=_TIMEOUT_SECONDS) as response:
                # A proxy's or a redirect's 200 pages nobody.
                if response.status != HTTPStatus.ACCEPTED:
                    raise HTTPException(f"HTTP {response.status} instead of 202")
        except (OSError, HTTPException) as error:
            result: Sent | Retry
            match getattr(error, "code", None):
                case HTTPStatus.TOO_MANY_REQUESTS:
                    result, advice = Retry(_THROTTLED, str(error), self._pause_all), "Retrying in 2 minutes."
                case HTTPStatus.BAD_REQUEST if is_trigger:  # someone may yet correct the key
                    result = Retry(_REFUSED, str(error))
                    advice = f"Check {payload.routing_key_env}. Retrying in 10 minutes."
                case HTTPStatus.BAD_REQUEST:
                    result = sent
                    advice = f"Check {payload.routing_key_env}. If its alert is open, resolve it by hand."
                case _:
                    result, advice = Retry(_FAILED, str(error)), "Retrying in 30 s."
            log.warning("PagerDuty didn't take an event (%s). %s", error, advice, exc_info=True)
            return result
        return sent

    def _pause_all(self, tx: Transaction) -> None:
        outbox.hold_until(tx.db, outbox.to(self.destination), tx.now + _THROTTLED)


def _of_incident(first: int) -> sa.ColumnElement[bool]:
    return (alerts.c.packet_seq == first) | (alerts.c.joins == first)


def _event(alert: Alert) -> dict[str, Any]:
    event: dict[str, Any] = {
        "routing_key": os.environ.get(alert.routing_key_env, "").strip(),
        "dedup_key": f"asklater-{alert.opener.question.fingerprint}",
        "event_action": "trigger" if alert.waiting else "resolve",
    }
    if alert.waiting:
        record = view_of(alert.waiting, alert.config)
        # The question only: context and parameters stay with those who may review them.
        event["payload"] = {
            "summary": f"An agent waits for a decision: {one_line(record.packet.question, 400)}",
            "source": "asklater",
            "severity": alert.severity,
            "timestamp": iso(record.question.raised_at),
            "group": record.risk.route,
            "custom_details": {
                "in Slack": f"/escalations show {record.id}",
                "task": record.question.task_id,
                "deadline": iso(record.review.expires_at),
            },
        }
    return event
