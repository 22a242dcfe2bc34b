"""Days that are written out. Whether one is that of a coming event is for `events` to ask."""

import re
from calendar import monthrange
from contextlib import suppress
from datetime import date

from hestia.lib.dates import MONTHS

_MONTH = rf"({'|'.join(f'{name[:3]}(?:{name[3:]})?' for name in MONTHS)}|sept)\b\.?"
_DAY = r"(\d{1,2})(?:st|nd|rd|th)?"


def day_in(text: str, today: date | None) -> date | None:
    """The first day that the text writes out. One with no year is the next such day from `today`, if given."""
    year: str | None
    if found := re.search(r"\b(\d{4})-(\d\d)-(\d\d)\b", text):
        year, month, day = found[1], int(found[2]), found[3]
    elif found := re.search(rf"(?i)\b{_DAY} (?:of )?{_MONTH}(?:,? (\d{{4}}))?", text):
        year, month, day = found[3], _month(found[2]), found[1]
    elif found := re.search(rf"(?i)\b{_MONTH} (?:the )?{_DAY}\b(?:,? (\d{{4}}))?", text):
        year, month, day = found[3], _month(found[1]), found[2]
    else:
        return None
    with suppress(ValueError):
        named = date(int(year or 2000), month, int(day))
        return named if year else today and next_time(named, today)
    return None


def next_time(day: date, today: date) -> date:
    """The next anniversary of a day, today included. 29 February is kept on the 28th in other years."""
    times = (
        date(y, day.month, min(day.day, monthrange(y, day.month)[1])) for y in (today.year, today.year + 1)
    )
    return next(time for time in times if time >= today)


def _month(name: str) -> int:
    return [month[:3] for month in MONTHS].index(name[:3].lower()) + 1
