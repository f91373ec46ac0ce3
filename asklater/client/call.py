"""A tool call: the packet that asks about it, and what its model is told of the result."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from asklater.client.errors import NotPerformed, Parked
from asklater.domain.answers import OPEN_ENDED_REASONS
from asklater.domain.ledger import NOT_APPROVED, Effect
from asklater.domain.packet import LONGEST_CONTEXT
from asklater.domain.phases import Phase
from asklater.domain.reasons import Reason
from asklater.domain.status import Outcome, Pieces, Source, State, Status, answered
from asklater.domain.text import cut
from asklater.domain.times import iso
from asklater.domain.titles import usual_question

RUN, SKIP = "run", "skip"
# Not a packet's own fields: they fill its two options and its recommendation.
WORDING = ("reason", "confidence", "if_run", "if_skipped")


@dataclass(frozen=True)
class Call:
    """A tool call. `fields` go into its packet. `answer` replies to a reviewer's question on `follows`."""

    tool: str
    params: Mapping[str, Any]
    fields: Mapping[str, Any]
    schema: Mapping[str, Any] | None = None
    description: str = ""
    answer: str | None = None
    follows: str | None = None
    evidence_for_answer: Pieces = ()
    needs_review: bool = True
    place: Mapping[str, Any] = field(default_factory=dict)  # the action's folder, project and links
    identity: str | None = None

    def packet(self, packet_id: str) -> dict[str, Any]:
        said: dict[str, Any] = {
            "raised_by": "agent",
            "already_tried": [],
            "reversible": False,
            "timeout": "P3D",  # outlasts a weekend without digests
            "default_action": "take_safe_option",
            "reason": "",
            "confidence": None,
            "if_run": "",
            "if_skipped": "",
            "question": self.question,
            "context": self.summary or None,
        } | {name: value for name, value in self.fields.items() if value is not None}
        reason, confidence, if_run, if_skipped = map(said.pop, WORDING)
        usual = [
            {"key": RUN, "description": "Run it", "consequence": if_run},
            {"key": SKIP, "description": "Don't run it", "consequence": if_skipped},
        ]
        keys = _keys_of(said.setdefault("options", usual))
        runs = "yes" if "yes" in keys and RUN not in keys else RUN
        # Without a reason or a confidence, this only says which option runs the call.
        said.setdefault("recommendation", {"option_key": runs, "confidence": confidence, "reason": reason})
        said.setdefault("safe_option_key", SKIP if SKIP in keys else None)
        # These often quote an argument, whose length the author can't foresee.
        for name, limit in (("question", 280), ("context", LONGEST_CONTEXT)):
            if isinstance(text := said[name], str):
                said[name] = cut(text.encode(errors="replace").decode(), limit)
        action = {
            "tool": self.tool,
            "option_key": runs,
            "params": self.params,
            "identity": self.identity,
            **self.place,
            "params_schema": self.schema or None,
            "ledger_only": None if self.needs_review else True,
        }
        packet = (
            {"blast_radius": None}
            | _without_nulls(said)
            | {"id": packet_id, "action": _without_nulls(action)}
        )
        if self.follows and self.answer is not None:
            return answered(packet, self.follows, self.answer, self.evidence_for_answer)
        return packet

    @property
    def question(self) -> str:
        return str(self.fields.get("question") or usual_question(self.tool))

    @property
    def summary(self) -> str:
        """The first paragraph of the tool's description."""
        return " ".join(self.description.strip().split("\n\n")[0].split())


def _keys_of(options: Any) -> list[Any]:
    given = options if isinstance(options, list | tuple) else ()
    return [each.get("key") if isinstance(each, Mapping) else getattr(each, "key", None) for each in given]


def _without_nulls(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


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
    """`Parked`, worded for a model whose only way on is to make the call again."""

    def __str__(self) -> str:
        return (
            f"Nothing has run: this call is parked as {self.id}, and {self.why}. "
            "Don't work around it. Go on with other work, or stop. Later, make the very same call again: "
            "it runs then if it was approved."
        )


def why_undecided(status: Status) -> str:
    if status.status == State.QUEUED:
        return "is queued, since asklater's service isn't answering. No reviewer sees it until that is back"
    when = f", who next looks at {iso(status.next_digest_at)}" if status.next_digest_at else ""
    return f"waits for a reviewer{when}"


def why_paused(effect: Effect) -> str:
    return f"is approved, but held until a pause is lifted ({(effect.reason or '').rstrip('.')})"


def as_a_repeat(call: Call) -> Call:
    """Tell the reviewer that the call ran before: in the question, since a card leaves out the context."""
    return replace(call, fields={**call.fields, "question": f"This same call ran before. {call.question}"})


def notice_for(call: Call, effect: Effect, is_replay: bool) -> str:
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
    if effect.state in (Phase.STALE, Phase.FAILED):
        return NotPerformed(no_effect(tool, effect), status, effect, can_ask_again=True)
    text, again = why_refused(status)
    return NotPerformed(f"{tool} had no effect. {text}", status, effect, again)


def is_stale_for(effect: Effect, reason: Reason) -> bool:
    return effect.state == Phase.STALE and effect.cause == reason


def no_effect(tool: str, effect: Effect) -> str:
    """Return the model's message for a call that the ledger turned away, or that failed."""
    if effect.state == NOT_APPROVED:
        return f"{tool} had no effect. It isn't approved. {effect.reason or ''} {_GIVE_UP}"
    kind = "It failed" if effect.state == Phase.FAILED else "Its approval no longer holds"
    advice = "If it is still needed, call it again to ask for a new approval."
    if is_stale_for(effect, Reason.NEEDS_OTHER_REVIEWERS):
        advice = f"To ask for those, call it again with {json.dumps(effect.params, ensure_ascii=False)}."
    return f"{tool} had no effect. {kind}: {effect.reason or ''} {advice}"


def why_refused(status: Status) -> tuple[str, bool]:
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
        why = (
            "A rule denies it."
            if status.source == Source.RULE
            else f"A reviewer rejected it ({(status.reason_class or 'other').replace('_', ' ')})."
        )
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
    note = f" {status.note}" if status.source == Source.RULE else note
    return f"{why}{note} {advice}", again
