"""Which sprint a person means. A team counts by the calendar or by names, with a stray now and then."""

import re
from collections.abc import Sequence

from asklater.domain.masking import hidden
from asklater.domain.text import one_line

_NAMES_OFFERED = 10


def of_its_kind(sprint: str, names: Sequence[str]) -> list[str]:
    """Return the sprints that this one can be compared with, itself included."""
    return [name for name in names if _is_dated(name) == _is_dated(sprint)]


def current(names: Sequence[str], recent: Sequence[str], by_calendar: str) -> str:
    """Pick the current sprint. `recent` has each latest packet's sprint. Both lists are oldest first."""
    if not recent:
        return names[-1]
    if 2 * sum(map(_is_dated, recent)) >= len(recent):
        return by_calendar if by_calendar in names else of_its_kind(by_calendar, names)[-1]
    named = [name for name in recent if not _is_dated(name)]
    begun = [name for name in names if name in named]
    for name in reversed(begun):
        # A sprint has taken over when most packets since its first are its own.
        if 2 * named.count(name) >= len(named) - named.index(name):
            return name
    return max(begun, key=named.count)


def no_such_sprint(names: Sequence[str]) -> str:
    latest = ", ".join(one_line(hidden(name), 200, exact=True) for name in names[-_NAMES_OFFERED:])
    return "No sprint has this name. " + (f"The latest are: {latest}." if names else "There are none yet.")


def _is_dated(name: str) -> bool:
    return bool(re.fullmatch(r"\d{4}-\d\d-\d\d", name))
