"""What a model is told about its call."""

import json
from dataclasses import replace

from asklater.client.errors import NotPerformed, Parked
from asklater.client.gate.call import Call
from asklater.domain.answers import OPEN_ENDED_REASONS
from asklater.domain.effects import NEEDS_OTHERS, Effect, EffectState
from asklater.domain.status import Outcome, Source, State, Status
from asklater.domain.times import iso

EDITED = "A reviewer changed the arguments."
ALREADY_RAN = "This call has already run, so it wasn't run again."

_GIVE_UP = "Don't repeat the call or reach its effect another way."
_AUTOMATIC: dict[str | None, str] = {
    Source.TIMEOUT: "Nobody answered in time.",
    Source.OVER_BUDGET: "The task has used up its questions.",
    Source.AGENT: "The question was withdrawn.",
}


_HELD_BACK: dict[str | None, str] = {
    "quota": "Nobody was asked, since this agent has too many questions waiting.",
    "pause": "Nobody answered, and a pause kept it from going ahead.",
}


class CallAgainLater(Parked):
    """For a model whose only way on is to make the call again."""

    def __str__(self) -> str:
        return (
            f"Nothing has run: this call is parked as {self.id}, and {self.why}. "
            "Don't work around it. Go on with other work, or stop. Later, make the very same call again: "
            "it runs then if it was approved."
        )


def undecided(status: Status) -> str:
    if status.status == State.QUEUED:
        return "is queued, since asklater's service isn't answering. No reviewer sees it until that is back"
    when = f", who next looks at {iso(status.next_digest_at)}" if status.next_digest_at else ""
    return f"waits for a reviewer{when}"


def paused(effect: Effect) -> str:
    return f"is approved, but held until a pause is lifted ({(effect.reason or '').rstrip('.')})"


def as_a_repeat(call: Call) -> Call:
    """The one line here that is for the reviewer. In the question, since a card leaves out the context."""
    return replace(call, fields={**call.fields, "question": f"This same call ran before. {call.question}"})


def notice(call: Call, effect: Effect, is_replay: bool) -> str:
    said = []
    if effect.edited and effect.params is not None:
        changed = {name: new for name, new in effect.params.items() if (name, new) not in call.params.items()}
        removed = dict.fromkeys(call.params.keys() - effect.params.keys())
        # A replay may already mean the edited ones.
        edits = json.dumps((changed | removed) or effect.params, ensure_ascii=False)
        said.append(f"{EDITED} It ran with {edits}.")
    if is_replay and effect.result is None:
        said.append("The call took place, but its result wasn't kept. Don't repeat it.")
    return " ".join(said)


def not_performed(tool: str, status: Status, effect: Effect) -> NotPerformed:
    if effect.state in (EffectState.STALE, EffectState.FAILED):
        return NotPerformed(no_effect(tool, effect), status, effect, can_ask_again=True)
    text, again = refusal(status)
    return NotPerformed(f"{tool} had no effect. {text}", status, effect, again)


def is_stale_for(effect: Effect, reason: str) -> bool:
    return effect.state == EffectState.STALE and (effect.reason or "").startswith(reason)


def no_effect(tool: str, effect: Effect) -> str:
    """For a call that the ledger turned away, or that failed."""
    if effect.state == EffectState.NOT_APPROVED:
        return f"{tool} had no effect. It isn't approved. {effect.reason or ''} {_GIVE_UP}"
    kind = "It failed" if effect.state == EffectState.FAILED else "Its approval no longer holds"
    advice = "If it is still needed, call it again to ask for a new approval."
    if is_stale_for(effect, NEEDS_OTHERS):
        advice = f"To ask for those, call it again with {json.dumps(effect.params, ensure_ascii=False)}."
    return f"{tool} had no effect. {kind}: {effect.reason or ''} {advice}"


def refusal(status: Status) -> tuple[str, bool]:
    """Why a decision lets nothing run and what to do next, and whether to ask again."""
    advice, again = _GIVE_UP, False
    if status.errors:
        why = f"Its question was invalid: {'; '.join(map(str, status.errors))}."
        advice = "Correct that before you call it again."
    elif status.held_back in _HELD_BACK:
        why, again = _HELD_BACK[status.held_back], True
        advice = "Don't work around it. Later, call it again to ask again."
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
        why = _AUTOMATIC.get(status.source, "It isn't approved.")
        if status.outcome == Outcome.ABORT_BRANCH:
            advice = "Stop this branch of the work, and report that it is unfinished."
    note = f' The reviewer\'s note: "{status.note}"' if status.note else ""
    return f"{why}{note} {advice}", again
