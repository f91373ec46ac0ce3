"""Packets for tests."""

from typing import Any

PAYMENT = {"to": "acct-9", "amount": 42}


def packet(id: str = "p-1", **changes: Any) -> dict[str, Any]:
    """A valid, reversible packet that proceeds with option a if nobody answers."""
    return {
        "id": id,
        "task_id": "T-1",
        "raised_by": "coder",
        "question": "Should the export read from the replica or the primary?",
        "context": "The nightly export holds a connection for twenty minutes.",
        "options": [
            {"key": "a", "description": "Use the replica", "consequence": "Rows may be a minute old"},
            {"key": "b", "description": "Stay on the primary", "consequence": "Checkout stays slow at night"},
        ],
        "recommendation": {"option_key": "a", "confidence": "high", "reason": "Nobody needs the last minute"},
        "safe_option_key": "b",
        "already_tried": ["Measured the replica's lag for a week"],
        "blast_radius": "The nightly export only",
        "reversible": True,
        "timeout": "P2D",
        "default_action": "proceed_with_recommendation",
    } | changes


def payment(id: str = "p-1", **changes: Any) -> dict[str, Any]:
    action = {"tool": "pay", "params": PAYMENT, "option_key": "a"}
    return packet(id, **{"action": action, "reversible": False, "plan_version": 3} | changes)
