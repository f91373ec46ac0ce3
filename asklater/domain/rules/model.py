"""A rule, as the config or a reviewer gives it."""

import re
import shlex
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from asklater.domain.config_values import Category, Patterns, Section
from asklater.domain.packet import AnyCase
from asklater.domain.rules.conditions import checked
from asklater.domain.text import content_key, cut


class Rule(Section):
    """All the conditions that are given must hold."""

    use: Annotated[Literal["coding"], AnyCase] | None = None
    tool: Patterns = []
    agent: Patterns = []
    when: Annotated[str, Field(min_length=1, max_length=2000), AfterValidator(checked)] | None = None
    command: Patterns = []
    path: Patterns = []
    usual: bool = False
    exact: bool = False
    folder: Annotated[str, Field(min_length=1, max_length=1000)] = "."
    then: Annotated[Literal["allow", "ask", "deny"], AnyCase] | None = None
    reason: Annotated[str, Field(max_length=500)] | None = None
    category: Category | None = None
    at_most: Annotated[int, Field(ge=0, le=1_000_000)] | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.use:
            if self.then or self.command or self.path or self.tool or self.when or self.category:
                raise ValueError("has `use` beside a rule's own keys; start that rule with a `-` of its own")
        elif not self.then:
            raise ValueError("needs `then: allow`, `then: ask` or `then: deny`")
        elif not (self.tool or self.agent or self.when or self.command or self.path):
            raise ValueError('needs a tool, agent, when, command or path to match; `tool: "*"` matches all')
        elif self.then != "allow" and (self.at_most is not None or self.exact or self.usual):
            raise ValueError("can have at_most, exact or usual only with `then: allow`")
        elif self.folder != "." and not self.exact:
            raise ValueError("can have a folder only with `exact: true`")
        for command in () if self.exact else self.command:
            try:
                words = shlex.split(command)
            except ValueError:
                raise ValueError(f"has an unclosed quote in the command {command!r}") from None
            if not words or "=" in words[0] or "*" in words or re.search(r"[|&;<>]|\*$", command):
                raise ValueError(
                    f"has the command {command!r}; give only one command's leading words, as in `go test`"
                )
        return self

    @cached_property
    def words(self) -> list[list[str]]:
        return list(map(shlex.split, self.command))

    @cached_property
    def key(self) -> str:
        """The name under which its uses are counted. A new cap or reason keeps the count."""
        return content_key(self.model_dump(exclude={"at_most", "reason"}, exclude_defaults=True))

    @cached_property
    def label(self) -> str:
        paths = [
            "the project's ordinary files" if self.usual and each == "**" else each for each in self.path
        ]
        named = [*filter(None, [self.use]), *self.tool, *self.command, *paths]
        return cut(", ".join(named or self.agent) + (f" when {self.when}" if self.when else ""), 520).strip()


class Allowance(Rule):
    """A rule that a reviewer added with `Allow…`."""

    number: int
    by: str

    @cached_property
    def key(self) -> str:
        return str(self.number)
