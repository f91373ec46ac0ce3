"""Weighing a call against rules: what objects to it, what allows it, and which rules would allow its like."""

import glob
import json
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

from asklater.domain.masking import Mask
from asklater.domain.rules import preset
from asklater.domain.rules.arguments import ANYWHERE
from asklater.domain.rules.calls import SHELLS, Subject, fits
from asklater.domain.rules.conditions import holds
from asklater.domain.rules.model import Rule
from asklater.domain.rules.shell import Command, File, Word, read_line, without_git_options
from asklater.domain.text import cut, matches

Part = Command | File
Offer = dict[str, Any]  # a rule, as the config would have it

_LONGEST_OFFER, _MOST_OFFERS = 500, 10
_SHELL_PROGRAMS = ("sh", "bash", "zsh", "dash", "/bin/sh", "/bin/bash")
_ID = re.compile(r"(?=\D*\d)[A-Za-z0-9_#-]{1,64}")
# A smaller amount is a smaller risk. Of another number, such as replicas or days to keep, that isn't known.
_AMOUNT = re.compile(r"(?i)amount|total|price|cost|cents|euro|dollar|usd|eur|gbp|value|sum|quantity|percent")
_NAMES_A_THING = re.compile(r"(?:^|_)(?:id|order|ticket|invoice|booking|reservation|reference)$|[a-z]Id$")
_GRAVE_TOOL = re.compile(
    r"(?i)delete|remove|drop|destroy|purge|wipe|kill|terminate|revoke|reset|exec|run|eval|shell|sql|query"
    r"|send|post|publish|push|deploy|upload|share|fetch|request|transfer|grant"
)


@dataclass(frozen=True)
class Objection:
    """What the `ask` and `deny` rules say of a call."""

    is_denial: bool
    why: str


@dataclass(frozen=True)
class Cover:
    """What the `allow` rules say of a call. It is allowed if there are `rules`."""

    rules: tuple[Rule, ...]
    why: str
    still_asks: tuple[Part, ...] = ()


def objection_to(subject: Subject, rules: Sequence[Rule]) -> Objection | None:
    """Return the strictest objection. A rule that can't be evaluated objects, by asking."""
    found = []
    for rule in _objecting(rules):
        try:
            if _applies(rule, subject):
                found.append(
                    Objection(rule.then == "deny", rule.reason or f"The rule “{rule.label}” applies.")
                )
        except ValueError as fault:
            which = f"The rule “{rule.label}”" if rule.when else "This call"
            found.append(Objection(False, f"{which} can't be checked: {fault}."))
    return max(found, key=lambda each: each.is_denial, default=None)


def categories_of(subject: Subject, rules: Sequence[Rule]) -> Iterator[str]:
    """Yield the category of each rule that applies, or can't be shown not to."""
    for rule in rules:
        try:
            yield from [rule.category] if rule.category and _applies(rule, subject) else ()
        except ValueError:
            yield str(rule.category)


def may_object(tool: str, agent: str, rules: Sequence[Rule]) -> bool:
    """Whether some call of this tool could meet an objection."""
    return any(_is_about(rule, Subject(tool, {}, agent)) for rule in _objecting(rules))


def cover_of(subject: Subject, rules: Sequence[Rule], used: Callable[[Rule], int] = lambda _: 0) -> Cover:
    """Return the rules that together allow the call. `used` says how often one has in this task."""
    usable, why = [], ""
    for rule in rules:
        try:
            if rule.then in ("allow", None) and _is_about(rule, subject) and holds(rule.when, subject.params):
                if rule.at_most is None or used(rule) < rule.at_most:
                    usable.append(rule)
                elif _is_for_the_whole(rule) or any(_covers(rule, subject, each) for each in _parts(subject)):
                    why = f"The rule “{rule.label}” has allowed its {rule.at_most} calls in this task."
        except ValueError as fault:
            why = f"The rule “{rule.label}” can't be checked: {fault}."
    # A rule with a cap is spent only where no other will do.
    usable.sort(key=lambda rule: rule.at_most is not None)
    if whole := next(filter(_is_for_the_whole, usable), None):
        return Cover((whole,), whole.label)
    if unclear := subject.line.unclear:
        return Cover((), f"Rules can't allow it, since {unclear}.")
    parts = _parts(subject)
    chosen = [next((rule for rule in usable if _covers(rule, subject, part)), None) for part in parts]
    if open_parts := tuple(part for part, rule in zip(parts, chosen, strict=True) if rule is None):
        return Cover((), why or f"No rule allows {cut(name_of(open_parts[0]), 100)}.", open_parts)
    distinct = tuple({id(rule): rule for rule in chosen if rule}.values())
    return Cover(distinct, ", ".join(rule.label for rule in distinct) or why or "No rule allows it.")


