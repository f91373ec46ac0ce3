"""Secrets in parameters, which no reviewer sees.

Inside longer text only a token's characters are hidden, so whatever a shell would act on stays in view.
"""

import re
from collections.abc import Iterator
from typing import Any, TypeVar, cast

from asklater.domain.config import Config
from asklater.domain.risk import matches, tool_configs

T = TypeVar("T")

MASK = "••••••"

_TOKEN = re.compile(r"[\w.~+/=%@!*^:-]+")
_URL_PASSWORD = re.compile(r"://[^\s/?#:]*+:(?=[^\s/?#@]*+@)([\w.~+=%!*^:,-]+)")
# After a bare `=`, the next word but one would be a command.
_CREDENTIALS = re.compile(
    r"""(?i)(authorization\\?["']?(?:: *\\?["']?|= *\\?["'])(?:basic|bearer|token)|(?<!=)\bbearer) +"""
)
_BEFORE_A_COMMAND = re.compile(r"(?:\A|[;|&(`\n])\s*\Z")
# As in `password=`, `"password": "` and `--password `. After `password= `, a shell reads a command.
_NAMED = re.compile(r"""(?<![\w.-])([\w.-]++)(?:\\?["']?(?:: *| += *|=)|( +))(?:\\?["'])?""")
_OPTION = re.compile(r"--?[A-Za-z_-]+")
_SHORTEST_REPEATED, _LONGEST_WORD = 8, 15


def masked(params: T, tool: str | None, config: Config, beside: dict[str, Any] | None = None) -> T:
    """With each secret replaced, at any depth. For a schema or one value, `beside` has the whole call."""
    names = [pattern for rule in tool_configs(config, tool or "") for pattern in rule.mask]
    known = set(_tokens_under(names, [params, beside])) if names else set()

    def hide(value: Any, before: str = "") -> Any:
        """`before` is its header's name or its option, which says what it is."""
        if isinstance(value, dict):
            return {
                key: MASK
                if matches(key, names)
                else hide(item, f"{key}: " * (key.lower() == "authorization"))
                for key, item in value.items()
            }
        if isinstance(value, str):
            return _without_secrets(before + value, names, known).removeprefix(before)
        if isinstance(value, list):
            options = (
                f"{each} " if isinstance(each, str) and _OPTION.fullmatch(each) else ""
                for each in ["", *value]
            )
            return list(map(hide, value, options))
        return value

    return cast(T, hide(params))


def _tokens_under(names: list[str], value: Any, is_secret: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _tokens_under(names, item, is_secret or matches(key, names))
    elif isinstance(value, list):
        for item in value:
            yield from _tokens_under(names, item, is_secret)
    elif is_secret and len(text := str(value)) >= _SHORTEST_REPEATED and _looks_secret(text):
        yield text


def _looks_secret(text: str) -> bool:
    """A word, a path or an option may be a command, or what it acts on."""
    is_token = _TOKEN.fullmatch(text) and text[0] not in "/.~-*"
    return bool(is_token and (len(text) > _LONGEST_WORD or re.search("[0-9]", text)))


def _without_secrets(text: str, names: list[str], known: set[str]) -> str:
    pieces, shown_from = [], 0
    for start, end in sorted(_secret_spans(text, names, known)):
        if start >= shown_from:
            pieces += [text[shown_from:start], MASK]
        shown_from = max(shown_from, end)
    return "".join([*pieces, text[shown_from:]])


def _secret_spans(text: str, names: list[str], known: set[str]) -> Iterator[tuple[int, int]]:
    yield from (match.span(1) for match in _URL_PASSWORD.finditer(text))
    for secret in filter(text.__contains__, known):
        for match in re.finditer(re.escape(secret), text):
            has_arguments = text[match.end() : match.end() + 1] in (" ", "\t")
            if not (
                has_arguments and _BEFORE_A_COMMAND.search(text[max(match.start() - 200, 0) : match.start()])
            ):
                yield match.span()
    # Where a secret would start, and whether an ordinary word could stand there too.
    starts = [(match.end(), match[1].lower() == "bearer") for match in _CREDENTIALS.finditer(text)]
    for match in _NAMED.finditer(text) if names else ():
        name, after_a_space = match[1].lstrip("-"), bool(match[2])
        spellings = {name, name.replace("-", "_"), name.rpartition(".")[2]}
        if (match[1][0] == "-" or not after_a_space) and any(matches(each, names) for each in spellings):
            starts.append((match.end(), after_a_space))
    end = 0
    for start, may_be_a_word in sorted(starts):
        token = _TOKEN.match(text, start) if start >= end else None
        if token and (not may_be_a_word or _looks_secret(token[0])):
            end = token.end()
            yield start, end
