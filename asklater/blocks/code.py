"""Code, commands and patches, in a box that says which language they are in."""

import re
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from asklater.blocks.kit import Json, code_box, paragraph, span
from asklater.domain.text import one_line

_LANGUAGES = {
    **{
        name: name
        for name in ("bash", "css", "diff", "go", "html", "http", "ini", "java", "javascript", "json")
    },
    **{name: name for name in ("python", "ruby", "rust", "sql", "text", "toml", "typescript", "xml", "yaml")},
    "sh": "bash",
    "shell": "bash",
    "console": "bash",
    "js": "javascript",
    "ts": "typescript",
    "py": "python",
    "rb": "ruby",
    "rs": "rust",
    "yml": "yaml",
    "patch": "diff",
    "txt": "text",
}
# The parameters whose value is code even on one line, and its language where the name tells it.
_CODE_PARAMS = {
    "command": "bash",
    "cmd": "bash",
    "sql": "sql",
    "patch": "diff",
    "diff": "diff",
} | dict.fromkeys(("script", "code", "content", "contents", "file_text"))
_PATH_PARAMS = ("path", "file_path", "file", "filename")
_PATCH = re.compile(r"^(@@ -\d.* @@|diff --git |\*\*\* Begin Patch)", re.MULTILINE)
_FENCED = re.compile(r"```(?:([\w+#.-]{1,30})[ \t]*\n(?=\s*[^\s`]))?(.*?)(?:```|\Z)", re.DOTALL)
_INLINE = re.compile(r"`([^`\n]+)`")
_MOST_FENCES = 6


def boxed(text: str, language: str | None) -> list[Json]:
    """An unknown language becomes a caption, since the word after a fence may be the code's first."""
    known = _LANGUAGES.get((language or "").lower())
    caption = [paragraph(span(one_line(language, 40), "italic"))] if language and not known else []
    return [*caption, code_box(text, known)]


def is_code(name: str, value: Any) -> bool:
    return (
        isinstance(value, str)
        and bool(value.strip())
        and ("\n" in value.strip() or name.lower() in _CODE_PARAMS)
    )


def language_of(name: str, params: Mapping[str, Any]) -> str | None:
    if _PATCH.search(params[name]):
        return "diff"
    path = next((value for key in _PATH_PARAMS if isinstance(value := params.get(key), str)), "")
    return _CODE_PARAMS.get(name.lower()) or _LANGUAGES.get(PurePath(path).suffix[1:].lower())


def with_fences(lead: list[Json], text: str, *, quoted: bool = False) -> list[Json]:
    """`lead` begins the first paragraph. Unquoted prose takes one line, so it can't pose as a field."""
    parts = _FENCED.split(text, _MOST_FENCES)
    drawn = []
    for index in range(0, len(parts), 3):
        words = parts[index].strip() if quoted else " ".join(parts[index].split())
        spans = [*(() if index else lead), *inline_code(words)]
        drawn.append(paragraph(*spans, kind="quote" if quoted or index else "section"))
        if parts[index + 1 :]:
            drawn += boxed(parts[index + 2].strip("\n"), parts[index + 1])
    return drawn


def inline_code(text: str) -> list[Json]:
    if text.count("`") > 40:  # each span adds to the message's size
        return [span(text)]
    return [span(part, "code") if n % 2 else span(part) for n, part in enumerate(_INLINE.split(text))]
