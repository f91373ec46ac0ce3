"""A rule's `when`: a CEL expression over a call's parameters."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from asklater.domain.text import one_line

MOST_VALUES, MOST_STEPS = 10_000, 250_000
_LOOP = r"\.(?:map|filter|all|exists|exists_one)\("
_STRUCTURE = re.compile(rf"""{_LOOP}|[()]|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")
_DECIMAL = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:\.\d{1,15})?")


def checked(expression: str) -> str:
    """Return the expression if it is sound. Otherwise raise ValueError, with the fix."""
    try:
        program = _compiled(expression)
    except ValueError as error:
        place = re.search(r"<input>:\d+:(\d+)", str(error))
        near = f" near character {place[1]}" if place else ""
        raise ValueError(f"isn't CEL{near}; write it like params.euros <= 100 && params.to == 'a'") from None
    bound = re.findall(rf"{_LOOP}\s*(\w+)", expression)
    known = {"params", "int", "double", "string", "bool", "list", "map", *bound}
    if unknown := sorted(each for each in set(program.variables()) - known if each[0] != "@"):
        raise ValueError(
            f"has the unknown name {unknown[0]}; write params.{unknown[0]}, or put text in quotes"
        )
    return expression


def holds(expression: str | None, params: Mapping[str, Any]) -> bool:
    """Evaluate a condition. Raises ValueError if it gives neither true nor false, without quoting a value."""
    if expression is None:
        return True
    if is_too_costly(expression, params):
        raise ValueError("the call has too many values")
    fault = "it gives neither true nor false"
    # A decimal in a string is a number, unless the expression uses it as text.
    for each in (_with_numbers(params, expression), params):
        try:
            if isinstance(result := _compiled(expression).execute({"params": each, "sum": _sum}), bool):
                return result
        except KeyError as missing:
            fault = f"the call has no {one_line(str(missing.args[0]), 60)}"
        except Exception:
            fault = "a value is of another type than it expects"
    raise ValueError(fault)


def is_too_costly(expression: str, params: Mapping[str, Any]) -> bool:
    """Whether a condition could take long. It can't be interrupted, so that is worked out beforehand."""
    sizes, unopened, values = [1], list[Any]([params]), 0
    while unopened and values <= MOST_VALUES:
        if isinstance(each := unopened.pop(), Mapping | list):
            sizes.append(len(each))
            values += len(each)
            unopened += each.values() if isinstance(each, Mapping) else each
    # CEL copies the parameters each time that a loop's body names them.
    return values > MOST_VALUES or values * max(sizes) ** _loops_within_loops(expression) > MOST_STEPS


@lru_cache(maxsize=4096)
def _loops_within_loops(expression: str) -> int:
    deepest, are_loops = 0, list[bool]()
    for token in _STRUCTURE.findall(expression):
        if token == ")":
            del are_loops[-1:]
        elif token[0] in ".(":
            are_loops.append(token != "(")
        deepest = max(deepest, sum(are_loops))
    return deepest


@lru_cache(maxsize=4096)
def _compiled(expression: str) -> Any:
    import cel  # here, because it is slow to import, and agents don't have it

    return cel.compile(expression)


def _sum(numbers: list[Any]) -> float:
    if not all(type(each) in (int, float) for each in numbers):
        raise TypeError("sum takes numbers")
    total: float = round(sum(numbers), 9)  # or 0.1 and 0.2 would be over 0.3
    return total


def _with_numbers(value: Any, expression: str) -> Any:
    if isinstance(value, Mapping):
        return {name: _with_numbers(each, expression) for name, each in value.items()}
    if isinstance(value, list):
        return [_with_numbers(each, expression) for each in value]
    if isinstance(value, str) and _DECIMAL.fullmatch(value):
        is_text = f'"{value}"' in expression or f"'{value}'" in expression
        return value if is_text else float(value) if "." in value else int(value)
    return value