def offers_for(subject: Subject, cover: Cover, secret_names: Sequence[str] = ()) -> list[Offer]:
    """Return the narrowest rule for each part that still asks, or none if any part can't have one."""
    if cover.rules or (subject.is_of_a_coding_agent and subject.line.unclear):
        return []
    if subject.is_of_a_coding_agent:
        found = [_offer_for(subject, part) for part in cover.still_asks]
    else:
        found = [{"tool": glob.escape(subject.tool), "when": _like(subject)}]
    distinct = {json.dumps(each): each | {"then": "allow"} for each in found if each}
    if None in found or len(distinct) > _MOST_OFFERS or any(len(each) > _LONGEST_OFFER for each in distinct):
        return []
    # A rule is shown and listed, so it can't hold a secret.
    mask, offers = Mask(secret_names, subject.params), list(distinct.values())
    has_a_secret = not subject.is_of_a_coding_agent and mask.call(subject.params) != subject.params
    return [] if has_a_secret or mask.call(offers) != offers else offers


def name_of(part: Part) -> str:
    if isinstance(part, Command):
        return part.source
    return {"read": "reading ", "change": "a change to ", "delete": "deleting "}[part.use] + part.word.source


def _objecting(rules: Sequence[Rule]) -> Iterator[Rule]:
    for rule in rules:
        if rule.use:
            yield from _presets_denials()
        elif rule.then != "allow":
            yield rule


@cache
def _presets_denials() -> list[Rule]:
    return [
        Rule(tool=list(SHELLS), command=each["commands"], reason=each["reason"], then="deny")
        for each in preset.data()["deny"]
    ]


def _applies(rule: Rule, subject: Subject) -> bool:
    return _is_about(rule, subject) and _touches(rule, subject) and holds(rule.when, subject.params)


def _is_about(rule: Rule, subject: Subject) -> bool:
    named = ((subject.tool, rule.tool), (subject.agent, rule.agent))
    return all(not globs or matches(name, globs) for name, globs in named)


def _is_for_the_whole(rule: Rule) -> bool:
    return not (rule.use or rule.command or rule.path)


def _parts(subject: Subject) -> list[Part]:
    """Return what needs a rule. A command's input needs none if it is an ordinary file."""
    commands, files = subject.line.commands, subject.line.files
    needing = (f for f in files if not (commands and f.use == "read" and _is_ordinary(subject, f)))
    return [*commands, *needing]


def _is_ordinary(subject: Subject, file: File) -> bool:
    return preset.is_ordinary(subject, file.word, file.folders, file.use)


def _covers(rule: Rule, subject: Subject, part: Part) -> bool:
    if not (rule.tool or subject.is_of_a_coding_agent):
        return False  # another tool's `command` or `path` may be on another machine
    if rule.use:
        if isinstance(part, File):
            return _is_ordinary(subject, part)
        return bool((form := preset.usual_form(subject, without_git_options(part))) and form.is_allowed)
    if rule.command and rule.path:
        # Both must hold, so it allows neither that command alone nor that change by another.
        kinds = {type(each) for each in _parts(subject) if _covers_part(rule, subject, each)}
        if kinds != {Command, File}:
            return False
    return _covers_part(rule, subject, part)


