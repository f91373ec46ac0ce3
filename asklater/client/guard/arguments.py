"""The parts of a caller's objects that their JSON leaves out: secrets, and excluded fields."""

import dataclasses
import hashlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from asklater.domain.text import canonical


class _Part(NamedTuple):
    value: Any
    written_as: Any  # its key in the JSON, which an excluded field doesn't reach
    read_as: Any
    is_excluded: bool = False


def hidden_digest(arguments: Any, salt: str) -> str | None:
    """Tells apart calls that look alike. Slow and salted, since it ends up in a packet's id."""
    if not (
        hidden := to_jsonable_python(list(hidden_values(arguments)), fallback=_type_name, bytes_mode="hex")
    ):
        return None
    return hashlib.scrypt(ascii(hidden).encode(), salt=salt.encode(), n=2**14, r=8, p=1, dklen=16).hex()


def merged(original: Any, proposed: Any, edited: Any) -> Any:
    """`edited`, with the caller's own object wherever the reviewer left its JSON as it was."""
    if canonical(proposed) == canonical(edited):
        return original
    if isinstance(proposed, dict) and isinstance(edited, dict):
        result = dict(edited)
        for part in _parts(original):
            if part.is_excluded:
                result[part.read_as] = part.value
            elif part.written_as in proposed and part.written_as in edited:
                result[part.read_as] = merged(
                    part.value, proposed[part.written_as], result.pop(part.written_as)
                )
        return result
    if isinstance(original, list | tuple) and isinstance(proposed, list) and isinstance(edited, list):
        return _merged_items(list(original), proposed, edited)
    return edited


def has_a_mask_for_a_secret(value: Any) -> bool:
    return any(
        isinstance(each, str | bytes) and each in ("*" * 10, b"*" * 10) for each in hidden_values(value)
    )


def _merged_items(originals: list[Any], proposed: list[Any], edited: list[Any]) -> list[Any]:
    """An item that moved is found by its JSON, and one that changed by its place."""
    unused: dict[int, bytes] = dict(enumerate(map(canonical, proposed)))
    sources: list[int | None] = []
    for place, text in enumerate(map(canonical, edited)):
        alike = [index for index, candidate in unused.items() if candidate == text]
        is_in_place = place in alike and len(proposed) == len(edited)
        # Of several that look alike but hide different things, nobody can say which was meant.
        is_clear = alike and all(originals[index] == originals[alike[0]] for index in alike)
        sources.append(source := place if is_in_place else alike[0] if is_clear else None)
        unused.pop(-1 if source is None else source, None)
    if len(proposed) == len(edited) and all(source in (None, place) for place, source in enumerate(sources)):
        return list(map(merged, originals, proposed, edited))
    return [
        item if source is None else originals[source] for item, source in zip(edited, sources, strict=True)
    ]


def _parts(value: Any) -> Iterator[_Part]:
    if isinstance(value, BaseModel):
        for name, field in type(value).model_fields.items():
            read_as = field.validation_alias if isinstance(field.validation_alias, str) else name
            yield _Part(getattr(value, name), field.serialization_alias or name, read_as, bool(field.exclude))
        yield from _parts(value.model_extra)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        yield from (_Part(getattr(value, f.name), f.name, f.name) for f in dataclasses.fields(value))
    elif isinstance(value, Mapping):
        yield from (_Part(value[key], str(key), str(key)) for key in sorted(value, key=str))


def hidden_values(value: Any) -> Iterator[Any]:
    if hasattr(type(value), "get_secret_value"):
        yield value.get_secret_value()
    elif isinstance(value, set | frozenset):
        yield from sorted(hidden_values(list(value)), key=ascii)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from hidden_values(item)
    for part in _parts(value):
        if part.is_excluded:
            yield part.value
        yield from hidden_values(part.value)


def _type_name(value: object) -> str:
    """For what has no JSON, such as a connection. Its repr could differ in the next process."""
    return type(value).__qualname__
