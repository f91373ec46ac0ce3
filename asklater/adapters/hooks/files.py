"""What a card says of the files that a call changes: warnings, and a diff."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from asklater.adapters.hooks.hosts import Event, Json
from asklater.adapters.hooks.places import WRITES, Target, targets
from asklater.domain.diffs import unified
from asklater.domain.masking import is_secrets_file, without_values
from asklater.domain.packet import LONGEST_TEXT
from asklater.domain.text import count, one_line
from asklater.domain.validation import MAX_BYTES

_MOST_NAMED = 10


def warnings(event: Event, has_diff: bool) -> list[str]:
    said = [words for each in targets(event) for words in _warnings(each, event, has_diff)]
    more = [f"…and {len(said) - _MOST_NAMED} more such."] if said[_MOST_NAMED:] else []
    everywhere = event.arguments.get("replace_all") or event.arguments.get("allow_multiple")
    return [
        *said[:_MOST_NAMED],
        *more,
        *(["It makes this change everywhere in the file."] if everywhere else []),
    ]


def _warnings(target: Target, event: Event, has_diff: bool) -> Iterator[str]:
    real = _shown(target.real)
    if target.is_linked:
        where = "" if target.real.is_relative_to(os.path.realpath(event.folder)) else ", outside the folder"
        yield f"⚠️ The path leads through a link: the real file is {real}{where}."
    if target.is_replaced and os.path.isfile(target.real):
        shown = "" if has_diff and event.tool in WRITES else ", and no diff shows that"
        yield f"⚠️ All {count(os.path.getsize(target.real), 'byte')} now in {real} are replaced{shown}."


def _shown(path: Path) -> str:
    return one_line(str(path).encode(errors="backslashreplace").decode(), 500, exact=True)


_REST_OF_A_PACKET = 8000


def evidence_for(event: Event) -> list[Json] | None:
    """Return the call's diff as evidence, or None if it doesn't fit whole. The card has the arguments."""
    room = MAX_BYTES - _REST_OF_A_PACKET - len(json.dumps(event.arguments))
    diff = _diff(event) if room > 0 else ""
    if not diff or len(diff) > LONGEST_TEXT or len(json.dumps(diff)) > room:
        return None
    if event.tool != "apply_patch" and any(
        is_secrets_file(str(p)) for t in targets(event) for p in (t.named, t.real)
    ):
        diff = without_values(diff, is_diff=True)  # here, so that the old values never leave this machine
    return [{"kind": "diff", "title": "The change", "text": diff}]


def _diff(event: Event) -> str:
    match event.tool, event.arguments:
        case "apply_patch", {"command": str(patch)}:
            return patch
        case "Write" | "write_file", {"file_path": str(path), "content": str(content)}:
            old = _text_of(Path(event.folder, path))
            return "" if old is None else _between(old, content)
        case "MultiEdit", {"edits": list(edits)}:
            return "".join(map(_replacement, edits))
        case "Edit" | "replace", edit:
            return _replacement(edit)
    return ""


def _replacement(edit: object) -> str:
    match edit:
        case {"old_string": str(old), "new_string": str(new)}:
            # The line numbers would count from the snippet's start, not the file's.
            return re.sub(r"(?m)^@@ .*", "@@", _between(old, new))
    return ""


def _text_of(file: Path) -> str | None:
    """Return a file's text: empty for a new file, and None for one that can't be shown."""
    with suppress(OSError, ValueError):
        if not file.exists():
            return ""
        if file.is_file() and file.stat().st_size <= MAX_BYTES:
            return file.read_bytes().decode()
    return None


def _between(old: str, new: str) -> str:
    lines = list(unified(old.splitlines(), new.splitlines()))
    if old and ("\r\n" in old) != ("\r\n" in new):
        lines.append("\\ The line ends change too")
    return "".join(f"{line}\n" for line in lines)
