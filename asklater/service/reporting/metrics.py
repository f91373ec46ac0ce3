"""Sprints' figures, and the short post at each sprint's end."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import sqlalchemy as sa

from asklater.domain.config import DEFAULT_ROUTE
from asklater.domain.masking import hidden
from asklater.domain.posts import Kind
from asklater.domain.text import one_line
from asklater.insights import sprints
from asklater.insights.figures import Figures, figures
from asklater.insights.reading import Reading, reading
from asklater.insights.wording import headline
from asklater.service.reporting import learning
from asklater.service.transaction import Context
from asklater.storage import facts, history, messages

T = TypeVar("T")

_POSTED_FIGURES = 2


@dataclass(frozen=True)
class Summary:
    figures: Figures
    reading: Reading
    running: bool  # the calendar's current sprint, whose figures will still move

    @property
    def title(self) -> str:
        name = one_line(hidden(self.figures.sprint), 100)
        return f"{'Sprint ' if 'sprint' not in name.lower() else ''}{name}{' so far' if self.running else ''}"


def sprint_names(context: Context) -> list[str]:
    with context.database.read() as db:
        return history.sprints(db)


def current_sprint(context: Context) -> str | None:
    """Return the sprint that is meant when none is named."""
    with context.database.read() as db:
        names, recent = history.sprints(db), history.recent_sprints(db)
    return sprints.current(names, recent, context.config.sprint_at(context.clock())) if names else None


def summaries(context: Context, wanted: list[str] | None = None) -> list[Summary]:
    """Summarise these sprints or all, oldest first. Each is read against the last one of its kind."""
    with context.database.read() as db:
        names = history.sprints(db)
        whole = cache(lambda name: _whole(db, name))
        found, running = [], context.config.sprint_at(context.clock())
        for place, name in enumerate(names):
            if wanted is None or name in wanted:
                before = sprints.of_its_kind(name, names[:place])
                meaning = reading(whole(name), whole(before[-1]) if before else None, context.config.sprints)
                found.append(Summary(whole(name), meaning, name == running))
        return found


def breakdown(context: Context, sprint: str, by: str) -> dict[str | None, Figures]:
    """Split a sprint's figures by agent, category, route or tool, with most escalations first.

    All parts share the sprint's completed tasks.
    """
    return breakdowns(context, sprint, [by])[by]


def breakdowns(
    context: Context, sprint: str, dimensions: Sequence[str] = ("agent", "category", "route")
) -> dict[str, dict[str | None, Figures]]:
    """Split a sprint's figures by several dimensions, reading the sprint only once."""
    with context.database.read() as db:
        tallies, times = (
            history.tallies(db, sprint, dimensions),
            history.decision_times(db, sprint, dimensions),
        )
        completed = history.completed_tasks(db, sprint)
    found = {}
    for place, by in enumerate(dimensions):
        seconds = _merged(times, place)
        groups = {
            value: figures(sprint, alike, seconds[value], completed)
            for value, alike in _merged(tallies, place).items()
        }
        found[by] = dict(sorted(groups.items(), key=lambda item: (-item[1].escalations, item[0] or "")))
    return found


def _merged(groups: dict[history.Group, list[T]], place: int) -> dict[str | None, list[T]]:
    merged: dict[str | None, list[T]] = defaultdict(list)
    for values, items in groups.items():
        merged[(name := values[place]) and hidden(name)] += items
    return merged


def _whole(db: sa.Connection, sprint: str) -> Figures:
    tallies, seconds = history.tallies(db, sprint, ()), history.decision_times(db, sprint, ())
    return figures(sprint, tallies.get((), []), seconds.get((), []), history.completed_tasks(db, sprint))


def close_sprint(context: Context) -> None:
    """Post a sprint's figures once, when the calendar has moved on. A sprint with no data posts nothing."""
    config, now = context.config, context.clock()
    with context.database.read() as db:
        running = facts.get(db, facts.SPRINT)
    if running is None or running >= config.sprint_at(now):
        return
    ended = summaries(context, [running])
    waiting = len(learning.suggestions(context)) if ended else 0
    with context.database.write() as db:
        if facts.get(db, facts.SPRINT) != running:
            return
        facts.put(db, facts.SPRINT, config.sprint_at(now))
        for summary in ended:
            first_figures = list(headline(summary.figures).items())[:_POSTED_FIGURES]
            content = {"sprint": running, "figures": first_figures, "suggestions": waiting}
            content["reading"] = vars(summary.reading)
            messages.create(db, Kind.SPRINT, config.route(DEFAULT_ROUTE), now, content=content)
