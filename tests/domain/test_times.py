from datetime import UTC, datetime, time, timedelta

import pytest

from asklater.domain.times import Schedule, in_words, iso, parse_duration


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("PT1S", 1), ("pt1,5m", 90), ("P1DT1H", 90_000), ("P1W", 604_800), ("P90D", 7_776_000)],
)
def test_durations(text, seconds):
    assert parse_duration(text) == timedelta(seconds=seconds)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("P1M", "PT1M"),
        ("P1Y", "years"),
        ("PT0.5S", "PT1S"),
        ("P90DT1S", "P90D"),
        ("-PT1H", "ISO"),
        ("PT", "ISO"),
    ],
)
def test_refused_durations_say_what_to_write(text, advice):
    with pytest.raises(ValueError, match=advice):
        parse_duration(text)


@pytest.mark.parametrize(
    ("seconds", "words"),
    [
        (-5, "0 seconds"),
        (60, "1 minute"),
        (5220, "1 hour 27 minutes"),
        (86_399, "1 day"),
        (129_600, "1 day 12 hours"),
    ],
)
def test_spans_in_words(seconds, words):
    assert in_words(timedelta(seconds=seconds)) == words


@pytest.mark.parametrize(
    ("local", "utc"),
    [("09:00+01:00", "08:00:00Z"), ("09:00:00.250+00:00", "09:00:00.250Z"), ("09:00:00.0004Z", "09:00:00Z")],
)
def test_times_are_written_in_utc(local, utc):
    assert iso(datetime.fromisoformat(f"2027-01-04T{local}")) == f"2027-01-04T{utc}"


@pytest.mark.parametrize(
    ("zone", "weekday", "start", "expected"),
    [
        ("Pacific/Auckland", 0, (1, 1), "2027-01-03T11:00:00Z"),  # Monday there, Sunday in UTC
        ("America/Havana", 6, (3, 10), "2027-03-14T05:00:00Z"),  # midnight is skipped
        ("America/Havana", 6, (11, 3), "2027-11-07T04:00:00Z"),  # midnight comes twice
    ],
)
def test_a_weekly_slot_at_local_midnight(zone, weekday, start, expected):
    schedule = Schedule((time(0),), frozenset({weekday}), zone)
    slot = schedule.next_after(datetime(2027, *start, tzinfo=UTC))
    assert iso(slot) == expected
    assert schedule.latest(slot).at == schedule.latest(slot + timedelta(days=6)).at == slot
    assert schedule.next_after(slot) > slot + timedelta(days=6)
