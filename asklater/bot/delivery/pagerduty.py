"""PagerDuty's Events API v2. Its dedup key makes a repeat harmless, so a failed event is sent again."""

import json
import logging
import os
from datetime import timedelta
from http import HTTPStatus
from http.client import HTTPException
from typing import Any
from urllib.request import Request, urlopen

from asklater.domain.text import one_line
from asklater.domain.times import iso
from asklater.service.context import Context
from asklater.service.notify import backups
from asklater.service.notify.backups import Alert

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 10
# PagerDuty asks for a pause of some minutes after a 429.
_THROTTLED_MINUTES, _REFUSED_MINUTES = 2, 10


def send_alerts(context: Context, url: str) -> None:
    """Stops at the first failure. Otherwise a few calls that time out would keep it going for ever."""
    while alert := backups.claim_alert(context):
        request = Request(url, json.dumps(_event(alert)).encode(), {"Content-Type": "application/json"})
        try:
            with urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
                # A proxy's or a redirect's 200 pages nobody.
                if response.status != HTTPStatus.ACCEPTED:
                    raise HTTPException(f"HTTP {response.status} instead of 202")
        except (OSError, HTTPException) as error:
            then = _put_off(context, alert, error)
            log.warning("PagerDuty didn't take an event (%s). %s", error, then, exc_info=True)
            return
        backups.record_alert_sent(context, alert)


def _put_off(context: Context, alert: Alert, error: Exception) -> str:
    """Returns what happens next, for the log."""
    match getattr(error, "code", None):
        case HTTPStatus.TOO_MANY_REQUESTS:
            backups.hold_alerts(context, timedelta(minutes=_THROTTLED_MINUTES))
            return f"Retrying in {_THROTTLED_MINUTES} minutes."
        case HTTPStatus.BAD_REQUEST:
            backups.record_alert_refused(context, alert, timedelta(minutes=_REFUSED_MINUTES))
            then = (
                f"Retrying in {_REFUSED_MINUTES} minutes."
                if alert.record.pending
                else "If its alert is open, resolve it by hand."
            )
            return f"Check {alert.routing_key_env}. {then}"
    return "Retrying in 30 s."


def _event(alert: Alert) -> dict[str, Any]:
    record = alert.record
    event: dict[str, Any] = {
        "routing_key": os.environ.get(alert.routing_key_env, "").strip(),
        "dedup_key": f"asklater-{record.fingerprint}",
        "event_action": "trigger" if record.pending else "resolve",
    }
    if record.pending:
        # The question only: context and parameters stay with those who may review them.
        event["payload"] = {
            "summary": f"An agent waits for a decision: {one_line(record.packet.question, 400)}",
            "source": "asklater",
            "severity": alert.severity,
            "timestamp": iso(record.raised_at),
            "group": record.route,
            "custom_details": {
                "in Slack": f"/escalations show {record.id}",
                "task": record.task_id,
                "deadline": iso(record.expires_at),
            },
        }
    return event
