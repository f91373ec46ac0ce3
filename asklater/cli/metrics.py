"""`asklater metrics`."""

from collections.abc import Sequence
from dataclasses import asdict
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from asklater.cli.failures import refuse
from asklater.cli.output import AsJson, print_fields, print_json, print_table, say, warn
from asklater.domain.status import Source
from asklater.insights.figures import Figures
from asklater.insights.sprints import no_such_sprint
from asklater.insights.wording import COLUMNS, NO_FIGURES, columns, headline

if TYPE_CHECKING:
    from asklater.service.reporting.metrics import Summary


class Dimension(StrEnum):
    AGENT = "agent"
    CATEGORY = "category"
    ROUTE = "route"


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
