"""From the operator's YAML file to a Config, or to one message that says what to fix and where."""

import re
from collections.abc import Iterator
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from asklater.domain.config import Config
from asklater.domain.errors import SetupError
from asklater.domain.text import nearest, one_line, slug
from asklater.domain.validation import Path as KeyPath
from asklater.domain.validation import explain, spell_path

MAX_BYTES = 262_144
# Counted with every alias written out, since a few lines of them can stand for billions of values.
MAX_VALUES, MAX_DEPTH = 50_000, 32
_MOST_FAULTS = 20
_Fault = tuple[int, KeyPath, str]  # line, key, what to do

# Text copied from a web page can hold these. YAML takes one for a letter, and then fails somewhere else.
_ODD_SPACE = re.compile(r"^[ -]*(?:[\w-]+:)?[\xa0\u2007\u202f]")

_SYNTAX_HINTS = {
    "'\\t'": "indent with spaces, not tabs",
    "'`'": "remove the ``` lines around the config, or put the value in quotes",
    "duplicate key": "keep one of the two",
    "alias": 'put a pattern that starts with * in quotes, as in "*_prod"',
    "cannot start any token": "put the value in quotes",
    "single document": "remove the --- between the parts",
}


def load_config(path: Path, *, needs_slack: bool = True) -> Config:
    return parse_config(_read(path), str(path), needs_slack=needs_slack)


def parse_config(text: str, name: str, *, needs_slack: bool = True) -> Config:
    """Parse and check a config's text. `name` is what the messages call the file."""
    lines = text.split("\n")
    if odd := next((number for number, line in enumerate(lines, 1) if _ODD_SPACE.match(line)), None):
        raise SetupError(f"{name}, line {odd}: this has a no-break space; type a plain space in its place.")
    root, data = _parse_yaml(text, name)
    if not needs_slack and isinstance(data, dict) and "slack" not in map(slug, map(str, data)):
        data["slack"] = {"channel": "#nowhere", "reviewers": "anyone"}
    faults, more = list(_channels_lost_to_comments(root, lines)), ""
    try:
        config = Config.model_validate(data)
    except ValidationError as failure:
        if (unlisted := failure.error_count() - _MOST_FAULTS) > 0:
            more = f"\n…and {unlisted:,} more."
        explained = {line for line, _, _ in faults}
        for detail in failure.errors(include_url=False)[:_MOST_FAULTS]:
            line = _line_of(root, detail["loc"])
            if not (line in explained and detail["loc"][-1:] == ("channel",)):
                faults.append((line, detail["loc"], _advice(detail)))
    if faults:
        raise SetupError(
            "\n".join(
                f"{name}, line {line}: {one_line(spell_path(key), 200, exact=True) or 'the config'} "
                f"{one_line(advice, 500)}"
                for line, key, advice in sorted(faults, key=lambda fault: fault[0])
            )
            + more
        )
    return config


