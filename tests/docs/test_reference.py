"""The reference agrees with the code."""

import re

import pytest

from asklater import Client
from asklater.domain.config import Config, Section
from asklater.domain.status import ErrorCode, Outcome, Source
from asklater.service.intake.batches import KINDS
from docs.generate import CLI, regenerated
from tests.docs.pages import TEXTS


@pytest.mark.parametrize("name", [name for name, text in TEXTS.items() if "<!-- end -->" in text])
def test_generated_parts_are_up_to_date(name):
    assert TEXTS[name] == regenerated(TEXTS[name]), "Run .venv/bin/python -m docs.generate"
    assert re.findall(r".*\| TODO \|", TEXTS[name]) == [], "Write these fields' meanings in the page"


def test_every_config_key_is_there():
    page = TEXTS["docs/reference/config.md"]
    keys = {key for section in Section.__subclasses__() for key in section.model_fields}
    assert {key for key in keys if not re.search(rf"[`.]{key}[`.]", page)} == set()
    assert [key for key in Config.model_fields if f"## `{key}`" not in page] == []


def test_every_command_is_there():
    listed = re.findall(r"<!-- command: (\w+)", TEXTS["docs/reference/commands.md"])
    assert listed == CLI.list_commands(CLI.context_class(CLI))  # in the order of --help
    assert set(listed) == set(CLI.commands)


def test_every_message_is_there():
    page = TEXTS["docs/reference/protocol.md"]
    tables = dict(re.findall(r"### `(\w+)`.*?<!-- fields: (\w+)", page, re.DOTALL))
    assert tables == {kind: model.__name__ for kind, model in KINDS.items()}


def test_every_value_of_a_status_is_there():
    names = ("reference/protocol.md", "reference/policy.md", "how-to/ask-from-code.md")
    pages = "".join(TEXTS[f"docs/{name}"] for name in names)
    assert [value for value in (*Outcome, *Source, *ErrorCode) if f"`{value}`" not in pages] == []


def test_every_method_of_the_client_is_there():
    page = TEXTS["docs/reference/python.md"]
    assert [name for name in vars(Client) if name[0] != "_" and f"`{name}(" not in page] == []
