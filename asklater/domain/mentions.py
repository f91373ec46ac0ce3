"""The values that say what a call is about, and the parts of earlier results that mention them."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Protocol

from asklater.domain.text import as_json, cut, snake_case

_NAMES_SOMETHING = re.compile(
    r"(?:^|_)(?:id|number|no|key|ref|code|path|file|email|url|slug)s?$|^(?:name|to)$"
)
_LIKE_AN_ID = re.compile(r"(?=.*\d)(?=.*[A-Za-z])\S+")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\dT.*")
_OPERAND = re.compile(r"(?<![\w./-])\w[\w.-]*[/._-][\w./-]*\w")
_MOST = 20


class Result(Protocol):
    @property
    def text(self) -> str: ...

    @property
    def arguments(self) -> Any: ...


class Subjects:
    """A call's identifying values, such as its ids and paths, in the order of its arguments."""

    def __init__(self, params: Mapping[str, Any], without: Collection[str] = ()) -> None:
        found = (each for each in _identifying("", params) if 3 <= len(each) <= 200 and each not in without)
        self.values = list(dict.fromkeys(found))[:_MOST]
        either = "|".join(map(re.escape, sorted(self.values, key=len, reverse=True)))
        self._pattern = re.compile(rf"(?<![^\W_])(?:{either or '(?!)'})(?![^\W_])")

    def among(self, value: Any) -> set[str]:
        """Return those that a text or a JSON value mentions."""
        return set(self._pattern.findall(value if isinstance(value, str) else as_json(value)))

    def covering(self, results: Sequence[Result]) -> list[int]:
        """Return the places of the results that between them mention all that can be, the most telling first.

        For each value that is the latest record of that very thing, or else its latest mention.
        """
        mentioned, described = [self.among(each.text) for each in results], list(map(described_by, results))
        chosen: list[int] = []
        for value in self.values:
            if records := [n for n, each in enumerate(described) if value in each]:
                chosen += [] if {*records} & {*chosen} else records[-1:]
            elif not any(value in mentioned[n] for n in chosen):
                chosen += [n for n, each in enumerate(mentioned) if value in each][-1:]
        return chosen

    def narrowed(self, value: Any) -> Any:
        """Return a JSON value in which each list keeps only the items that mention a subject, if any do."""
        if isinstance(value, list) and (kept := [each for each in value if self.among(each)]):
            return [
                *map(self.narrowed, kept),
                *([f"…{len(value) - len(kept)} more"] * (len(kept) < len(value))),
            ]
        if not isinstance(value, dict):
            return value
        # An object whose keys are ids is a list too.
        if keys := [name for name in value if self.among(name)]:
            return {name: value[name] for name in keys} | (
                {"…": f"{n} more"} if (n := len(value) - len(keys)) else {}
            )
        return {name: self.narrowed(each) for name, each in value.items()}

    def passage(self, text: str, room: int) -> str:
        """Return as much of a text as fits, from just before its first mention of a subject."""
        found = self._pattern.search(text) if len(text) > room else None
        start = found.start() if found and found.end() > room * 3 // 4 else 0
        start = max(text.rfind("\n", 0, start) + 1, start - room // 3)
        return cut(("…" if start else "") + text[start : start + room + 1], room)


def described_by(result: Result) -> set[str]:
    """Return what a result is the record of: its call's only argument, and its first identifying field."""
    fields, asked = parsed(result.text), result.arguments
    own = [fields[name] for name in fields if _names_something(name)][:1] if isinstance(fields, dict) else []
    return set(map(str, [*own, *(asked.values() if isinstance(asked, dict) and len(asked) == 1 else ())]))


def parsed(text: str) -> Any:
    """Return the JSON object or list that a text holds, or else the text."""
    try:
        is_json = text.lstrip()[:1] in ("{", "[") and not _is_deep(text)
        return json.loads(text) if is_json else text
    except (ValueError, RecursionError):
        return text


def _is_deep(text: str) -> bool:
    depth = 0
    for bracket in re.findall(r"[][{}]", text):
        if (depth := depth + (1 if bracket in "[{" else -1)) > 20:
            return True
    return False


def _names_something(name: str) -> bool:
    return bool(_NAMES_SOMETHING.search(snake_case(name[:100])))


def _identifying(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, each in value.items():
            yield from _identifying(str(key), each)
    elif isinstance(value, list):
        for each in value[:_MOST]:
            yield from _identifying(name, each)
    elif isinstance(value, str) and name in ("command", "cmd"):
        yield from _OPERAND.findall(value[:2000])
    elif type(value) in (str, int) and len(text := str(value)) <= 200:  # noqa: SIM102
        if _names_something(name) or (_LIKE_AN_ID.fullmatch(text) and not _MOMENT.match(text)):
            yield text