def _read(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise SetupError(f"{path} is larger than a config may be ({MAX_BYTES // 1024} KB).")
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise SetupError(
            f"{path} doesn't exist. Run `asklater init` to write it, or set ASKLATER_CONFIG to your file."
        ) from None
    except OSError as error:
        raise SetupError(f"{path} can't be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SetupError(f"{path}, line {line}: this is not UTF-8 text; save the file as UTF-8.") from None


def _parse_yaml(text: str, name: str) -> tuple[Node | None, Any]:
    """Parse YAML into its nodes, which know their lines, and its plain values."""
    yaml = YAML(typ="safe", pure=True)
    try:
        root = yaml.compose(text)
        if root is None:
            return None, None
        for seen, (path, start, _) in enumerate(_walk(root)):
            if len(path) > MAX_DEPTH:
                raise SetupError(
                    f"{name}, line {start.start_mark.line + 1}: this is nested too deeply (over {MAX_DEPTH} "
                    "levels), or has an alias inside its own anchor."
                )
            if seen > MAX_VALUES:
                raise SetupError(
                    f"{name} holds more than {MAX_VALUES:,} values with its aliases written out; use fewer."
                )
        return root, yaml.constructor.construct_document(root)
    except MarkedYAMLError as error:
        raise SetupError(_syntax_message(error, name)) from None
    except RecursionError:
        raise SetupError(f"{name} is nested too deeply, or has an alias inside its own anchor.") from None
    # ruamel lets Python's own errors through for values such as 2027-13-45 or `!!bool maybe`.
    except (YAMLError, ValueError, TypeError, LookupError, AssertionError) as error:
        if (position := getattr(error, "position", None)) is not None:
            name += f", line {len(text[: position + 1].splitlines())}"
        problem = one_line(str(error).partition("\n")[0], 200)
        raise SetupError(
            f"{name}: not valid YAML ({problem}); save it as UTF-8 and quote odd values."
        ) from None


def _syntax_message(error: MarkedYAMLError, name: str) -> str:
    problem = one_line(", ".join(filter(None, [error.context, error.problem])), 200)
    hints = (hint for sign, hint in _SYNTAX_HINTS.items() if sign in problem)
    hint = next(hints, "check the indentation, brackets and quotes")
    line = (error.problem_mark or error.context_mark).line + 1
    if error.context_mark and error.context_mark.line + 1 < line and "duplicate" not in problem:
        hint += f" (this part starts on line {error.context_mark.line + 1})"
    return f"{name}, line {line}: not valid YAML ({problem}); {hint}."


def _children(node: Node | None) -> Iterator[tuple[str | int, Node, Node]]:
    """Each child's key, the node at which it starts, and its value."""
    if isinstance(node, MappingNode):
        yield from (
            (key.value if isinstance(key.value, str) else "?", key, value) for key, value in node.value
        )
    elif isinstance(node, SequenceNode):
        yield from ((index, item, item) for index, item in enumerate(node.value))


def _walk(node: Node | None, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Node, Node]]:
    for key, start, value in _children(node):
        yield (*path, key), start, value
        if start is not value:  # a key can be a collection too
            yield from _walk(start, path)
        yield from _walk(value, (*path, key))


def _line_of(node: Node | None, path: KeyPath) -> int:
    """The line of the key or, when it is missing, of the nearest thing around it."""
    line = node.start_mark.line if node else 0
    for part in path:
        found = [child for child in _children(node) if slug(str(child[0])) == slug(str(part))]
        if not found:
            break
        _, start, node = next((child for child in found if child[0] == part), found[-1])
        line = start.start_mark.line
    return int(line) + 1


def _channels_lost_to_comments(root: Node | None, lines: list[str]) -> Iterator[_Fault]:
    """Yield a fault for each `channel: #ops`, which is null in YAML and so means the default channel."""
    for path, start, value in _walk(root):
        if slug(str(path[-1])) == "channel" and value.value == "":
            line = start.start_mark.line
            if match := re.search(r":\s+(#[\w.-]+)", "".join(lines[line : line + 1])):
                yield line + 1, path, f'is empty, because # starts a comment; quote it: "{match[1]}"'


def _advice(detail: ErrorDetails) -> str:
    path, given = detail["loc"], detail["input"]
    siblings = _fields_at(path[:-1])
    if detail["type"] == "extra_forbidden":
        return _unknown_key(str(path[-1]), siblings)
    if path[-2:] == ("over_budget_fallback", "irreversible") and slug(str(given)).startswith("proceed"):
        return (
            "can't be proceed_with_recommendation: a spent budget would then approve what can't be undone, "
            "with nobody looking. Use take_safe_option or abort_branch"
        )
    field = siblings.get(str(path[-1])) if path else None
    purpose = field.description if field else None
    if purpose and detail["type"] != "missing" and given in (None, []):
        return f"is empty. {purpose}"
    if detail["type"] in ("model_type", "dict_type"):
        return explain(detail).replace("an object", "`key: value` lines", 1)
    if (
        "whole number" in (advice := explain(detail, purpose))
        and isinstance(given, str)
        and given.isdecimal()
    ):
        return f"{advice}; write {given} without quotes"
    return advice


def _unknown_key(key: str, known: dict[str, FieldInfo]) -> str:
    advice = f"is not a known key; the nearest one here is `{nearest(key, known)}`"
    if homes := [spell_path(path[:-1]) or "the top level" for path in _known_paths(()) if path[-1] == key]:
        advice += f". `{key}` belongs under {' or '.join(homes)}, so check its indentation"
    return advice


def _known_paths(parent: KeyPath) -> Iterator[KeyPath]:
    for name in _fields_at(parent):
        yield (*parent, name)
        yield from _known_paths((*parent, name))


def _fields_at(path: KeyPath) -> dict[str, FieldInfo]:
    """The keys that the models allow at this place."""
    kind: Any = Config
    for part in path:
        if get_origin(kind) in (list, dict):
            kind = get_args(kind)[-1]
        elif field := _fields_of(kind).get(str(part)):
            kind = field.annotation
        else:
            return {}
        while get_origin(kind) in (Annotated, Union, UnionType):
            kind = next(member for member in get_args(kind) if member is not NoneType)
    return _fields_of(kind)


def _fields_of(kind: Any) -> dict[str, FieldInfo]:
    return dict(kind.model_fields) if isinstance(kind, type) and issubclass(kind, BaseModel) else {}
