"""Where a call runs and which files it changes, as they are on this machine. It loads no library."""

import hashlib
import os
import re
import shlex
from dataclasses import dataclass
from glob import has_magic, iglob
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

from asklater.adapters.hooks.hosts import Event
from asklater.domain.rules.arguments import ANYWHERE, FOLDERS, PATCHED, PATHS
from asklater.domain.text import content_key

WRITES = ("Write", "write_file")
_OTHERS = ("Edit", "MultiEdit", "NotebookEdit", "replace", "Delete")
_MOST_MATCHES, _MOST_FOLDERS, _MOST_LINKS = 2000, 32, 50
_MOST_HASHED = 64 * 2**20


@dataclass(frozen=True)
class Target:
    named: str
    real: Path
    is_linked: bool
    is_replaced: bool  # whatever it holds now, all of that goes


def targets(event: Event) -> list[Target]:
    if event.tool == "apply_patch":
        patched = PATCHED.findall(str(event.arguments.get("command")))
        return [
            _target(event.folder, path, how != "Update File") for how, path in patched if "\0" not in path
        ]
    paths = (event.arguments.get(name) for name in PATHS if event.tool in (*WRITES, *_OTHERS))
    is_replaced = event.tool in (*WRITES, "Delete")
    return [_target(event.folder, p, is_replaced) for p in paths if isinstance(p, str) and "\0" not in p]


def place_of(event: Event) -> dict[str, Any]:
    """Return what rules need to know of this machine: the call's folder, its repository, and links."""
    named = (value for name in FOLDERS if isinstance(value := event.arguments.get(name), str) and value)
    folder = os.path.normpath(os.path.join(event.folder, own)) if (own := next(named, None)) else event.folder
    is_sure, project = own or event.tool not in event.host.roaming, repository_around(event.folder)
    return {
        "folder": folder if is_sure else None,
        # Without it, rules would take a call's own folder for its project.
        "project": project or (event.folder if own or not is_sure else None),
        "links": _links_in(event, folder, project or event.folder) or None,
    }


def repository_around(folder: str) -> str | None:
    """Return the nearest repository. A home folder is none, even if it is under version control."""
    for each in (path := Path(folder), *path.parents) if os.path.isabs(folder) else ():
        if str(each) in (os.path.expanduser("~"), each.anchor):
            break
        if os.path.lexists(each / ".git"):
            return str(each)
    return None


def _links_in(event: Event, folder: str, project: str) -> dict[str, str]:
    """Return the real path of each word that leads through a link, from any folder that the call enters."""
    root, links, folders = os.path.realpath(project), {}, [folder]

    def behind(path: str) -> str | None:
        # A link above the project, as /tmp is on macOS, is no news.
        real = os.path.realpath(path)
        real = project + real[len(root) :] if (real + "/").startswith(root + "/") else real
        return real if real != os.path.normpath(path) else None

    for before, word in dict.fromkeys(pairwise(["", *_words_of(event)])):
        for path in [os.path.join(start, word) for start in folders]:
            if has_magic(word):
                is_vast = sum(map(has_magic, word.split("/"))) > 2
                found = [] if is_vast else list(islice(iglob(path), _MOST_MATCHES))
                if is_vast or len(found) == _MOST_MATCHES or any(map(behind, [path, *found])):
                    links[os.path.normpath(path)] = ANYWHERE
            elif real := behind(path):
                links[os.path.normpath(path)] = real
            if before in ("cd", "-C") and path not in folders and os.path.isdir(path):
                folders.append(path)
        if len(links) > _MOST_LINKS or len(folders) > _MOST_FOLDERS:
            return {os.path.normpath(folder): ANYWHERE}
    return links


def _words_of(event: Event) -> list[str]:
    """Return whatever in the call could name a file."""
    command = event.arguments.get("command")
    words = [each.named for each in targets(event)]
    if not words and isinstance(command, str | list):
        line = (command if isinstance(command, str) else shlex.join(map(str, command)))[:20_000]
        # Split in two ways, since a name can have a space, and a here-document a stray quote.
        for pattern in (r"[^\s;&|<>()=]+", r"""(?:"[^"\n]*"|'[^'\n]*'|\\.|[^\s;&|<>()"'])+"""):
            words += [re.sub(r"[\"'\\]", "", each) for each in re.findall(pattern, line)]
        words += re.findall(r"""(?<=")[^"\n]+(?=")|(?<=')[^'\n]+(?=')|^.+$""", line, re.MULTILINE)
    words = words or [each for name in PATHS if isinstance(each := event.arguments.get(name), str)]
    return [each for each in words if "\0" not in each and len(each) < 4096]


def state_of(event: Event) -> str | None:
    """Return a hash of the call's files, which differs once the reviewer's card is no longer true.

    An edit names the lines that it expects, so only a replaced file's content counts.
    """
    found = [[os.fsencode(t.real).hex(), t.is_replaced and _digest(t.real)] for t in targets(event)]
    return content_key(found) if found else None


def _target(folder: str, path: str, is_replaced: bool) -> Target:
    """Resolve a path that a call changes. A link in the folder's own path, like macOS's /tmp, is ignored."""
    named = Path(os.path.normpath(os.path.join(folder, path)))
    real = Path(os.path.realpath(os.path.join(folder, path)))
    plain = (
        Path(os.path.realpath(folder), named.relative_to(folder)) if named.is_relative_to(folder) else named
    )
    return Target(path, real, real != plain, is_replaced)


def _digest(file: Path) -> str:
    try:
        found = file.stat()
        if not file.is_file() or found.st_size > _MOST_HASHED:
            return f"{found.st_size} {found.st_mtime_ns}" if file.is_file() else "not a file"
        with file.open("rb") as content:
            return hashlib.file_digest(content, "sha256").hexdigest()
    except OSError as error:
        return type(error).__name__
