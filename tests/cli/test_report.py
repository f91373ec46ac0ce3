"""The report's labels and tables, and which sprint it is about."""

import base64
import re
from pathlib import Path

import pytest

from asklater.domain.text import cut_apart
from tests.cli.kit import run
from tests.support.histories import ask, live_a_sprint

CUT_CELLS = """[...document.querySelectorAll('.scroll, td')]
    .filter(each => each.scrollWidth > each.clientWidth).length"""


@pytest.fixture
def rig(start_long_ago, sqlite_url, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return start_long_ago(sqlite_url)


def chart_labels():
    assert run("report", "out.html").exit_code == 0
    first = re.search(r'base64,([^"]+)', Path("out.html").read_text())[1]
    return re.findall(r"<text[^>]*rotate\(30[^>]*>([^<]+)", base64.b64decode(first).decode())


def test_a_stray_sprint_is_listed_and_takes_nothing_over(rig):
    live_a_sprint(rig)
    ask(rig, sprint="spike")
    assert "\nSprint 2024-01-01\n" in run("metrics").stdout
    assert chart_labels() == ["2024-01-01"]
    page = Path("out.html").read_text()
    assert "<h2>Sprint 2024-01-01</h2>" in page and "<td>spike</td>" in page


@pytest.mark.parametrize("width", [320, 390, 700, 860, 1200])
def test_labels_differ_and_no_number_is_cut(rig, browser, tmp_path, width):
    for number in (41, 42):
        rig.jump("P1D")
        ask(rig, sprint=f"Checkout sprint {number}", raised_by="an_agent_with_a_long_name" * 3)
    assert chart_labels() == ["Chec…sprint 41", "Chec…sprint 42"]
    with browser.new_page(viewport={"width": width, "height": 800}) as page:
        page.goto((tmp_path / "out.html").as_uri())
        assert page.evaluate(CUT_CELLS) == 0
        assert page.locator("h2").first.inner_text() == "Checkout sprint 42"


def test_names_that_differ_anywhere_are_cut_differently():
    names = [f"{team} sprint {n} of the year" for team in ("Checkout", "Payments") for n in (9, 41, 42)]
    labels = cut_apart([*names, "short"], 14)
    assert len(set(labels)) == 7 and max(map(len, labels)) == 14 and labels[-1] == "short"
