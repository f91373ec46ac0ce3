"""An operator's rules: how they match, how they fail, and `rules --try`."""

import json

import pytest

from asklater.domain.errors import SetupError
from asklater.runtime.config_file import load_config
from tests.cli.kit import data, lines, run
from tests.rules.kit import CODING, PROJECT, tried

NO_FORCE = {"command": "git push --force", "then": "deny", "reason": "Open a pull request."}
SMALL = {"tool": "refund", "when": "params.euros <= 100", "then": "allow"}


@pytest.mark.parametrize(
    "line",
    [
        "git push --force",
        "git push origin main --force",
        "git -C sub push --force",
        *("git push -f", "git push -uf origin a", "git push --force-with-lease", "git push origin +main"),
        "ls && /usr/bin/git push --force",
        "sudo git push '--force'",
        "bash -c 'git push --force'",
        "if true; then git push --force; fi",
    ],
)
def test_a_denial_finds_its_command_and_beats_an_allow_in_any_order(line):
    everything = {"tool": "*", "then": "allow"}
    for rules in ([NO_FORCE, everything], [everything, NO_FORCE]):
        assert tried(line, *rules)[:2] == ("deny", "Open a pull request.")


def test_a_denial_that_cannot_be_checked_lets_no_allow_through():
    found = tried("git push $FLAGS", NO_FORCE, {"tool": "Bash", "then": "allow"})
    assert (found.verdict, found.offers) == ("ask", []) and "can't be checked" in found.why
    abroad = {"tool": "refund", "when": "params.country != 'DE'", "then": "deny"}
    assert "the call has no country" in tried({"euros": 5}, SMALL, abroad, tool="refund").why


def test_a_line_is_allowed_only_if_each_part_is():
    rule = {"command": ["go test", "make lint"], "then": "allow"}
    assert tried("go test ./... && make lint", rule).verdict == "allow"
    others = [
        "go test; rm a",
        "go test > ~/a",
        "go test $(rm a)",
        "GOFLAGS=-x go test",
        "go test -exec sh",
        "go",
    ]
    assert [each for each in others if tried(each, rule).verdict != "ask"] == []


def test_a_path_asks_however_its_file_is_changed():
    rules = (CODING, {"path": "migrations/**", "then": "ask"})
    assert tried({"file_path": f"{PROJECT}/migrations/1.sql"}, *rules, tool="Write")[::2] == ("ask", [])
    changes = ["echo x > migrations/1.sql", "cd migrations && touch 2.sql", "echo x > src/../Migrations/a"]
    assert {tried(each, *rules).verdict for each in changes} == {"ask"}
    wide = {"command": ["rm", "dd", "bash"], "then": "allow"}
    changes = [
        "rm migr*/a.sql",
        "rm -r .",
        "dd of=migrations/a",
        "bash -c 'rm migrations/a'",
        "echo ls | bash",
    ]
    assert [each for each in changes if tried(each, *rules, wide).verdict != "ask"] == []
    assert tried("rm src/a.py", *rules, wide).verdict == "allow"
    assert tried("cat migrations/1.sql", *rules).verdict == "allow"


@pytest.mark.parametrize(
    ("euros", "verdict"),
    [(100, "allow"), (99.5, "allow"), ("99.50", "allow"), ("100.01", "ask"), ("1000", "ask"), (None, "ask")],
)
def test_a_decimal_compares_as_a_number(euros, verdict):
    assert tried({"euros": euros}, SMALL, tool="refund").verdict == verdict


def test_an_offer_for_a_tool_covers_smaller_amounts_and_other_ids_only():
    call = {"order_id": "A-1", "euros": 40, "to": "card"}
    offers = tried(call, tool="refund").offers

    def verdict(**changes):
        return tried(call | changes, allowances=offers, tool="refund").verdict

    assert verdict(order_id="A-2", euros=39.5) == "allow"
    assert {verdict(euros=41), verdict(euros=-1), verdict(to="cash"), verdict(notify=True)} == {"ask"}


@pytest.mark.parametrize(
    ("rule", "fix"),
    [
        ("{tool: refund}", "then: allow"),
        ("{then: allow}", "needs a tool"),
        ("{tool: a, when: 'euros < 5', then: allow}", "write params.euros"),
        ("{tool: a, when: 'params.a <', then: allow}", "isn't CEL"),
        ("{command: 'ls | wc', then: allow}", "leading words"),
        ("{command: 'A=1 git push', then: deny}", "leading words"),
        ("{tool: a, then: deny, at_most: 3}", "only with `then: allow`"),
        ("{use: cooking}", "coding"),
        ("{tools: a, then: allow}", "tool"),
    ],
)
def test_a_bad_rule_stops_the_start_with_its_line_and_the_fix(tmp_path, rule, fix):
    file = tmp_path / "team.yml"
    file.write_text(
        f"slack: {{channel: C0123456789, reviewers: anyone}}\nrules:\n  - use: coding\n  - {rule}\n"
    )
    with pytest.raises(SetupError, match="line 4") as caught:
        load_config(file)
    assert fix in str(caught.value)


def test_trying_rules_needs_no_service_and_counts_caps_by_task(tmp_path):
    (config := tmp_path / "rules.yml").write_text(
        json.dumps({"rules": [CODING, NO_FORCE, SMALL | {"at_most": 1}]})
    )
    calls = [{"task": task, "tool": "refund", "params": {"euros": 5}} for task in "aab"]
    calls += [
        {"task": "a", "tool": "Bash", "params": {"command": each}, "folder": PROJECT}
        for each in ("ls", "git push --force", "go test ./... | tail -3")
    ]
    (file := tmp_path / "calls.jsonl").write_text("\ufeff" + lines(*calls).replace("\n", "\r\n\r\n"))
    found = data("rules", "--try", file, "--config", config)
    assert [each["verdict"] for each in found] == ["allow", "ask", "allow", "allow", "deny", "ask"]
    assert found[-1]["offers"] == [{"command": "go test", "usual": True, "then": "allow"}]
    assert (
        "6 calls: 3 allowed, 1 denied, and 2 would ask."
        in run("rules", "--try", file, "--config", config).stdout
    )


@pytest.mark.parametrize("number", ["NaN", "1e999"])
def test_a_number_that_json_lacks_names_its_line(tmp_path, number):
    (config := tmp_path / "rules.yml").write_text(json.dumps({"rules": [SMALL]}))
    (file := tmp_path / "calls.jsonl").write_text(f'{{"tool": "refund", "params": {{"euros": {number}}}}}')
    result = run("rules", "--try", file, "--config", config)
    assert result.exit_code == 2 and "line 1" in result.output
