"""Hiding secrets: in one call's parameters, and wherever else their values turn up."""

import json
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from os.path import commonprefix
from typing import Any, TypeVar, cast
from urllib.parse import quote

from asklater.domain.secrets import (
    Span,
    is_listed,
    is_unlike_a_word,
    may_be_a_command,
    names_a_secret,
    secrets_in,
)

T = TypeVar("T")

MASK = "••••••"

_OPTION = re.compile(r"--?[A-Za-z_-]+")
_MASKED_LINES = re.compile(rf"{MASK}(?:(?:\r?\n|\\n){MASK}){{2,}}")
# A shorter value would be found in every other sentence. In a command, it could be an argument.
_SHORTEST_IN_PROSE, _SHORTEST_IN_A_CALL = 4, 8
_COMPARED = 256
_SCALARS = frozenset([int, float, bool, type(None)])
_SECRETS_FILE = re.compile(
    r"(?i)(?:^|[/\\])(?:[\w.-]*\.env|\.env[._-](?!example|sample|template|dist)[\w.-]+|\.dev\.vars"
    r"|\.?(?:git-)?credentials|[._]netrc|\.(?:npmrc|pypirc|pgpass))$"
)
_PATHS = ("path", "file_path", "file", "filename")
_CONTENTS = re.compile(r"(?i)contents?|(?:file_|old_?|new_?)?(?:text|str|string)")
_SETTING = re.compile(r"[ \t#;]*+(?:export +)?[\w./:@-]{1,100}?[ \t]*+=[ \t]*+")
# Up to where a shell would go on with a command.
_VALUE = re.compile(
    r"""'[^']*+(?:'|\Z)|"(?:[^"\\`$]|\\.|\$(?!\())*+(?:"|\Z)"""
    r"|(?:[^\s;&|`$]|\$(?!\()|[;&|](?![\s;&|]|[a-z./]++(?:\s|\Z)))*+"
)
_FILE_HEADING = re.compile(r"(?:\+\+\+ |\*\*\* (?:Add|Update) File: )(.*)|.{0,200}?(?:>|\btee) ?(\S++) <<")
_LINE_OF_A_SETTING = re.compile(r"[ +-]?(?:export )?[\w.-]++ ?= ?[\"']?([^\s\"'`;|&<>()$]+)")


class Mask:
    """Hides the secrets of one call. `globs` are the names that the operator adds to the usual ones."""

    def __init__(self, globs: Sequence[str] = (), *calls: Mapping[str, Any]) -> None:
        self._globs = globs
        self._is_about_secrets = any(is_secrets_file(call.get(name)) for call in calls for name in _PATHS)
        found: set[str] = set()
        self._in_calls = self._in_prose = _Known(())
        # A view masks the same long text several times over.
        self._own_spans = lru_cache(maxsize=32)(partial(_own_spans, globs))
        walked = [self._walk(call, self._command_spans, found) for call in calls]
        # Most calls hold no secret, and then need no second look.
        self._clean = () if found or walked != list(calls) else calls
        self._in_calls = _Known(
            each for each in found if len(each) >= _SHORTEST_IN_A_CALL and is_unlike_a_word(each)
        )
        self._in_prose = _Known(
            spelling
            for each in found
            for spelling in (
                each,
                " ".join(each.split()),
                json.dumps(each)[1:-1],
                repr(each)[1:-1],
                quote(each, "", errors="replace"),
            )
            if len(each) >= _SHORTEST_IN_PROSE
        )

    def call(self, params: T) -> T:
        """Mask the secrets in what will run, where no command may be hidden."""
        is_clean = any(params is each for each in self._clean)
        return params if is_clean else cast(T, self._walk(params, self._command_spans, set()))

    def prose(self, value: T) -> T:
        """Mask any JSON value that is only read: a question, a note, an error or a result."""
        return cast(T, self._walk(value, self._prose_spans, set()))

    def change(self, text: str) -> str:
        """Mask a diff or a piece of code that says what the call does."""
        return self.call(without_values(text, is_diff=True) if self._is_about_secrets else text)

    def let_go(self) -> None:
        """Drop what was kept for speed, since a mask may outlive its call's values."""
        self._clean = ()
        self._own_spans.cache_clear()

    def hides(self, name: str) -> bool:
        return names_a_secret(name) or is_listed(name, self._globs)

    def _command_spans(self, text: str) -> list[Span]:
        repeats = (
            (start, end)
            for start, end in self._in_calls.spans(text)
            if not (text.startswith((" ", "\t"), end) and may_be_a_command(text, start))
        )
        return [*self._own_spans(text), *repeats]

    def _prose_spans(self, text: str) -> list[Span]:
        return [*self._own_spans(text), *self._in_prose.spans(text)]

    def _walk(self, whole: Any, spans_in: Callable[[str], list[Span]], found: set[str]) -> Any:
        def text(value: str, before: str = "") -> str:
            """Mask one text. `before` is its option or its header's name, which says what it is."""
            spans = [(max(a - len(before), 0), b - len(before)) for a, b in spans_in(before + value)]
            spans = [span for span in spans if span[1] > 0]
            found.update(value[start:end] for start, end in spans)
            return _covered(value, spans)

        def member(name: str, item: Any, holder: dict[str, Any]) -> Any:
            label = holder.get("name") or holder.get("key") if name == "value" else name
            has_a_scheme = isinstance(item, str) and name.lower() == "authorization" and " " in item
            if has_a_scheme and (shown := text(item, "Authorization: ")) != item:
                return shown
            is_secret = isinstance(label, str) and self.hides(label)
            if is_listed(name, self._globs) or (is_secret and item and item is not True):
                found.update(_leaves(item))
                return MASK
            if self._is_about_secrets and isinstance(item, str) and _CONTENTS.fullmatch(name):
                return text(without_values(item))
            return walk(item)

        def walk(value: Any, before: Any = None) -> Any:
            if isinstance(value, str):
                return text(
                    value, f"{before} " if isinstance(before, str) and _OPTION.fullmatch(before) else ""
                )
            if isinstance(value, dict) and value:
                names = told_apart({name: hidden(name) for name in value})
                return {names[name]: member(name, item, value) for name, item in value.items()}
            if isinstance(value, list | tuple):
                if _SCALARS.issuperset(map(type, value)):
                    return list(value)
                return list(map(walk, value, [None, *value]))
            return value

        return walk(whole)


