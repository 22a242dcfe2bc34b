"""A long-term goal's target date and status, as people write them."""

import re
from calendar import monthrange
from contextlib import suppress
from datetime import date
from typing import Literal

from hestia.lib.errors import Refused
from hestia.lib.words import fold
from hestia.memory.facts.dates import day_in

State = Literal["active", "paused", "done", "dropped"]

_STATES: dict[State, str] = {
    "dropped": r"dropped|abandoned|cancell?ed|archived|given up|won't do",
    "paused": r"paused|on.?hold|hold|someday|later|parked|inactive|deferred",
    "done": r"done|completed?|achieved|finished|reached|closed|[✅✔☑]",
}


def read_status(text: str) -> State:
    """Any word that is not known, such as "in progress" or "not done", leaves the goal active."""
    text = fold(text)
    found = (state for state, names in _STATES.items() if re.match(rf"\W*(?:{names})(?!\w)", text))
    return next(found, "active")


def read_target(text: str, today: date) -> date:
    """A month, a quarter or a year stands for its last day."""
    plain = re.sub(r"^(?:by |the |end of )+", "", fold(text).strip("[]\"' "))
    with suppress(ValueError):
        if found := _in_numbers(plain) or day_in(plain, today) or _named_month(plain, today):
            return found
    raise Refused(f"The target {text[:60]!r} is not a clear date. Write it as 2027-06-30 or June 2027.")


def _in_numbers(text: str) -> date | None:
    if found := re.match(r"(\d{4})([-/.]|(?=\d{4}))(\d\d?)\2(\d\d?)(?!\d)", text):
        return date(int(found[1]), int(found[3]), int(found[4]))
    if found := re.fullmatch(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4})", text):
        first, second, year = int(found[1]), int(found[3]), int(found[4])
        if found[2] == "." or first > 12 or first == second:
            return date(year, second, first)
        return date(year, first, second) if second > 12 else None
    if found := re.fullmatch(r"(\d{4})(?:[-/](\d\d?))?", text):
        return _last_day(int(found[1]), int(found[2] or 12))
    if found := re.fullmatch(r"q([1-4])\W*(\d{4})|(\d{4})\W*q([1-4])", text):
        return _last_day(int(found[2] or found[3]), 3 * int(found[1] or found[4]))
    return None


def _named_month(text: str, today: date) -> date | None:
    first = re.fullmatch(r"[a-z]+\.?(?:,? \d{4})?", text) and day_in(f"1 {text}", today.replace(day=1))
    return _last_day(first.year, first.month) if first else None


def _last_day(year: int, month: int) -> date:
    return date(year, month, monthrange(year, month)[1])
