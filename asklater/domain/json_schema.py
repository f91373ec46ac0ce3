"""jsonschema's validators, with numbers compared as they are written.

The program that checks edits loads this file by itself, so it imports nothing of asklater.
"""

from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators


def validator_of(schema: Any, **options: Any) -> Any:
    draft = validators.validator_for(schema, Draft202012Validator)
    if isinstance(schema, dict):
        # A reference to the root would otherwise bring the library's own validator back.
        schema = {keyword: rule for keyword, rule in schema.items() if keyword != "$schema"}
    return _exact(draft)(schema, **options)


@cache
def _exact(draft: Any) -> Any:
    return validators.extend(draft, {"multipleOf": _multiple_of})  # type: ignore[no-untyped-call]


def _multiple_of(validator: Any, step: float, value: Any, schema: Any) -> Iterator[ValidationError]:
    """In binary, 19.99 is no multiple of 0.01."""
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError("not a multiple")
