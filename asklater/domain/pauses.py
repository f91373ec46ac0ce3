"""An operator's or a reviewer's hold on agents' actions."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from asklater.domain.config import Config
from asklater.domain.keys import agent_of
from asklater.domain.record import Record
from asklater.domain.text import content_key, matches

OPERATOR = "operator"
MOST_PAUSES, LONGEST_REASON, LONGEST_GLOB = 20, 300, 200


@dataclass(frozen=True)
class Target:
    """What a pause holds. All that is given must match, and with nothing given it is everything."""

    agent: str | None = None
    tool: str | None = None
    routes: tuple[str, ...] | None = None  # a reviewer can pause only what they review

    def covers(self, record: Record, config: Config) -> bool:
        """Whether this holds a packet, on the route that it was filed under or would take today."""
        asked = record.question
        if not (self.names_agent(asked.raised_by, asked.key) and self.names_tool(asked.tool)):
            return False
        return self.reaches(record.risk.route) or self.reaches(record.assessed(config).route)

    def names_agent(self, raised_by: str, key: str | None) -> bool:
        """Whether this matches an agent. A key's name, also as `status` spells it, covers all under it."""
        names = (raised_by, key or raised_by, agent_of(key, raised_by))
        return self.agent is None or any(matches(name, [self.agent]) for name in names)

    def names_tool(self, tool: str | None) -> bool:
        return self.tool is None or (tool is not None and matches(tool, [self.tool]))

    def reaches(self, route: str) -> bool:
        return self.routes is None or route in self.routes

    def is_named_like(self, other: "Target") -> bool:
        return self._names == other._names

    def has_within(self, other: "Target", existing: Collection[str]) -> bool:
        """Whether this target reaches every existing route that the other reaches."""
        return self.routes is None or (
            other.routes is not None and {*other.routes} & {*existing} <= {*self.routes}
        )

    @property
    def _names(self) -> tuple[str, str]:
        return (self.agent or "").casefold(), (self.tool or "").casefold()

    def __str__(self) -> str:
        named = [f"the {kind} {glob}" for kind, glob in (("tool", self.tool), ("agent", self.agent)) if glob]
        where = f" on {', '.join(self.routes)}" if self.routes else ""
        return (" of ".join(named) or "everything") + where


@dataclass(frozen=True)
class Pause:
    target: Target
    reason: str
    by: str  # a member id, or "operator"
    at: datetime

    @property
    def key(self) -> str:
        return content_key([self.by, self.target.agent, self.target.tool, int(self.at.timestamp())])

    @property
    def is_by_a_member(self) -> bool:
        return self.by.startswith(("U", "W"))


def pause_on(record: Record, pauses: Iterable[Pause], config: Config) -> Pause | None:
    return next((each for each in pauses if each.target.covers(record, config)), None)


def to_lift(
    pauses: Sequence[Pause], named: Target, by: str, maker: str | None, routes: Collection[str]
) -> list[Pause]:
    """Return the pauses that `unpause` lifts: one's own, or another's that is named by target or maker.

    `named.routes` are those that `by` reviews, and `routes` all that there are.
    """
    has_names = bool(named.agent or named.tool)
    fitting = [
        each
        for each in pauses
        if (not has_names or named.is_named_like(each.target)) and maker in (None, each.by)
    ]
    if by == OPERATOR:
        return fitting
    own = [each for each in fitting if each.by == by]
    if own or not (has_names or maker):
        return own
    return [each for each in fitting if named.has_within(each.target, routes)]
