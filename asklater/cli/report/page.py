"""What the report holds."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from asklater.cli.report.charts import trend_charts
from asklater.domain.text import prose
from asklater.insights import wording
from asklater.service.context import Context
from asklater.service.reporting import learning, metrics

_MOST_SPRINTS = 12
_MOST_ROWS = 15


def render(context: Context, note: str, last_sprint: str | None) -> str:
    names = metrics.sprint_names(context)
    names = names[: names.index(last_sprint) + 1] if last_sprint else names
    summaries = metrics.summaries(context, names[-_MOST_SPRINTS:])
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: prose(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("page.html").render(
        note=note,
        written=context.clock(),
        summaries=summaries,
        by_sprint=[(each.figures.sprint, each.figures) for each in summaries],
        charts=trend_charts([each.figures for each in summaries]) if summaries else [],
        breakdowns=metrics.breakdowns(context, names[-1]) if names else {},
        most_rows=_MOST_ROWS,
        suggestions=learning.suggestions(context),
        needed=context.config.learning,
        wording=wording,
    )
