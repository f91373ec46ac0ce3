"""A pending packet that is drawn and never stored."""

import json
from datetime import datetime, timedelta

from asklater.domain.config import DEFAULT_ROUTE
from asklater.domain.record import Record
from asklater.domain.text import fingerprint

_PACKET = {
    "id": "sample",
    "task_id": "SAMPLE-1",
    "raised_by": "doctor",
    "question": "Drop the unused table?",
    "context": "Nothing has read it for a year:\n```SELECT max(read_at) FROM old_orders```",
    "options": [
        {"key": "drop", "description": "Drop it", "consequence": "Its rows are gone"},
        {"key": "keep", "description": "Keep it", "consequence": "Backups stay large"},
    ],
    "recommendation": {"option_key": "drop", "confidence": "high", "reason": "It has no readers"},
    "safe_option_key": "keep",
    "already_tried": ["Searched the code for its name"],
    "blast_radius": "One table",
    "reversible": False,
    "timeout": "P1D",
    "default_action": "abort_branch",
    "action": {"tool": "drop_table", "params": {"name": "old_orders"}, "option_key": "drop"},
}


def sample_record(now: datetime) -> Record:
    body = json.dumps(_PACKET)
    return Record(
        seq=0,
        id="sample",
        fingerprint=fingerprint(body.encode()),
        body=body,
        task_id="SAMPLE-1",
        run_id=None,
        raised_by="doctor",
        category=None,
        tool="drop_table",
        sprint="sample",
        urgent=False,
        confidence="high",
        recommended_key="drop",
        route=DEFAULT_ROUTE,
        rank=1,
        irreversible=True,
        must_escalate=True,
        approvals=1,
        raised_at=now,
        expires_at=now + timedelta(days=1),
        starts_when_shown=False,
        revision=1,
    )
