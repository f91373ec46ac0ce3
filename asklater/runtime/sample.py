"""A pending packet that is drawn and never stored."""

import json
from datetime import datetime

from asklater.domain.config import Config
from asklater.domain.packet import Packet
from asklater.domain.record import Record
from asklater.domain.risk import assess
from asklater.domain.ruling import History, on_silence
from asklater.domain.view import View, view_of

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


def sample_view(config: Config, now: datetime) -> View:
    packet = Packet.model_validate(_PACKET)
    record = Record.new(0, packet, json.dumps(_PACKET), "sample", assess(packet, config), now, config)
    record.review.escalated = True
    return view_of(record, config, on_silence(record, config, History()))
