"""What is left of a packet once its text is removed: all that figures, replay and repeats depend on."""

import json
from dataclasses import replace
from typing import Any

from asklater.domain.record import Record
from asklater.domain.rules import action_key, params_fingerprint, question_key

GONE = "[pruned]"
_KEPT_FIELDS = {
    *("id", "task_id", "run_id", "raised_by", "category", "sprint", "pipeline", "plan_version"),
    *("reversible", "timeout", "timeout_starts", "default_action", "safe_option_key", "urgent"),
}
_KEPT_DETAILS = ("reason_class", "edits", "edited_by", "standing_answer")


def without_text(record: Record) -> Record:
    # Queries know a pruned packet by this first key.
    call = action_key(record.packet, None if record.approved else record.params)
    details: dict[str, Any] = {"pruned": record.content_key, "action_key": call}
    details |= {name: record.detail(name) for name in _KEPT_DETAILS if record.detail(name) is not None}
    if record.detail("params") is not None:
        details["params"] = _stand_in(record.params)
    return replace(
        record,
        body=json.dumps(_skeleton(record), separators=(",", ":")),
        details=details,
        question_key=question_key(record.packet),
        effect=record.effect and record.effect | {"result": None, "reason": None},
    )


def _skeleton(record: Record) -> dict[str, Any]:
    packet = record.packet
    body = packet.model_dump(include=_KEPT_FIELDS, exclude_none=True) | {
        "question": GONE,
        "options": [{"key": each.key, "description": GONE, "consequence": GONE} for each in packet.options],
        "recommendation": {
            "option_key": record.recommended_key,
            "confidence": record.confidence,
            "reason": GONE,
        },
        "already_tried": [],
        "blast_radius": GONE,
    }
    if packet.urgent:
        body["urgent_reason"] = GONE
    if action := packet.action:
        names = action.model_dump(include={"tool", "option_key", "idempotency_key"}, exclude_none=True)
        body["action"] = names | {"params": _stand_in(action.params)}
    return body


def _stand_in(params: dict[str, Any]) -> dict[str, Any]:
    """It still tells one call from another. An empty object could pass for a call with no filter."""
    return {"pruned": params_fingerprint(params)}
