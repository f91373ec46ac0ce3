"""What a packet says, as rich text, with each field whole or cut to a cap."""

import json
import re
from functools import lru_cache
from typing import Any

from asklater.blocks.kit import Json, paragraph, span
from asklater.domain.config import Config
from asklater.domain.masking import masked
from asklater.domain.packet import option_number
from asklater.domain.record import Record
from asklater.domain.text import cut, visible

# Only a known language is dropped from after the opening fence. Any other word may be the content.
_LANGUAGES = (
    "bash|console|css|diff|go|html|http|ini|java|js|json|py|python|rust|sh|sql|text|toml|ts|xml|ya?ml"
)
_FENCED = re.compile(rf"```(?:(?:{_LANGUAGES}|(?:java|type)script)\n)?(.*?)(?:```|\Z)", re.DOTALL)
_INLINE_CODE = re.compile(r"`([^`\n]+)`")
_OWN_BLOCKS_FOR_TEXTS = 6
_LONGEST_QUESTION = 300
_SHORT_VALUE = 60
# A long card is drawn at one cap after another, from the same texts.
_visible = lru_cache(maxsize=32)(visible)


class Body:
    """After drawing, `was_cut` and `hides_params` say what the cap took."""

    def __init__(self, record: Record, config: Config, cap: int | None = None) -> None:
        self._record, self._packet, self._cap = record, record.packet, cap
        self.was_cut = False
        self.action = self._action(config)
        self.hides_params = self.was_cut
        self.question = paragraph(span(self._line(self._packet.question, _LONGEST_QUESTION), "bold"))
        self.situation = [*self._urgency(), *self._context()]
        self.options, self.grounds = self._options(), self._grounds()

    def _fit(self, text: str, at_least: int = 0) -> str:
        whole = _visible(text)
        shown = whole if self._cap is None else cut(whole, max(self._cap, at_least))
        self.was_cut |= shown != whole
        return shown

    def _line(self, text: str, at_least: int = 0) -> str:
        """On one line, so that no field can pose as the next."""
        return self._fit(" ".join(_visible(text).split()), at_least)

    def _labelled(self, label: str, text: str) -> Json:
        return paragraph(span(f"{label} ", "bold"), *_with_code(self._line(text) or "(not given)"))

    def _urgency(self) -> list[Json]:
        return [self._labelled("Why now:", self._packet.urgent_reason or "")] if self._packet.urgent else []

    def _context(self) -> list[Json]:
        parts = _FENCED.split(self._fit(self._packet.context or ""))
        return [
            paragraph(span(part.strip("\n")), kind="preformatted")
            if index % 2
            else paragraph(*_with_code(part.strip()), kind="quote")
            for index, part in enumerate(parts)
        ]

    def _options(self) -> list[Json]:
        packet = self._packet
        marks = ((packet.recommendation.option_key, "recommended"), (packet.safe_option_key, "safe"))
        drawn = []
        for number, option in enumerate(packet.options, 1):
            tags = ", ".join(tag for key, tag in marks if key == option.key)
            consequence = self._line(option.consequence)
            drawn.append(
                paragraph(
                    span(f"{number} · {self._line(option.description)}", "bold"),
                    span(tags and f" ({tags})", "italic"),
                    *_with_code(consequence and f" — {consequence}"),
                )
            )
        return drawn

    def _grounds(self) -> list[Json]:
        packet, advice = self._packet, self._packet.recommendation
        number = option_number(packet, advice.option_key)
        return [
            self._labelled(f"Why {number} ({advice.confidence} confidence):", advice.reason),
            self._labelled("Tried:", " • ".join(packet.already_tried) or "nothing"),
            self._labelled("If it's wrong:", packet.blast_radius),
        ]

    def _action(self, config: Config) -> list[Json]:
        action = self._packet.action
        if action is None:
            return []
        params = masked(self._record.params, action.tool, config)
        # A draft is easier to read in a box of its own, where its lines can't pose as parameters.
        texts = [name for name, value in params.items() if isinstance(value, str) and "\n" in value.strip()]
        texts = texts[:_OWN_BLOCKS_FOR_TEXTS]
        lines = "\n".join(f"{_name(name)}: {_value(params[name])}" for name in params if name not in texts)
        drawn = [
            paragraph(
                span(f"Option {option_number(self._packet, action.option_key)} runs ", "bold"),
                span(self._line(action.tool), "code"),
                span(" with" if params else " with no parameters"),
            ),
            paragraph(span(self._fit(lines)), kind="preformatted"),
        ]
        for name in texts:
            drawn.append(paragraph(span(self._line(_name(name)) + ":", "code")))
            drawn.append(paragraph(span(self._fit(params[name])), kind="preformatted"))
        return drawn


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


def _with_code(text: str) -> list[Json]:
    if text.count("`") > 40:  # each span adds to the message's size
        return [span(text)]
    return [span(part, "code") if n % 2 else span(part) for n, part in enumerate(_INLINE_CODE.split(text))]
