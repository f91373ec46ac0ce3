"""What a packet says, as rich text, with each field whole or cut to a cap."""

import json
import re
from functools import lru_cache
from typing import Any

from asklater.blocks import evidence
from asklater.blocks.code import is_code, language_of, with_fences
from asklater.blocks.kit import Json, code_box, paragraph, span
from asklater.domain.packet import Packet, option_number
from asklater.domain.sequence import step_in
from asklater.domain.text import cut, legible, one_line, prose, visible
from asklater.domain.view import View

_OWN_BLOCKS_FOR_TEXTS = 6
_LONGEST_QUESTION = 300
_SHORT_VALUE, _GLIMPSE = 60, 120
# A long card is drawn at one cap after another, from the same texts.
_visible, _prose = lru_cache(maxsize=32)(visible), lru_cache(maxsize=32)(prose)


class Body:
    """After drawing, `was_cut` and `hides_params` say what the cap took from the card itself."""

    def __init__(self, record: View, cap: int | None = None) -> None:
        self._record, self._packet, self._cap = record, record.packet, cap
        self.was_cut = False
        # A follow-up's context is the agent's answer, so its card shows that.
        self._is_answer = record.review.referral is not None and record.review.referral.by is None
        self.action = self._action()
        self.hides_params = self.was_cut
        if cap and self.hides_params:
            # They must be opened before an approval anyway, so a glimpse is enough.
            self._cap = min(cap, _GLIMPSE)
            self.action, self._cap = self._action(), cap
        self.change = evidence.change(record, cap)
        self.question = paragraph(span(self._line(self._packet.question, _LONGEST_QUESTION), "bold"))
        self.lead, self.options = self._lead(), self._options()
        self.reason = self._labelled(reason_label(self._packet), self._packet.recommendation.reason)
        # On a card, this would hide among the rest if every card had it.
        self.stakes = self._stakes() if record.risk.irreversible else []

    def background(self) -> list[Json]:
        """What a card leaves for `Read all`."""
        packet = self._packet
        tried = self._labelled("Tried:", " • ".join(packet.already_tried) or "nothing")
        context = [] if self._is_answer else with_fences([], self._fit(packet.context or ""), quoted=True)
        return [*context, *tried, *([] if self.stakes else self._stakes())]

    def _fit(self, text: str, at_least: int = 0, *, exact: bool = False) -> str:
        return self._cut(_visible(text) if exact else _prose(text), at_least)

    def _cut(self, whole: str, at_least: int = 0) -> str:
        shown = whole if self._cap is None else cut(whole, max(self._cap, at_least))
        self.was_cut |= shown != whole
        return shown

    def _line(self, text: str, at_least: int = 0, *, exact: bool = False) -> str:
        """On one line, so that no field can pose as the next."""
        return " ".join(self._fit(text, at_least, exact=exact).split())

    def _labelled(self, label: str, text: str) -> list[Json]:
        return with_fences([span(f"{label} ", "italic")], self._fit(text).strip() or "(not given)")

    def _stakes(self) -> list[Json]:
        return self._labelled("If it's wrong:", self._packet.blast_radius)

    def _lead(self) -> list[Json]:
        """Why this is in front of the reader now."""
        packet, referral = self._packet, self._record.review.referral
        lead = self._labelled("Why now:", packet.urgent_reason or "") if packet.urgent else []
        if step := step_in(packet.sequence):
            order = " → ".join(one_line(tool, 40, exact=True) for tool in step.tools)
            then = ". Runs only if the steps before it did." * (step.number > 1)
            lead += self._labelled(f"Step {step.number} of {len(step.tools)}:", order + then)
        if referral and referral.words:
            lead += self._labelled("Note:" if referral.by else "Asked:", referral.words)
        if self._is_answer:
            lead += with_fences(
                [span("Answer: ", "italic")], self._fit(packet.context or "(not given)"), quoted=True
            )
        return lead

    def _options(self) -> list[Json]:
        packet, advice = self._packet, self._packet.recommendation
        marks = ((advice.option_key, "recommended"), (packet.safe_option_key, "safe"))
        drawn = []
        for number, option in enumerate(packet.options, 1):
            tags = ", ".join(tag for key, tag in marks if key == option.key)
            consequence = self._fit(option.consequence).strip()
            name = span(f"{number} · {self._line(option.description)}", "bold")
            drawn += with_fences(
                [name, span(tags and f" ({tags})", "italic"), span(consequence and " — ")], consequence
            )
        return drawn

    def _action(self) -> list[Json]:
        action = self._packet.action
        if action is None:
            return []
        params = self._record.params
        # In a box of its own, a draft is easier to read, and its lines can't pose as parameters.
        texts = [name for name, value in params.items() if is_code(name, value)][:_OWN_BLOCKS_FOR_TEXTS]
        lines = param_lines({name: value for name, value in params.items() if name not in texts})
        drawn = [
            paragraph(
                span(f"Option {option_number(self._packet, action.option_key)} runs "),
                span(self._line(action.tool, exact=True), "code"),
                span(" with" if params else " with no parameters"),
            ),
            code_box(self._cut(lines)),
        ]
        for name in texts:
            drawn.append(paragraph(span(self._line(_name(name), exact=True) + ":", "code")))
            drawn.append(code_box(self._cut(legible(name, params[name])), language_of(name, params)))
        return drawn


def reason_label(packet: Packet) -> str:
    advice = packet.recommendation
    return f"Why {option_number(packet, advice.option_key)} ({advice.confidence} confidence):"


def param_lines(params: dict[str, Any]) -> str:
    return "\n".join(
        f"{visible(_name(name))}: {legible(name, value, _value)}" for name, value in params.items()
    )


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _value(value: Any) -> str:
    """A long list or object gets a line for each item."""
    if len(text := as_json(value)) <= _SHORT_VALUE or not isinstance(value, list | dict):
        return text
    if isinstance(value, list):
        return "[\n  " + ",\n  ".join(map(as_json, value)) + "\n]"
    return "{\n  " + ",\n  ".join(f"{as_json(key)}: {as_json(item)}" for key, item in value.items()) + "\n}"


def _name(name: str) -> str:
    return name if re.fullmatch(r"[\w.-]+", name) else as_json(name)
