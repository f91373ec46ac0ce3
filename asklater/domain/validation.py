"""Checking an agent's bytes, with errors that a model can correct from."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError, create_model
from pydantic_core import ErrorDetails

from asklater.domain.packet import (
    BACKGROUND_RULE,
    LABELS_RULE,
    LARGEST_BACKGROUND,
    LONGEST_PART,
    MOST_PARTS,
    MOST_PIECES,
    RETURNED_FIELDS,
    Action,
    Evidence,
    Option,
    Packet,
    Recommendation,
    is_advisory,
    labels_in,
    parts_in,
    pieces_in,
    position_in,
)
from asklater.domain.status import ErrorCode, Problem
from asklater.domain.text import canonical, fingerprint, nearest, one_line

MAX_BYTES = 65_536
# Somewhat too large is still worth reading, so that the id's parked branch wakes.
MAX_READ_BYTES = 16 * MAX_BYTES
WITH_OWN_LIMITS = {"evidence", "background"}  # so they don't count towards a packet's size
MAX_DEPTH = 64
MAX_PROBLEMS = 100

M = TypeVar("M", bound=BaseModel)
Path = tuple[str | int, ...]

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_SUSPECT_ESCAPE = re.compile(rb"\\u(0000|[dD][89a-fA-F])")
_ADVISORY = {name for name, field in Packet.model_fields.items() if is_advisory(field)}
_NEEDED_TO_REFUSE = ("id", "task_id", "run_id", "raised_by", "labels", *RETURNED_FIELDS)
# It reads those alone from a packet that is too large, and makes no objects of the rest.
_Refused = create_model(
    "_Refused", __config__={"defer_build": True}, **dict.fromkeys(_NEEDED_TO_REFUSE, (Any, None))
)  # type: ignore[call-overload]
_PARTS: dict[str, type[BaseModel]] = {"options": Option, "recommendation": Recommendation, "action": Action}
_TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep; flatten it"
_EXPECTED = {
    "string_type": "a string",
    "bool_type": "true or false, without quotes",
    "int_type": "a whole number",
    "list_type": "a list",
    "dict_type": "an object",
    "model_type": "an object",
}


@dataclass(slots=True)
class Parsed(Generic[M]):
    """A checked message. `message` is set when there are no errors. `data` holds whatever could be read."""

    message: M | None = None
    text: str = ""
    data: dict[str, Any] = field(default_factory=dict)
    fingerprint: str = ""  # of the bytes
    errors: list[Problem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def readable(self, name: str) -> str | None:
        """An id from a message that may be invalid in other ways."""
        value = self.data.get(name)
        usable = isinstance(value, str) and 0 < len(value) <= 200 and not _UNSTORABLE.search(value)
        return value if usable else None


def sound_fields(data: dict[str, Any], *names: str) -> dict[str, Any]:
    """Return the named fields of a packet that are given and valid, whatever is wrong with the rest."""
    sound = {}
    for name in (name for name in names if name in data and not any(_unstorable(data[name], (name,)))):
        with suppress(ValidationError):
            sound[name] = _field_type(name).validate_python(data[name], strict=True)
    return sound


@lru_cache
def _field_type(name: str) -> TypeAdapter[Any]:
    return TypeAdapter(Packet.model_fields[name].rebuild_annotation())


def parse(model: type[M], raw: bytes, name: str = "packet") -> Parsed[M]:
    parsed: Parsed[M] = Parsed(fingerprint=fingerprint(raw))
    if found := list(islice(_check(parsed, model, raw), MAX_PROBLEMS)):
        parsed.message = None
        parsed.errors = [problem_at(path, text, name) for path, text in found]
    return parsed


def problem_at(path: Path, text: str, name: str) -> Problem:
    """Return the problem with the field at a path. `name` stands for the message as a whole."""
    code = ErrorCode.TOO_LARGE.value if isinstance(text, _TooLarge) else None
    return Problem(field=_printable(spell_path(path), 200) or name, message=_printable(text, 500), code=code)


def _check(parsed: Parsed[M], model: type[M], raw: bytes) -> Iterator[tuple[Path, str]]:
    if len(raw) > MAX_READ_BYTES:
        yield (), too_large(len(raw))
        return
    try:
        parsed.text = raw.decode("utf-8-sig")
        if len(raw) > MAX_BYTES and not any(f'"{each}"' in parsed.text for each in WITH_OWN_LIMITS):
            with suppress(ValidationError):
                parsed.data = _Refused.model_validate_json(parsed.text).model_dump(exclude_unset=True)
            yield (), too_large(len(raw))
            return
        data, infinite = _decode(parsed.text)
    except RecursionError:
        yield (), _TOO_DEEP
        return
    except ValueError as error:
        yield (), f"is not valid UTF-8 JSON: {error}"
        return
    if not isinstance(data, dict):
        yield (), f"must be one JSON object, not {_kind(data)}"
        return
    parsed.data, size = data, len(raw)
    if model is Packet and not _ADVISORY.isdisjoint(data):  # most packets have none
        if mend(data, size, parsed.warnings):
            parsed.text = _as_json(data)
        if size > MAX_BYTES and not WITH_OWN_LIMITS.isdisjoint(data):
            rest = {name: data[name] for name in data.keys() - WITH_OWN_LIMITS}
            size = min(size, len(_as_json(rest).encode()))
    if size > MAX_BYTES:
        yield (), too_large(size)
        return

    # Walking every value would double the cost of a plain packet.
    may_be_deep = raw.count(b"{") + raw.count(b"[") > MAX_DEPTH
    suspect = infinite or _SUSPECT_ESCAPE.search(raw) or (may_be_deep and _is_too_deep(data))
    unstorable = dict(_unstorable(data, ())) if suspect else {}
    yield from unstorable.items()
    if _TOO_DEEP in unstorable.values():
        return

    try:
        parsed.message = model.model_validate(data)
    except ValidationError as failure:
        for detail in failure.errors(include_url=False):
            if detail["loc"] not in unstorable:
                yield detail["loc"], explain(detail, _purpose(model, detail["loc"]))
    if parsed.message is None or _has_extras(parsed.message):
        yield from _unknown_fields(model, data, (), parsed.warnings)
    if model is Packet:
        yield from _contradictions(data)


class _TooLarge(str):
    """The text of a fault of size, which is the one fault here that has a code."""


def too_large(size: int) -> str:
    return _TooLarge(f"is {size:,} bytes; the limit is {MAX_BYTES:,}, so keep only what is needed to decide")


def _as_json(data: dict[str, Any]) -> str:
    return (
        json.dumps(data, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace").decode()
    )


def mend(data: dict[str, Any], size: int, warnings: list[str]) -> bool:
    """Warn of faults that mustn't cost the question. True if something unsound had to become null."""
    for name in ("extendable", "held"):
        if not isinstance(data.get(name), bool | None):
            warnings.append(f"{name} must be {_EXPECTED['bool_type']}; it is ignored")
    if data.get("sequence") is not None and position_in(data["sequence"]) is None:
        warnings.append("sequence must be an object with first, number and tools; it is ignored")
    if data.get("labels") is not None and labels_in(data["labels"]) is None:
        warnings.append(f"labels must be {LABELS_RULE}; they are ignored")
    if is_unsound := data.get("background") not in (None, []) and not _is_a_background(data["background"]):
        warnings.append(f"background must be {BACKGROUND_RULE}; it is left out")
        data["background"] = None
    return _mend_evidence(data, size, warnings) or is_unsound


