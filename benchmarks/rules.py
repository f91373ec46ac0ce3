"""How many of a real coding agent's calls are questions, and what a short policy does for a support agent.

    python -m benchmarks.rules CALLS.jsonl.gz [RUNS.jsonl.gz]

docs/internals/performance.md has the files' forms and sources.
"""

import gzip
import json
import statistics
import sys
from collections import Counter, defaultdict
from pathlib import Path

from asklater.domain.config import Config
from asklater.domain.rules.model import Rule
from asklater.runtime.config_file import load_config
from asklater.runtime.tryout import Tryout
from tests.support.rig import SLACK

AIRLINE = Path(__file__).parents[1] / "examples/airline.yml"
# Each policy's name, whether offers are taken, after how many tasks one stands, and its share of the calls.
POLICIES = [
    ("The preset alone", False, None, 1 / 2),
    ("Each question answered with Allow… for the task", True, None, 1 / 4),
    ("An offer that three tasks took stands", True, 3, 1 / 8),
]


def read(file):
    with gzip.open(file, "rt") as lines:
        return list(map(json.loads, lines))


def questions_by_task(calls, takes_offers, stands_after):
    tryout = Tryout(Config.model_validate({"slack": SLACK, "rules": [{"use": "coding"}]}))
    questions, of_task, standing, takers = Counter(), defaultdict(list), [], defaultdict(set)
    for call in calls:
        task = call["task"]
        trial = tryout.of(call, standing + of_task[task])
        questions[task] += trial.verdict == "ask"
        for offer in trial.offers if takes_offers else ():
            of_task[task].append(Rule(**offer))
            takers[key := json.dumps(offer)].add(task)
            if len(takers[key]) == stands_after:
                standing.append(Rule(**offer))
    return questions


def try_airline(runs):
    tryout, tally = Tryout(load_config(AIRLINE, needs_slack=False)), Counter()
    for run in runs:
        for call in (each["function"] for said in run["messages"] for each in said.get("tool_calls") or []):
            if call["name"] in ("send_certificate", "book_reservation"):
                trial = tryout.of(
                    {"task": run["task"], "tool": call["name"], "params": json.loads(call["arguments"])}
                )
                tally[call["name"], trial.verdict, trial.why] += 1
    for kind, number in sorted(tally.items()):
        print(number, *kind, sep="  ")


def main():
    calls, missed = read(sys.argv[1]), 0
    for name, takes_offers, stands_after, share in POLICIES:
        questions, target = questions_by_task(calls, takes_offers, stands_after), len(calls) * share
        median = statistics.median(questions.values())
        print(f"{name}: {questions.total():,} of {len(calls):,} (target: {target:,.0f}); median {median:g}")
        missed += questions.total() > target
    for file in sys.argv[2:]:
        try_airline(read(file))
    sys.exit(missed)


if __name__ == "__main__":
    main()
