"""Outcomes in a reviewer's words."""

from collections import Counter
from collections.abc import Sequence
from os.path import commonprefix

from asklater.blocks.frame import Frame
from asklater.blocks.kit import local_time
from asklater.domain.answers import NEEDS_INFORMATION
from asklater.domain.decision import COMMAND_LINE
from asklater.domain.ledger import Unfinished
from asklater.domain.packet import Packet, option_number
from asklater.domain.phases import Phase
from asklater.domain.reasons import Reason
from asklater.domain.status import Outcome, Source
from asklater.domain.text import cut, one_line
from asklater.domain.view import View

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
    Outcome.UNASKED: "Not asked",
}
_WITHOUT_A_PERSON: dict[str | None, str] = {
    Source.TIMEOUT: "Timed out with no answer",
    Source.OVER_BUDGET: "Settled without asking, over budget",
    Source.NEVER_ESCALATE: "Settled without asking, by policy",
    Source.PRECEDENT: "Settled by an earlier rejection",
    Source.STANDING_ANSWER: "Settled by a standing answer",
    Source.RULE: "Allowed by a rule",
    Source.AGENT: "By the agent",
}
_BY_REASON = {
    Reason.WITHDRAWN_BY_OPERATOR: "By the operator",
    Reason.DENIED: "Denied by a rule",
    Reason.OVER_QUOTA: "Settled without asking, over quota",
    Reason.PAUSED: "Held back by a pause, with no answer",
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
    Phase.EXECUTING: "⏳ Running",
    Phase.COMMITTED: "✔️ Done",
    Phase.FAILED: "❌ Failed",
    Phase.STALE: "🕸️ Stale, so it didn't run",
    Phase.RECONCILING: "❓ Unresolved: the agent has yet to check whether it ran",
    Phase.ESCALATED: "❓ Unresolved: nobody can tell whether it ran",
}
_UNFINISHED: dict[str | None, str] = {
    Unfinished.UNRUN: "⏳ Not run yet",
    Unfinished.NO_WORKER: "📭 The agent hasn't picked this up yet",
    Unfinished.DEAD_LETTER: "📭 The agent couldn't resume after this",
}


def effect(record: View) -> str | None:
    """What became of the action. It can hold an agent's text, so it is never markup."""
    ledger = record.ledger
    reason = ledger.reason if ledger.state in (Phase.FAILED, Phase.STALE, Phase.COMMITTED) else None
    owed = "⏸️ Waits for the pause to end" if ledger.is_held_back else _UNFINISHED.get(record.unfinished)
    return ". ".join(filter(None, [_EFFECTS.get(ledger.state), one_line(reason or "", 120), owed])) or None


def remark(record: View) -> str:
    """A rejection's reason and note, or a written answer. A reviewer typed it, so it is never markup."""
    assert record.decision
    reason = None if _is_question(record) else REASONS.get(record.decision.reason_class or "")
    said = [reason, one_line(record.decision.note or "", 200)]
    return ": ".join(filter(None, said))


def icon(record: View) -> str:
    return "💬" if _is_question(record) else _ICONS.get(record.outcome, "•")


def _is_question(record: View) -> bool:
    return bool(
        record.decision and record.decision.reason_class == NEEDS_INFORMATION and record.decision.note
    )


def choice(record: View) -> str:
    """What was decided. It holds agents' text, so it is never markup."""
    if record.option_key is not None:
        return option_label(record.packet, record.option_key, 80)
    if _is_question(record):
        return "Asked the agent"
    return _WITHOUT_AN_OPTION.get(record.outcome, str(record.outcome))


def option_label(packet: Packet, key: str, limit: int) -> str:
    """Return an option's label. Where options begin alike, it is the part that differs."""
    number = option_number(packet, key) or 1
    texts = [one_line(option.description, 2000) for option in packet.options]
    text = texts.pop(number - 1)
    if text in texts or not text:
        return cut(f"Option {number}: {text}", limit).removesuffix(": ")
    twins = (other for other in texts if cut(other, limit) == cut(text, limit))
    shared = max((len(commonprefix([text, other])) for other in twins), default=0)  # noqa: RUF071
    # From the start of the word in which they part, or from just before that place.
    earliest = max(shared - limit // 3, 0)
    start = text.rfind(" ", earliest, min(shared, len(text) - 1)) + 1 or earliest
    return cut(("…" if start else "") + text[start:], limit)


def byline(record: View, frame: Frame) -> str:
    """Who decided and when, as markup. For a held choice, who chose and until when it can be undone."""
    if held := record.review.held:
        until = local_time(held.until, "{time_secs}")
        how = "Allowed, with its like," if held.decision.allows else "Chosen"
        return f"{how} by {frame.names(held.decision.by)} · the agent hears at {until}"
    decision, editor = record.decision, record.review.edit.by if record.changes and record.approved else None
    assert decision
    how = "Accepted in bulk" if decision.bulk else "Edited and approved" if editor else "Decided"
    if editor and decision.by != (editor,):
        how = f"Edited by {frame.names([editor])}, and approved"
    who = _WITHOUT_A_PERSON.get(decision.source) or f"{how} by {frame.names(decision.by)}"
    who += f" of {frame.names(decision.by)}" if decision.source == Source.RULE and decision.by else ""
    who += by_command(record, decision.by)
    return f"{_BY_REASON.get(decision.reason, who)} · {local_time(decision.at)}"


def still_needs(record: View) -> str:
    """Say how many more must agree with the option that has most votes."""
    most = max(Counter((record.review.votes or {}).values()).values(), default=0)
    more = max(record.risk.approvals - most, 1)
    return "needs another reviewer" if more == 1 else f"needs {more} more reviewers"


def by_command(record: View, people: Sequence[str]) -> str:
    """Return ", from the command line" or the like, if these people decided there.

    Slack has proved who clicked. At the command line, the name is only claimed.
    """
    theirs = [each for each in people if each in (record.review.by_command or ())]
    if not theirs:
        return ""
    return f", from {COMMAND_LINE}" if len(theirs) == len(people) else f", partly from {COMMAND_LINE}"


def on_silence(record: View, frame: Frame) -> str:
    """What happens if nobody answers, and when, as markup."""
    return f"⏳ If nobody answers by {local_time(record.deadline_if_shown(frame.now))}, {fate(record)}."


def fate(record: View) -> str:
    default = record.on_silence
    assert default
    number = option_number(record.packet, default.option_key)
    if default.outcome == Outcome.ABORT_BRANCH:
        return "the branch is aborted and nothing runs"
    if default.outcome == Outcome.SAFE_OPTION:
        return f"it takes the safe option, {number}" if number else "no action is taken"
    return f"it goes ahead with option {number}"
