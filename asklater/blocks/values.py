"""A call's parameters as people read them: lines, small tables, and changes as before and after."""

from collections.abc import Mapping, Sequence
from os.path import commonprefix
from typing import Any

from asklater.domain.text import as_json, legible
from asklater.domain.titles import spelled, spelled_name

PHONE_COLUMNS = 40  # of a fixed-width font
_SHORT_VALUE, _MOST_ROWS = 60, 200


def param_lines(params: Mapping[str, Any], earlier: Mapping[str, Any] | None = None) -> str:
    """Write parameters whole, with short ones sharing a line. `earlier` has the values that they replace."""
    lines: list[str] = []
    for name, value in params.items():
        text = f"{spelled_name(name)}:{legible(name, value, _value)}"
        if earlier and name in earlier:
            was = legible(name, earlier[name], _value)
            # An earlier table goes under the same heading.
            rows = (
                was.split("\n")[2:] if _rows(value) and was.split("\n")[1:2] == text.split("\n")[1:2] else []
            )
            was = "".join(f"\n{row}" for row in rows) or was
            text += f"\nbefore:{was}" if "\n" in text + was else f" (before:{was})"
        if lines and "\n" not in text + lines[-1] and len(lines[-1]) + len(text) + 3 <= PHONE_COLUMNS:
            lines[-1] += f" · {text}"
        else:
            lines.append(text)
    return "\n".join(lines)


def _value(value: Any) -> str:
    """Write a value, to follow its name and a colon."""
    if rows := _rows(value):
        if table := columns(rows, PHONE_COLUMNS - 1):
            return "".join(f"\n {line}" for line in table)
        return "".join("\n - " + " · ".join(map("{}: {}".format, rows[0], row)) for row in rows[1:])
    if isinstance(value, dict) and value:
        return "".join(f"\n  {spelled_name(name)}: {spelled(each)}" for name, each in value.items())
    if isinstance(value, list) and len(as_json(value)) > _SHORT_VALUE and len(value) <= _MOST_ROWS:
        return "".join(f"\n - {spelled(each)}" for each in value)
    return f" {spelled(value)}"


def _rows(value: Any) -> list[list[str]]:
    """Return a heading and rows for a list of objects that have the same fields, or else nothing."""
    if not (
        isinstance(value, list) and 0 < len(value) <= _MOST_ROWS and isinstance(value[0], dict) and value[0]
    ):
        return []
    if not all(isinstance(each, dict) and each.keys() == value[0].keys() for each in value):
        return []
    return [
        list(map(spelled_name, value[0])),
        *([spelled(each[name]) for name in value[0]] for each in value),
    ]


def columns(rows: Sequence[Sequence[str]], room: int = PHONE_COLUMNS) -> list[str]:
    """Lay rows out in columns, or return nothing if they are too wide.

    It is text, since a message takes only one of Slack's table blocks, and a digest has many cards.
    """
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    if sum(widths) + 2 * (len(widths) - 1) > room:
        return []
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def as_a_change(before: str, after: str) -> str:
    """Write two texts as one diff that holds every line of both."""
    old, new = before.split("\n"), after.split("\n")
    start = len(commonprefix([old, new]))  # noqa: RUF071
    end = len(commonprefix([old[start:][::-1], new[start:][::-1]]))  # noqa: RUF071
    parts = (
        (" ", old[:start]),
        ("-", old[start : len(old) - end]),
        ("+", new[start : len(new) - end]),
        (" ", old[len(old) - end :]),
    )
    return "\n".join(mark + line for mark, lines in parts for line in lines)
