"""Clocks, ISO 8601 durations and the schedule of digests."""

import re
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from itertools import pairwise
from operator import attrgetter
from zoneinfo import ZoneInfo

from asklater.domain.text import count

Clock = Callable[[], datetime]

SHORTEST = timedelta(seconds=1)
LONGEST = timedelta(days=90)

_NUMBER = r"([0-9]{1,12}(?:[.,][0-9]{1,9})?)"
_DURATION = re.compile(
    rf"P(?:{_NUMBER}W)?(?:{_NUMBER}D)?(?:T(?=.)(?:{_NUMBER}H)?(?:{_NUMBER}M)?(?:{_NUMBER}S)?)?"
)
_SECONDS_IN = (604_800, 86_400, 3_600, 60, 1)
_UNITS = (("day", 86_400), ("hour", 3_600), ("minute", 60), ("second", 1))


def utc_now() -> datetime:
    return datetime.now(UTC)


@lru_cache(maxsize=256)
def parse_duration(text: str, shortest: timedelta = SHORTEST) -> timedelta:
    """Read a duration. pydantic's reader takes P1M, a likely slip for PT1M, as thirty days."""
    spelled = text.strip().upper()
    match = _DURATION.fullmatch(spelled)
    if match is None:
        if re.match(r"P[0-9.,]+[YM]", spelled):
            raise ValueError("can't use months or years; write PT1M for one minute, or P30D for thirty days")
        raise ValueError("must be an ISO 8601 duration, such as PT30M, PT8H or P2D")
    parts = zip(match.groups(), _SECONDS_IN, strict=True)
    seconds = sum(float(number.replace(",", ".")) * unit for number, unit in parts if number)
    if not shortest.total_seconds() <= seconds <= LONGEST.total_seconds():
        raise ValueError("must be from PT1S (one second) to P90D (ninety days)")
    return timedelta(seconds=seconds)


def in_words(span: timedelta, rounding: Callable[[float], int] = round) -> str:
    """Word a span in its two largest units, as "1 hour 27 minutes". For a bound, pass `ceil` or `floor`."""
    seconds = max(span.total_seconds(), 0)
    step = next((smaller for (_, unit), (_, smaller) in pairwise(_UNITS) if seconds >= unit), 1)
    left, parts = rounding(seconds / step) * step, []
    for name, unit in _UNITS:
        amount, left = divmod(left, unit)
        parts += [count(amount, name)] if amount else []
    return " ".join(parts) or "0 seconds"


@lru_cache(maxsize=256)
def iso(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace(".000+", "+")[:-6] + "Z"


_AT = attrgetter("at")


@dataclass(frozen=True)
class Slot:
    at: datetime
    name: str  # the local date and time, which stay unique when an hour repeats


@dataclass(frozen=True, eq=False)  # hashed by identity, which is quick
class Schedule:
    times: tuple[time, ...]
    weekdays: frozenset[int]
    zone: str

    def next_after(self, moment: datetime) -> datetime:
        slots = _slots_around(self, moment.date())
        return slots[bisect_right(slots, moment, key=_AT)].at

    def latest(self, moment: datetime) -> Slot:
        return next(slot for slot in reversed(_slots_around(self, moment.date())) if slot.at <= moment)


@lru_cache(maxsize=256)
def _slots_around(schedule: Schedule, day: date) -> list[Slot]:
    """Return the slots within nine days of a day, in order.

    A skipped time falls as much later as the clocks jumped; a repeated one counts the first time.
    """
    zone = ZoneInfo(schedule.zone)
    days = (day + timedelta(days=offset) for offset in range(-9, 10))
    local = (
        datetime.combine(d, t, zone) for d in days if d.weekday() in schedule.weekdays for t in schedule.times
    )
    slots = (Slot(moment.astimezone(UTC), moment.strftime("%Y-%m-%d %H:%M")) for moment in local)
    return sorted(slots, key=lambda slot: slot.at)
