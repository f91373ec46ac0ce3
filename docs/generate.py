"""Rewrites the manual's generated parts: .venv/bin/python -m docs.generate

A part lies between `<!-- KIND: NAME -->` and `<!-- end -->`. In a table of fields, the names, types
and defaults come from the model. So does the meaning, for a message's field that has a description.
Any other meaning is written in the page, and kept.
"""

import json
import re
from functools import reduce
from importlib import import_module
from pathlib import Path

import typer.main
from pydantic_core import to_jsonable_python

from asklater.cli.agent_side import AGENT_SIDE
from asklater.cli.app import app
from asklater.domain.config_values import Section
from asklater.domain.packet import InboxMessage
from asklater.domain.phases import TRANSITIONS
from asklater.domain.status import Status

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md"), *(ROOT / "examples").rglob("*.md")]
PART = re.compile(r"(<!-- (\w+): (.+) -->\n)((?s:.*?))(?=<!-- end -->)")
CLI = typer.main.get_command(app)
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
SIZES = {"minLength": "≥", "maxLength": "≤", "minItems": "≥", "maxItems": "≤"}


def table(*rows):
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |\n" for row in rows]
    return "".join([lines[0], "|---" * len(rows[0]) + "|\n", *lines[1:]])


def kind_of(schema):
    if "anyOf" in schema:
        return " or ".join(kind_of(each) for each in schema["anyOf"] if each.get("type") != "null")
    if "enum" in schema or "const" in schema:
        return ", ".join(f"`{each}`" for each in schema.get("enum") or [schema["const"]])
    name = schema.get("format") or schema.get("type") or ("object" if "$ref" in schema else "JSON")
    limits = ", ".join(f"{sign}{schema[key]:,}" for key, sign in (BOUNDS | SIZES).items() if key in schema)
    limits = re.sub(r"≥(.+), ≤", r"\1–", limits)
    return f"{name} ({limits})" if limits else name


def rows_of(schema, models, page, prefix=""):
    """A nested model's fields are listed in place, unless the page gives it a table of its own."""
    for key, field in schema["properties"].items():
        name, required = prefix + key, key in schema.get("required", [])
        default = field.get("default")
        shown = "" if default in (None, [], {}) else f"`{json.dumps(default)}`".replace('"', "")
        inner = re.search(r"#/\$defs/(\w+)", json.dumps(field))
        inner = inner[1] if inner and f"<!-- fields: {inner[1]} -->" not in page else None
        if not inner or "description" in field:
            yield name, kind_of(field), "required" if required else shown, field.get("description")
        if inner:
            yield from rows_of(models[inner], models, page, name + ("[]." if "items" in field else "."))


def fields(name, old, page):
    models = (*Section.__subclasses__(), *InboxMessage.__subclasses__(), Status)
    [model] = [each for each in models if each.__name__ == name]
    schema = to_jsonable_python(model.model_json_schema())
    written = dict(re.findall(r"^\| `(\S+)` .*\| ([^|]+) \|$", old, re.MULTILINE))
    rows = [("Field", "Type", "Default", "Meaning")]
    for key, kind, default, description in rows_of(schema, schema.get("$defs"), page):
        # The config's descriptions are advice for its error messages.
        meaning = (issubclass(model, InboxMessage) and description) or written.get(key, "TODO")
        rows.append((f"`{key}`", kind, default, meaning.replace("```", "triple backticks")))
    return table(*(row[:2] + row[3:] if model is Status else row for row in rows))


def own_parser(name):
    return import_module(f"asklater.cli.{name}").parser()


def help_record(action):
    choices = f" <{'|'.join(action.choices)}>" if action.choices else ""
    name = action.option_strings[0] if action.option_strings else action.metavar
    return name + choices, re.sub(r"ASKLATER_\w+", r"`\g<0>`", action.help)


def command(name, *_):
    found = reduce(lambda group, word: group.commands[word], name.split(), CLI)
    if hasattr(found, "commands"):
        return "\n".join(command(f"{name} {each}") for each in found.commands)
    context = found.context_class(found)
    options = [each.get_help_record(context) for each in found.params if "--json" not in each.opts]
    if name in AGENT_SIDE:
        options = list(map(help_record, own_parser(name)._actions[1:]))  # the first is --help
    takes_json = " Takes `--json`." if len(options) < len(found.params) else ""
    listed = "".join(f"- `{option}`: {' '.join(purpose.split())}\n" for option, purpose in options)
    listed = re.sub(r" <[^|>]+>`", "`", listed)  # such as <str>; a choice stays
    return f"## `{name}`\n\n{found.help}{takes_json}\n" + (listed and f"\n{listed}")


def names(modules, *_):
    rows = [(f"`{m}`", ", ".join(f"`{n}`" for n in import_module(m).__all__)) for m in modules.split()]
    return table(("Module", "Names"), *rows)


def transitions(*_):
    moves = (
        f"    {source} --> {target}: {when}"
        for source, to in TRANSITIONS.items()
        for target, when in to.items()
    )
    return "\n".join(["```mermaid", "stateDiagram-v2", "    [*] --> waiting", *moves, "```", ""])


def regenerated(page):
    kinds = {"fields": fields, "command": command, "names": names, "diagram": transitions}
    return PART.sub(lambda part: part[1] + kinds[part[2]](part[3], part[4], page), page)


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(regenerated(path.read_text(encoding="utf-8")), encoding="utf-8")
