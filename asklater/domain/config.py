"""The operator's configuration, as checked values."""

from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from functools import cached_property
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PrivateAttr, model_validator

from asklater.domain.config_values import (
    ANYONE,
    DAYS,
    DIRECT,
    OWNER,
    AnyDay,
    Categories,
    Category,
    Channel,
    Limit,
    Listed,
    Patterns,
    Retention,
    Reviewers,
    RouteReviewers,
    Schema,
    Section,
    Sitting,
    TimeOfDay,
    UndoWindow,
    Zone,
    shorthand,
)
from asklater.domain.packet import AnyCase, DefaultAction, Duration, TimeoutStart
from asklater.domain.rules.model import Rule
from asklater.domain.times import Schedule, parse_duration

IRREVERSIBLE = "irreversible_action"
DEFAULT_ROUTE = "default"


class Budget(Section):
    per_task: Limit = 2
    per_run: Limit = 10
    shared_by: Annotated[Literal["task"], AnyCase] = "task"


class Fallback(Section):
    reversible: DefaultAction = "proceed_with_recommendation"
    irreversible: Annotated[Literal["take_safe_option", "abort_branch"], AnyCase] = "take_safe_option"


class Quotas(Section):
    """For each agent. All the names under one key count as one agent."""

    pending_per_agent: Limit = "unlimited"
    urgent_per_agent_per_hour: Limit = "unlimited"


class Policy(Section):
    budget: Annotated[Budget, shorthand(lambda word: {"per_task": word, "per_run": word})] = Budget()
    quotas: Quotas = Quotas()
    must_escalate: Categories = [IRREVERSIBLE, "security_boundary"]
    never_escalate: Categories = [
        "naming_and_style",
        "test_structure",
        "choice_between_equivalent_libraries_already_in_repo",
    ]
    over_budget_fallback: Fallback = Fallback()
    log_every_decision: bool = True
    timeout_starts: TimeoutStart = "raised"
    approval_lifetime: Duration = "P1D"


