"""The packet that asks a person whether an action took place, when no program can tell."""

import uuid

from asklater.domain.packet import Packet
from asklater.domain.record import Record
from asklater.domain.text import cut, one_line

DONE, AGAIN, LEAVE = "it_ran", "run_again", "leave"


def inquiry_about(record: Record, reason: str | None) -> Packet:
    """It carries the same action, so it takes the same route and shows the same parameters."""
    original, tool = record.packet, one_line(record.question.tool or "", 100, exact=True)
    options = (
        (DONE, "It took place", "It is recorded as done, and the branch goes on"),
        (AGAIN, "It didn't: run it again", "If it did take place after all, it may happen twice"),
        (LEAVE, "Leave it unresolved", "Nothing more runs"),
    )
    context = (
        f"Approved in {one_line(record.id, 200)}: {one_line(original.question, 280)}\n"
        f"{cut(reason or '', 400)}\n"
        f"Look for the idempotency key `{one_line(record.idempotency_key, 200)}` in the other system."
    )
    return Packet.model_validate(
        {
            # Random, so that no agent's packet can already have it.
            "id": f"unclear-{uuid.uuid4().hex[:12]}",
            "task_id": record.question.task_id,
            "raised_by": record.question.raised_by,
            "category": original.category,
            "sprint": original.sprint,
            "pipeline": original.pipeline,
            "question": f"Did {tool} take place? It was started, and nobody can tell how it ended.",
            "context": context,
            "options": [
                {"key": key, "description": what, "consequence": then} for key, what, then in options
            ],
            "recommendation": {
                "option_key": LEAVE,
                "confidence": "low",
                "reason": "Until someone has checked",
            },
            "safe_option_key": LEAVE,
            "already_tried": ["Asking the agent to check"],
            "blast_radius": original.blast_radius,
            "reversible": False,
            "timeout": "P7D",
            "timeout_starts": "shown",
            "default_action": "abort_branch",
            "action": {"tool": record.question.tool, "params": record.params, "option_key": AGAIN},
        }
    )
