"""Rejecting and writing in while Slack is down."""

from tests.cli.kit import data, lines, run, service
from tests.support.forms import calling
from tests.support.packets import packet
from tests.support.rig import REVIEWER


def test_decide_rejects_and_writes_in(monkeypatch, redis_url, sqlite_url):
    def decide(*words):
        return run("decide", *words, "--as", REVIEWER)

    routes = [{"category": "keys", "reviewers": [REVIEWER, "U02"], "approvals": 2}]
    with service(monkeypatch, redis_url, sqlite_url, routes=routes):
        run("push", input=lines(calling(), calling({"to": "x"}, "p-2"), packet("two", category="keys")))
        for words in ([], ["a", "--reject", "other"], ["--reject", "later"], ["a", "--note", "x"]):
            assert decide("p-1", *words).exit_code == 2
        assert "blank" in decide("p-1", "--write-in", " ").stderr
        assert "at most 3,000" in decide("p-1", "--reject", "other", "--note", "x" * 3001).stderr
        assert "Several people must agree" in decide("two", "--write-in", "Neither").stderr

        assert "not approved" in decide("p-1", "--reject", "Wrong target", "--note", "Ask sales").stdout
        run("push", input=lines(calling(id="again")))
        again = data("show", "again")
        assert (again["source"], again["reason_class"], again["note"]) == (
            "precedent",
            "wrong_target",
            "Ask sales",
        )
        written = data("decide", "p-2", "--write-in", "Yes \udcff", "--as", REVIEWER)
        assert (written["outcome"], written["note"], written["approved"]) == ("write_in", "Yes ?", False)
