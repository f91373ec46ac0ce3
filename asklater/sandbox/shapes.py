"""Small combinators that check JSON and say where it is wrong."""

from collections.abc import Callable, Iterator
from typing import Any

Check = Callable[[Any, str], Iterator[str]]


def string(most: int | None = None, *, empty: bool = False) -> Check:
    def check(value: Any, at: str) -> Iterator[str]:
        if not isinstance(value, str):
            yield f"{at}: must be a string"
        elif not value and not empty:
            yield f"{at}: must not be empty"
        elif most is not None and len(value) > most:
            yield f"{at}: has {len(value)} characters, at most {most} are allowed"

    return check


def integer(least: int = 0, most: int = 2**53) -> Check:
    def check(value: Any, at: str) -> Iterator[str]:
        if type(value) is not int or not least <= value <= most:
            yield f"{at}: must be an integer from {least} to {most}"

    return check


def one_of(*allowed: object) -> Check:
    def check(value: Any, at: str) -> Iterator[str]:
        if value not in allowed:
            yield f"{at}: must be one of {', '.join(map(str, allowed))}"

    return check


def list_of(item: Check, most: int | None = None, *, empty: bool = False) -> Check:
    def check(value: Any, at: str) -> Iterator[str]:
        if not isinstance(value, list):
            yield f"{at}: must be a list"
            return
        if not value and not empty:
            yield f"{at}: must not be empty"
        if most is not None and len(value) > most:
            yield f"{at}: has {len(value)} items, at most {most} are allowed"
        for index, each in enumerate(value):
            yield from item(each, f"{at}/{index}")

    return check


def record(required: dict[str, Check], **optional: Check) -> Check:
    known = required | optional

    def check(value: Any, at: str) -> Iterator[str]:
        if not isinstance(value, dict):
            yield f"{at}: must be an object"
            return
        yield from (f"{at}: needs {name}" for name in required if name not in value)
        for name, each in value.items():
            if name in known:
                yield from known[name](each, f"{at}/{name}")
            else:
                yield f"{at}: {name} is not a known property"

    return check


def by_type(**kinds: Check) -> Check:
    """Choose a check by the object's `type`, which that check then doesn't see."""

    def check(value: Any, at: str) -> Iterator[str]:
        kind = value.get("type") if isinstance(value, dict) else None
        if isinstance(kind, str) and kind in kinds:
            yield from kinds[kind]({name: each for name, each in value.items() if name != "type"}, at)
        else:
            yield f"{at}: type must be one of {', '.join(kinds)}"

    return check
