from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hestia.memory.periods import bound, periods_in

NOW = datetime(2027, 3, 10, 12, tzinfo=ZoneInfo("Europe/Paris"))  # A Wednesday.


def days(question, now=NOW):
    return [f"{p.start:%F} {p.end - timedelta(1):%F}" for p in periods_in(question, now)]


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("ideas from Last Month?", "2027-02-01 2027-02-28"),
        ("three weeks ago", "2027-02-13 2027-02-21"),
        ("2 days ago", "2027-03-08 2027-03-08"),
        ("yesterday's call", "2027-03-09 2027-03-09"),
        ("the day before yesterday", "2027-03-08 2027-03-08"),
        ("in May 2023", "2023-05-01 2023-05-31"),
        ("in May", "2026-05-01 2026-05-31"),
        ("last March", "2026-03-01 2026-03-31"),
        ("on the 3rd of June, 2023", "2023-06-03 2023-06-03"),
        ("October 13, 2023", "2023-10-13 2023-10-13"),
        ("2026-12-31", "2026-12-31 2026-12-31"),
        ("in 2025", "2025-01-01 2025-12-31"),
        ("last Tuesday", "2027-03-09 2027-03-09"),
        ("last Wednesday", "2027-03-03 2027-03-03"),
        ("Tuesday last week", "2027-03-02 2027-03-02"),
        ("last week", "2027-03-01 2027-03-07"),
        ("last weekend", "2027-03-06 2027-03-07"),
        ("the past 10 days", "2027-02-28 2027-03-10"),
        ("last quarter", "2026-10-01 2026-12-31"),
        ("two summers ago", "2025-06-01 2025-08-31"),
        ("last winter", "2026-12-01 2027-02-28"),
        ("between April and June", "2026-04-01 2026-06-30"),
        ("what did we say from March to May?", "2027-03-01 2027-05-31"),
        ("from November until February about tax", "2026-11-01 2027-02-28"),
        ("between April and June 2023", "2023-04-01 2023-06-30"),
        ("between 3 and 10 June", "2026-06-03 2026-06-10"),
        ("from 2023 to 2025", "2023-01-01 2025-12-31"),
        ("from Monday to Tuesday", "2027-03-08 2027-03-09"),
        ("the train from Paris to Rome in May", "2026-05-01 2026-05-31"),
        ("since April", "2026-04-01 2027-03-09"),
    ],
)
def test_a_phrase_names_its_days(question, expected):
    assert days(question) == [expected]


@pytest.mark.parametrize("question", ["May I ask", "April", "order 2023", "31 February", "the last word"])
def test_other_words_name_no_time(question):
    assert days(question) == []


@pytest.mark.parametrize(
    "question",
    [
        "twenty-two days ago",
        "thirty one days ago",
        "1.5 years ago",
        "half a year ago",
        "2 years and 3 months ago",
        "a week ago yesterday",
        "before last week",
        "the day after 3 June",
        "3 May last year",
        "antes de ayer",
        "大前天",
    ],
)
def test_a_phrase_is_never_read_in_part(question):
    assert days(question) == []


def test_summer_is_the_owners_own():
    assert days("last summer", NOW.replace(tzinfo=ZoneInfo("Australia/Sydney"))) == ["2026-12-01 2027-02-28"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("7d", "03-03 12"),
        ("2027-03-01T09:00", "03-01 09"),
        ("February", "02-01 00"),
        ("3 weeks ago", "02-17 00"),
    ],
)
def test_since_begins_at_the_time_that_it_names(text, expected):
    assert f"{bound('since', text, NOW):%m-%d %H}" == expected


WORDS = "last this in since ago of the 0 3 31 999 2023 may feb week years summer summers monday a few past"
WORDS += " from to between and"


@given(st.lists(st.sampled_from(WORDS.split())).map(" ".join))
def test_any_words_give_ordered_periods_of_their_own_text(question):
    for period in periods_in(question, NOW):
        assert period.start < period.end
        assert period.phrase in question
