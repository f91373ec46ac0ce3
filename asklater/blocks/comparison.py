"""Alike packets side by side, as paragraphs: what they share once, and then how each differs."""

from collections.abc import Sequence
from typing import Any

from asklater.blocks.body import param_lines, reason_label
from asklater.blocks.kit import Json, code_box, paragraph, span
from asklater.domain.packet import option_number
from asklater.domain.text import canonical, cut, one_line
from asklater.domain.view import View

_QUESTION, _CONTEXT = "", "Context:"
_UNCUT = 100_000
_IN_DETAIL = 5  # members of a cut group; the rest get a line each


class Comparison:
    def __init__(self, members: Sequence[View]) -> None:
        self._members, self._texts = members, [_texts(each) for each in members]
        self._same_texts = _alike_in(self._texts)
        self._same_params = _alike_in([each.fingerprints for each in members])
        # One member's secret may be in a value that another shows.
        self._params = [each.params for each in members]
        for mask in (each.mask for each in members if each.secret_params):
            self._params = [mask.call(params) for params in self._params]

    def whole(self) -> list[Json]:
        return self._shared(_UNCUT) + [
            part for n in range(len(self._members)) for part in self._own(n, _UNCUT)
        ]

    def cut_to(self, limit: int) -> list[Json]:
        drawn = self._shared(limit)
        for n, record in enumerate(self._members):
            own = [text for label, text in self._texts[n].items() if label not in self._same_texts]
            brief = one_line(" ".join([_who(record), self._lines(n, shared=False), *own]), limit + 20)
            drawn += self._own(n, limit) if n < _IN_DETAIL else [paragraph(span(brief), kind="quote")]
        return drawn

    def _shared(self, limit: int) -> list[Json]:
        packet, texts = self._members[0].packet, self._texts[0]
        drawn = [paragraph(span(one_line(title(self._members), 600), "bold"))]
        for label in (each for each in texts if each in self._same_texts - {_QUESTION} and texts[each]):
            name = span(f"{label} ", "bold" if label[0].isdigit() else "italic")
            drawn.append(paragraph(name, span(one_line(texts[label], limit))))
        if action := packet.action:
            runs = span(f"Option {option_number(packet, action.option_key)} runs ")
            drawn.append(
                paragraph(runs, span(one_line(action.tool, 200, exact=True), "code"), span(" for each, with"))
            )
            drawn.append(code_box(cut(self._lines(0, shared=True), 2 * limit)))
        return drawn

    def _own(self, n: int, limit: int) -> list[Json]:
        own = ((label, text) for label, text in self._texts[n].items() if label not in self._same_texts)
        spans = (
            span("\n" + f"{label} {one_line(text, limit) or '(nothing)'}".strip()) for label, text in own
        )
        heading = paragraph(span(_who(self._members[n]), "italic"), *spans, kind="quote")
        return [heading, code_box(cut(self._lines(n, shared=False), 2 * limit))]

    def _lines(self, n: int, *, shared: bool) -> str:
        params = self._params[n]
        return param_lines({name: params[name] for name in params if (name in self._same_params) == shared})


def title(members: Sequence[View]) -> str:
    """One that is true of them all."""
    first = members[0]
    is_shared = len({each.packet.question for each in members}) == 1 or not first.packet.action
    return first.packet.question if is_shared else f"Calls of {first.question.tool}"


def _texts(record: View) -> dict[str, str]:
    packet = record.packet
    texts = {_QUESTION: packet.question, _CONTEXT: packet.context or ""}
    for number, option in enumerate(packet.options, 1):
        name = option.description + " (recommended)" * (option.key == packet.recommendation.option_key)
        name += " (safe)" * (option.key == packet.safe_option_key)
        texts[f"{number} ·"] = " — ".join(filter(None, [name, option.consequence]))
    texts[reason_label(packet)] = packet.recommendation.reason
    return texts | {"Tried:": " • ".join(packet.already_tried), "If it's wrong:": packet.blast_radius}


def _alike_in(rows: Sequence[dict[str, Any]]) -> set[str]:
    return {name for name in rows[0] if len({canonical(row[name]) for row in rows}) == 1}


def _who(record: View) -> str:
    return " · ".join(
        one_line(each, 40) for each in (record.question.raised_by, record.question.task_id, record.id)
    )