def _own_spans(globs: Sequence[str], text: str) -> list[Span]:
    return [*secrets_in(text, globs), *_patched_values(text)]


def hidden(text: str) -> str:
    """Mask a text that belongs to no call, such as a name or the reason for a pause."""
    return _covered(text, secrets_in(text))


def told_apart(shown: dict[str, str]) -> dict[str, str]:
    """Number the masked names, since two names must stay two even if both are secrets."""
    return {
        name: text if text == name else f"{text} ({n})" for n, (name, text) in enumerate(shown.items(), 1)
    }


def is_secrets_file(path: Any) -> bool:
    return isinstance(path, str) and bool(_SECRETS_FILE.search(path[-200:]))


def without_values(text: str, *, is_diff: bool = False) -> str:
    """A file such as `.env`, with only its names left. A line that would run a command stays."""

    def line(whole: str) -> str:
        mark, rest = (whole[:1], whole[1:]) if is_diff else ("", whole)
        is_heading = is_diff and re.match(r"@@ |\\ |(?:---|\+\+\+) ", whole)
        if is_heading or not rest.strip():
            return whole
        is_old, setting = mark in ("-", " ") or rest.lstrip().startswith("#"), _SETTING.match(rest)
        # The last line of a key in Base64 ends with the same sign.
        if setting and rest[setting.end() :].strip("= \r"):
            value = _VALUE.match(rest, setting.end())
            after = rest[value.end() :] if value and not is_old else ""
            return mark + setting[0] + (MASK if after != rest[setting.end() :] else "") + after
        if setting and setting[0].isupper():
            return whole
        is_a_command = " " in rest.strip() or re.fullmatch(r"[a-z./_-]+|.*(?:\$\(|`).*", rest.strip())
        return whole if is_a_command and not is_old else mark + MASK

    return "\n".join(map(line, text.split("\n")))


def _patched_values(text: str) -> Iterator[Span]:
    """Yield the spans of the values that a patch or a here-document puts into a file of secrets."""
    at, is_inside = 0, False
    for line in text.split("\n") if any(mark in text for mark in ("+++ ", "*** ", "<<")) else ():
        if heading := _FILE_HEADING.match(line):
            is_inside = is_secrets_file((heading[1] or heading[2] or "").partition("\t")[0].strip())
        elif re.fullmatch(r"[A-Z_]+", line):
            is_inside = False
        elif is_inside and (setting := _LINE_OF_A_SETTING.match(line)):
            yield at + setting.start(1), at + setting.end(1)
        at += len(line) + 1


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif not isinstance(value, bool | None):
        yield str(value)


def _covered(text: str, spans: Iterable[Span]) -> str:
    pieces, shown_from = [], 0
    for start, end in sorted(spans):
        if start >= shown_from and end > start:
            pieces += [text[shown_from:start], MASK]
        shown_from = max(shown_from, end)
    return _MASKED_LINES.sub(MASK, "".join([*pieces, text[shown_from:]])) if pieces else text


class _Known:
    """Finds any number of known values in one pass, also where a text was cut in the middle of one."""

    def __init__(self, values: Iterable[str]) -> None:
        self._values = sorted({each for each in values if MASK not in each})
        self._heads = {each[:_SHORTEST_IN_PROSE] for each in self._values}

    def spans(self, text: str) -> Iterator[Span]:
        at = 0
        while self._heads and at < len(text):
            length = self._length_at(text, at) if text[at : at + _SHORTEST_IN_PROSE] in self._heads else 0
            if length:
                yield at, at + length
            at += length or 1

    def _length_at(self, text: str, at: int) -> int:
        ahead = text[at : at + _COMPARED]
        place, best = bisect_left(self._values, ahead), 0
        for value in self._values[max(place - 2, 0) : place + 1]:
            same = len(commonprefix([value, ahead]))  # noqa: RUF071
            same = len(value) if same == _COMPARED and text.startswith(value, at) else same
            before, after = text[at - 1 : at], text[at + same : at + same + 1]
            is_inside_a_word = value.isalpha() and (before.isalpha() or after.isalpha())
            if (same == len(value) and not is_inside_a_word) or same >= _COMPARED or after == "…":
                best = max(best, same)
        return best
