"""A call's title, which is the call itself: its command, its file, or its tool and telling arguments."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from asklater.domain.packet import Action
from asklater.domain.rules.arguments import PATCHED, PATHS
from asklater.domain.rules.calls import SHELLS
from asklater.domain.text import as_json, cut, legible, one_line, visible

_LONGEST, _WITH_ARGUMENTS, _LONGEST_VALUE, _MOST_VALUES = 110, 60, 40, 3
_OPAQUE = re.compile(r"(?:[0-9a-f]-?){24}", re.IGNORECASE)
_READS_AS_TEXT = re.compile(
    r"(?!(?:true|false|null)$)(?![-+]?[.\d]+(?:[eE][-+]?\d+)?$)[\w@#$/~.+-][^\"·\n\t{}\[\]]*"
)


class Title(NamedTuple):
    text: str
    shows: frozenset[str] = frozenset()  # the parameters that it gives whole


def usual_question(tool: str) -> str:
    """Return the question of a call whose author wrote none. People see the call's title in its place."""
    return f"Run {tool}?"


def title_of(action: Action, params: Mapping[str, Any]) -> Title:
    """Return the title of a call with these parameters, which must be masked already."""
    tool, root = one_line(action.tool, 60, exact=True), root_of(action)

    def relative(path: str) -> str:
        return path.removeprefix(f"{root}/") if root and not path.startswith(f"{root}//") else path

    command = params.get("command")
    if isinstance(command, str) and command.strip() and action.tool in (*SHELLS, "PowerShell"):
        # Changing to the folder that it is in already does nothing.
        rest = command.removeprefix(f"cd {action.folder} && ")
        first, *others = rest.strip().split("\n")
        text = cut(one_line(first, _LONGEST, exact=True) + (" …" if others else ""), _LONGEST)
        return Title(text, frozenset(["command"] if text == rest else []))
    if isinstance(command, str) and action.tool == "apply_patch":
        files = ", ".join(relative(path) for _, path in PATCHED.findall(command))
        return Title(one_line(f"{tool} {files}", _LONGEST, exact=True))
    if name := next((each for each in PATHS if isinstance(params.get(each), str)), None):
        path = one_line(whole := relative(params[name]), 2000, exact=True)
        text = f"{tool} {path if len(path) <= _LONGEST else '…' + path[-_LONGEST:]}".strip()
        return Title(text, frozenset([name] if text == f"{tool} {whole}" else []))
    return _with_arguments(tool, params)


def _with_arguments(tool: str, params: Mapping[str, Any]) -> Title:
    simple = {
        name: f"{spelled_name(name)}: {text}"
        for name, value in params.items()
        if isinstance(value, str | int | float)
        and len(text := legible(name, value, spelled)) <= _LONGEST_VALUE
        if " ".join(text.split()) == text
    }
    text, shows = tool, list[str]()
    for name in [each for each in simple if not is_opaque(simple[each])] or list(simple)[:1]:
        # In `cancel_order`, the value of `order_id` needs no name.
        is_object = not shows and name.endswith("_id") and name[:-3] in tool.split("_")
        longer = f"{text} {simple[name].partition(': ')[2]}" if is_object else f"{text} · {simple[name]}"
        if len(shows) == _MOST_VALUES or len(longer) > (_WITH_ARGUMENTS if shows else _LONGEST):
            break
        text, shows = longer, [*shows, name]
        if is_object and not any(isinstance(params[each], int | float) for each in simple):
            break
    return Title(text, frozenset(shows))


def root_of(action: Action) -> str | None:
    """Return the folder from which a card gives the call's paths."""
    is_known = isinstance(action.folder, str) and action.project is not False
    return action.folder if is_known and action.folder.startswith("/") else None


def is_opaque(name: str) -> bool:
    """Whether a name holds a hash or a UUID, which tells a reader nothing."""
    return bool(_OPAQUE.search(name))


def spelled(value: Any) -> str:
    """Write a value as people do. Text has quotes only where it could be misread without them."""
    is_plain = isinstance(value, str) and _READS_AS_TEXT.fullmatch(value) and " ".join(value.split()) == value
    return value if is_plain and "\\" not in value else as_json(value)


def spelled_name(name: str) -> str:
    return visible(name if re.fullmatch(r"[\w.-]+", name) else as_json(name))
