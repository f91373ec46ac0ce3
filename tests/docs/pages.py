"""Reading the manual."""

import re
from textwrap import dedent

from docs.generate import PAGES, ROOT

FENCE = re.compile(r"^( *)```(\w+)\n(.*?)^\1```$", re.DOTALL | re.MULTILINE)
TEXTS = {page.relative_to(ROOT).as_posix(): page.read_text(encoding="utf-8") for page in sorted(PAGES)}


def prose(name):
    return FENCE.sub("", TEXTS[name])


def anchor_of(heading):
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def sections(name):
    """A page's sections, by names of the form PAGE#ANCHOR."""
    parts = re.split(r"(?m)^## (.+)\n", TEXTS[name])[1:]
    return {f"{name}#{anchor_of(title)}": text for title, text in zip(parts[::2], parts[1::2], strict=True)}


def blocks(name, language):
    text = sections(name.partition("#")[0])[name] if "#" in name else TEXTS[name]
    return [dedent(code) for _, each, code in FENCE.findall(text) if each == language]


def having(language):
    names = [name for name in TEXTS if blocks(name, language)]
    assert names
    return names
