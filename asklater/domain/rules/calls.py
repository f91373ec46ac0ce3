"""A call as rules see it: its commands, the files that it touches, and the project that it is in."""

import posixpath
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from asklater.domain.packet import Packet
from asklater.domain.rules.arguments import ANYWHERE, FOLDERS, PATCHED, PATHS
from asklater.domain.rules.shell import File, Line, Word, read_line, resolve

# The tools of Claude Code, Codex, Gemini CLI and Cursor.
SHELLS = ("Bash", "Monitor", "run_shell_command", "Shell")
_FILE_TOOLS = dict.fromkeys(
    ("Write", "Edit", "MultiEdit", "NotebookEdit", "write_file", "replace"), "change"
) | {
    "Delete": "delete",
    "Read": "read",
    "read_file": "read",
}
_USUAL_BESIDE_A_COMMAND = {
    *("command", "description", "timeout", "timeout_ms", "run_in_background", "is_background"),
    *("persistent", "wait_for_previous", *FOLDERS),
}
_NO_PROJECT = re.compile(r"/+(?:root|(?:home|Users)(?:/[^/]+)?|etc|usr|var|tmp|opt|srv|mnt|\?.*)?", re.I)


@dataclass(frozen=True)
class Subject:
    """The call that rules are asked about. `links` are the real paths behind any that lead through one."""

    tool: str
    params: Mapping[str, Any]
    agent: str = "agent"
    folder: str | None = None
    repository: str | None = None
    links: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, packet: Packet, params: Mapping[str, Any] | None = None) -> "Subject | None":
        if (action := packet.action) is None:
            return None
        folder, project = (
            each if isinstance(each, str) else None for each in (action.folder, action.project)
        )
        folder = None if action.project is False else folder
        links = {a: str(b) for a, b in action.links.items()} if isinstance(action.links, dict) else {}
        return cls(
            action.tool, action.params if params is None else params, packet.raised_by, folder, project, links
        )

    @cached_property
    def project(self) -> str | None:
        given = (
            posixpath.normpath(each) for each in (self.repository, self.folder) if each and each[0] == "/"
        )
        return next((each for each in given if not _NO_PROJECT.fullmatch(each)), None)

    @property
    def is_of_a_coding_agent(self) -> bool:
        return self.tool in (*SHELLS, *_FILE_TOOLS, "apply_patch", "PowerShell")

    @cached_property
    def line(self) -> Line:
        """What the call does. It is empty for a tool that has neither a command nor a path."""
        folder, command = self.start, self.params.get("command", self.params.get("cmd"))
        if self.tool == "apply_patch":
            found = PATCHED.findall("\n".join(each for each in self.params.values() if isinstance(each, str)))
            uses = [(path, "delete" if how == "Delete File" else "change") for how, path in found]
            return _on_files(
                uses, folder, "it moves a file" if any(how == "Move to" for how, _ in found) else None
            )
        if self.tool in _FILE_TOOLS or (command is None and self.tool not in SHELLS):
            use = _FILE_TOOLS.get(self.tool, "change")
            return _on_files(
                [(self.params[name], use) for name in PATHS if self.params.get(name)], folder, None
            )
        if isinstance(command, list) and all(isinstance(each, str) for each in command):
            command = shlex.join(command)
        line = read_line(command, folder) if isinstance(command, str) else Line(unclear="it isn't text")
        more = sorted(
            name for name, value in self.params.items() if value and name not in _USUAL_BESIDE_A_COMMAND
        )
        if self.tool == "PowerShell":
            line.unclear = "rules read only POSIX shells"
        elif more and self.tool in SHELLS:
            line.unclear = f"it also sets {more[0][:40]}"
        return line

    def real_paths(self, word: Word, folders: frozenset[str]) -> list[str]:
        """Return each file that the word may name, behind any link that the caller reported."""
        paths = [resolve(each, word.text) if word.text is not None else ANYWHERE for each in sorted(folders)]
        return [self.links.get(each, each) for each in paths]

    def inside(self, path: str) -> str | None:
        """Return the path relative to the project, or None if it is outside."""
        if self.project and (path + "/").startswith(self.project + "/"):
            return path[len(self.project) + 1 :]
        return None

    def runs_inside(self, folders: frozenset[str]) -> bool:
        return all(self.inside(self.links.get(each, each)) is not None for each in folders)

    @property
    def start(self) -> str:
        """The folder in which the call starts."""
        folder = self.folder or self.repository or ""
        folder = posixpath.normpath(folder) if folder.startswith("/") else ANYWHERE
        own = next((each for name in FOLDERS if isinstance(each := self.params.get(name), str) and each), ".")
        # The hook has already joined a call's own folder to its session's.
        return folder if folder.endswith(f"/{posixpath.normpath(own)}") else resolve(folder, own)


def fits(path: str, glob: str) -> bool:
    """Whether a path matches a glob, in which only `**` reaches across folders."""
    names, reached = path.split("/"), {0}
    for part in glob.removeprefix("./").split("/"):
        if part == "**":
            reached = set(range(min(reached, default=len(names) + 1), len(names) + 1))
        else:
            reached = {n + 1 for n in reached if n < len(names) and fnmatchcase(names[n], part)}
    return len(names) in reached


def _on_files(uses: list[tuple[Any, str]], folder: str, unclear: str | None) -> Line:
    words = ((Word(str(path), path if isinstance(path, str) else None), use) for path, use in uses)
    return Line([], [File(word, frozenset([folder]), use) for word, use in words], unclear)
