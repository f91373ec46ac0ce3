import pytest

from tests.cli.kit import run
from tests.support.actions import email, leave_unclear, step


@pytest.mark.parametrize(("flag", "state"), [("--ran", "committed"), ("--did-not-run", "failed")])
def test_an_action_left_unresolved_is_settled_once(start_long_ago, sqlite_url, flag, state):
    def refusal(id, reviewer="U1"):
        result = run("settle", id, flag, "--as", reviewer)
        assert result.exit_code == 1
        return result.stderr

    rig = start_long_ago(sqlite_url)
    rig.send(email("p-1"))
    assert "no approved action" in refusal("p-1")
    rig.click()
    question = leave_unclear(rig, "p-1")
    assert question in refusal("p-1")
    rig.click(question, option=2)
    assert "'p-1'" in refusal(question)
    assert "not a reviewer" in refusal("p-1", "U9")
    assert run("settle", "p-1", "--as", "U1").exit_code == 2
    revision = rig.status()["revision"]

    assert run("settle", "p-1", flag, "--as", "U2").exit_code == 0
    assert rig.decisions()[-1]["revision"] == revision + 1
    assert [(e.actor, {"ran": e.detail["ran"]}) for e in rig.history() if e.event == "settled"] == [
        ("U2", {"ran": flag == "--ran"})
    ]
    claim = step(rig, "p-1", "claim")
    assert (claim["effect"]["state"], claim["turn"]) == (state, None)
    assert f"The action is {state}" in refusal("p-1")
