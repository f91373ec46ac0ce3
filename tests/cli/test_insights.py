"""`metrics`, `report`, `suggestions` and `rules`."""

from datetime import timedelta
from pathlib import Path

import pytest

from asklater.domain.answers import Person, Ref
from asklater.domain.times import utc_now
from asklater.service.reporting import learning
from tests.cli.kit import data, run
from tests.support.histories import live_a_sprint
from tests.support.packets import packet
from tests.support.rig import Rig

MARKUP = "<img src=x>&\x1b[2J"


@pytest.fixture
def rig(monkeypatch, tmp_path, redis_url, sqlite_url):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ASKLATER_DATABASE_URL", sqlite_url)
    # Commands read the real clock, so start near it: on a Monday morning, far from a sprint's end.
    now = utc_now()
    rig = Rig(sqlite_url, redis_url, now.replace(hour=8, minute=0) - timedelta(days=now.weekday()))
    yield rig
    rig.close()


def answer_alike(rig, **changes):
    for number in range(12):
        name = f"q-{number}"
        rig.send(packet(name, task_id=name, **changes))
        rig.click(name, by=f"U{number % 2 + 1}")
        rig.jump("PT8H")


@pytest.mark.parametrize("command", ["metrics", "report", "suggestions", "rules"])
def test_without_a_database_each_says_how_to_start(command, tmp_path):
    result = run(command)
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert "Start `asklater serve`" in result.stderr


def test_an_empty_database(rig):
    assert [data(command) for command in ("metrics", "suggestions", "rules")] == [[], [], []]
    assert "no figures yet" in run("metrics").stdout
    assert "10 answers from 2 reviewers on 3 days" in run("suggestions").stdout
    assert (run("report").exit_code, Path("asklater-report.html").exists()) == (1, False)


def test_metrics(rig):
    live_a_sprint(rig)
    rig.send(packet("next", task_id="next", sprint="Beta"))
    first, second = data("metrics")
    expected = {"escalations_per_task": 2.5, "override_rate": 0.5, "override_rate_high_confidence": 0.25}
    assert first.items() >= expected.items()
    assert not any(isinstance(value, dict) for value in first.values())
    assert (second["sprint"], second["override_rate"], second["quadrant"]) == ("Beta", None, None)
    split = data("metrics", "--by", "Agent", "--sprint", first["sprint"])
    assert [(each["agent"], each["escalations"]) for each in split] == [("coder", 9), ("planner", 1)]

    printed = run("metrics", "--sprint", first["sprint"]).stdout
    assert printed.splitlines()[1].split()[1:] == ["10", "2.50", "50%", "33%", "4", "2"]
    assert "Too little data" in printed and "50% of 2 grades" in printed
    unknown = run("metrics", "--sprint", "Gamma")
    assert unknown.exit_code == 1 and "Beta" in unknown.stderr


def test_from_a_suggestion_to_a_revoked_rule(rig):
    answer_alike(rig, category="queries", question=MARKUP)
    assert {(each["kind"], each["agreeing"]) for each in data("suggestions")} == {
        ("standing_answer", 12),
        ("never_escalate", 12),
    }
    printed = run("suggestions").stdout
    assert "\n+  never_escalate: [" in printed and "\\u001b[2J" in printed
    assert learning.accept_standing_answer(rig.context, Ref.of(rig.record("q-11")), Person("U1"))
    assert run("rules").stdout.splitlines()[1].split()[:2] == ["1", "active"]
    assert [run("rules", "--revoke", number).exit_code for number in (2, 1, 1)] == [1, 0, 1]
    assert [each["state"] for each in data("rules")] == ["revoked"]
    assert rig.send(packet(category="queries", question=MARKUP))["status"] == "pending"


def test_the_report_stands_alone_and_keeps_text_as_text(rig, browser, tmp_path):
    answer_alike(rig, sprint=MARKUP, raised_by=MARKUP, category=MARKUP, question=MARKUP)
    assert run("report", "out.html").exit_code == 0
    with browser.new_page(viewport={"width": 390, "height": 800}) as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "out.html").as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [page.url]
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 6
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert page.locator("h2").first.inner_text() == "Sprint <img src=x>&\\u001b[2J"
        assert "12 of 12 answers chose this" in page.inner_text("body")
