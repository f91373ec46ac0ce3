"""A program that reads lines of [schema, value], and answers each with the rules that the value breaks.

It imports nothing of asklater, so that it starts quickly.
"""

import faulthandler
import json
import sys
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry


def broken_rules(schema: Any, value: Any) -> list[Any] | None:
    """None if the schema itself is broken."""
    try:
        # With a registry of its own, jsonschema fetches nothing.
        validator = validator_for(schema, Draft202012Validator)(
            schema, registry=Registry(), format_checker=FormatChecker()
        )
        # For an optional field, the rule that was broken and not the whole `anyOf`.
        errors = [best_match([error]) for error in islice(validator.iter_errors(value), 20)]
    except Exception:
        return None
    return [[list(e.absolute_path), e.validator, e.validator_value] for e in errors]


if __name__ == "__main__":
    # This timer gives the memory back when edits stop. It also ends a regular expression that never returns.
    faulthandler.dump_traceback_later(idle_seconds := float(sys.argv[1]), exit=True)
    for line in sys.stdin.buffer:
        faulthandler.dump_traceback_later(5, exit=True)
        print(json.dumps(broken_rules(*json.loads(line))), flush=True)
        faulthandler.dump_traceback_later(idle_seconds, exit=True)
