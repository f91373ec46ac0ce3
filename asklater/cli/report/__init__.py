"""`asklater report`: one HTML file that needs no network and runs no script."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from asklater.cli.output import refuse, say
from asklater.insights.sprints import no_such_sprint
from asklater.insights.wording import NO_FIGURES

if TYPE_CHECKING:
    from asklater.service.transaction import Context


def report(
    file: Annotated[Path, typer.Argument(help="Where to write it.")] = Path("asklater-report.html"),
    sprint: Annotated[str | None, typer.Option(metavar="NAME", help="End with this sprint.")] = None,
) -> None:
    """Write an HTML report with trend charts."""
    from asklater.cli.database import service_context
    from asklater.service.reporting import metrics

    with service_context() as context:
        if not (names := metrics.sprint_names(context)):
            raise refuse(NO_FIGURES)
        if sprint is not None and sprint not in names:
            raise refuse(no_such_sprint(names))
        write_report(context, file, sprint=sprint)
    say(f"Wrote {file}")


def write_report(context: "Context", path: Path, note: str = "", sprint: str | None = None) -> None:
    """Write the HTML report. `note` goes under the title, as to say that the history is simulated."""
    from asklater.cli.report.page import render

    path.write_text(render(context, note, sprint), encoding="utf-8")
