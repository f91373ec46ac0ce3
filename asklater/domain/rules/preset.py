"""The `coding` preset: which files are ordinary, and which commands are in one of their usual forms."""

import re
import tomllib
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from glob import has_magic
from importlib.resources import files
from typing import Any

from asklater.domain.rules.calls import Subject, fits
from asklater.domain.rules.shell import Command, Word


@dataclass(frozen=True)
class Form:
    """One command of `coding.toml`, which explains the fields."""

    words: tuple[str, ...]
    flags: dict[str, str]
    operands: str
    first: str | None
    wide: str | None
    is_allowed: bool


@cache
def data() -> dict[str, Any]:
    return tomllib.loads(files("asklater.domain.rules").joinpath("coding.toml").read_text("utf-8"))


@cache
def _forms() -> dict[tuple[str, ...], Form]:
    forms = {}
    for section in ("allow", "offer"):
        for entry in data()[section]:
            flags = {
                each.rstrip("=<>"): each[len(each.rstrip("=<>")) :] for each in entry.get("flags", "").split()
            }
            for words in (tuple(each.split()) for each in entry["commands"]):
                forms[words] = Form(
                    words, flags, entry["operands"], entry.get("first"), entry.get("wide"), section == "allow"
                )
    return forms


def form_named_by(command: Command) -> Form | None:
    """Return the form with this command's leading words, whatever follows them."""
    leading = tuple(str(each.text) for each in command.words[:3] if not each.is_pattern)
    return next((form for n in (3, 2, 1) if (form := _forms().get(leading[:n]))), None)


def sets_only_harmless_variables(command: Command) -> bool:
    return all(each.text and each.text.partition("=")[0] in data()["variables"] for each in command.variables)


def is_ordinary(subject: Subject, word: Word, folders: frozenset[str], use: str) -> bool:
    """Whether the word names only files of the project that may be listed, read or changed without asking."""
    if (
        word.text is None
        or use == "delete"
        or (word.is_pattern and (use == "change" or _may_climb(word.text)))
    ):
        return False
    named = [subject.inside(each) for each in subject.real_paths(word, folders)]
    paths = [each.lower() for each in named if each is not None]
    if len(paths) < len(named):
        return False
    if use == "list":
        return True
    # As in `git show HEAD:.env`.
    paths += [word.text.lower().rpartition(":")[2]] if ":" in word.text else []
    off_limits = data()["files"]["secret"] + (data()["files"]["protected"] if use == "change" else [])
    is_listed = any(fits(path, f"**/{glob}/**") for path in paths for glob in off_limits)
    is_a_sample = all(path.endswith(tuple(data()["files"]["samples"])) for path in paths)
    return ((is_a_sample and use == "read") or not is_listed) and not any(map(_may_match_a_secret, paths))


def usual_form(subject: Subject, command: Command) -> Form | None:
    """Return the command's form, if each of its flags is known and each of its files is ordinary."""
    form = form_named_by(command)
    if not (form and subject.runs_inside(command.folders) and sets_only_harmless_variables(command)):
        return None
    rest = list(command.words[len(form.words) :])
    if form.operands == "anything":
        return None if any(each.has_a_variable for each in rest) else form
    if any(each.text is None for each in rest) or (found := _sorted_out(form, rest)) is None:
        return None
    flags, operands = found
    uses = [(value, {"<": "read", ">": "change"}.get(form.flags[name])) for name, value in flags if value]
    if form.first is not None and not any(name in ("-e", "--regexp") for name, _ in flags):
        if (
            not operands
            or operands[0].is_pattern
            or not re.fullmatch(form.first, str(operands[0].text), re.S)
        ):
            return None
        flags.append(("-e", operands.pop(0)))
    if form.wide and _may_print_a_secret(form, flags, operands):
        return None
    if form.is_allowed and form.words[0] == "git":  # a flag of one subcommand names a file in another
        uses += [(value, "read") for _, value in flags if value]
    if any(str(each.text).startswith("@") for each in operands) and form.words[0] != "git":
        return None  # a file of further arguments
    use = None if form.operands == "text" else form.operands
    if use == "read":
        uses.append((Word(".", "."), use))
    uses += [(each, use) for each in operands]
    are_fine = (
        use is None
        or word.text == "/dev/null"
        or (use != "none" and is_ordinary(subject, word, command.folders, use))
        for word, use in uses
    )
    return form if all(are_fine) else None


def _sorted_out(form: Form, rest: list[Word]) -> tuple[list[tuple[str, Word | None]], list[Word]] | None:
    """Return the flags with their values, and the operands. None if there is a flag that isn't known."""
    flags: list[tuple[str, Word | None]] = []
    operands: list[Word] = []
    while rest:
        text = str((word := rest.pop(0)).text)
        if text == "--" and "--" in form.flags:
            return flags, operands + rest
        if text == "-" or not text.startswith("-"):
            operands.append(word)
            continue
        if re.fullmatch(r"-\d+", text) and "-N" in form.flags:
            continue
        name, sign, value = text.partition("=")
        if name not in form.flags:  # letters, of which the last may have its value attached
            if not (last := re.match(rf"-[^-]*?(?:([{_letters_with_values(form)}])|\Z)", text)):
                return None
            if not all(f"-{each}" in form.flags for each in last[0][1:]):
                return None
            flags += [(f"-{each}", None) for each in last[0][1:-1]]
            name, value = f"-{last[0][-1]}", text[last.end() :]
            sign = value
        if form.flags[name] and not sign:
            # If the flag's value were optional after all, this word would be a flag of its own.
            if not rest or re.match(r"-\D", str(rest[0].text)) or rest[0].is_pattern:
                return None
            flags.append((name, rest.pop(0)))
        else:
            flags.append((name, word._replace(text=value) if form.flags[name] else None))
    return flags, operands


def _letters_with_values(form: Form) -> str:
    return "\0" + "".join(name[1] for name, kind in form.flags.items() if kind and len(name) == 2)


def _may_print_a_secret(form: Form, flags: list[tuple[str, Word | None]], operands: list[Word]) -> bool:
    """Whether a search may go through whole folders, and so print the lines of a file such as `.env`."""
    names = {name for name, _ in flags}
    if (form.wide != "always" and form.wide not in names) or not names.isdisjoint(("-l", "-L", "-c", "-q")):
        return False
    filters = [
        f"*.{value.text}" if name in ("-t", "--type") else str(value.text)
        for name, value in flags
        if value and name in ("--include", "-g", "--glob", "-t", "--type")
    ]
    # Beside an `--exclude`, grep also searches what no filter names.
    chosen = filters if filters and "--exclude" not in names else [str(each.text) for each in operands]
    return not (chosen and all(_is_source(each.rpartition("/")[2]) for each in chosen))


def _is_source(name: str) -> bool:
    return bool(re.fullmatch(data()["files"]["source"], name.lower()))


def _may_match_a_secret(path: str) -> bool:
    """Whether a glob could stand for a secret, or for a folder of them. A shell's `*` skips a leading dot."""
    *folders, name = path.split("/")
    secrets = [each.replace("*", "") for each in data()["files"]["secret"] if each[0] not in ".*"]
    return (has_magic(name) and not _is_source(name)) or any(
        each.startswith(".") or any(fnmatchcase(secret, each) for secret in secrets)
        for each in filter(has_magic, folders)
    )


def _may_climb(pattern: str) -> bool:
    return any(
        each.startswith(".") and each != ".." and fnmatchcase("..", each) for each in pattern.split("/")
    )
