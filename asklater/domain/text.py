"""Other people's text, made fit to compare and to show."""

import difflib
import hashlib
import json
import re
from collections.abc import Callable, Iterable, Sequence
from fnmatch import translate
from functools import lru_cache
from os.path import commonprefix
from typing import Any

# Control codes, direction overrides and fillers could hide or reorder what is read.
_MISLEADING = (
    "\x00-\x08\x0b-\x1f\x7f-\x9f\u115f\u1160\u17b4\u17b5\u2028-\u202e\u2061-\u206f\u3164\ufe00-\ufe0d\ufeff"
    "\uffa0\ufff0-\ufffb\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
)
# Scripts and emoji need these: soft hyphens, direction marks, joiners, and spaces of other widths.
_TYPOGRAPHIC = (
    "\xa0\xad\u034f\u061c\u1680\u180b-\u180f\u2000-\u200f\u202f\u205f\u2060\u2800\u3000\ufe0e\ufe0f"
)
# The only flags that are written with tag characters. Any other run of those could carry hidden text.
_FLAGS = "|".join(
    "\U0001f3f4" + "".join(chr(0xE0000 + ord(letter)) for letter in f"{region}\x7f")
    for region in ("gbeng", "gbsct", "gbwls")
)
_UNFIT_FOR_PROSE = re.compile(f"(?P<keep>{_FLAGS})|[{_MISLEADING}]")
_INVISIBLE = re.compile(f"[{_MISLEADING}{_TYPOGRAPHIC}]")
_SCRIPT = f"[^\x00-\u02ff{_MISLEADING}{_TYPOGRAPHIC}]"  # a letter or an emoji beyond the Latin ones
_OUT_OF_PLACE = re.compile(
    r"(?P<address>(?<!\S)(?:[/~]|\S*?(?:\w@\w|://))\S*+)"
    f"|(?P<keep>{_FLAGS}|[\xa0\u1680\u2000-\u200a\u202f\u205f\u3000]|[0-9#*]\ufe0f\u20e3|[©®]\ufe0f"
    f"|(?<={_SCRIPT})[{_TYPOGRAPHIC}]{{1,2}}|[{_TYPOGRAPHIC}](?={_SCRIPT})|(?<=[^\\W\\d])\xad(?=[^\\W\\d]))"
    f"|[{_MISLEADING}{_TYPOGRAPHIC}]"
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# The parameters in which every character counts.
_EXACT = re.compile(
    r"(?:^|_)(?:to|cc|bcc|from|cmd|sql|code|id|dir|cwd|ref|host|args|argv|iban|src|dest)s?(?:$|_)"
    r"|command|(?:^|_)script$|query|path|file$|filename|folder|ur[il]s?$|address|e?mails?$|recipient|domain|branch"
)
_CANONICAL = json.JSONEncoder(sort_keys=True, ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def visible(text: str) -> str:
    """Spell out every character of a value that a screen would act on or hide. JSON stays valid."""
    return _INVISIBLE.sub(_escape, text)


def prose(text: str) -> str:
    """Spell out just the characters that could mislead, in text that is only read, such as a question."""
    return _UNFIT_FOR_PROSE.sub(_escape, text.replace("\r\n", "\n"))


def as_written(text: str) -> str:
    """Spell out hidden characters in a call's message or document, unless a script or emoji needs them."""
    return _OUT_OF_PLACE.sub(_escape, text) if _INVISIBLE.search(text) else text


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text)


def is_exact(name: str, value: object = None) -> bool:
    """Whether a parameter is, or holds, a command, a path or an address."""
    if _EXACT.search(snake_case(name)):
        return True
    if isinstance(value, dict):
        return any(is_exact(*each) for each in value.items())
    return isinstance(value, list) and any(is_exact("", each) for each in value)


def legible(name: str, value: object, spell: Callable[[Any], str] = str) -> str:
    """A parameter's value for a reviewer, in the form that `spell` gives it."""
    if is_exact(name, value):
        return visible(spell(value))
    return as_written(spell(without_colours(value) if isinstance(value, str) else value))


def _escape(match: re.Match[str]) -> str:
    if match.lastgroup:
        return match[0] if match.lastgroup == "keep" else visible(match[0])
    code = ord(match[0])
    return f"\\u{code:04x}" if code <= 0xFFFF else json.dumps(match[0]).strip('"')


def one_line(text: str, limit: int, *, exact: bool = False) -> str:
    """Cut a text to one line. `exact` is for a value or a name, in which every character counts."""
    return cut(" ".join((visible if exact else prose)(text).split()), limit)


def width(text: str) -> int:
    """Length in UTF-16 units: the larger of the ways in which Slack might count it."""
    return len(text.encode("utf-16-le")) // 2


def cut(text: str, limit: int) -> str:
    if width(text) <= limit:
        return text
    return text.encode("utf-16-le")[: 2 * (limit - 1)].decode("utf-16-le", "ignore").rstrip() + "…"


def cut_apart(texts: Sequence[str], limit: int) -> list[str]:
    """Cut each text to one line. Where two would be cut alike, a stretch that they share goes instead."""
    lines, head = [" ".join(prose(text).split()) for text in texts], limit // 3

    def distinctive(line: str) -> str:
        twins = [other for other in lines if other != line and cut(other, limit) == cut(line, limit)]
        shared = max((len(commonprefix([line, twin])) for twin in twins), default=0)  # noqa: RUF071
        start = min(len(line), shared + head) - (limit - head - 1)
        return cut(f"{line[:head]}…{line[start:]}" if start > head else line, limit)

    return [distinctive(line) for line in lines]


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


@lru_cache(maxsize=256)
def slug(name: str) -> str:
    """A name without its letter case, and with one spelling of space, hyphen and underscore."""
    return re.sub(r"[\s_-]+", "_", name.casefold()).strip("_")


def snake_case(name: str) -> str:
    return slug(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))


def nearest(name: str, known: Iterable[str], cutoff: float = 0.0) -> str | None:
    """The known name that is most like this one, if it is at least `cutoff` alike."""
    by_letters = {_letters(candidate): candidate for candidate in known}
    matches = difflib.get_close_matches(_letters(name[:100]), by_letters, n=1, cutoff=cutoff)
    return by_letters[matches[0]] if matches else None


def _letters(name: str) -> str:
    return re.sub(r"ies$", "y", slug(name).replace("_", ""))


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def canonical(value: object) -> bytes:
    """JSON that is the same whatever the key order and spacing were."""
    return _CANONICAL.encode(value).encode()


def fingerprint(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def content_key(value: object) -> str:
    return fingerprint(canonical(value))


def matches(name: str, globs: Iterable[str]) -> bool:
    return bool(_any_of(tuple(globs)).match(name.casefold()))


@lru_cache(maxsize=1024)
def _any_of(globs: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(translate(glob.casefold()) for glob in globs) or "(?!)")