def _covers_part(rule: Rule, subject: Subject, part: Part) -> bool:
    if isinstance(part, File):
        if part.use == "read" or part.word.is_pattern or (rule.usual and not _is_ordinary(subject, part)):
            return False
        paths = subject.real_paths(part.word, part.folders)
        return all(any(_names(subject, path, each) for each in rule.path) for path in paths)
    if rule.exact:
        return part.source in rule.command and _fixed_folder(subject, part) == rule.folder
    command = without_git_options(part)
    texts = [each.text for each in command.words]
    if rule.usual:
        return bool((form := preset.usual_form(subject, command)) and " ".join(form.words) in rule.command)
    if None in texts or not preset.sets_only_harmless_variables(command):
        return False
    rests = (texts[len(words) :] for words in rule.words if texts[: len(words)] == words)
    return any(
        {str(each).partition("=")[0] for each in rest}.isdisjoint(preset.data()["runs_code"])
        for rest in rests
    )


def _names(subject: Subject, path: str, pattern: str) -> bool:
    relative = path if pattern.startswith("/") and not path.startswith(ANYWHERE) else subject.inside(path)
    return relative is not None and fits(relative, pattern)


def _fixed_folder(subject: Subject, command: Command) -> str | None:
    """Return where the command runs, from the project's root, if the same words there always do the same."""
    if any(each.text is None for each in (*command.variables, *command.words)) or not command.words:
        return None
    form, (folder, *others) = preset.form_named_by(command), command.folders
    # An interpreter would run whatever it is fed.
    is_fed = command.has_input and not (form and form.is_allowed and form.first in (None, ".*"))
    if is_fed or others or (folder := subject.links.get(folder, folder)).startswith(ANYWHERE):
        return None
    return folder if (inside := subject.inside(folder)) is None else inside or "."


def _touches(rule: Rule, subject: Subject) -> bool:
    """Whether the call has what an `ask` or `deny` rule names. Raises ValueError if it might."""
    line, found, is_open = subject.line, [], False
    if rule.command:
        found.append(any(_runs(each, words) for each in line.commands for words in rule.words))
    if rule.path:
        paths = [
            path for f in line.files if f.use != "read" for path in subject.real_paths(f.word, f.folders)
        ]
        for command in map(without_git_options, line.commands):
            form = preset.usual_form(subject, command)
            # Any other command may change a file that it names, in a flag or a script too.
            if not (form and form.is_allowed and form.operands != "change"):
                words = command.words[1:]
                pieces = [
                    Word(p, p) for each in words for p in re.findall(r"[^\s=;&|<>()'\"]+", each.text or "")
                ]
                named = [
                    path for each in (*words, *pieces) for path in subject.real_paths(each, command.folders)
                ]
                paths += named
                is_open |= not form and any(
                    _may_hold(subject, path, each) for path in named for each in rule.path
                )
        found.append(any(_may_name(subject, path, each) for path in paths for each in rule.path))
    if all(found):
        return True
    is_open |= any(word.text is None for each in line.commands for word in each.words[:1])
    is_open |= any(each.word.text is None for each in line.files)
    is_open |= any(
        each.has_input and word.text in _SHELL_PROGRAMS for each in line.commands for word in each.words[:2]
    )
    for command in line.commands:
        is_unknown = any(each.text is None for each in command.words)
        is_open = is_open or (is_unknown and any(_runs(command, words[:1]) for words in rule.words))
    if is_open or line.unclear:
        raise ValueError(line.unclear or "part of the command is known only when it runs")
    return False


def _runs(command: Command, wanted: list[str], depth: int = 0) -> bool:
    """Whether the command has these words in order, and these flags anywhere, also behind a wrapper."""
    texts = [each.text or "" for each in command.words]
    programs = [posixpath.basename(each) for each in texts]
    is_wrapped = bool(programs) and matches(programs[0], preset.data()["wrappers"])
    for start in range(len(texts) if is_wrapped else min(len(texts), 1)):
        rest = texts[start + 1 :]
        if programs[start] == posixpath.basename(wanted[0]):
            others = iter(rest)
            if all(_has_flag(rest, each) if each.startswith("-") else each in others for each in wanted[1:]):
                return True
        is_a_script = is_wrapped and depth < 3 and wanted[0] in texts[start] and " " in texts[start]
        inner = read_line(texts[start], ANYWHERE).commands if is_a_script else []
        if any(_runs(each, wanted, depth + 1) for each in inner):
            return True
    return False


