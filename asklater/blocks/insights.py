"""Stats, suggestions and standing answers."""

from collections.abc import Iterable, Sequence
from math import ceil
from typing import Any

from asklater.blocks.frame import Act, Frame, mention
from asklater.blocks.kit import (
    DIVIDER,
    Json,
    actions,
    button,
    code_box,
    confirm,
    local_time,
    markup,
    plain,
    rich_text,
    section,
    size,
    small_print,
)
from asklater.domain.answers import Ref
from asklater.domain.history import ACTIVE, SUSPENDED, ListedRule
from asklater.domain.text import count, cut, cut_apart, one_line, prose
from asklater.domain.times import in_words, parse_duration
from asklater.insights.figures import Figures
from asklater.insights.reading import Reading, percent
from asklater.insights.suggestions import WINDOW, Advice
from asklater.insights.wording import (
    NEXT_STEPS,
    Suggestion,
    answer_of,
    call_of,
    headline,
    no_suggestions,
    what_it_allows,
    whom_it_is_for,
    why_suspended,
)

# An action id here is the kind, a number and perhaps one of these, with colons between.
# The number is the list's page, or for a rule its own. Dismiss carries the suggestion's key.
PAGE, DISMISS, RESTORE = "page", "dismiss", "restore"

_TOP = 5
_MOST_BLOCKS = 45
_FIELDS_IN_A_SECTION = 10


def stats(
    title: str, figures: Figures, reading: Reading, breakdowns: dict[str, dict[str | None, Figures]]
) -> list[Json]:
    blocks = _summary(title, headline(figures).items(), reading)
    for by, groups in breakdowns.items():
        names = cut_apart([name or "none" for name in list(groups)[:_TOP]], 40)
        top = [
            f"{name} {each.escalations:,} ({percent(each.override_rate)} overridden)"
            for name, each in zip(names, groups.values(), strict=False)
            if each.escalations
        ]
        if more := sum(bool(each.escalations) for each in groups.values()) - len(top):
            top.append(f"and {more:,} more")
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


def suggestion_list(suggestions: Sequence[Suggestion], frame: Frame, page: int = 0) -> list[Json]:
    if not suggestions:
        return [section(markup(no_suggestions(frame.config.learning)))]
    items = [_suggestion(each, frame, page) for each in suggestions]
    return _page(items, page, frame, "Suggestions", Act.ACCEPT)


def _suggestion(suggestion: Suggestion, frame: Frame, page: int) -> list[Json]:
    key, is_standing = suggestion.finding.key, suggestion.finding.advice == Advice.STANDING_ANSWER
    for_whom = confirm("Dismiss this suggestion?", f"Nobody is offered it for {in_words(WINDOW)}.", "Dismiss")
    dismiss, accept = button("Dismiss", f"{Act.ACCEPT}:{page}:{DISMISS}", key, confirm=for_whom), None
    if is_standing:
        lifetime = in_words(parse_duration(frame.config.learning.standing_answer_lifetime), ceil)
        what = f"For {lifetime}, this exact question gets this answer and reaches nobody. You can revoke it."
        if suggestion.call:
            what = f"For {lifetime}, this gets this answer and reaches nobody: {suggestion.call}"
        check = confirm("Make it a standing answer?", what, "Accept", style="primary")
        accept = button("Accept", f"{Act.ACCEPT}:{page}", str(Ref.of(suggestion.example)), confirm=check)
    return [
        DIVIDER,
        section(plain(suggestion.title), accept),
        *_code(suggestion.call),
        small_print(
            plain(suggestion.evidence),
            plain("For the spec:" if is_standing else NEXT_STEPS[suggestion.finding.advice]),
        ),
        *_code(suggestion.to_paste),
        actions(f"suggestion-{key}", [dismiss]),
    ]


def _code(text: str) -> list[Json]:
    return rich_text([code_box(cut(prose(text), 2500))])


def rule_list(rules: Sequence[ListedRule], frame: Frame, page: int = 0) -> list[Json]:
    if not rules:
        return [
            section(
                markup(
                    "There are no standing answers. `/escalations suggestions` proposes them, "
                    "and *Allow…* adds rules."
                )
            )
        ]
    return _page([one_rule(each, frame) for each in rules], page, frame, "Standing answers", Act.REVOKE)


def one_rule(rule: ListedRule, frame: Frame) -> list[Json]:
    answer, example, control = rule.answer, rule.example, None
    state, ref = answer.state_at(frame.now), str(Ref.of(example))
    if state == ACTIVE:
        control = button("Revoke", f"{Act.REVOKE}:{answer.seq}", ref)
        state = f"active until {local_time(answer.expires_at)}"
    elif rule.ending and answer.ended_at:
        state += f" {local_time(answer.ended_at)} by {mention(rule.ending.by)}"
    if rule.restorable:
        check = confirm("Restore it?", "This question will again reach nobody.", "Restore", style="primary")
        control = button("Restore", f"{Act.REVOKE}:{answer.seq}:{RESTORE}", ref, confirm=check)
    why = [plain(f"They {why_suspended(rule)}.")] if answer.state == SUSPENDED else []
    used = count(rule.uses, "time")
    about = markup(f"Rule {answer.seq}, accepted by {mention(answer.accepted_by)}, used {used}, {state}")
    if answer.terms:
        title, call = f"Allowed for {whom_it_is_for(answer.terms)}:", what_it_allows(answer.terms["rule"])
    else:
        title, call = f"{one_line(example.packet.question, 280)} → {answer_of(example)}", call_of(example)
    return [section(plain(title), control), *_code(call), small_print(about, *why)]


def _page(items: list[list[Json]], page: int, frame: Frame, title: str, act: Act) -> list[Json]:
    pages: list[list[Json]] = [[]]
    for item in items:
        if pages[-1] and (size(pages[-1] + item) > frame.room or len(pages[-1] + item) > _MOST_BLOCKS):
            pages.append([])
        pages[-1] += item
    page = min(page, len(pages) - 1)
    turns = [
        button(label, f"{act}:{to}:{PAGE}", PAGE)
        for label, to in (("Previous", page - 1), ("Next", page + 1))
        if 0 <= to < len(pages)
    ]
    heading = {
        "type": "header",
        "text": plain(f"{title}, page {page + 1} of {len(pages)}" if turns else title),
    }
    return [heading, *pages[page], *([DIVIDER, actions("pages", turns)] if turns else [])]
