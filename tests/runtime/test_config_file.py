from pathlib import Path

import pytest

from asklater.domain.errors import SetupError
from asklater.runtime.config_file import MAX_BYTES, load_config

SLACK = "slack:\n  channel: C0123456789\n  reviewers: [U0123456789]\n"


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "team.yml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_config(path)

    return load


@pytest.fixture
def refusal(load):
    def refusal(content):
        with pytest.raises(SetupError, match=r"team\.yml") as caught:
            load(content)
        return str(caught.value)

    return refusal


def test_only_slack_is_needed(load):
    config = load(SLACK)
    assert (config.slack.channel, config.escalation_policy.budget.per_task) == ("C0123456789", 2)


def test_a_file_saved_on_windows_reads_the_same(load):
    assert load("\ufeff" + SLACK.replace("\n", "\r\n")) == load(SLACK)


def test_an_unquoted_time_is_a_time_of_day(load):
    assert load(SLACK + "digest:\n  times: [9:00, 16:00]").digest.times == ["09:00", "16:00"]


def test_anchors_and_merges_work(load):
    config = load(SLACK + "tools:\n  a: &risky {reversible: false}\n  b: {<<: *risky, category: money}")
    assert (config.tools["b"].reversible, config.tools["b"].category) == (False, "money")


def test_a_missing_file_points_to_init(tmp_path):
    with pytest.raises(SetupError, match="asklater init"):
        load_config(tmp_path / "absent.yml")


def test_a_folder_is_refused(tmp_path: Path):
    with pytest.raises(SetupError, match="can't be read"):
        load_config(tmp_path)


@pytest.mark.parametrize(
    ("more", "line", "nearest"),
    [
        ("digets: {}", 4, "digest"),
        ("escalation_policy:\n  budget:\n    per_tsak: 3", 6, "per_task"),
        ("Escalation-Policy:\n  Must Escalte: [a]", 5, "must_escalate"),
        ("tools:\n  Send-Email:\n    reversable: true", 6, "reversible"),
        ("routes:\n  - tool: a\n  - tool: b\n    digest:\n      timezon: UTC", 8, "timezone"),
    ],
)
def test_an_unknown_key_names_its_line_and_the_nearest_key(refusal, more, line, nearest):
    message = refusal(SLACK + more)
    assert f"line {line}:" in message
    assert f"`{nearest}`" in message


def test_a_key_at_the_wrong_depth_says_where_it_belongs(refusal):
    assert "belongs under digest" in refusal(SLACK + "timezone: UTC")


def test_every_error_is_reported_in_the_order_of_the_file(refusal):
    lines = refusal("digest:\n  timezone: Berlin\n  times: [25:00]\nslack:\n  channel: C01").splitlines()
    assert [line.split(": ")[1].split()[0] for line in lines] == [
        "digest.timezone",
        "digest.times[0]",
        "slack.reviewers",
    ]
    assert "Europe/Berlin" in lines[0]


@pytest.mark.parametrize("reviewers", ["", "  reviewers:", "  reviewers: []"])
def test_no_reviewers_says_how_to_list_them(refusal, reviewers):
    message = refusal("slack:\n  channel: C01\n" + reviewers)
    assert "reviewers: [U0123456789]" in message
    assert "reviewers: anyone" in message


@pytest.mark.parametrize("content", ["", "# nothing yet\n"])
def test_an_empty_file_says_what_is_needed(refusal, content):
    assert "`channel` and `reviewers`" in refusal(content)


def test_an_irreversible_fallback_may_not_proceed(refusal):
    more = "escalation_policy:\n  over_budget_fallback:\n    irreversible: proceed_with_recommendation"
    message = refusal(SLACK + more)
    assert "line 6:" in message
    assert "can't be undone" in message


@pytest.mark.parametrize(
    "content", [SLACK.replace("C0123456789", "#ops"), SLACK + "routes:\n  - tool: pay\n    channel: #ops"]
)
def test_an_unquoted_channel_name_says_to_quote_it(refusal, content):
    [message] = refusal(content).splitlines()
    assert 'quote it: "#ops"' in message


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ("digest:\n\ttimezone: UTC", "line 5.*spaces, not tabs"),
        (SLACK, "line 4.*keep one"),
        ("tools:\n  *_prod: {}", "line 5.*in quotes"),
        ("digest: {times: [09:00", "line 4.*brackets"),
        ("```", "line 4.*remove the ``` lines"),
        ("digest:\xa0{}", "line 4.*no-break space"),
        ("tools:\n\xa0\xa0pay: {}", "line 5.*no-break space"),
        ('escalation_policy: {budget: {per_run: "20"}}', "line 4.*write 20 without quotes"),
        ("digest: daily", "line 4.*`key: value`"),
        ("digest: \x00", "line 4.*not valid YAML"),
        ("digest: 2027-13-45", "not valid YAML"),
        ("digest: !!bool maybe", "not valid YAML"),
        ("digest: !!python/name:os.getcwd", "line 4.*not valid YAML"),
        ("digest: &self [*self]", "its own anchor"),
        pytest.param("digest: " + "[" * 600, "nested too deeply", id="deep"),
        pytest.param("#" * MAX_BYTES, "256 KB", id="large"),
    ],
)
def test_broken_yaml_gets_one_clear_message(load, more, expected):
    with pytest.raises(SetupError, match=expected):
        load(SLACK + more)


def test_another_encoding_is_named_by_line(refusal):
    assert "line 4: this is not UTF-8" in refusal((SLACK + "# Zürich").encode("cp1252"))


@pytest.mark.parametrize("shape", ["[{}]", "{{<<: [{}]}}"])
def test_aliases_that_multiply_are_refused_before_they_expand(refusal, shape):
    levels = [f"a{n}: &a{n} " + shape.format(", ".join([f"*a{n - 1}"] * 9)) for n in range(1, 30)]
    assert "aliases" in refusal("\n".join(["a0: &a0 {x: 1}", *levels]))


def test_thousands_of_faults_are_counted_and_deep_nesting_is_refused(refusal):
    said = refusal(SLACK + "".join(f"k{n}: 1\n" for n in range(2000)))
    assert said.count("is not a known key") == 20 and said.endswith("…and 1,980 more.")
    schema = "{items: " * 200 + "{}" + "}" * 200
    assert "nested too deeply" in refusal(SLACK + f"tools: {{pay: {{limits: {{euros: {schema}}}}}}}\n")