def _has_flag(words: list[str], flag: str) -> bool:
    """Whether the flag is among the words in any spelling: apart, joined, shortened, or by another name."""
    given = {each.partition("=")[0] for each in words}
    given |= {f"-{letter}" for each in words if re.fullmatch(r"-[A-Za-z]+", each) for letter in each[1:]}

    def has(one: str) -> bool:
        names = next((each for each in preset.data()["same_flags"] if one in each), [one])
        is_shortened = any(len(each) > 4 and name.startswith(each) for each in given for name in names)
        return is_shortened or any(fnmatchcase(each, name) for each in given for name in names)

    return has(flag) or (flag[1:].isalpha() and len(flag) < 5 and all(has(f"-{each}") for each in flag[1:]))


def _may_hold(subject: Subject, path: str, pattern: str) -> bool:
    """Whether the path is a folder above what the pattern names, or a glob that may overlap it."""
    if (relative := subject.inside(path)) is None or pattern.startswith("*") or "/" not in pattern:
        return relative == ""
    pairs = zip(
        filter(None, relative.lower().split("/")), pattern.lower().removeprefix("./").split("/"), strict=False
    )
    return all(fnmatchcase(wanted, given) or fnmatchcase(given, wanted) for given, wanted in pairs)


def _may_name(subject: Subject, path: str, pattern: str) -> bool:
    """Whether the glob matches, read widely: in any letter case, and outside the project at any depth."""
    relative, pattern = subject.inside(path), pattern.lower().removeprefix("./").rstrip("/")
    if relative is None or pattern.startswith("/") or "/" not in pattern:
        return fits(path.lower(), f"{'' if pattern.startswith('/') else '**/'}{pattern}/**")
    return fits(relative.lower(), f"{pattern}/**")


def _offer_for(subject: Subject, part: Part) -> Offer | None:
    if isinstance(part, Command):
        if form := preset.usual_form(subject, without_git_options(part)):
            return {"command": " ".join(form.words), "usual": True}
        if (folder := _fixed_folder(subject, part)) is None:
            return None
        return {"command": part.source, "exact": True} | ({} if folder == "." else {"folder": folder})
    if part.use == "change" and _is_ordinary(subject, part):
        return {"path": "**", "usual": True}
    # Outside the project, only scratch files and notes. Anything else might be read as settings.
    path, *others = set(subject.real_paths(part.word, part.folders))
    is_scratch = re.fullmatch(r"(?:/private)?/tmp/[^/]+|/.*/plans/[^/]+\.md", path) and not others
    is_plain = is_scratch and not part.word.is_pattern and part.use == "change"
    return {"path": glob.escape(path)} if is_plain else None


def _like(subject: Subject) -> str:
    """Return a condition that holds for the same arguments, except for smaller amounts and other ids."""
    terms, is_grave = [f"size(params) == {len(subject.params)}"], _GRAVE_TOOL.search(subject.tool)
    for name, value in sorted(subject.params.items()):
        place = f"params.{name}" if re.fullmatch(r"[a-z_]{3,}", name) else f"params[{json.dumps(name)}]"
        is_a_number = type(value) in (int, float) or re.fullmatch(r"\d{1,12}\.\d{1,6}", str(value))
        if is_a_number and _AMOUNT.search(name) and float(value) >= 0:
            terms.append(f"{place} >= 0 && {place} <= {value}")
        elif (
            not is_grave
            and type(value) in (str, int)
            and _ID.fullmatch(str(value))
            and _NAMES_A_THING.search(name)
        ):
            terms.append(f"{json.dumps(name)} in params")
        else:
            terms.append(f"{place} == {json.dumps(value, ensure_ascii=False)}")
    return " && ".join(terms)
