"""The commands that learn from the history: `metrics`, `suggestions`, `rules` and `replay`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from enum import StrEnum
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from asklater.cli import card
from asklater.cli.output import AsJson, print_fields, print_json, print_table, refuse, say, warn
from asklater.domain.history import SUSPENDED, ListedRule
from asklater.domain.masking import Mask
from asklater.domain.status import Source
from asklater.domain.text import count
from asklater.domain.times import iso
from asklater.domain.view import View, view_of
from asklater.insights.figures import Figures
from asklater.insights.replay import Automatic, Comparison
from asklater.insights.sprints import no_such_sprint
from asklater.insights.wording import (
    COLUMNS,
    NEXT_STEPS,
    NO_FIGURES,
    Suggestion,
    answer_of,
    call_of,
    columns,
    headline,
    no_suggestions,
    what_it_allows,
    whom_it_is_for,
    why_suspended,
)

if TYPE_CHECKING:
    from asklater.service.reporting.metrics import Summary


class Dimension(StrEnum):
    AGENT = "agent"
    CATEGORY = "category"
    ROUTE = "route"
    TOOL = "tool"


def metrics(
    sprint: Annotated[str | None, typer.Option(metavar="NAME", help="Only this sprint.")] = None,
    by: Annotated[Dimension | None, typer.Option(case_sensitive=False, help="Split each sprint.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print each sprint's figures, and what they mean."""
    from asklater.cli.database import service_context
    from asklater.service.reporting import metrics

    with service_context() as context:
        found = metrics.summaries(context, None if sprint is None else [sprint])
        if not found and (names := metrics.sprint_names(context)):
            raise refuse(no_such_sprint(names))
        current = metrics.current_sprint(context)
        groups = [
            group
            for each in found
            if by
            for group in metrics.breakdown(context, each.figures.sprint, by).items()
        ]
    if not found:
        (warn if as_json else say)(NO_FIGURES)
    if as_json and by:
        print_json([{by.value: name} | _flat(figures) for name, figures in groups])
    elif as_json:
        print_json([_flat(each.figures) | asdict(each.reading) for each in found])
    elif found and by == Dimension.TOOL:
        counts = attrgetter(
            "escalations", "approvals", "rejections", "timeouts", "allowed_by_rule", "denied_by_rule"
        )
        print_table(
            [
                "Sprint",
                "Tool",
                "Asked",
                "Approved",
                "Refused",
                "Timed out",
                "Allowed by rules",
                "Denied by rules",
            ],
            ([each.sprint, name or "(none)", *(f"{n:,}" for n in counts(each))] for name, each in groups),
        )
    elif found and by:
        rows = ([each.sprint, name or "(none)", *columns(each)] for name, each in groups)
        print_table(["Sprint", by.capitalize(), *COLUMNS], rows)
    elif found:
        _print_summaries(found, current)


def _flat(figures: Figures) -> dict[str, object]:
    fields = asdict(figures)
    by_level = fields.pop("override_rate_by_confidence")
    wrong = fields.pop("graded_wrong_by_source")
    fields |= {f"graded_wrong_{source}": wrong.get(source, 0) for source in Source if source != Source.AGENT}
    return fields | {f"override_rate_{level}_confidence": rate for level, rate in by_level.items()}


def _print_summaries(found: Sequence["Summary"], current: str | None) -> None:
    print_table(["Sprint", *COLUMNS], ([each.figures.sprint, *columns(each.figures)] for each in found))
    latest = next((each for each in found if each.figures.sprint == current), found[-1])
    say(f"\n{latest.title}", "bold")
    reading = latest.reading
    print_fields(
        [
            ("Reading", f"{reading.label}. {reading.advice}" if reading.label else reading.advice),
            ("Trend", reading.trend),
            *(("Warning", warning) for warning in reading.warnings),
            *headline(latest.figures).items(),
        ]
    )


def suggestions(as_json: AsJson = False) -> None:
    """Print the changes that past answers support."""
    from asklater.cli.database import service_context
    from asklater.service.reporting import learning

    with service_context() as context:
        found = learning.suggestions(context)
    if as_json:
        print_json([_suggestion_data(each) for each in found])
        return
    if not found:
        say(no_suggestions(context.config.learning))
    for number, each in enumerate(found):
        say(("\n" if number else "") + each.title, "bold")
        print_fields(
            [("Call", each.call), ("Evidence", each.evidence), ("Next", NEXT_STEPS[each.finding.advice])]
        )
        say(each.to_paste)


