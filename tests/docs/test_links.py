"""Links lead somewhere, and every page can be found."""

import posixpath
import re

import pytest

from tests.docs.pages import ROOT, TEXTS, anchor_of, prose


def anchors(name):
    headings = re.findall(r"^#+ (.+)", prose(name), re.MULTILINE)
    return set(map(anchor_of, headings))


def links(name):
    for link in re.findall(r'(?:\]\(|src=")([^)"\s]+)', prose(name)):
        if "://" not in link:
            path, _, anchor = link.partition("#")
            yield posixpath.normpath(posixpath.join(posixpath.dirname(name), path)) if path else name, anchor


@pytest.mark.parametrize("name", TEXTS)
def test_relative_links_resolve(name):
    def resolves(target, anchor):
        return (ROOT / target).exists() and (not anchor or anchor in anchors(target))

    assert [link for link in links(name) if not resolves(*link)] == []


def test_the_index_lists_every_page():
    listed = {"docs/README.md", *(target for target, _ in links("docs/README.md"))}
    assert [name for name in TEXTS if name.startswith("docs/") and name not in listed] == []
