"""From an agent's Python values to JSON, checked as the service will check it."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from asklater.domain.packet import Packet
from asklater.domain.status import Problem
from asklater.domain.validation import MAX_PROBLEMS, Parsed, Path, mend, parse, problem_at


def encode(model: type[BaseModel], message: object, name: str) -> tuple[bytes | None, Parsed[Any]]:
    """The JSON, unless the message has no JSON form, and what is wrong with it."""
    foreign: list[Problem] = []
    warnings: list[str] = []
    try:
        data = _plain(message, (), name, foreign)
        if model is Packet and isinstance(data, dict) and "evidence" in data:
            # Here too, since the service reads no entry of over a megabyte.
            mend(data, len(json.dumps(data, ensure_ascii=False).encode(errors="replace")), warnings)
            foreign = [problem for problem in foreign if not problem.field.startswith("evidence")]
        text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    except RecursionError:
        return None, Parsed(
            errors=[problem_at((), "contains itself or is nested too deeply; flatten it", name)]
        )
    except ValueError as error:
        return None, Parsed(errors=[problem_at((), f"can't be written as JSON: {error}", name)])
    # A lone surrogate becomes its JSON escape, so that validation can name its field.
    raw = text.encode(errors="backslashreplace")
    parsed = parse(model, raw, name)
    parsed.warnings = list(dict.fromkeys(warnings + parsed.warnings))
    if not foreign:
        return raw, parsed
    reported = {problem.field for problem in foreign}
    others = [problem for problem in parsed.errors if problem.field not in reported]
    parsed.message, parsed.errors = None, (foreign + others)[:MAX_PROBLEMS]
    return None, parsed


def _plain(value: object, path: Path, name: str, foreign: list[Problem]) -> object:
    """Nothing is turned into text by guesswork, since a reviewer approves exactly what is sent."""
    if isinstance(value, BaseModel):
        value = value.model_dump(exclude_unset=True)
    if isinstance(value, Mapping):
        for key in value:
            if not isinstance(key, str):
                foreign.append(problem_at(path, f"has the key {key!r}; JSON keys must be strings", name))
        return {k: _plain(v, (*path, k), name, foreign) for k, v in value.items() if isinstance(k, str)}
    if isinstance(value, list | tuple):
        return [_plain(item, (*path, index), name, foreign) for index, item in enumerate(value)]
    if value is None or isinstance(value, str | int | float):
        return value
    advice = "give a string, number, boolean, list or object"
    foreign.append(problem_at(path, f"is a Python {type(value).__name__}, which isn't JSON; {advice}", name))
    return None
