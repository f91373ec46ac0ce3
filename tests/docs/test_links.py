"""The manual agrees with the files and the code."""

import re
from pathlib import Path

import pytest

import asklater
from tests.cli.kit import run

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r'(?:\]\(|src=")([^)"\s]+)', prose(page))
    assert [link for link in links if "://" not in link and not resolves(link)] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in prose(PAGES[0])] == []


def test_every_public_name_is_in_the_reference():
    _, reference = prose(ROOT / "docs" / "agents.md").split("\n## Reference\n")
    assert [name for name in asklater.__all__ if f"`{name}`" not in reference] == []


def test_the_readmes_packet_is_valid():
    result = run("validate", ROOT / "examples" / "packet.json")
    assert (result.exit_code, result.stderr) == (0, "")
