"""Other people's text, made fit to compare and to show."""

import difflib
import hashlib
import json
import re
from collections.abc import Iterable
from functools import lru_cache

# Control codes, direction overrides and blanks of no width could hide or reorder what is read.
# The two joiners stay, since emoji and several scripts need them.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff"
    "\xad\u034f\u115f\u1160\u180e\u3164\uffa0\ufe00-\ufe0d\U000e0000-\U000e01ef]"
)
_CANONICAL = json.JSONEncoder(sort_keys=True, ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def visible(text: str) -> str:
    """Spell out the characters that a screen would act on or hide."""
    return _INVISIBLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text.replace("\r\n", "\n"))


def one_line(text: str, limit: int) -> str:
    return cut(" ".join(visible(text).split()), limit)


def width(text: str) -> int:
    """Length in UTF-16 units: the larger of the ways in which Slack might count it."""
    return len(text.encode("utf-16-le")) // 2


def cut(text: str, limit: int) -> str:
    if width(text) <= limit:
        return text
    return text.encode("utf-16-le")[: 2 * (limit - 1)].decode("utf-16-le", "ignore").rstrip() + "…"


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
