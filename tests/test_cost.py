"""Cost grows in step with size. It is counted in calls and bytes, so that a busy machine changes nothing."""

import cProfile
import json
import random
import tracemalloc
from functools import reduce

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from asklater.blocks.card import card
from asklater.blocks.frame import Frame
from asklater.bot.controls import MENU
from asklater.domain.config import Config
from asklater.domain.diffs import Differences, unified
from asklater.domain.groups import gathered
from asklater.domain.judge import History, on_silence
from asklater.domain.packet import Packet
from asklater.domain.record import Record
from asklater.domain.risk import assess
from asklater.domain.validation import parse
from asklater.domain.view import view_of
from tests.rules.kit import CODING, gated, tried
from tests.support.rig import MONDAY, SLACK

CONFIG = Config.model_validate({"slack": SLACK, "rules": [CODING]})
seeded = settings(max_examples=3, phases=[Phase.generate], derandomize=True, deadline=None, database=None)


def words(chance, number, among):
    return [chance.choice(among).format(chance.randrange(10**4)) for _ in range(number)]


SHAPES = {
    "rows": lambda chance, n: {"rows": [{"id": k, "to": w} for k, w in enumerate(words(chance, n, ["a{}"]))]},
    "nested": lambda chance, n: {"deep": reduce(lambda a, _: [a], range(chance.randrange(55)), [1] * 8 * n)},
    "names": lambda chance, n: {f"{w}_{k}": k for k, w in enumerate(words(chance, n, ["a{}", "token"]))},
    "secrets": lambda chance, n: {
        "password": words(chance, n, ["s3cr{}"]),
        "text": words(chance, n, ["s3cr{}x"]),
    },
    "text": lambda chance, n: {
        "body": " ".join(words(chance, 2 * n, ["token={}", "'", "Bearer {}", "${}", "\n"]))
    },
    "shell": lambda chance, n: {
        "command": "; ".join(words(chance, n // 20, ["cd d{}", "cat f{}", "ls > o{}"]))
    },
}


def from_bytes_to_card(raw):
    parsed = parse(Packet, raw)
    record = Record.new(1, parsed.message, parsed.text, "", assess(parsed.message, CONFIG), MONDAY, CONFIG)
    record.review.escalated = True
    view = view_of(record, CONFIG, on_silence(record, CONFIG, History()))
    gathered([view], CONFIG)
    return card(view, Frame(CONFIG, MONDAY, MENU))


def calls_made(work, *arguments):
    with cProfile.Profile() as profile:
        work(*arguments)
    return sum(each.callcount for each in profile.getstats())


def peak_bytes(work, *arguments):
    tracemalloc.start()
    try:
        work(*arguments)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("shape", SHAPES)
@seeded
@given(seed=st.integers(0, 10**6), size=st.integers(200, 400))
def test_four_times_the_call_costs_about_four_times_as_much(shape, seed, size):
    def cost(measure, n):
        params = SHAPES[shape](random.Random(seed), n)
        # Under a new id, since a view that was made before costs next to nothing.
        packet = gated(f"p-{random.random()}", params, "Bash" if shape == "shell" else "load")
        return measure(from_bytes_to_card, json.dumps(packet).encode())

    cost(calls_made, size)  # imports and caches
    for measure in (calls_made, peak_bytes):
        assert cost(measure, 4 * size) < 6 * cost(measure, size)


@seeded
@given(seed=st.integers(0, 10**6), every=st.integers(2, 5))
def test_a_diff_takes_bounded_steps_and_is_still_right(seed, every):
    old = words(random.Random(seed), 4000, ["line {}"])
    new = [line if n % every else f"new {n}" for n, line in enumerate(old)]
    (differences := Differences(old, new)).get_opcodes()
    assert differences.steps < 250_000
    assert patched(old, unified(old, new)) == new


def patched(old, diff):
    new, at = [], 0
    for line in diff:
        if line.startswith("@@"):
            start = int(line.split()[1][1:].partition(",")[0]) - 1
            new, at = new + old[at:start], start
        else:
            assert line[0] == "+" or old[at] == line[1:]
            new += [line[1:]] * (line[0] != "-")
            at += line[0] != "+"
    return new + old[at:]


def test_many_crowded_packets_take_little_more_memory_than_their_text(rig):
    crowded = [gated(f"p-{n}", {"rows": [{}] * 15_000}, "load", task=f"T-{n}") for n in range(60)]
    rig.send_all(crowded)
    kept = peak_bytes(
        lambda: [(view, view.packet.question) for view in map(rig.view, (p["id"] for p in crowded))]
    )
    assert kept < 8 * len(json.dumps(crowded))


@pytest.mark.parametrize("then", ["allow", "deny"])
@pytest.mark.parametrize(
    ("when", "fits"),
    [
        ("sum(params.euros) > 0", 9000),
        ("params.euros.all(a, a > 0) && params.euros.exists(b, ')' != '(')", 490),
        ("params.euros.all(a, params.euros.exists(b, b >= a))", 60),
    ],
)
def test_a_call_that_a_condition_cant_check_quickly_asks(then, when, fits):
    rule = {"tool": "pay", "when": when, "then": then} | ({"reason": "No"} if then == "deny" else {})
    assert tried({"euros": [1] * fits}, rule, tool="pay").verdict == then
    trial = tried({"euros": [1] * (fits * 5 // 4)}, rule, tool="pay")
    assert trial.verdict == "ask" and "too many values" in trial.why


def test_a_line_with_too_many_words_asks():
    assert tried("ls;" * 100).verdict == "allow"
    assert tried("ls;" * 1000).verdict == "ask"
