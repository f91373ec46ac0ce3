"""How many real calls have anything hidden, and how the time grows with a text's length.

python -m benchmarks.masking CALLS.jsonl.gz, where each line has `params` and no secret.
"""

import gzip
import json
import sys
import time
from timeit import timeit

from asklater.domain.masking import Mask

# Each repeats the start of something that a pattern looks for.
WORST = [
    *(
        "password=",
        "password='",
        "token: ",
        "https://a:",
        "Bearer ",
        "curl ",
        "ghp_",
        "eyJ",
        "a_",
        "a",
        "$a",
        "'",
    ),
    *(
        "-----BEGIN PRIVATE KEY-----",
        "+++ .env\n+A=b1\n",
        "sudo -a ",
        "token=abcdefg1 ",
        "Cookie: a=b; ",
        "sh;password='a' ",
        "> a <<",
    ),
]
SHORT, LONG = 15_000, 60_000


def hide(params):
    return Mask((), params).call(params)


def seconds(piece, length):
    params = {"command": piece * (length // len(piece))}
    return min(timeit(lambda: hide(params), number=1) for _ in range(3))


def main(path):
    with gzip.open(path, "rt") as lines:
        calls = [json.loads(line)["params"] for line in lines]
    started = time.perf_counter()
    changed = sum(hide(params) != params for params in calls)
    each = (time.perf_counter() - started) / len(calls)
    print(f"{changed} of {len(calls):,} calls have something hidden, at {each * 1000:.2f} ms a call")
    times = [(seconds(piece, SHORT), seconds(piece, LONG)) for piece in WORST]
    growth, slowest = max(long / short for short, long in times), max(long for _, long in times)
    print(f"Four times the text takes at most {growth:.1f} times as long, and {slowest:.2f} s")
    return changed > len(calls) / 200 or growth > 8


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
