"""The day on which a reviewer is back, as they type it, and who covers until then."""

import re
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_FILLERS = {"until", "till", "til", "back", "on", "the", "of", "this", "in", "for", "st", "nd", "rd", "th"}
_DAYS_FROM_TODAY = {"yesterday": -1, "today": 0, "tomorrow": 1, "tmrw": 1}
_RANGE = re.compile(
    r"(?i)\w\s+(?:-|to|through|thru)\s*\w|\w\s+[–—]\s*\w|[a-z]{3}\.? \d+(?:st|nd|rd|th)?[-–—]\d"
)
# Without a year, a day this recent is more likely a slip than the end of a year's leave.
_RECENT, _LONGEST = timedelta(days=60), timedelta(days=366)


class Cover(NamedTuple):
    """Who is left on a route."""

    route: str
    reviewers: list[str]
    backups: list[str]


def day_of_return(text: str, today: date) -> date:
    """Read the day on which a reviewer is back. A ValueError gives the cause, and quotes none of `text`."""
    if _RANGE.search(text):
        raise ValueError("That reads as a range of days, and asklater needs only the day after it.")
    words = [word for word in re.findall(r"[^\W\d_]+|\d+", text.casefold()) if word not in _FILLERS]
    match sorted(_readings(words, today)):
        case []:
            raise ValueError("That isn't a date that asklater can read, or the calendar has no such day.")
        case [day] if day == today:
            raise ValueError("That is today, so you would be back already.")
        case [day] if day < today:
            raise ValueError(f"{spelled(day)} is in the past.")
        case [day] if day > today + _LONGEST and str(day.year) not in words:
            raise ValueError(f"That would be {spelled(day)}. If you mean it, write the year in full.")
        case [day]:
            return day
        case days:
            raise ValueError(f"That is ambiguous: it could be {' or '.join(map(spelled, days))}.")


def spelled(day: date) -> str:
    return f"{day:%A} {day.day} {day:%B %Y}"


def _readings(words: list[str], today: date) -> set[date]:
    def coming(weekday: int) -> date:
        return today + timedelta((weekday - today.isoweekday() - 1) % 7 + 1)

    match words:
        case [word] if word in _DAYS_FROM_TODAY:
            return {today + timedelta(_DAYS_FROM_TODAY[word])}
        case ["next", "week"]:
            return {coming(1)}
        case [number, "d" | "day" | "days" | "w" | "week" | "weeks" as unit]:
            if not re.fullmatch(r"a|\d{1,3}", number):
                return set()
            return {today + timedelta((1 if number == "a" else int(number)) * (7 if unit[0] == "w" else 1))}
        case ["next", word] if weekday := _place(word, _WEEKDAYS):
            # To some it is the coming one, and to others the one in next week.
            return {coming(weekday), coming(1) + timedelta(weekday - 1)}
        case [word] if weekday := _place(word, _WEEKDAYS):
            return {coming(weekday)}
        case [word, *rest] if weekday := _place(word, _WEEKDAYS):
            days = _on_the_calendar(rest, today)
            if days and not (days := {day for day in days if day.isoweekday() == weekday}):
                raise ValueError(f"That date isn't a {_WEEKDAYS[weekday - 1].title()}.")
            return days
    return _on_the_calendar(words, today)


def _on_the_calendar(words: list[str], today: date) -> set[date]:
    match words:
        case [year, month, day] if len(year) == 4 and year.isdecimal():
            orders, years = [(day, month)], [year]
        case [first, second, *years] if len(years) < 2:
            orders = [(first, second), (second, first)]
        case _:
            return set()
    days = set()
    for day, month in orders:
        for year in years or [str(today.year + offset) for offset in (-1, 0, 1)]:
            with suppress(ValueError, OverflowError):
                found = date(
                    int(year) + (2000 if len(year) == 2 else 0),
                    _place(month, _MONTHS) or int(month),
                    int(day),
                )
                if years or found >= today - _RECENT:
                    days.add(found)
                    break
    return days


def _place(word: str, names: tuple[str, ...]) -> int | None:
    """Return the place, from 1, of the name that a word of three letters or more begins."""
    return next((n for n, name in enumerate(names, 1) if len(word) >= 3 and name.startswith(word)), None)
