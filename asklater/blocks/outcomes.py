"""Outcomes in a reviewer's words."""

from asklater.blocks.frame import Frame
from asklater.blocks.kit import local_time
from asklater.domain.effects import EffectState
from asklater.domain.packet import Packet, option_number
from asklater.domain.record import Record
from asklater.domain.rules import at_deadline
from asklater.domain.status import Outcome, Source
from asklater.domain.text import one_line

_ICONS: dict[str | None, str] = {
    Outcome.OPTION: "✅",
    Outcome.SAFE_OPTION: "🛡️",
    Outcome.ABORT_BRANCH: "🛑",
    Outcome.REJECTED: "🚫",
    Outcome.WRITE_IN: "✍️",
    Outcome.WITHDRAWN: "↩️",
}
_WITHOUT_AN_OPTION: dict[str | None, str] = {
    Outcome.SAFE_OPTION: "No action taken",
    Outcome.ABORT_BRANCH: "Branch aborted",
    Outcome.REJECTED: "Rejected",
    Outcome.WRITE_IN: "Answered in writing",
    Outcome.WITHDRAWN: "Withdrawn",
}
_WITHOUT_A_PERSON: dict[str | None, str] = {
    Source.TIMEOUT: "Timed out with no answer",
    Source.OVER_BUDGET: "Settled without asking, over budget",
    Source.NEVER_ESCALATE: "Settled without asking, by policy",
    Source.PRECEDENT: "Settled by an earlier rejection",
    Source.STANDING_ANSWER: "Settled by a standing answer",
    Source.AGENT: "Withdrawn by the agent",
}
REASONS = {
    "wrong_target": "Wrong target",
    "wrong_parameters": "Wrong parameters",
    "not_now": "Not now",
    "against_policy": "Against policy",
    "needs_information": "Needs information",
    "other": "Other",
}
_EFFECTS: dict[str | None, str] = {
    EffectState.EXECUTING: "⏳ Running",
    EffectState.COMMITTED: "✔️ Done",
    EffectState.FAILED: "❌ Failed",
    EffectState.STALE: "🕸️ Stale, so it didn't run",
    EffectState.RECONCILING: "❓ Unresolved: the agent has yet to check whether it ran",
    EffectState.ESCALATED: "❓ Unresolved: nobody can tell whether it ran",
}


def effect(record: Record) -> str | None:
    """What became of the action. It can hold an agent's text, so it is never markup."""
    ledger = record.ledger
    if (words := _EFFECTS.get(ledger.state)) is None:
        return None
    reason = ledger.reason if ledger.state in (EffectState.FAILED, EffectState.STALE) else None
    return f"{words}. {one_line(reason, 120)}" if reason else words


def remark(record: Record) -> str:
    """A rejection's reason and note, or a written answer. A reviewer typed it, so it is never markup."""
    assert record.decision
    said = [REASONS.get(record.decision.reason_class or ""), one_line(record.decision.note or "", 200)]
    return ": ".join(filter(None, said))


def icon(record: Record) -> str:
    return _ICONS.get(record.outcome, "•")


def choice(record: Record) -> str:
    """What was decided. It holds agents' text, so it is never markup."""
    if record.option_key is not None:
        return option_label(record.packet, record.option_key, 80)
    return _WITHOUT_AN_OPTION.get(record.outcome, str(record.outcome))


def option_label(packet: Packet, key: str, limit: int) -> str:
    number = option_number(packet, key) or 1
    return one_line(packet.options[number - 1].description, limit) or f"Option {number}"


def byline(record: Record, frame: Frame) -> str:
    """Who decided and when, as markup."""
    decision, edited = record.decision, record.changes and record.approved
    assert decision
    how = "Accepted in bulk" if decision.bulk else "Edited and approved" if edited else "Decided"
    who = _WITHOUT_A_PERSON.get(decision.source) or f"{how} by {frame.names(decision.by)}"
    return f"{who} · {local_time(decision.at)}"


def on_silence(record: Record, frame: Frame) -> str:
    """What happens if nobody answers, and when, as markup."""
    default = at_deadline(record.packet, record.risk)
    number = option_number(record.packet, default.option_key)
    if default.outcome == Outcome.ABORT_BRANCH:
        fate = "the branch is aborted and nothing runs"
    elif default.outcome == Outcome.SAFE_OPTION:
        fate = f"it takes the safe option, {number}" if number else "no action is taken"
    else:
        fate = f"it goes ahead with option {number}"
    return f"⏳ If nobody answers by {local_time(record.deadline_if_shown(frame.now))}, {fate}."
