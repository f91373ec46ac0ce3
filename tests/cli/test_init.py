import re
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from asklater.domain import config as models
from asklater.domain.errors import SetupError
from asklater.runtime.config_file import load_config, parse_config
from tests.cli.kit import run

FILE = Path("asklater.yml")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_file_states_every_default():
    assert run("init", "--channel", "C0123456789", "--reviewer", "U01").exit_code == 0
    slack, review = {"channel": "C0123456789", "reviewers": ["U01"]}, {"undo": "PT10S", "group_alike": True}
    policy = {"quotas": {"pending_per_agent": 200, "urgent_per_agent_per_hour": 5}}
    rules = [{"use": "coding"}]
    defaults = models.Config.model_validate(
        {"slack": slack, "review": review, "escalation_policy": policy, "rules": rules}
    )
    assert YAML(typ="safe").load(FILE) == defaults.model_dump() | {
        "tools": None,
        "routes": None,
        "rules": rules,
    }
    assert load_config(FILE) == defaults


def test_options_are_tidied_as_the_config_would():
    people = ["--reviewer", "U01, u02", "--reviewer", "S03"]
    run("init", "--channel", "#Agent-Review", *people, "--timezone", "europe/berlin")
    config = load_config(FILE)
    assert (config.slack.channel, config.slack.reviewers) == ("#agent-review", ["U01", "U02", "S03"])
    assert config.digest.timezone == "Europe/Berlin"


def test_without_options_both_it_and_the_loader_say_what_to_fill_in():
    result = run("init")
    with pytest.raises(SetupError) as refusal:
        load_config(FILE)
    for key in ("slack.channel", "slack.reviewers"):
        assert f"Fill in {key}" in result.stdout
        assert key in str(refusal.value)


def test_the_commented_examples_load():
    run("init", "--channel", "ops", "--reviewer", "anyone")
    config = parse_config(re.sub(r"(?m)^#(?=  )", "", FILE.read_text()), "uncommented")
    assert (len(config.tools), len(config.routes)) == (3, 1)


def test_only_force_overwrites():
    FILE.write_text("mine")
    assert (run("init").exit_code, FILE.read_text()) == (1, "mine")
    assert run("init", "--force").exit_code == 0
    assert "escalation_policy" in FILE.read_text()


@pytest.mark.parametrize("words", [["--reviewer", "@sam"], ["--channel", "a: b"], ["--timezone", "Berlin"]])
def test_a_bad_option_is_named_and_nothing_is_written(words):
    result = run("init", *words)
    assert result.exit_code == 2
    assert words[0] in result.stderr
    assert not FILE.exists()


def test_direct_needs_reviewers_by_id():
    refused = run("init", "--channel", "direct", "--reviewer", "anyone")
    assert (refused.exit_code, "names nobody" in " ".join(refused.stderr.split()), FILE.exists()) == (
        2,
        True,
        False,
    )
    run("init", "--channel", "direct", "--reviewer", "U01")
    assert load_config(FILE).slack.channel == "direct"
