"""Links lead somewhere, and every page can be found."""

import posixpath
import re
from urllib.parse import parse_qs

import pytest
from ruamel.yaml import YAML

from tests.docs.pages import ROOT, TEXTS, prose


def anchors(name):
    headings = re.findall(r"^#+ (.+)", prose(name), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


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


@pytest.mark.parametrize("name", ["README.md", "docs/start/operator.md"])
def test_the_link_that_creates_the_app_carries_the_manifest(name):
    [query] = re.findall(r"^\[create-app\]: https://api\.slack\.com/apps\?(\S+)$", TEXTS[name], re.MULTILINE)
    [carried] = parse_qs(query)["manifest_yaml"]
    assert YAML(typ="safe").load(carried) == YAML(typ="safe").load(ROOT / "manifest.yml")
