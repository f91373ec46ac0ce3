"""Other people's text, made fit to compare and to show."""

import difflib
import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from os.path import commonprefix

# Control codes, direction overrides and fillers could hide or reorder what is read.
_MISLEADING = (
    "\x00-\x08\x0b-\x1f\x7f-\x9f\u115f\u1160\u17b4\u17b5\u2028-\u202e\u2061-\u206f\u3164\ufe00-\ufe0d\ufeff"
    "\uffa0\ufff0-\ufffb\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
)
# Scripts and emoji need these: soft hyphens, direction marks, joiners, and spaces of other widths.
_TYPOGRAPHIC = (
    "\xa0\xad\u034f\u061c\u1680\u180b-\u180f\u2000-\u200f\u202f\u205f\u2060\u2800\u3000\ufe0e\ufe0f"
)
_UNFIT_FOR_PROSE = re.compile(f"[{_MISLEADING}]")
_INVISIBLE = re.compile(f"[{_MISLEADING}{_TYPOGRAPHIC}]")
_CANONICAL = json.JSONEncoder(sort_keys=True, ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def visible(text: str) -> str:
    """For a value: spell out every character that a screen would act on or hide. JSON stays valid."""
    return _INVISIBLE.sub(_escape, text)


def prose(text: str) -> str:
    """For what is only read, such as a question: spell out just the characters that could mislead."""
    return _UNFIT_FOR_PROSE.sub(_escape, text.replace("\r\n", "\n"))


def _escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"\\u{code:04x}" if code <= 0xFFFF else json.dumps(match[0]).strip('"')


def one_line(text: str, limit: int, *, exact: bool = False) -> str:
    """`exact` is for a value or a name, in which every character counts."""
    return cut(" ".join((visible if exact else prose)(text).split()), limit)


def width(text: str) -> int:
    """Length in UTF-16 units: the larger of the ways in which Slack might count it."""
    return len(text.encode("utf-16-le")) // 2


def cut(text: str, limit: int) -> str:
    if width(text) <= limit:
        return text
    return text.encode("utf-16-le")[: 2 * (limit - 1)].decode("utf-16-le", "ignore").rstrip() + "…"


def cut_apart(texts: Sequence[str], limit: int) -> list[str]:
    """Each on one line. Where two would be cut alike, a stretch that they share goes instead."""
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


def nearest(name: str, known: Iterable[str], cutoff: float = 0.0) -> str | None:
    """The known name that is most like this one, if it is at least `cutoff` alike."""
    by_letters = {_letters(candidate): candidate for candidate in known}
    matches = difflib.get_close_matches(_letters(name[:100]), by_letters, n=1, cutoff=cutoff)
    return by_letters[matches[0]] if matches else None


def _letters(name: str) -> str:
    return re.sub(r"ies$", "y", slug(name).replace("_", ""))


def canonical(value: object) -> bytes:
    """JSON that is the same whatever the key order and spacing were."""
    return _CANONICAL.encode(value).encode()


def fingerprint(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def content_key(value: object) -> str:
    return fingerprint(canonical(value))
