"""The kinds of value in the config, read as people write them."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import lru_cache
from typing import Annotated, Any, Literal, get_args
from zoneinfo import available_timezones

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from asklater.domain.text import nearest, slug
from asklater.domain.times import parse_duration

ANYONE = "anyone"
OWNER = "owner"  # in place of a reviewer: the person whose key sent the packet
DIRECT = "direct"  # in place of a channel: a direct message for each reviewer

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
    if text.lower() == DIRECT:
        return DIRECT
    if re.fullmatch(r"[CG](?=.*[0-9])[A-Z0-9]{2,}", text.upper()) and (text.isupper() or len(text) > 8):
        return text.upper()
    if re.fullmatch(r"[CG][A-Z0-9_]+", text):
        return text
    if re.fullmatch(r"#?[\w.-]+", text):
        return "#" + text.removeprefix("#").lower()
    raise ValueError(
        'must be a channel id such as C0123456789, `direct`, or a name in quotes such as "#agent-review" '
        "(without quotes, YAML takes # as the start of a comment)"
    )


def _reviewer(text: str) -> str:
    if text.lower() == ANYONE:
        return ANYONE
    if text.lower() == OWNER:
        raise ValueError("`owner` can be a reviewer only on a route, since not every packet has one")
    # In lower case only a digit tells an id from a name such as "sam".
    if re.fullmatch(r"[UWS][A-Z0-9_]+", text) or re.fullmatch(r"[uws][0-9][a-z0-9]+", text.lower()):
        return text.upper()
    raise ValueError(
        f"{text!r} is not a Slack id; give a member id such as U0123456789 (profile > ⋮ > Copy member ID), "
        "a user group id such as S0123456789, or `anyone`"
    )


def _reviewer_or_owner(text: str) -> str:
    return OWNER if text.lower() == OWNER else _reviewer(text)


def member(text: str) -> str | None:
    """Return a member's id in its usual spelling, or None if the text is something else."""
    with suppress(ValueError):
        if (found := _reviewer(text.strip()))[0] in "UW":
            return found
    return None


def _limit(value: Any) -> Any:
    if value is None or str(value).lower() != "unlimited":
        if type(value) is not int or not 0 <= value <= 1_000_000_000:
            raise ValueError("must be a whole number from 0 up, or `unlimited`")
        return value
    return "unlimited"


def _up_to(longest: str, usual: str) -> AfterValidator:
    def check(text: str) -> str:
        with suppress(ValueError):
            if parse_duration(text, shortest=timedelta()) <= parse_duration(longest):
                return text
        raise ValueError(f"must be an ISO 8601 duration from PT0S (off) to {longest}, such as {usual}")

    return AfterValidator(check)


def age_in(text: str) -> timedelta:
    """Read the age at which packets are pruned."""
    if not (match := re.fullmatch(r"P?([0-9]{1,4}) ?(D|W|DAYS?|WEEKS?)", text.strip().upper())):
        raise ValueError("give up to 9999 days or weeks, such as P90D, 90d or 26w")
    if (age := timedelta(days=int(match[1]) * (7 if match[2][0] == "W" else 1))) < timedelta(days=7):
        raise ValueError("give at least 7 days, since Redis is rebuilt from decisions up to that age")
    return age


def shorthand(expand: Callable[[Any], Any]) -> BeforeValidator:
    return BeforeValidator(lambda value: expand(value) if isinstance(value, str) else value)


def _schema(schema: dict[str, Any]) -> dict[str, Any]:
    # Here, because agents import this package without jsonschema.
    from jsonschema import Draft202012Validator, SchemaError
    from referencing.jsonschema import DRAFT202012

    try:
        # The config is stored as JSON, and a limit must survive that.
        json.loads(json.dumps(schema, allow_nan=False), parse_int=lambda digits: float(int(digits)))
        Draft202012Validator.check_schema(schema)
    except (TypeError, ValueError):
        raise ValueError("holds something that JSON doesn't have, such as a date; put it in quotes") from None
    except OverflowError:
        raise ValueError("holds a number that is too large to compare with") from None
    except SchemaError as error:
        raise ValueError(f"isn't a JSON Schema: {error.message}") from None
    known = {*Draft202012Validator.VALIDATORS, "then", "else"} - {"$ref", "$dynamicRef", "format"}
    parts = [schema]
    for part in parts:
        if part.keys() & {"$ref", "$dynamicRef"}:
            raise ValueError("can't use $ref; write the limit out")
        # JSON Schema ignores a word that it doesn't know, so a typo would remove the limit.
        if unknown := sorted(part.keys() - known):
            guess = "pattern" if unknown[0] == "format" else nearest(unknown[0], known)
            raise ValueError(f"{unknown[0]!r} can't be a limit; did you mean {guess!r}?")
        parts += [each for each in DRAFT202012.subresources_of(part) if isinstance(each, dict)]
    return schema


Listed = BeforeValidator(_as_list)
Category = Annotated[str, Field(min_length=1), AfterValidator(slug)]
Categories = Annotated[list[Category], Listed]
Patterns = Annotated[list[Annotated[str, Field(min_length=1)]], Listed]
Channel = Annotated[str, BeforeValidator(_channel)]
Reviewers = Annotated[list[Annotated[str, AfterValidator(_reviewer)]], Listed, Field(min_length=1)]
Limit = Annotated[int | Literal["unlimited"], BeforeValidator(_limit)]
TimeOfDay = Annotated[str, BeforeValidator(_time_of_day)]
Zone = Annotated[str, AfterValidator(_zone)]
AnyDay = Annotated[Day, BeforeValidator(_day)]
Schema = Annotated[dict[str, Any], AfterValidator(_schema)]
UndoWindow = Annotated[str, _up_to("PT5M", "PT10S")]
Retention = Annotated[str, AfterValidator(lambda text: f"P{age_in(text).days}D")]
Sitting = Annotated[str, _up_to("PT8H", "PT10M")]
RouteReviewers = Annotated[
    list[Annotated[str, AfterValidator(_reviewer_or_owner)]], Listed, Field(min_length=1)
]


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
