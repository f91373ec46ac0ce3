"""The demo's report, drawn from simulated sprints in a database of their own."""

from contextlib import closing
from pathlib import Path

from asklater.cli.demo.simulation import SPRINTS, Simulation
from asklater.cli.output import say, warn
from asklater.cli.report import write_report
from asklater.insights.reading import percent
from asklater.service.reporting.metrics import summaries
from asklater.storage.database import Database

_NOTE = (
    "Simulated history: scripted agents and reviewers ran through the real service, "
    "and accepted its suggestions. No real team is measured here."
)


def show_history(folder: Path, report: Path | None) -> None:
    with closing(Database(f"sqlite:///{folder / 'simulated.sqlite3'}")) as database:
        context = Simulation(database).run().context
        first, *_, last = (each.figures for each in summaries(context))
        say(
            f"\nIn {SPRINTS} simulated sprints, a team that accepts the suggestions goes from "
            f"{first.escalations_per_task:.2f} escalations per task to {last.escalations_per_task:.2f}. "
            f"What is left needs a person, who corrects {percent(last.override_rate)} of it, "
            f"up from {percent(first.override_rate)}."
        )
        if report is None:
            say("Add --report FILE for its charts.")
            return
        try:
            write_report(context, report, _NOTE)
        except OSError as error:
            warn(f"Can't write the report to {report} ({error.strerror}). Give another --report.")
        else:
            say(f"Its report:\n\n    {report.resolve().as_uri()}\n")