def _is_a_background(given: Any) -> bool:
    parts = parts_in(given) if isinstance(given, list) and len(given) <= MOST_PARTS else []
    if not parts or any(len(each.text) > LONGEST_PART for each in parts) or any(_unstorable(given, ())):
        return False
    return len(canonical(given)) <= LARGEST_BACKGROUND


def _mend_evidence(data: dict[str, Any], size: int, warnings: list[str]) -> bool:
    pieces = pieces_in(data.get("evidence"))
    if any(pieces[MOST_PIECES:]):
        warnings.append(f"evidence has {len(pieces):,} items; only the first {MOST_PIECES} are shown")
    kept: list[Any] = []
    for index, piece in enumerate(pieces[:MOST_PIECES]):
        if piece is None:
            kept.append(None)
            continue
        faults = list(_unstorable(piece, ("evidence", index)))
        try:
            Evidence.model_validate(piece)
        except ValidationError as failure:
            faults += [(("evidence", index, *each["loc"]), explain(each)) for each in failure.errors()]
        if faults:
            warnings.append(f"{problem_at(*faults[0], '')}. The question goes on without this piece")
        kept.append(None if faults else {k: v for k, v in piece.items() if k in Evidence.model_fields})
    # One null stands for all the pieces past the last, so that the card can say that some are missing.
    kept += [None] if len(pieces) > MOST_PIECES else []
    if must_go := kept != pieces and (size > MAX_BYTES or any(_unstorable(pieces, ("evidence",)))):
        data["evidence"] = kept
    return must_go


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    # Readers disagree on which of two values counts, and one of them may be a safeguard.
    result = dict(pairs)
    if len(result) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"the key {quote(key)} appears twice in one object; keep one")
    return result


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise OverflowError
    return number


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)
_FINITE_DECODER = json.JSONDecoder(
    object_pairs_hook=_without_repeats, parse_float=_finite, parse_constant=_finite
)


