"""When digests are due."""

from bisect import bisect_right
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from operator import attrgetter
from zoneinfo import ZoneInfo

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
    """A skipped time falls as much later as the clocks jumped; a repeated one counts the first time."""
    zone = ZoneInfo(schedule.zone)
    days = (day + timedelta(days=offset) for offset in range(-9, 10))
    local = (
        datetime.combine(d, t, zone) for d in days if d.weekday() in schedule.weekdays for t in schedule.times
    )
    slots = (Slot(moment.astimezone(UTC), moment.strftime("%Y-%m-%d %H:%M")) for moment in local)
    return sorted(slots, key=lambda slot: slot.at)
