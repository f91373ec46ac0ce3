"""PagerDuty's Events API v2. Its dedup key makes a repeat harmless, so any failure is simply tried again."""

import json
import logging
import os
from http.client import HTTPException
from typing import Any
from urllib.request import Request, urlopen

from asklater.domain.text import one_line
from asklater.domain.times import iso
from asklater.service import backup
from asklater.service.backup import Alert
from asklater.service.context import Context

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 10


def send_alerts(context: Context, url: str) -> None:
    while alert := backup.claim_alert(context):
        request = Request(url, json.dumps(_event(alert)).encode(), {"Content-Type": "application/json"})
        try:
            urlopen(request, timeout=_TIMEOUT_SECONDS).close()
        except (OSError, HTTPException) as error:
            advice = f" Check {alert.routing_key_env}." if getattr(error, "code", None) == 400 else ""
            log.warning("PagerDuty didn't take an event (%s).%s Retrying in 30 s.", error, advice)
        else:
            backup.record_alert_sent(context, alert)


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