def _suggestion_data(suggestion: Suggestion) -> dict[str, object]:
    return {
        "kind": suggestion.finding.advice,
        "title": suggestion.title,
        "category": suggestion.example.question.category,
        "example_id": suggestion.example.id,
        "call": suggestion.call or None,
        **asdict(suggestion.finding.support),
        "text": suggestion.to_paste,
        "rule": suggestion.finding.rule,
        "let_through": suggestion.finding.let_through,
    }


def rules(
    revoke: Annotated[int | None, typer.Option(metavar="N", help="End this rule or standing answer.")] = None,
    restore: Annotated[
        int | None, typer.Option(metavar="N", help="Let this suspended one answer again.")
    ] = None,
    calls: Annotated[
        Path | None,
        typer.Option("--try", metavar="FILE", help="Try the rules on calls in JSON Lines. Needs no service."),
    ] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="With --try: the config, if not the usual one.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List, revoke or restore reviewers' rules, or try the config's."""
    if calls or config:
        if not calls or revoke is not None or restore is not None:
            raise typer.BadParameter("--config goes with --try, and neither with --revoke or --restore")
        _try(calls, config, as_json)
        return
    from asklater.cli.database import service_context
    from asklater.service.reporting import learning

    if revoke is not None and restore is not None:
        raise typer.BadParameter("give --revoke or --restore, not both")
    with service_context() as context:
        if restore is not None and not learning.restore(context, restore, None):
            raise refuse(f"Rule {restore} isn't suspended, or has expired, been replaced or been pruned.")
        if revoke is not None and not learning.revoke(context, revoke, None):
            raise refuse(f"There is no active rule {revoke}. `asklater rules` lists them.")
        found = learning.standing_answers(context)
    if changed := revoke or restore:
        found = [each for each in found if each.answer.seq == changed]
    now = context.clock()
    if as_json:
        print_json([_rule_data(each, now) | {"call": call_of(each.example) or None} for each in found])
    elif revoke is not None:
        say(f"Rule {revoke} is revoked. It answers no more packets, and its past answers stand.")
    elif restore is not None:
        say(f"Rule {restore} answers again, until {card.local(found[0].answer.expires_at)}.")
    elif not found:
        say("There are no standing answers. A reviewer accepts them in `/escalations suggestions`.")
    else:
        rows = (_row(each, now) for each in found)
        print_table(["Rule", "State", "Until", "Route", "By", "Used", "Question", "Answer", "Call"], rows)
        for each in found:
            if each.ending and each.answer.state == SUSPENDED:
                how = f" `asklater rules --restore {each.answer.seq}` restores it." if each.restorable else ""
                say(f"Rule {each.answer.seq} is suspended: {each.ending.by} {why_suspended(each)}.{how}")


def _try(calls: Path, config: Path | None, as_json: bool) -> None:
    from asklater.cli.try_rules import calls_in, print_summary
    from asklater.runtime.config_file import load_config
    from asklater.runtime.settings import Settings
    from asklater.runtime.tryout import Tryout

    tryout = Tryout(load_config(config or Settings().config, needs_slack=False))
    trials = [tryout.of(call) for call in calls_in(calls)]
    if as_json:
        print_json([each._asdict() for each in trials])
    else:
        print_summary(tryout, trials)


def _row(rule: ListedRule, now: datetime) -> list[str]:
    answer, example = rule.answer, rule.example
    until = card.local(answer.ended_at or answer.expires_at)
    said = (example.packet.question, answer_of(example), call_of(example))
    if answer.terms:
        said = (whom_it_is_for(answer.terms), "allow", what_it_allows(answer.terms["rule"]))
    return [
        str(answer.seq),
        answer.state_at(now),
        until,
        answer.route,
        answer.accepted_by,
        f"{rule.uses:,}",
        *said,
    ]


def _rule_data(rule: ListedRule, now: datetime) -> dict[str, object]:
    answer = rule.answer
    return {
        "rule": answer.seq,
        "kind": "allowance" if answer.terms else "standing_answer",
        "allows": answer.terms and Mask().prose(answer.terms),
        "uses": rule.uses,
        "state": answer.state_at(now),
        "route": answer.route,
        "question": rule.example.packet.question,
        "option_key": answer.option_key,
        "example_id": rule.example.id,
        "accepted_by": answer.accepted_by,
        "accepted_at": iso(answer.accepted_at),
        "expires_at": iso(answer.expires_at),
        "ended_at": answer.ended_at and iso(answer.ended_at),
        "ended_by": rule.ending and rule.ending.by,
        "graded_id": rule.ending and rule.ending.graded_id,
    }


def replay(
    config: Annotated[Path, typer.Option(metavar="FILE", help="The config to try.")],
    limit: Annotated[
        int, typer.Option(min=0, max=100_000, help="List at most this many lost overrides.")
    ] = 100,
    as_json: AsJson = False,
) -> None:
    """Try another policy on the recorded history, changing nothing."""
    from asklater.cli.database import service_context
    from asklater.runtime.config_file import load_config
    from asklater.service.reporting import export

    candidate = load_config(config)
    with service_context() as context:
        run = export.replay(context.database, candidate, limit)
    counts, lost = (
        run.comparison,
        [(view_of(each, context.config), fate) for each, fate in reversed(run.lost)],
    )
    if as_json:
        totals = {"saved": counts.saved_by.total(), "added": counts.added_by.total()}
        print_json(vars(counts) | totals | {"lost": [_as_data(*each) for each in lost]})
    elif not counts.packets:
        say("There is nothing to replay yet: no packet has been taken in.")
    else:
        _print_counts(counts)
        if lost:
            say("\nLost overrides, the newest first", "bold")
            print_table(
                ["ID", "Question", "The person", "This policy", "Rule"], (_lost_row(*e) for e in lost)
            )
        say("\nThis assumes that agents would have asked the same, and reviewers answered the same.")
    if counts.overrides_lost > len(lost):
        warn(f"{len(lost):,} of {counts.overrides_lost:,} lost overrides are listed; raise --limit for more.")


def _print_counts(counts: Comparison) -> None:
    def causes(by: Counter[str]) -> str:
        parts = ", ".join(f"{cause} {number:,}" for cause, number in by.most_common())
        return f"{by.total():,} ({parts})" if by else "0"

    def some(number: int, noun: str, what: str) -> str | None:
        return f"{count(number, noun)} {what}" if number else None

    print_fields(
        [
            ("Packets", f"{counts.packets:,}"),
            (
                "Interrupts",
                f"{counts.interrupts_before:,} recorded, {counts.interrupts_after:,} with this policy",
            ),
            ("  saved", causes(counts.saved_by)),
            ("  added", causes(counts.added_by)),
            ("Overrides lost", f"{counts.overrides_lost:,} of {counts.overrides:,}"),
            ("Would run", some(counts.unapproved_actions_run, "action", "that a person stopped or edited")),
            ("Would differ", some(counts.other_answers_changed, "answer", "that took the recommendation")),
            ("Would differ", some(counts.defaults_changed, "outcome", "that no person chose")),
            ("Refused", some(counts.refused, "packet", "beyond a tool's limits")),
        ]
    )


def _lost_row(record: View, fate: Automatic) -> list[str]:
    chose = card.outcome(record) + (f", editing {', '.join(record.changes)}" if record.changes else "")
    key = fate.option_key
    instead = fate.outcome.replace("_", " ") if key is None else card.option_name(record.packet, key)
    return [
        record.id,
        record.packet.question,
        chose,
        instead + (", and runs it" if fate.approved else ""),
        fate.rule,
    ]


def _as_data(record: View, fate: Automatic) -> dict[str, Any]:
    assert record.decision
    person = {name: getattr(record, name) for name in ("outcome", "option_key", "approved")}
    person["decided_by"] = list(record.decision.by)
    return {
        "id": record.id,
        "task_id": record.question.task_id,
        "category": record.question.category,
        "question": record.packet.question,
        "person": person | {"edited": list(record.changes), "note": record.decision.note},
        "policy": vars(fate),
    }
