"""`asklater replay`."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from asklater.cli import card
from asklater.cli.output import AsJson, print_fields, print_json, print_table, say, warn
from asklater.domain.text import count
from asklater.domain.view import View, view_of
from asklater.insights.replay import Automatic, Comparison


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
    from asklater.service.reporting import replay

    candidate = load_config(config)
    with service_context() as context:
        run = replay.replay(context.database, candidate, limit)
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
            print_table(["ID", "Question", "The person", "This policy", "Rule"], (_row(*e) for e in lost))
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


def _row(record: View, fate: Automatic) -> list[str]:
    chose = card.outcome(record) + (f", editing {', '.join(record.changes)}" if record.changes else "")
    key = fate.option_key
    instead = fate.outcome.replace("_", " ") if key is None else card.option_name(record.packet, key)
    return [record.id, record.packet.question, chose, instead + ", and runs it" * fate.approved, fate.rule]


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
