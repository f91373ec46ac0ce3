"""The operator's configuration, as checked values."""

import re
from collections.abc import Callable
from datetime import time
from functools import cached_property, lru_cache
from typing import Annotated, Any, Literal, Self, get_args
from zoneinfo import available_timezones

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from asklater.domain.packet import AnyCase, DefaultAction, Duration, TimeoutStart
from asklater.domain.slots import Schedule
from asklater.domain.text import nearest, slug

IRREVERSIBLE = "irreversible_action"
ANYONE = "anyone"
DEFAULT_ROUTE = "default"

Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
DAYS: tuple[Day, ...] = get_args(Day)
_DAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _day(value: Any) -> Any:
    name = str(value).strip().lower()
    return name[:3] if len(name) >= 3 and any(day.startswith(name) for day in _DAY_NAMES) else value


def _time_of_day(value: Any) -> str:
    match = re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])(:00)?", str(value).strip())
    if not match:
        raise ValueError(f'must be a 24-hour time such as "09:00" or "16:30", not {value!r}')
    return f"{int(match[1]):02}:{match[2]}"


@lru_cache
def _zone(name: str) -> str:
    zones = {zone.lower(): zone for zone in available_timezones()}
    if name.lower() in zones:
        return zones[name.lower()]
    guess = nearest(name, zones.values(), cutoff=0.6) or "Europe/Berlin"
    raise ValueError(f"{name!r} is not an IANA time zone; write one such as {guess}")


def _channel(value: Any) -> str:
    text = str(value or "").strip()
    if re.fullmatch(r"[CG](?=.*[0-9])[A-Z0-9]{2,}", text.upper()) and (text.isupper() or len(text) > 8):
        return text.upper()
    if re.fullmatch(r"[CG][A-Z0-9_]+", text):
        return text
    if re.fullmatch(r"#?[\w.-]+", text):
        return "#" + text.removeprefix("#").lower()
    raise ValueError(
        'must be a channel id such as C0123456789, or a name in quotes such as "#agent-review" '
        "(without quotes, YAML takes # as the start of a comment)"
    )


def _reviewer(text: str) -> str:
    if text.lower() == ANYONE:
        return ANYONE
    # In lower case only a digit tells an id from a name such as "sam".
    if re.fullmatch(r"[UWS][A-Z0-9_]+", text) or re.fullmatch(r"[uws][0-9][a-z0-9]+", text.lower()):
        return text.upper()
    raise ValueError(
        f"{text!r} is not a Slack id; give a member id such as U0123456789 (profile > ⋮ > Copy member ID), "
        "a user group id such as S0123456789, or `anyone`"
    )


def _limit(value: Any) -> Any:
    if value is None or str(value).lower() != "unlimited":
        if type(value) is not int or not 0 <= value <= 1_000_000_000:
            raise ValueError("must be a whole number from 0 up, or `unlimited`")
        return value
    return "unlimited"


def _shorthand(expand: Callable[[Any], Any]) -> BeforeValidator:
    return BeforeValidator(lambda value: expand(value) if isinstance(value, str) else value)


