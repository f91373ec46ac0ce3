"""Logging for the service. Every line passes one formatter, which keeps secrets and packets' text out."""

import json
import logging
import re
import sys
import threading
import traceback
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import filterfalse
from pathlib import Path
from typing import Any

from asklater.domain.masking import Mask, hidden

log = logging.getLogger(__name__)

_HIDDEN = "***"
_SHORT_AND_PLAIN = re.compile(r"[\w./-]{0,18}").fullmatch  # no secret has that shape
# A shorter password may be an everyday word, and hiding that word everywhere would give it away.
_SHORTEST_SECRET = 12
_SECRET_SHAPES = (
    r"\b(?:xox[a-z]|xapp)[-.][\w.-]+",
    r"(?<=://)[^\s/]*:\S*(?=@)",
    r"(?<=password=)[^\s&]+",
    r"(?<=ticket=)[^\s&]+",
)
_MARKS_OF_SHAPES = ("xox", "xapp", "://", "password=", "ticket=")  # far quicker to look for
# Drivers quote the value that they refuse. A short name stays; anything else ends the line.
_QUOTED = re.compile(r"""(?<!\w)b?(["'])(?:(?P<name>[\w.:/@-]{0,63})\1|.*)""", re.DOTALL)


class SafeFormatter(logging.Formatter):
    def __init__(self, as_json: bool, secrets: Iterable[str]) -> None:
        super().__init__()
        self._as_json = as_json
        known = sorted((each for each in secrets if len(each) >= _SHORTEST_SECRET), key=len, reverse=True)
        self._secret = re.compile("|".join([*map(re.escape, known), *_SECRET_SHAPES]))
        self._marks = [*(json.dumps(each)[1:-1] for each in known), *_MARKS_OF_SHAPES]

    def format(self, record: logging.LogRecord) -> str:
        if changes := getattr(record, "changes", None):
            return self._line_for_each(record, changes)
        message = hidden(self._secret.sub(_HIDDEN, _message_of(record)))
        frames = _frames_of(_fault_of(record))
        if not self._as_json:
            line = f"{self.formatTime(record)} {record.levelname} {_printable(message)}"
            return "\n  ".join([line, *frames])
        return json.dumps(_entry(record, message) | ({"traceback": frames} if frames else {}))

    def _line_for_each(self, record: logging.LogRecord, changes: list[dict[str, Any]]) -> str:
        """Format a line for each change. Ids and labels are agents' text, so they always stay JSON."""
        if self._as_json:
            start = json.dumps(_entry(record, "A packet changed."))[:-1] + ", "
        else:
            start = f"{self.formatTime(record)} {record.levelname} A packet changed: {{"
        # A quote inside a string is escaped, so only a change's own start matches.
        lines = json.dumps(changes)[2:-1].replace('}, {"event": ', '}\n"event": ')
        if any(mark in lines for mark in self._marks) or _may_hold_a_secret(changes):
            lines = "\n".join(json.dumps(Mask().prose(self._without_secrets(each)))[1:] for each in changes)
        return start + lines.replace("\x7f", "\\u007f").replace("\n", "\n" + start)

    def _without_secrets(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._without_secrets(name): self._without_secrets(each) for name, each in value.items()}
        return self._secret.sub(_HIDDEN, value) if isinstance(value, str) else value


def _may_hold_a_secret(changes: list[dict[str, Any]]) -> bool:
    """Whether these changes may hold a secret. Their ids are searched together, to keep intake fast."""
    ids = " ".join(
        filterfalse(_SHORT_AND_PLAIN, {each[name] for each in changes for name in ("id", "task_id")})
    )
    return any("labels" in each for each in changes) or hidden(ids) != ids


def _entry(record: logging.LogRecord, message: str) -> dict[str, Any]:
    return {
        "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
        "level": record.levelname.lower(),
        "logger": record.name,
        "message": message,
    }


def _message_of(record: logging.LogRecord) -> str:
    if record.name.partition(".")[0] == "asklater":
        return _QUOTED.sub(lambda found: found[0] if found["name"] else _HIDDEN, record.getMessage())
    # Libraries write whole requests into their messages, so only the place is told.
    place = "/".join(Path(record.pathname).parts[-2:])
    return f"{record.name} reported a problem in {record.funcName} ({place}:{record.lineno})."


def _fault_of(record: logging.LogRecord) -> BaseException | None:
    """Return a log record's exception. An error logged while one is being handled gets it without asking."""
    if record.exc_info:
        return record.exc_info[1]
    return sys.exception() if record.levelno >= logging.ERROR else None


def _frames_of(error: BaseException | None) -> list[str]:
    """The kinds of error and where they arose, causes last. Their messages can hold anything."""
    lines: list[str] = []
    seen: set[int] = set()
    while error and id(error) not in seen:
        seen.add(id(error))
        lines.append(f"{'caused by ' if lines else ''}{type(error).__module__}.{type(error).__qualname__}")
        lines += [
            f"at {f.filename}:{f.lineno} in {f.name}" for f in traceback.extract_tb(error.__traceback__)
        ]
        error = error.__cause__ or error.__context__
    return lines


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _log_uncaught(error: BaseException | None) -> None:
    log.critical("An error went uncaught in %s.", threading.current_thread().name, exc_info=error)


def start_logging(as_json: bool = False, secrets: Iterable[str] = (), level: int = logging.INFO) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(SafeFormatter(as_json, secrets))
    # Libraries stay at warnings: their messages are withheld, so more of them would tell nothing.
    logging.basicConfig(level=max(level, logging.WARNING), handlers=[handler])
    logging.getLogger("asklater").setLevel(level)
    # Each of these would write to standard error past the formatter.
    logging.raiseExceptions = False
    logging.captureWarnings(True)
    sys.excepthook = lambda _kind, error, _frames: _log_uncaught(error)
    threading.excepthook = lambda raised: _log_uncaught(raised.exc_value)
    sys.unraisablehook = lambda raised: _log_uncaught(raised.exc_value)
