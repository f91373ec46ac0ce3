"""Stats, suggestions and standing answers."""

from collections.abc import Iterable, Sequence
from typing import Any

from asklater.blocks.frame import Act, Frame, mention
from asklater.blocks.kit import (
    DIVIDER,
    Json,
    button,
    confirm,
    local_time,
    markup,
    paragraph,
    plain,
    rich_text,
    section,
    size,
    small_print,
    span,
)
from asklater.domain.answers import Ref
from asklater.domain.history import ACTIVE, StandingAnswer
from asklater.domain.record import Record
from asklater.domain.text import count, cut, one_line, visible
from asklater.domain.times import in_words, parse_duration
from asklater.insights.figures import Figures
from asklater.insights.reading import Reading, percent
from asklater.insights.suggestions import Advice
from asklater.insights.wording import NEXT_STEPS, Suggestion, answer_of, call_of, headline, no_suggestions

_TOP = 5
_MOST_BLOCKS = 46
_FIELDS_IN_A_SECTION = 10


def stats(
    title: str, figures: Figures, reading: Reading, breakdowns: dict[str, dict[str | None, Figures]]
) -> list[Json]:
    blocks = _summary(title, headline(figures).items(), reading)
    for by, groups in breakdowns.items():
        top = [
            f"{one_line(name or 'none', 40)} {each.escalations:,} ({percent(each.override_rate)} overridden)"
            for name, each in list(groups.items())[:_TOP]
            if each.escalations
        ]
        blocks += [small_print(plain(f"By {by}: {' · '.join(top)}"))] if top else []
    return blocks


def sprint_end(content: dict[str, Any]) -> list[Json]:
    # By name, since the bare command has moved on to the new sprint.
    more = f"`/escalations stats {content['sprint']}` has the rest."
    if waiting := content["suggestions"]:
        more += f" `/escalations suggestions` has {count(waiting, 'way')} to be asked less."
    title = f"The sprint from {content['sprint']} has ended"
    return [*_summary(title, content["figures"], Reading(**content["reading"])), small_print(markup(more))]


def _summary(title: str, figures: Iterable[tuple[str, str]], reading: Reading) -> list[Json]:
    quadrant = f"*{reading.label}.* " if reading.label else ""
    fields = [markup(f"*{label}*\n{value}") for label, value in figures]
    lines = [quadrant + reading.advice, reading.trend, *(f"⚠️ {warning}" for warning in reading.warnings)]
    return [
        {"type": "header", "text": plain(title, 150)},
        section(markup("\n".join(filter(None, lines)))),
        *(
            {"type": "section", "fields": fields[start : start + _FIELDS_IN_A_SECTION]}
            for start in range(0, len(fields), _FIELDS_IN_A_SECTION)
        ),
    ]


def suggestion_list(suggestions: Sequence[Suggestion], frame: Frame) -> list[Json]:
    if not suggestions:
        return [section(markup(no_suggestions(frame.config.learning)))]
    return _as_many_as_fit(
        [_suggestion(each, frame) for each in suggestions], frame, "Suggestions", "suggestions"
    )


def _suggestion(suggestion: Suggestion, frame: Frame) -> list[Json]:
    accept = None
    if suggestion.finding.advice == Advice.STANDING_ANSWER:
        lifetime = in_words(parse_duration(frame.config.learning.standing_answer_lifetime))
        what = f"For {lifetime}, this exact question gets this answer and reaches nobody. You can revoke it."
        if suggestion.call:
            what = f"For {lifetime}, this gets this answer and reaches nobody: {suggestion.call}"
        check = confirm("Make it a standing answer?", what, "Accept", style="primary")
        accept = button("Accept", f"{Act.ACCEPT}:0", str(Ref.of(suggestion.example)), confirm=check)
    return [
        DIVIDER,
        section(plain(suggestion.title), accept),
        *_code(suggestion.call),
        small_print(plain(suggestion.evidence)),
        small_print(plain("For the spec:" if accept else NEXT_STEPS[suggestion.finding.advice])),
        *_code(suggestion.to_paste),
    ]


def _code(text: str) -> list[Json]:
    return rich_text([paragraph(span(cut(visible(text), 2500)), kind="preformatted")])


def rule_list(rules: Sequence[tuple[StandingAnswer, Record]], frame: Frame) -> list[Json]:
    if not rules:
        return [section(markup("There are no standing answers. `/escalations suggestions` proposes them."))]
    return _as_many_as_fit([_rule(*each, frame) for each in rules], frame, "Standing answers", "rules")


def _rule(rule: StandingAnswer, example: Record, frame: Frame) -> list[Json]:
    state = rule.state_at(frame.now)
    revoke = button("Revoke", f"{Act.REVOKE}:{rule.seq}", str(Ref.of(example))) if state == ACTIVE else None
    until = f"active until {local_time(rule.expires_at)}" if state == ACTIVE else state
    return [
        section(plain(f"{one_line(example.packet.question, 280)} → {answer_of(example)}"), revoke),
        *_code(call_of(example, frame.config)),
        small_print(markup(f"Rule {rule.seq}, accepted by {mention(rule.accepted_by)}, {until}")),
    ]


def _as_many_as_fit(items: list[list[Json]], frame: Frame, title: str, command: str) -> list[Json]:
    blocks: list[Json] = [{"type": "header", "text": plain(title)}]
    for shown, item in enumerate(items):
        if shown and (size(blocks + item) > frame.room or len(blocks + item) > _MOST_BLOCKS):
            return [*blocks, small_print(markup(f"…and {len(items) - shown} more in `asklater {command}`"))]
        blocks += item
    return blocks