def _decode(text: str) -> tuple[Any, bool]:
    """Return a JSON value, and whether it holds NaN or an infinity, which is read so as to name its field."""
    try:
        return _FINITE_DECODER.decode(text), False
    except OverflowError:
        return _DECODER.decode(text), True


def _is_too_deep(data: dict[str, Any]) -> bool:
    level: list[Any] = [data]
    for _ in range(MAX_DEPTH):
        inside = (item for each in level for item in (each.values() if type(each) is dict else each))
        if not (level := [item for item in inside if type(item) in (dict, list)]):
            return False
    return True


def _unstorable(value: Any, path: Path) -> Iterator[tuple[Path, str]]:
    if isinstance(value, dict | list):
        if len(path) >= MAX_DEPTH:
            yield path[:2], _TOO_DEEP
            return
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            for each in (key, item):
                if type(each) is not int:
                    yield from _unstorable(each, (*path, key))
    elif isinstance(value, str) and _UNSTORABLE.search(value):
        yield path, "contains a NUL character or half of a surrogate pair; remove it"
    elif isinstance(value, float) and not math.isfinite(value):
        yield path, "must be a finite number; JSON has no NaN or Infinity"


def _has_extras(message: BaseModel) -> bool:
    parts = [*message.options, message.recommendation, message.action] if isinstance(message, Packet) else []
    return any(part and part.__pydantic_extra__ for part in (message, *parts))


def _unknown_fields(
    model: type[BaseModel], data: dict[str, Any], path: Path, warnings: list[str]
) -> Iterator[tuple[Path, str]]:
    for name in sorted(data.keys() - _field_names(model))[:MAX_PROBLEMS]:
        meant = _near_miss(model, name[:100])
        if meant and not is_advisory(model.model_fields[meant]):
            yield (*path, name), f'is not a known field; did you mean "{meant}"? Rename or remove it'
        elif len(warnings) < MAX_PROBLEMS:
            spelled = _printable(spell_path((*path, name)), 200)
            hint = f'. Did you mean "{meant}"?' if meant else ""
            warnings.append(f"{spelled} is not a known field; it is kept but not used{hint}")
    if model is Packet:
        for name, part in _PARTS.items():
            value = data.get(name)
            if isinstance(value, dict):
                yield from _unknown_fields(part, value, (name,), warnings)
            elif isinstance(value, list):
                for index, item in enumerate(value[:8]):
                    if isinstance(item, dict):
                        yield from _unknown_fields(part, item, (name, index), warnings)


