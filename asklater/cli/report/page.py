"""What the report holds."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from asklater.cli.report.charts import trend_charts
from asklater.domain.masking import hidden
from asklater.domain.text import prose
from asklater.insights import wording
from asklater.insights.sprints import of_its_kind
from asklater.service.context import Context
from asklater.service.reporting import learning, metrics

_MOST_SPRINTS = 12
_MOST_ROWS = 15


def render(context: Context, note: str, last_sprint: str | None) -> str:
    names = metrics.sprint_names(context)
    names = names[: names.index(last_sprint) + 1] if last_sprint else names
    sprint = last_sprint or metrics.current_sprint(context) or ""
    charted = of_its_kind(sprint, names[: names.index(sprint) + 1])[-_MOST_SPRINTS:] if names else []
    found = metrics.summaries(context, [*charted, *names[-_MOST_SPRINTS:]])
    summaries = {each.figures.sprint: each for each in found}
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: prose(hidden(value)) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("page.html").render(
        note=note,
        written=context.clock(),
        latest=summaries.get(sprint),
        by_sprint=[(name, each.figures) for name, each in summaries.items()],
        charts=trend_charts([summaries[name].figures for name in charted]) if names else [],
        breakdowns=metrics.breakdowns(context, sprint) if names else {},
        most_rows=_MOST_ROWS,
        suggestions=learning.suggestions(context),
        needed=context.config.learning,
        wording=wording,
    )
