"""jsonschema's validators, with numbers compared as they are written.

The program that checks edits loads this file by itself, so it imports nothing of asklater.
"""

import re
import time
from collections.abc import Iterator
from contextvars import ContextVar
from fractions import Fraction
from functools import cache, partial
from itertools import islice, product
from operator import ge, gt, le, lt
from typing import Any

import regex
from jsonschema import Draft202012Validator, ValidationError, validators

_DECIMAL = re.compile(r"-?[0-9]{1,60}(\.[0-9]{1,60})?([eE][+-]?[0-9]{1,3})?")
_BOUNDS = {"maximum": le, "minimum": ge, "exclusiveMaximum": lt, "exclusiveMinimum": gt}
_PATTERN_SECONDS = 0.1
_deadline: ContextVar[float] = ContextVar("deadline")


def validator_of(schema: Any, **options: Any) -> Any:
    draft = validators.validator_for(schema, Draft202012Validator)
    if isinstance(schema, dict):
        # A reference to the root would otherwise bring the library's own validator back.
        schema = {keyword: rule for keyword, rule in schema.items() if keyword != "$schema"}
    return _exact(draft)(schema, **options)


def errors_against_limit(limit: Any, value: Any, most: int) -> list[Any]:
    """Return the ways in which a value breaks a limit.

    A decimal comes as text, and counts as a number. Raises TimeoutError if the patterns take too long.
    """
    _deadline.set(time.thread_time() + _PATTERN_SECONDS)
    return list(islice(_for_limits()(limit).iter_errors(value), most))


@cache
def _exact(draft: Any) -> Any:
    return validators.extend(draft, {"multipleOf": _multiple_of})  # type: ignore[no-untyped-call]


@cache
def _for_limits() -> Any:
    usual = Draft202012Validator.TYPE_CHECKER
    checker = usual.redefine("number", lambda _, value: usual.is_type(value, "number") or _is_decimal(value))
    keywords = {name: partial(_within, holds) for name, holds in _BOUNDS.items()}
    return validators.extend(  # type: ignore[no-untyped-call]
        _exact(Draft202012Validator),
        keywords | {"pattern": _pattern, "patternProperties": _pattern_properties},
        type_checker=checker,
    )


def _is_decimal(value: Any) -> bool:
    return isinstance(value, str) and bool(_DECIMAL.fullmatch(value))


def _within(holds: Any, validator: Any, bound: float, value: Any, schema: Any) -> Iterator[ValidationError]:
    if validator.is_type(value, "number") and not holds(Fraction(str(value)), Fraction(str(bound))):
        yield ValidationError("out of bounds")


def _multiple_of(validator: Any, step: float, value: Any, schema: Any) -> Iterator[ValidationError]:
    """Check `multipleOf` exactly. In binary, 19.99 is no multiple of 0.01."""
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError("not a multiple")


def _matches(pattern: str, text: str) -> bool:
    if (left := _deadline.get() - time.thread_time()) <= 0:
        raise TimeoutError
    # The timeout counts every thread's time, so none other may run meanwhile.
    return bool(regex.search(pattern, text, timeout=left, concurrent=False))


def _pattern(validator: Any, pattern: str, value: Any, schema: Any) -> Iterator[ValidationError]:
    if isinstance(value, str) and not _matches(pattern, value):
        yield ValidationError("no match")


def _pattern_properties(validator: Any, rules: Any, value: Any, schema: Any) -> Iterator[ValidationError]:
    for (pattern, rule), name in product(rules.items(), value if isinstance(value, dict) else ()):
        if _matches(pattern, name):
            yield from validator.descend(value[name], rule, path=name, schema_path=pattern)
