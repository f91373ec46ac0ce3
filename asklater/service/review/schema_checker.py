"""A program that reads lines of [schema, value], and answers each with the rules that the value breaks.

An empty line says that it has started. It doesn't import the asklater package, so that this is soon.
"""

import faulthandler
import json
import re
import sys
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any

import regex
from jsonschema import Draft202012Validator, ValidationError
from jsonschema.exceptions import best_match
from referencing import Registry

sys.path.append(str(Path(__file__).parents[2] / "domain"))
validator_of = import_module("json_schema").validator_of


def broken_rules(schema: Any, value: Any) -> list[Any] | None:
    """Return the rules that a value breaks, or None if the schema itself is broken."""
    try:
        # With a registry of its own, jsonschema fetches nothing.
        formats = Draft202012Validator.FORMAT_CHECKER
        validator = validator_of(schema, registry=Registry(), format_checker=formats)
        errors = list(map(_cause, islice(validator.iter_errors(value), 20)))
    except Exception:
        return None
    return [[list(e.absolute_path), e.validator, e.validator_value, _description(e)] for e in errors]


def _cause(error: ValidationError) -> Any:
    """Return an error's cause: for an optional field, the rule that was broken and not the whole `anyOf`."""
    error.context = [each for each in error.context if each.validator_value != "null"]
    return best_match([error])


def _description(error: ValidationError) -> str:
    """Return the description beside a broken rule, or beside the `anyOf` that makes the value optional."""
    holders = (
        each.schema for each in (error, error.parent) if each and each.absolute_path == error.absolute_path
    )
    texts = (holder.get("description") for holder in holders if isinstance(holder, dict))
    return next((text for text in texts if isinstance(text, str)), "")


if __name__ == "__main__":
    # Tools publish patterns such as \p{L}, which `re` can't read, and jsonschema takes no other engine.
    re.search = regex.search
    # This timer gives the memory back when edits stop. It also ends a regular expression that never returns.
    faulthandler.dump_traceback_later(idle_seconds := float(sys.argv[1]), exit=True)
    print(flush=True)
    for line in sys.stdin.buffer:
        faulthandler.dump_traceback_later(5, exit=True)
        print(json.dumps(broken_rules(*json.loads(line))), flush=True)
        faulthandler.dump_traceback_later(idle_seconds, exit=True)
