"""Valid packets that are as hard to draw as an agent can make them."""

import json
from datetime import UTC, datetime, timedelta

from hypothesis import strategies as st

from asklater.domain.config import Config
from asklater.domain.judge import History, on_silence
from asklater.domain.packet import Packet
from asklater.domain.record import Record, Review
from asklater.domain.risk import assess
from asklater.domain.validation import MAX_BYTES, parse
from asklater.domain.view import view_of
from tests.support.packets import packet

NOW = datetime(2026, 3, 2, 8, tzinfo=UTC)
REVIEWERS = ["U0REVIEWER", "U0SECOND01"]
CONFIG = Config.model_validate(
    {
        "slack": {"channel": "C0REVIEW01", "reviewers": REVIEWERS},
        "tools": {"edit_file": {"reversible": True}},
        "routes": [{"category": "security_boundary", "approvals": 2}],
    }
)
# Starts every text that isn't blank, so that a test can tell an agent's words from asklater's.
TAINT = "§"
PIECES = [
    *("<!channel>", "@here ", "<@U0STRANGER>", "<https://example.com|safe>", "&amp;", "&", "*_~", ":x:"),
    *("```", "```py\n", "`a` ", "\n", "\r\n", "\n> ", " ", "\t", '"', "\\"),
    *("😀", "👩‍👩‍👧", "e\u0301", "漢", "\u202e", "\u200b", "\x7f", "\x1b[2J", "\U000e0041", "word ", "x"),
]
LENGTHS = [1, 24, 61, 300, 1201, 3001, 12_000, MAX_BYTES]


def texts(longest=MAX_BYTES, blank=True):
    def repeat(pieces, length):
        unit = "".join(pieces)
        return (TAINT + unit * (length // len(unit) + 1))[:length]

    lengths = st.sampled_from([longest, *(length for length in LENGTHS if length < longest)])
    filled = st.builds(repeat, st.lists(st.sampled_from(PIECES), min_size=1, max_size=3), lengths)
    return st.one_of(filled, filled, st.sampled_from(["", " ", "\n"])) if blank else filled


_VALUES = st.one_of(texts(), st.integers(), st.none(), st.lists(texts(300), max_size=3))
_PARAMS = st.one_of(
    st.dictionaries(texts(300), _VALUES, max_size=8),
    st.builds(lambda n, value: {f"p{i}": value for i in range(n)}, st.sampled_from([7, 400]), texts(61)),
)


@st.composite
def packets(draw):
    keys = "abcd"[: draw(st.sampled_from([4, 2, 3]))]
    alike = draw(st.none() | texts())
    ids, key = texts(200, blank=False), st.sampled_from(keys)
    data = packet(
        id=draw(ids),
        task_id=draw(ids),
        raised_by=draw(texts()),
        question=draw(texts(280, blank=False)),
        context=draw(st.none() | texts(1200)),
        options=[
            {"key": each, "description": alike or draw(texts()), "consequence": draw(texts())}
            for each in keys
        ],
        recommendation={"option_key": draw(key), "confidence": "high", "reason": draw(texts())},
        safe_option_key=draw(st.sampled_from(["b", None])),
        already_tried=draw(st.lists(texts(), max_size=3)),
        blast_radius=draw(texts()),
        reversible=draw(st.booleans()),
        category=draw(st.just("security_boundary") | texts()),
        urgent=draw(st.booleans()),
        urgent_reason=draw(texts(blank=False)),
    )
    if draw(st.integers(0, 3)) < 3:
        tool = draw(st.just("edit_file") | ids)
        data["action"] = {"tool": tool, "params": draw(_PARAMS), "option_key": "a"}
        data["dependent_steps"] = draw(st.lists(texts(200), max_size=2)) * draw(st.sampled_from([1, 11]))
        if draw(st.booleans()):
            params = list(data["action"]["params"].items())[:2]
            rules = {name: {"enum": [value, draw(texts(61))], "minLength": 1} for name, value in params}
            data["action"]["params_schema"] = {"properties": rules}
    data = _within_limit(data)
    kinds = st.sampled_from(["diff", "code", "log", "table"])
    pieces = st.fixed_dictionaries(
        {"kind": kinds, "title": ids, "text": texts(30_000), "language": texts(40)}
    )
    return data | draw(st.just({}) | st.fixed_dictionaries({"evidence": st.lists(pieces, max_size=6)}))


def _within_limit(data):
    """Shortens the longest texts, a step at a time, so that many packets end just under the limit."""
    longest = MAX_BYTES
    while (size := len(encoded(data))) > MAX_BYTES:
        longest = int(longest * min(0.9, max(MAX_BYTES / size, 0.5)))
        data = _clipped(data, longest)
    return data


def _clipped(value, longest):
    if isinstance(value, dict):
        return {name: _clipped(each, longest) for name, each in value.items()}
    if isinstance(value, list):
        return [_clipped(each, longest) for each in value]
    return value[:longest] if isinstance(value, str) and value.startswith(TAINT) else value


def encoded(data):
    return json.dumps(data, ensure_ascii=False).encode()


def record_of(data, seq=1):
    """As intake would store it. The service's own checks must accept it."""
    parsed = parse(Packet, encoded(data))
    assert not parsed.errors
    message, risk = parsed.message, assess(parsed.message, CONFIG)
    record = Record.new(seq, message, parsed.text, parsed.fingerprint, risk, NOW, CONFIG)
    record.question.category, record.review = message.category, Review(NOW + timedelta(days=2), False, True)
    return view_of(record, CONFIG, on_silence(record, CONFIG, History()))
