"""A guarded function's arguments as the JSON that a reviewer sees and may edit, and back."""

import dataclasses
import hashlib
import inspect
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from types import SimpleNamespace
from typing import Any, NamedTuple, get_type_hints

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PydanticUserError,
    TypeAdapter,
    ValidationError,
    create_model,
)
from pydantic_core import to_jsonable_python

from asklater.client.errors import ActionFailed
from asklater.domain.text import canonical

KEY = "idempotency_key"

_ANY: TypeAdapter[Any] = TypeAdapter(Any)
_ADVICE = "Give it a type that pydantic can write as JSON, or list it in guard(unreviewed=[...])."


class Signature:
    def __init__(self, function: Callable[..., Any], tool: str, unreviewed: Collection[str]) -> None:
        self._function, self._tool = function, tool
        self._whole = inspect.signature(function)
        parameters = self._whole.parameters
        self.for_callers = self._whole.replace(parameters=[p for p in parameters.values() if p.name != KEY])
        if unknown := set(unreviewed) - set(parameters):
            raise TypeError(f"unreviewed lists {min(unknown)!r}, which is no parameter of {tool}.")
        receiver = {"self", "cls"}.intersection(list(parameters)[:1])
        self._reviewed = [name for name in parameters if name not in {KEY, *receiver, *unreviewed}]

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[dict[str, Any], set[str]]:
        """Every argument by name, and the names of those that the caller gave."""
        if KEY in kwargs and KEY in self._whole.parameters:
            raise TypeError(f"The guard supplies {self._tool}'s {KEY}; leave it out of the call.")
        bound = self.for_callers.bind(*args, **kwargs)
        given = set(bound.arguments)
        bound.apply_defaults()
        return bound.arguments, given

    def params(self, arguments: dict[str, Any]) -> dict[str, Any]:
        params = {}
        for name in self._reviewed:
            try:
                params[name] = as_json(arguments[name])
            except ValueError as error:
                raise TypeError(f"{self._tool}'s {name} can't be shown: {error}. {_ADVICE}") from None
        return params

    @cached_property
    def schema(self) -> dict[str, Any]:
        # Aliases, since a parameter may have a name that pydantic keeps for itself.
        fields: dict[str, Any] = {
            f"field_{index}": (kind, Field(alias=name))
            for index, (name, kind) in enumerate(self._types.items())
        }
        model: type[BaseModel] = create_model(self._tool, __config__=ConfigDict(extra="forbid"), **fields)
        return model.model_json_schema()

    def approved(
        self, arguments: dict[str, Any], proposed: dict[str, Any], params: dict[str, Any]
    ) -> dict[str, Any]:
        """Return the caller's own arguments, except where the approved parameters differ from them."""
        arguments = dict(arguments)
        for name, value in params.items():
            if name not in proposed:
                raise ActionFailed(f"the approval includes {name}, which {self._tool} doesn't take")
            if canonical(value) != canonical(proposed[name]):
                edited = merged(arguments[name], proposed[name], value)
                try:
                    # Not strict, since what the reviewer changed is still in its JSON form.
                    arguments[name] = TypeAdapter(self._types[name]).validate_python(edited, strict=False)
                except ValidationError as error:
                    raise ActionFailed(f"the approved {name} won't do: {error.errors()[0]['msg']}") from None
                if has_a_mask_for_a_secret(arguments[name]):
                    raise ActionFailed(f"the approved {name} has asterisks in place of a secret")
        return arguments

    def call(self, arguments: dict[str, Any], idempotency_key: str) -> Any:
        bound = self._whole.bind_partial()
        bound.arguments.update(arguments | {KEY: idempotency_key})
        return self._function(*bound.args, **bound.kwargs)

    def restored(self, result: Any) -> Any:
        """A stored result as the type that the function returns, or as JSON where it doesn't fit that."""
        with suppress(NameError, PydanticUserError, ValidationError):
            return TypeAdapter(self._resolve(self._whole.return_annotation)).validate_json(canonical(result))
        return result

    @cached_property
    def _types(self) -> dict[str, Any]:
        """The type of each reviewed parameter, read at the first call, when annotations' names exist."""
        types = {}
        for name in self._reviewed:
            parameter = self._whole.parameters[name]
            try:
                kind = self._resolve(parameter.annotation)
                if parameter.kind is parameter.VAR_POSITIONAL:
                    kind = list[kind]  # type: ignore[valid-type]
                elif parameter.kind is parameter.VAR_KEYWORD:
                    kind = dict[str, kind]  # type: ignore[valid-type]
                TypeAdapter(kind).json_schema()
            except (NameError, PydanticUserError) as error:
                raise TypeError(f"{self._tool}'s {name} has no JSON Schema. {_ADVICE}") from error
            types[name] = kind
        return types

    def _resolve(self, annotation: Any) -> Any:
        if annotation is inspect.Parameter.empty:
            return Any
        names = getattr(inspect.unwrap(self._function), "__globals__", {})
        holder = SimpleNamespace(__annotations__={"it": annotation})
        return get_type_hints(holder, names, include_extras=True)["it"]


def as_json(value: Any) -> Any:
    """Return a value as JSON data that is the same in every process. Raises ValueError if it has none."""
    plain = to_jsonable_python(_in_order(_ANY.dump_python(value, by_alias=True)))
    canonical(plain)
    return plain


def _in_order(value: Any) -> Any:
    if isinstance(value, Iterator):
        raise ValueError("reading an iterator would use it up")
    if isinstance(value, dict):
        return {key: _in_order(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_in_order(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(as_json, value), key=canonical)
    return value


class _Part(NamedTuple):
    value: Any
    written_as: Any  # its key in the JSON, which an excluded field doesn't reach
    read_as: Any
    is_excluded: bool = False


def hidden_digest(arguments: Any, salt: str) -> str | None:
    """Hash the values that JSON leaves out, to tell apart calls that look alike.

    It is slow and salted, since it ends up in a packet's id.
    """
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
    """Merge an edited list, finding an item that moved by its JSON, and one that changed by its place."""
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
    """Name the type of a value with no JSON, such as a connection, whose repr could differ by process."""
    return type(value).__qualname__
