"""Reading the manual."""

import re
from textwrap import dedent

from docs.generate import PAGES, ROOT

FENCE = re.compile(r"^( *)```(\w+)\n(.*?)^\1```$", re.DOTALL | re.MULTILINE)
TEXTS = {page.relative_to(ROOT).as_posix(): page.read_text(encoding="utf-8") for page in sorted(PAGES)}


def prose(name):
    return FENCE.sub("", TEXTS[name])


def blocks(name, language):
    return [dedent(code) for _, each, code in FENCE.findall(TEXTS[name]) if each == language]


def having(language):
    names = [name for name in TEXTS if blocks(name, language)]
    assert names
    return names
