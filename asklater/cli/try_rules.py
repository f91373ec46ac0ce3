"""`asklater rules --try`: what a config's rules make of recorded calls, without a service."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from asklater.cli.output import print_table, say
from asklater.domain.errors import SetupError
from asklater.domain.text import canonical, count
from asklater.runtime.tryout import Trial, Tryout

_LISTED, _LONGEST_LINE = 12, 2**20


def calls_in(file: Path) -> Iterator[dict[str, Any]]:
    """Yield each call of a JSON Lines file."""
    try:
        with file.open(encoding="utf-8-sig") as lines:
            for number, line in enumerate(iter(lambda: lines.readline(_LONGEST_LINE), ""), 1):
                if line.strip():
                    yield _call_in(line, f"{file}, line {number}")
    except UnicodeDecodeError:
        raise SetupError(f"{file} isn't UTF-8 text. Unpack it, or save it as UTF-8.") from None
    except OSError as error:
        raise SetupError(f"{file} can't be read: {error.strerror}.") from None


def _call_in(line: str, where: str) -> dict[str, Any]:
    try:
        call = {name.strip().lower(): value for name, value in json.loads(line).items()}
        canonical(call)  # refuses NaN, infinities and half a surrogate pair, as the service would
    except (ValueError, RecursionError, AttributeError):
        raise SetupError(f"{where}: give one JSON object on each line, of at most 1 MB.") from None
    if not (isinstance(call.get("tool"), str) and 0 < len(call["tool"]) <= 200):
        raise SetupError(f"{where}: `tool` must be the tool's name.")
    if not isinstance(call.get("params"), dict):
        raise SetupError(f"{where}: `params` must be an object with the call's arguments.")
    if not isinstance(folder := call.get("folder") or "/", str) or not folder.startswith("/"):
        raise SetupError(f"{where}: `folder` must be an absolute path.")
    if len(str(call.get("task"))) > 200 or not isinstance(call.get("agent") or "", str):
        raise SetupError(f"{where}: `task` and `agent` must be names of at most 200 characters.")
    return call


def print_summary(tryout: Tryout, trials: list[Trial]) -> None:
    verdicts = Counter(each.verdict for each in trials)
    say(
        f"{count(len(trials), 'call')}: {verdicts['allow']:,} allowed, {verdicts['deny']:,} denied, "
        f"and {verdicts['ask']:,} would ask.",
        "bold",
    )
    if tryout.settled:
        say("")
        print_table(
            ["Calls", "Then", "Rule"], ([f"{n:,}", *rule] for rule, n in tryout.settled.most_common())
        )
    if tryout.asking:
        say("")
        print_table(
            ["Calls", "What asks most"], ([f"{n:,}", what] for what, n in tryout.asking.most_common(_LISTED))
        )
