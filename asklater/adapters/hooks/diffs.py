"""A call that changes a file, as a diff for the reviewer."""

import difflib
import json
import re
from contextlib import suppress
from pathlib import Path

from asklater.adapters.hooks.event import Event
from asklater.adapters.hooks.files import targets
from asklater.adapters.hooks.hosts import Json
from asklater.domain.evidence import LONGEST_TEXT
from asklater.domain.masking import is_secrets_file, without_values
from asklater.domain.validation import MAX_BYTES

_REST_OF_A_PACKET = 8000


def evidence_for(event: Event) -> list[Json] | None:
    """None for a diff that doesn't fit whole. The card has all the arguments either way."""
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
    """Empty for a new file, and None for one that can't be shown."""
    with suppress(OSError, ValueError):
        if not file.exists():
            return ""
        if file.is_file() and file.stat().st_size <= MAX_BYTES:
            return file.read_bytes().decode()
    return None


def _between(old: str, new: str) -> str:
    """Without the two lines that name the file, as the arguments do."""
    lines = list(difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm=""))[2:]
    if old and ("\r\n" in old) != ("\r\n" in new):
        lines.append("\\ The line ends change too")
    return "".join(f"{line}\n" for line in lines)
