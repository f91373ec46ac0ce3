"""What a guarded call says: to the reviewer in its packet, and to the model when it didn't run."""

from collections.abc import Mapping
from typing import Any

from asklater.client.errors import NotPerformed
from asklater.domain.answers import OPEN_ENDED_REASONS
from asklater.domain.effects import Effect, EffectState
from asklater.domain.packet import LONGEST_CONTEXT
from asklater.domain.status import Outcome, Source, Status
from asklater.domain.text import cut

RUN, SKIP = "run", "skip"

_PACKET_FIELDS = (
    "question",
    "context",
    "blast_radius",
    "already_tried",
    "reversible",
    "category",
    "timeout",
    "timeout_starts",
    "default_action",
    "urgent",
    "urgent_reason",
    "dependent_steps",
    "sprint",
    "evidence",
    "extendable",
)
FIELDS = (*_PACKET_FIELDS, "reason", "confidence", "if_run", "if_skipped")

_AUTOMATIC: dict[str | None, str] = {
    Source.TIMEOUT: "Nobody answered in time.",
    Source.OVER_BUDGET: "The task has used up its questions.",
    Source.AGENT: "The question was withdrawn.",
}


def packet(tool: str, doc: str, given: Mapping[str, Any], action: Mapping[str, Any]) -> dict[str, Any]:
    """The defaults quote no argument, since the service masks secrets only in `params`."""
    said: dict[str, Any] = {
        "question": f"Run {tool}?",
        "context": " ".join(doc.split("\n\n")[0].split()) or None,
        "blast_radius": f"The agent didn't say. Whatever {tool} does with these parameters takes effect.",
        "already_tried": [],
        "reversible": False,
        "timeout": "P3D",  # outlasts a weekend without digests
        "default_action": "take_safe_option",
        "reason": "The agent chose this call as its next step.",
        "confidence": "medium",
        "if_run": "It runs once, with the parameters shown.",
        "if_skipped": "Nothing runs, and the agent is told so.",
    } | {name: value for name, value in given.items() if value is not None}
    # These often quote an argument, whose length the author can't foresee.
    for name, limit in (("question", 280), ("context", LONGEST_CONTEXT)):
        if isinstance(text := said[name], str):
            said[name] = cut(text, limit)
    return {name: said[name] for name in _PACKET_FIELDS if name in said} | {
        "options": [
            {"key": RUN, "description": "Run it", "consequence": said["if_run"]},
            {"key": SKIP, "description": "Don't run it", "consequence": said["if_skipped"]},
        ],
        "recommendation": {"option_key": RUN, "confidence": said["confidence"], "reason": said["reason"]},
        "safe_option_key": SKIP,
        "action": {"tool": tool, "option_key": RUN, **action},
    }


def not_performed(tool: str, status: Status, effect: Effect) -> NotPerformed:
    why, advice = effect.reason or "", "Don't repeat the call or reach its effect another way."
    again = effect.state in (EffectState.STALE, EffectState.FAILED)
    if again:
        kind = "It failed" if effect.state == EffectState.FAILED else "Its approval no longer holds"
        why, advice = f"{kind}: {why}", "If it is still needed, call it again to ask for a new approval."
    elif status.errors:
        why = f"Its question was invalid: {'; '.join(map(str, status.errors))}."
        advice = "Correct that before you call it again."
    elif status.reviewer_question:
        why, again = "A reviewer rejected it for now, with a question (needs information).", True
        advice = "Find the answer, then call it again to ask again."
    elif status.outcome == Outcome.REJECTED:
        why = f"A reviewer rejected it ({(status.reason_class or 'other').replace('_', ' ')})."
        if again := status.reason_class in OPEN_ENDED_REASONS:
            advice = "Once that is dealt with, call it again to ask again."
        elif status.reason_class in ("wrong_target", "wrong_parameters"):
            advice = "Call it again only with corrected arguments."
    elif status.outcome == Outcome.WRITE_IN:
        why, advice = "A reviewer gave another answer.", "Follow the note instead."
    elif status.source == Source.HUMAN:
        why = "A reviewer chose not to run it."
    else:
        why = _AUTOMATIC.get(status.source, why)
        if status.outcome == Outcome.ABORT_BRANCH:
            advice = "Stop this branch of the work, and report that it is unfinished."
    note = f' The reviewer\'s note: "{status.note}"' if status.note else ""
    return NotPerformed(f"{tool} had no effect. {why}{note} {advice}", status, effect, again)
