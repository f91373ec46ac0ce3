from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from asklater.domain.absence import day_of_return

TUESDAY = date(2026, 12, 22)


@pytest.mark.parametrize(
    ("day", "spellings"),
    [
        (
            date(2027, 1, 4),
            ["2027-01-04", "2027/1/4", "`2027–01–04`", "4 Jan", "Jan. 4th", "4jan", "4 jan 27"],
        ),
        (date(2027, 1, 4), ["until the 4th of January", "Mon, 4 Jan 2027", "January 4, 2027", "mon 4/1"]),
        (
            date(2026, 12, 23),
            ["Tomorrow", "wed", "in a day", "23/12", "12/23", "23.12.2026", "this Wednesday."],
        ),
        (date(2026, 12, 28), ["monday", "“Monday”", "next monday", "next week", "6 days"]),
        (date(2026, 12, 29), ["tuesday", "tues", "for 1 week", "1w"]),
        (date(2027, 9, 9), ["9 sept", "9/9"]),
    ],
)
def test_a_day_is_read_as_people_type_it(day, spellings):
    assert {text: day_of_return(text, TUESDAY) for text in spellings} == dict.fromkeys(spellings, day)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("4/1", "ambiguous: it could be Monday 4 January 2027 or Thursday 1 April 2027"),
        ("next friday", "ambiguous: it could be Friday 25 December 2026 or Friday 1 January 2027"),
        ("2026-01-04", "Sunday 4 January 2026 is in the past"),
        ("20 Dec", "Sunday 20 December 2026 is in the past"),
        ("yesterday", "in the past"),
        ("22 dec", "today"),
        ("tue 4 jan", "isn't a Tuesday"),
        *(
            (text, "isn't a date")
            for text in ("30 Feb", "soon", "jan", "4", "4 jan 9:30", "9" * 5000 + " jan")
        ),
    ],
    ids=lambda value: value[:20],
)
def test_a_day_that_wont_do_is_refused_with_the_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        day_of_return(text, TUESDAY)


def test_a_recent_day_of_last_year_is_past():
    with pytest.raises(ValueError, match="30 December 2026 is in the past"):
        day_of_return("30 dec", date(2027, 1, 2))


@given(
    st.lists(st.sampled_from(["next", "mon", "jan", "weeks", "0", "4", "31", "9999", "٤", "²", "<!here>"]))
)
def test_any_words_give_a_day_ahead_or_a_refusal_in_our_own_words(words):
    try:
        assert day_of_return(" ".join(words), TUESDAY) > TUESDAY
    except ValueError as cause:
        assert str(cause).startswith("That ") or str(cause).endswith("is in the past.")


@pytest.mark.parametrize(
    "text", ["Jan 15th - 28th", "jan 15-28", "15 Jan – 28 Jan", "Jan 15 to 28", "15-28 jan"]
)
def test_a_range_is_not_read_as_a_year(text):
    with pytest.raises(ValueError, match=r"range|isn't a date"):
        day_of_return(text, TUESDAY)
