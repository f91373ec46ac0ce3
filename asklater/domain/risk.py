"""How risky a packet is, and its route. A packet can claim more risk than its tool has, never less."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from asklater.domain.config import IRREVERSIBLE, Config, Route, RouteConfig, Tool
from asklater.domain.packet import Packet
from asklater.domain.rules.calls import Subject
from asklater.domain.rules.weighing import Objection, categories_of, objection_to
from asklater.domain.text import matches, nearest, slug


@dataclass(frozen=True, slots=True)
class Risk:
    categories: frozenset[str]
    irreversible: bool
    must_escalate: bool
    route: str
    approvals: int
    objection: Objection | None = None  # by the rules in force; never stored

    @property
    def main_category(self) -> str | None:
        return min(self.categories - {IRREVERSIBLE} or self.categories, default=None)

    def at_least(self, earlier: "Risk") -> "Risk":
        """The stricter of two assessments, so that a loosened policy frees nothing that already waits."""
        return replace(
            self,
            irreversible=self.irreversible or earlier.irreversible,
            must_escalate=self.must_escalate or earlier.must_escalate,
            approvals=max(self.approvals, earlier.approvals),
        )


def tool_configs(config: Config, tool: str) -> list[Tool]:
    return [rule for pattern, rule in config.tools.items() if matches(tool, [pattern])]


def masked_names(config: Config, tool: str | None) -> list[str]:
    return [glob for rule in tool_configs(config, tool or "") for glob in rule.mask]


def category_meant(category: str | None, config: Config) -> str | None:
    """Return the must-escalate category that this one nearly spells, so that no rule lets it through."""
    if not category:
        return None
    grave = tuple(config.escalation_policy.must_escalate)
    return probably_meant(slug(category[:200]), grave, config.categories)


def assess(
    packet: Packet, config: Config, params: Mapping[str, Any] | None = None, key: str | None = None
) -> Risk:
    """Return a packet's risk, with its action's `params` as a reviewer edited them. `key` sent it."""
    tool = packet.action.tool if packet.action else None
    subject = Subject.of(packet, params) if config.rules else None
    return risk_of(
        config, packet.raised_by, packet.task_id, tool, packet.category, packet.reversible, subject, key
    )


def risk_of(
    config: Config,
    agent: str,
    task_id: str,
    tool: str | None,
    category: str | None,
    reversible: bool = False,
    call: Subject | None = None,
    key: str | None = None,
) -> Risk:
    categories = {slug(category)} if category else set()
    if meant := category_meant(category, config):
        categories.add(meant)
    if tool:
        rules = tool_configs(config, tool)
        categories.update(rule.category for rule in rules if rule.category)
        reversible = reversible and {rule.reversible for rule in rules} - {None} == {True}
    categories.update(categories_of(call, config.rules) if call else ())
    objection = objection_to(call, config.rules) if call else None
    if not reversible:
        categories.add(IRREVERSIBLE)
    route = route_for(config, agent, task_id, categories, tool, key)
    return Risk(
        categories=frozenset(categories),
        irreversible=IRREVERSIBLE in categories,
        must_escalate=route.approvals > 1
        or objection is not None
        or not categories.isdisjoint(config.escalation_policy.must_escalate),
        route=route.name,
        approvals=route.approvals,
        objection=objection,
    )


def route_for(
    config: Config,
    agent: str,
    task_id: str,
    categories: Collection[str] = (),
    tool: str | None = None,
    key: str | None = None,
) -> Route:
    def fits(rule: RouteConfig) -> bool:
        tests = (
            (rule.category, categories),
            (rule.tool, [tool] if tool else []),
            (rule.agent, [agent]),
            (rule.task, [task_id]),
        )
        return all(
            not patterns or any(matches(name, patterns) for name in names) for patterns, names in tests
        )

    owners = (None, key and config.owners.get(key))
    routes = (route for route in config.all_routes.values() if route.owner in owners)
    return next(route for route in routes if route.rule is None or fits(route.rule))


@lru_cache(maxsize=1024)
def probably_meant(category: str, grave: tuple[str, ...], known: tuple[str, ...]) -> str | None:
    """The must-escalate category that this is a misspelling, a part or a variation of."""
    # It is one word from irreversible_action, and its opposite.
    if category in known or category.startswith("reversible"):
        return None
    words = category.split("_")[:20]
    for name in grave:
        parts = name.split("_")
        if set(words) <= set(parts) or nearest(max(parts, key=len), words, cutoff=0.85):
            return name
    return nearest(category, grave, cutoff=0.8)
