"""The report's page, with trends over sprints drawn by pygal as SVG."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil

import pygal
from jinja2 import Environment, PackageLoader, StrictUndefined
from pygal.style import Style

from asklater.domain.masking import hidden
from asklater.domain.text import cut_apart, prose
from asklater.insights import wording
from asklater.insights.figures import Figures
from asklater.insights.reading import percent
from asklater.insights.sprints import of_its_kind
from asklater.service.reporting import learning, metrics
from asklater.service.transaction import Context

# Okabe and Ito's palette, which stays distinct under colour blindness.
_COLOURS = ("#0072b2", "#d55e00", "#009e73")
_STYLE = Style(
    colors=_COLOURS,
    background="transparent",
    plot_background="transparent",
    foreground="#57606a",
    foreground_strong="#57606a",
    foreground_subtle="#d0d7de",
    guide_stroke_color="#d0d7de",
    major_guide_stroke_color="#d0d7de",
    font_family="sans-serif",
    label_font_size=14,
    major_label_font_size=14,
    no_data_font_size=16,
    stroke_opacity=1,
    stroke_width=2.5,
    dot_opacity=1,
)
_MOST_LABELS, _LONGEST_LABEL = 6, 14

Series = dict[str, Callable[[Figures], float | None]]


@dataclass(frozen=True)
class Chart:
    title: str
    hint: str
    legend: dict[str, str]  # colours by label
    image: str  # a data URI: as an image, nothing in the SVG can run or load


def trend_charts(sprints: Sequence[Figures]) -> list[Chart]:
    def chart(title: str, hint: str, series: Series, unit: Callable[[float], str] = percent) -> Chart:
        legend = dict(zip(series, _COLOURS, strict=False)) if len(series) > 1 else {}
        return Chart(title, hint, legend, _draw(sprints, series, unit))

    return [
        chart(
            "Escalations per task",
            "This should fall, sprint after sprint.",
            {"Per task": lambda f: f.escalations_per_task},
            "{:g}".format,
        ),
        chart(
            "Override rate",
            "This rises as routine questions stop coming.",
            {
                "All answers": lambda f: f.override_rate,
                "Without bulk acceptances": lambda f: f.override_rate_without_bulk,
            },
        ),
        chart(
            "Unanswered or unclear",
            "Timeouts are shares of the settled escalations.",
            {
                "Timed out": lambda f: f.timeout_rate,
                "Never shown": lambda f: f.never_shown_rate,
                "Needed another tab": lambda f: f.other_tab_rate,
            },
        ),
        chart(
            "Past the digest or the budget",
            "None should become the default.",
            {
                "Urgent": lambda f: f.urgent_rate,
                "Must-escalate": lambda f: f.must_escalate_rate,
                "Over budget": lambda f: f.over_budget_rate,
            },
        ),
        chart(
            "Hours to decide",
            "For the escalations that a person answered.",
            {
                "Median": lambda f: _hours(f.median_seconds_to_decide),
                "90th percentile": lambda f: _hours(f.p90_seconds_to_decide),
            },
            "{:g}".format,
        ),
        chart(
            "Who decided",
            "Packets. Spot checks cover the automatic ones.",
            {
                "A person": lambda f: f.answered,
                "Automatic": lambda f: f.automatic,
                "A timeout": lambda f: f.timeouts,
            },
            "{:,g}".format,
        ),
    ]


def _hours(seconds: float | None) -> float | None:
    return None if seconds is None else seconds / 3600


def _draw(sprints: Sequence[Figures], series: Series, unit: Callable[[float], str]) -> str:
    lines = {label: [value(each) for each in sprints] for label, value in series.items()}
    highest = max(value or 0 for values in lines.values() for value in values)
    # Counted from the end, so that the latest sprint always has its label.
    step = ceil(len(sprints) / _MOST_LABELS)
    names = cut_apart([hidden(each.sprint) for each in sprints], _LONGEST_LABEL)
    labels = ["" if (len(names) - position) % step else name for position, name in enumerate(names, 1)]
    chart = pygal.Line(
        style=_STYLE,
        width=420,
        height=250,
        margin=8,
        margin_right=80,
        js=[],
        show_legend=False,
        x_labels=labels,
        x_label_rotation=30,
        truncate_label=-1,
        # A floor under the range keeps a rate of nearly nothing from filling the chart.
        range=(0, max(highest, 0.1)),
        min_scale=3,
        max_scale=6,
        value_formatter=unit,
        allow_interruptions=True,
    )
    # Each line's dots are smaller than those of the last, so that equal values don't hide one another.
    for position, (label, values) in enumerate(lines.items()):
        chart.add(label, values, dots_size=5 - 1.25 * position)
    return str(chart.render_data_uri())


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