Listed = BeforeValidator(_as_list)
Category = Annotated[str, Field(min_length=1), AfterValidator(slug)]
Categories = Annotated[list[Category], Listed]
Patterns = Annotated[list[Annotated[str, Field(min_length=1)]], Listed]
Channel = Annotated[str, BeforeValidator(_channel)]
Reviewers = Annotated[list[Annotated[str, AfterValidator(_reviewer)]], Listed, Field(min_length=1)]
Limit = Annotated[int | Literal["unlimited"], BeforeValidator(_limit)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, str_strip_whitespace=True, coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _keys_in_any_case(cls, data: Any) -> Any:
        if data is None:  # a heading whose lines are all commented out
            return {}
        if not isinstance(data, dict):
            return data
        folded = {slug(str(key)): value for key, value in data.items()}
        if len(folded) < len(data):
            raise ValueError("has the same key twice, in different spellings; keep one")
        return folded


class Budget(Section):
    per_task: Limit = 2
    per_run: Limit = 10
    shared_by: Annotated[Literal["task"], AnyCase] = "task"


class Fallback(Section):
    reversible: DefaultAction = "proceed_with_recommendation"
    irreversible: Annotated[Literal["take_safe_option", "abort_branch"], AnyCase] = "take_safe_option"


class Policy(Section):
    budget: Annotated[Budget, _shorthand(lambda word: {"per_task": word, "per_run": word})] = Budget()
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


class Slack(Section):
    channel: Channel
    reviewers: Reviewers = Field(
        description="List who may decide, as in `reviewers: [U0123456789]`, or write `reviewers: anyone`"
    )


class Digest(Section):
    times: Annotated[list[Annotated[str, BeforeValidator(_time_of_day)]], Listed, Field(min_length=1)] = [
        "09:00",
        "16:00",
    ]
    timezone: Annotated[str, AfterValidator(_zone)] = "UTC"
    days: Annotated[list[Annotated[Day, BeforeValidator(_day)]], Listed, Field(min_length=1)] = list(DAYS[:5])
    max_cards: int = Field(100, ge=1, le=1000)

    @cached_property
    def schedule(self) -> Schedule:
        times = tuple(sorted({time.fromisoformat(text) for text in self.times}))
        return Schedule(times, frozenset(DAYS.index(day) for day in self.days), self.timezone)


class Tool(Section):
    reversible: bool | None = None
    category: Category | None = None
    mask: Patterns = []


class RouteRule(Section):
    """Every kind of pattern that is given must match. What is left out comes from `slack` and `digest`."""

    name: Annotated[str, Field(min_length=1, max_length=200)] | None = None
    category: Categories = []
    tool: Patterns = []
    agent: Patterns = []
    task: Patterns = []
    channel: Channel | None = None
    reviewers: Reviewers | None = None
    approvals: int = Field(1, ge=1, le=10)
    digest: Digest | None = None

    @model_validator(mode="after")
    def _matches_something(self) -> Self:
        if not (self.category or self.tool or self.agent or self.task):
            raise ValueError("needs a category, tool, agent or task to match")
        return self

    @property
    def label(self) -> str:
        """Rows refer to a route by this, so it must survive a reordering or a change of channel."""
        return self.name or " ".join([*self.category, *self.tool, *self.agent, *self.task])[:200]


class Route(BaseModel):
    """Where a packet goes, with nothing left to inherit."""

    model_config = ConfigDict(frozen=True)

    name: str
    channel: str
    reviewers: list[str]
    digest: Digest
    approvals: int = 1
    rule: RouteRule | None = None


class Config(Section):
    slack: Slack = Field(
        description="Give `channel` and `reviewers` under it: a list of member or group ids, or `anyone`"
    )
    escalation_policy: Policy = Policy()
    digest: Digest = Digest()
    tools: Annotated[dict[str, Tool], BeforeValidator(lambda value: value or {})] = {}
    routes: Annotated[list[RouteRule], BeforeValidator(lambda value: value or [])] = []

    @cached_property
    def all_routes(self) -> dict[str, Route]:
        """By name, in the order of precedence: most approvals, then as listed, then the default."""
        default = Route(
            name=DEFAULT_ROUTE, channel=self.slack.channel, reviewers=self.slack.reviewers, digest=self.digest
        )
        routes: dict[str, Route] = {}
        for rule in sorted(self.routes, key=lambda rule: -rule.approvals):
            name = rule.label
            while name in routes or name == DEFAULT_ROUTE:
                name += "+"
            own_times = rule.digest.model_dump(exclude_unset=True) if rule.digest else {}
            routes[name] = Route(
                name=name,
                channel=rule.channel or default.channel,
                reviewers=rule.reviewers or default.reviewers,
                digest=Digest.model_validate(self.digest.model_dump() | own_times),
                approvals=rule.approvals,
                rule=rule,
            )
        return routes | {DEFAULT_ROUTE: default}

    def route(self, name: str) -> Route:
        """A route that has left the config is served by the default one."""
        return self.all_routes.get(name) or self.all_routes[DEFAULT_ROUTE]

    @model_validator(mode="after")
    def _approvals_can_be_reached(self) -> Self:
        for route in self.all_routes.values():
            people = set(route.reviewers)
            if all(person[0] in "UW" for person in people) and len(people) < route.approvals:
                raise ValueError(
                    f"the route {route.name!r} needs {route.approvals} approvals but has only "
                    f"{len(people)} in `reviewers`; list more, or lower `approvals`"
                )
        return self