class PagerDuty(Section):
    after: Duration | None = None
    # The name of a variable, since the config is stored and the key is a secret.
    routing_key_env: str = Field("PAGERDUTY_ROUTING_KEY", pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")
    severity: Annotated[Literal["critical", "error", "warning", "info"], AnyCase] = "error"


class Backup(Section):
    after: Duration = Field(description="Say how long a packet may wait, as in `after: PT30M`")
    reviewers: Reviewers | None = None
    channel: Channel | None = None
    pagerduty: Annotated[
        PagerDuty | None, BeforeValidator(lambda v: {True: {}, False: None}[v] if isinstance(v, bool) else v)
    ] = None

    @model_validator(mode="after")
    def _tells_someone(self) -> Self:
        if not (self.reviewers or self.pagerduty):
            raise ValueError("needs `reviewers`, `pagerduty: true` or both")
        return self


class Slack(Section):
    channel: Channel
    reviewers: Reviewers = Field(
        description="List who may decide, as in `reviewers: [U0123456789]`, or write `reviewers: anyone`"
    )
    backup: Backup | None = None


class Digest(Section):
    times: Annotated[list[TimeOfDay], Listed, Field(min_length=1)] = [
        "09:00",
        "16:00",
    ]
    timezone: Zone = "UTC"
    days: Annotated[list[AnyDay], Listed, Field(min_length=1)] = list(DAYS[:5])
    max_cards: int = Field(100, ge=1, le=1000)
    spot_checks: int = Field(3, ge=0, le=5)

    @cached_property
    def schedule(self) -> Schedule:
        times = tuple(sorted({time.fromisoformat(text) for text in self.times}))
        return Schedule(times, frozenset(DAYS.index(day) for day in self.days), self.timezone)


class Reviewing(Section):
    undo: UndoWindow = "PT10S"
    sitting: Sitting = "PT10M"
    group_alike: bool = True
    command_line: bool = True

    @cached_property
    def undo_window(self) -> timedelta:
        return parse_duration(self.undo, shortest=timedelta())

    @cached_property
    def sitting_length(self) -> timedelta:
        return parse_duration(self.sitting, shortest=timedelta())


class Api(Section):
    """For each key, on each replica."""

    requests_per_second: int = Field(200, ge=1, le=1_000_000)
    open_waits: int = Field(2048, ge=1, le=50_000)


class Sprints(Section):
    start: date = date(2024, 1, 1)  # the first day of any one sprint; this is a Monday
    days: int = Field(14, ge=1, le=366)
    # Where the four readings of a sprint divide.
    high_escalations_per_task: float = Field(1, gt=0)
    high_override_rate: float = Field(0.25, gt=0, lt=1)


class Learning(Section):
    """How much evidence a suggestion needs."""

    min_count: int = Field(10, ge=3)
    min_days: int = Field(3, ge=2)
    min_reviewers: int = Field(2, ge=1)
    min_agreement: float = Field(0.7, ge=0.5, lt=1)
    standing_answer_lifetime: Duration = "P30D"


class Tool(Section):
    reversible: bool | None = None
    category: Category | None = None
    note: str = Field("", max_length=1000)
    mask: Patterns = []
    limits: dict[str, Schema] = {}


class RouteConfig(Section):
    """Every kind of pattern that is given must match. What is left out comes from `slack` and `digest`."""

    name: Annotated[str, Field(min_length=1, max_length=200)] | None = None
    category: Categories = []
    tool: Patterns = []
    agent: Patterns = []
    task: Patterns = []
    channel: Channel | None = None
    reviewers: RouteReviewers | None = None
    owner_may_approve: bool = True
    approvals: int = Field(1, ge=1, le=10)
    digest: Digest | None = None
    backup: Backup | None = None

    @model_validator(mode="after")
    def _matches_something(self) -> Self:
        if not (self.category or self.tool or self.agent or self.task):
            raise ValueError('needs a category, tool, agent or task to match; `agent: "*"` matches all')
        if {OWNER, ANYONE} <= (named := set(self.reviewers or ())):
            raise ValueError(
                "can't have both `owner` and `anyone`, since an owner's packets go by direct message"
            )
        approvers = named if self.owner_may_approve else named - {OWNER}
        if (
            OWNER in named
            and all(each == OWNER or each[0] in "UW" for each in named)
            and len(approvers) < self.approvals
        ):
            raise ValueError(
                "has too few reviewers who could approve an owner's call; list more beside `owner`"
            )
        return self

    @property
    def label(self) -> str:
        """The name that rows know the route by. It must survive a reordering or a change of channel."""
        return self.name or " ".join([*self.category, *self.tool, *self.agent, *self.task])[:200]


class Route(BaseModel):
    """Where a packet goes, with nothing left to inherit."""

    model_config = ConfigDict(frozen=True)

    name: str
    channel: str
    reviewers: list[str]
    digest: Digest
    approvals: int = 1
    backup: Backup | None = None
    rule: RouteConfig | None = None
    owner: str | None = None  # it takes only the packets of this person's keys

    @property
    def backups(self) -> list[str]:
        return (self.backup.reviewers if self.backup else None) or []

    def can_gather(self, approvals: int) -> bool:
        """Whether there may be enough reviewers. A user group, or `anyone`, may be any number of people."""
        return len(set(self.reviewers)) >= approvals or any(name[0] not in "UW" for name in self.reviewers)

    def channel_for(self, kind: str) -> str:
        """Where a message of this kind goes."""
        return (self.backup.channel if self.backup and kind == "backup" else None) or self.channel


def _with_owner(reviewers: list[str], in_its_place: list[str]) -> list[str]:
    return list(
        dict.fromkeys(name for each in reviewers for name in (in_its_place if each == OWNER else [each]))
    )


class Config(Section):
    slack: Slack = Field(
        description="Give `channel` and `reviewers` under it: a list of member or group ids, or `anyone`"
    )
    escalation_policy: Policy = Policy()
    digest: Digest = Digest()
    review: Reviewing = Reviewing()
    retention: Retention | None = None
    api: Api = Api()
    sprints: Sprints = Sprints()
    learning: Learning = Learning()
    tools: Annotated[dict[str, Tool], BeforeValidator(lambda value: value or {})] = {}
    rules: Annotated[list[Rule], BeforeValidator(lambda value: value or [])] = []
    routes: Annotated[list[RouteConfig], BeforeValidator(lambda value: value or [])] = []

    # Each key's owner. It is no part of the file, but is put into force with it, since routes depend on it.
    _owners: dict[str, str] = PrivateAttr(default_factory=dict)

    @cached_property
    def owners(self) -> Mapping[str, str]:
        return self._owners

    def with_owners(self, owners: Mapping[str, str]) -> "Config":
        if owners == self.owners:
            return self
        config = Config.model_construct(**{name: getattr(self, name) for name in self.model_fields_set})
        config._owners = dict(owners)
        return config

    @cached_property
    def all_routes(self) -> dict[str, Route]:
        """The routes by name, in order of precedence: most approvals, then as listed, then the default.

        One whose reviewer is `owner` becomes a route for each owner, and one for packets that have none.
        """
        default = Route(
            name=DEFAULT_ROUTE,
            channel=self.slack.channel,
            reviewers=self.slack.reviewers,
            digest=self.digest,
            backup=self.slack.backup,
        )
        routes: dict[str, Route] = {}
        for rule in sorted(self.routes, key=lambda rule: -rule.approvals):
            name = rule.label
            while name in routes or name == DEFAULT_ROUTE:
                name += "+"
            own_times = rule.digest.model_dump(exclude_unset=True) if rule.digest else {}
            listed = rule.reviewers or default.reviewers
            route = Route(
                name=name,
                channel=rule.channel or default.channel,
                reviewers=_with_owner(listed, default.reviewers),
                digest=Digest.model_validate(self.digest.model_dump() | own_times),
                approvals=rule.approvals,
                # Never inherited: that would let the default's backup decide on a restricted route.
                backup=rule.backup,
                rule=rule,
            )
            for owner in sorted(set(self._owners.values())) if OWNER in listed else ():
                own = {
                    "name": f"{name}@{owner}",
                    "channel": DIRECT,
                    "reviewers": _with_owner(listed, [owner]),
                }
                routes[f"{name}@{owner}"] = route.model_copy(update=own | {"owner": owner})
            routes[name] = route
        return routes | {DEFAULT_ROUTE: default}

    @cached_property
    def categories(self) -> tuple[str, ...]:
        """Every category that the config names, the must-escalate ones first."""
        policy = self.escalation_policy
        routed = [name for route in self.routes for name in route.category if set(name).isdisjoint("*?[")]
        named: list[Tool | Rule] = [*self.tools.values(), *self.rules]
        of_tools = [tool.category for tool in named if tool.category]
        return tuple(dict.fromkeys([*policy.must_escalate, *policy.never_escalate, *routed, *of_tools]))

    def sprint_at(self, moment: datetime) -> str:
        """The calendar's sprint, named by its first day."""
        day = moment.astimezone(ZoneInfo(self.digest.timezone)).toordinal()
        return date.fromordinal(day - (day - self.sprints.start.toordinal()) % self.sprints.days).isoformat()

    def route(self, name: str) -> Route:
        """Return the route with this name, or the default one if it has left the config."""
        return self.all_routes.get(name) or self.all_routes[DEFAULT_ROUTE]

    @model_validator(mode="after")
    def _approvals_can_be_reached(self) -> Self:
        for route in self.all_routes.values():
            if not route.can_gather(route.approvals):
                raise ValueError(
                    f"the route {route.name!r} needs {route.approvals} approvals but has only "
                    f"{len(set(route.reviewers))} in `reviewers`; list more, or lower `approvals`"
                )
        return self

    @model_validator(mode="after")
    def _direct_messages_have_readers(self) -> Self:
        for route in reversed(self.all_routes.values()):
            for whose, kind, reviewers in (
                ("", "digest", route.reviewers),
                ("the backup of ", "backup", route.backups),
            ):
                if route.channel_for(kind) == DIRECT and ANYONE in reviewers:
                    where = f"the route {route.name!r}" if route.rule else "`slack`"
                    raise ValueError(
                        f"gives {whose}{where} `channel: direct` with `reviewers: anyone`, which names "
                        'nobody to write to; list member or user group ids, or a channel ("#direct" is one)'
                    )
        return self