@lru_cache
def _field_names(model: type[BaseModel]) -> frozenset[str]:
    return frozenset(model.model_fields)


@lru_cache(maxsize=1024)
def _near_miss(model: type[BaseModel], name: str) -> str | None:
    meant = nearest(name, _field_names(model), cutoff=0.8)
    # Two letters are too few to judge by: "uid" is no misspelling of "id".
    return None if meant == "id" and name.lower() != "id" else meant


def _contradictions(data: dict[str, Any]) -> Iterator[tuple[Path, str]]:
    """Yield the faults that span fields, from the raw data, so that all errors are reported at once."""
    options = data.get("options")
    keys = [_member(option, "key") for option in options[:8]] if isinstance(options, list) else []
    for index, key in enumerate(keys):
        if key is not None and key in keys[:index]:
            yield ("options", index, "key"), f"repeats {quote(key)}; give each option its own key"
    safe, authorising = _member(data, "safe_option_key"), _member(data.get("action"), "option_key")
    for path, key in (
        (("recommendation", "option_key"), _member(data.get("recommendation"), "option_key")),
        (("safe_option_key",), safe),
        (("action", "option_key"), authorising),
    ):
        if key is not None and keys and key not in keys:
            listed = ", ".join(quote(known) for known in keys if known is not None)
            yield path, f"is {quote(key)}, which is no option's key; use one of {listed}"
    if safe is not None and safe == authorising:
        yield (
            ("action", "option_key"),
            "can't be the safe_option_key; the safe option must not run the action",
        )
    if data.get("action") is None:
        advice = data.get("recommendation")
        for path, holder in (
            (("recommendation", "confidence"), advice if isinstance(advice, dict) else {}),
            (("blast_radius",), data),
        ):
            if holder.get(path[-1], "") is None:
                yield path, f"can be null only beside an action. {_purpose(Packet, path)}"
    if data.get("urgent") is True and not (_member(data, "urgent_reason") or "").strip():
        yield (
            ("urgent_reason",),
            "is required when urgent is true; say why this can't wait for the next digest",
        )


def _member(parent: Any, name: str) -> str | None:
    value = parent.get(name) if isinstance(parent, dict) else None
    return value if isinstance(value, str) else None


def _purpose(model: type[BaseModel], path: Path) -> str | None:
    owner = _PARTS.get(str(path[0]), model) if len(path) > 1 else model
    known = owner.model_fields.get(str(path[-1])) if path else None
    return known.description if known else None


def explain(detail: ErrorDetails, purpose: str | None = None) -> str:
    """One of pydantic's errors as what is wrong and what to do about it."""
    kind, given, limits = detail["type"], detail["input"], detail.get("ctx", {})
    if kind == "missing":
        return f"is required. {purpose}" if purpose else "is required"
    if kind in _EXPECTED:
        return f"must be {_EXPECTED[kind]}, not {_kind(given)}"
    if kind == "string_too_long":
        return f"has {len(given):,} characters; shorten it to {limits['max_length']:,} or fewer"
    if kind == "string_too_short":
        return "must not be empty"
    if kind == "too_long":
        return f"has {len(given):,} items; give at most {limits['max_length']}"
    if kind == "too_short":
        return f"has {len(given)} of them; give at least {limits['min_length']}"
    if kind == "literal_error":
        return f"must be {limits['expected']}, not {_kind(given)}"
    return detail["msg"].removeprefix("Value error, ").replace("Input should", "must")


def _kind(value: Any) -> str:
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    return quote(value)


def quote(value: Any) -> str:
    return _printable(json.dumps(value, ensure_ascii=False, default=str), 60)


def spell_path(path: Path) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).removeprefix(".")


def _printable(text: str, limit: int) -> str:
    return one_line(text[: 2 * limit].encode(errors="replace").decode(), limit, exact=True)
