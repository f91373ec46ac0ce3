"""A program that reads [schema, value] and prints the rules that the value breaks.

It imports nothing of asklater, so that it starts quickly.
"""

import faulthandler
import json
import sys
from itertools import islice

from jsonschema import Draft202012Validator, FormatChecker
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry

if __name__ == "__main__":
    # Ends even a regular expression that never returns, should the service die first.
    faulthandler.dump_traceback_later(5, exit=True)
    schema, value = json.load(sys.stdin.buffer)
    # With a registry of its own, jsonschema fetches nothing.
    validator = validator_for(schema, Draft202012Validator)(
        schema, registry=Registry(), format_checker=FormatChecker()
    )
    # For an optional field, the rule that was broken and not the whole `anyOf`.
    errors = [best_match([error]) for error in islice(validator.iter_errors(value), 20)]
    print(json.dumps([[list(e.absolute_path), e.validator, e.validator_value] for e in errors]))
