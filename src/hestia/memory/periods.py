"""Finds the times that a question names, such as "last month" or "in May 2023", in the owner's zone.

A phrase is read whole or not at all. One that is not read stays words to search for.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta

from hestia.core.ports.search import Period
from hestia.lib.dates import WEEKDAYS
from hestia.lib.errors import Refused

Days = tuple[date, date]
"""The first day, and the day after the last."""

_MONTHS = (
    "jan(?:uary)? feb(?:ruary)? mar(?:ch)? apr(?:il)? may june? july? aug(?:ust)? sep(?:t|tember)? "
    "oct(?:ober)? nov(?:ember)? dec(?:ember)?"
)
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_NUMBERS = "one two three four five six seven eight nine ten eleven twelve"
_COUNTS = {word: n for n, word in enumerate(_NUMBERS.split(), 1)} | {"a": 1, "an": 1}
_VAGUE = {"couple": (2, 3), "few": (2, 5), "several": (3, 7)}
_LENGTHS = {"day": 1, "week": 7, "fortnight": 14, "month": 30.44, "year": 365.25}
_SOUTH = re.compile(
    "Australia/|Antarctica/|America/(Argentina|Sao_Paulo|Santiago|Montevideo|Asuncion|La_Paz|Lima)|"
    "Pacific/(Auckland|Chatham|Fiji)|Africa/(Johannesburg|Windhoek|Maputo|Harare|Gaborone)"
)

_MONTH = rf"(?P<month>{_MONTHS.replace(' ', '|')})\b\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_SEASON = rf"(?P<season>{'|'.join(_SEASONS)})"
_UNIT = rf"(?P<unit>{'|'.join(_LENGTHS)})s?"
_COUNT = rf"(?:a )?(?P<count>\d{{1,3}}|{'|'.join([*_COUNTS, *_VAGUE])})(?: of)?"
_WHICH = r"(?P<which>last|this past|previous|this)"


def _day(day: date) -> Days:
    return day, day + timedelta(1)


def _months(year: int, month: int, count: int = 1) -> Days:
    first, after = (divmod(year * 12 + month - 1 + more, 12) for more in (0, count))
    return date(first[0], first[1] + 1, 1), date(after[0], after[1] + 1, 1)


def _counts(word: str) -> tuple[int, int]:
    return _VAGUE.get(word) or (count := _COUNTS.get(word) or int(word), count)


def _calendar(found: dict[str, str], now: datetime) -> Days:
    """A day, a month or a year. Without a year, it is the latest one that has begun."""
    today = now.date()
    if "month" not in found:
        return _months(int(found["year"]), 1, 12)
    name = found["month"]
    month = int(name) if name.isdigit() else [m[:3] for m in _MONTHS.split()].index(name[:3]) + 1
    if "which" in found:
        passed = found["which"] == "this" or month < today.month
        return _months(today.year - (not passed), month)
    begun = (month, int(found.get("day", 1))) <= (today.month, today.day)
    year = int(found["year"]) if "year" in found else today.year - ("past" in found or not begun)
    first = date(year, month, int(found.get("day", 1)))
    return _day(first) if "day" in found else _months(year, month)


def _season(found: dict[str, str], now: datetime) -> Days:
    month = _SEASONS[found["season"]]
    if _SOUTH.match(str(now.tzinfo)):
        month = (month + 5) % 12 + 1
    if "year" in found:
        return _months(int(found["year"]), month, 3)
    seasons = [_months(now.year - back, month, 3) for back in range(3)]
    if found.get("which") == "this":
        return next(days for days in seasons if days[0] <= now.date())
    latest = next(first for first, after in seasons if after <= now.date())
    return _months(latest.year + 1 - _counts(found.get("count", "1"))[0], month, 3)


def _ago(found: dict[str, str], now: datetime) -> Days:
    """Half a unit to each side, since nobody means "three weeks ago" to the day."""
    (least, most), length = _counts(found["count"]), _LENGTHS[found["unit"]]
    first, last = (now.date() - timedelta(int(n * length)) for n in (most, least))
    slack = timedelta(round(length / 2))
    return first - slack, last + slack + timedelta(1)


def _trailing(found: dict[str, str], now: datetime) -> Days:
    length = _counts(found.get("count", "1"))[1] * _LENGTHS[found["unit"]]
    return now.date() - timedelta(round(length)), now.date() + timedelta(1)


def _named_unit(found: dict[str, str], now: datetime) -> Days:
    today, back = now.date(), 2 if "twice" in found else int(found["which"] != "this")
    monday = today - timedelta(today.weekday() + 7 * back)
    match found["unit"]:
        case "week":
            return monday, monday + timedelta(7)
        case "weekend":
            return monday + timedelta(5), monday + timedelta(7)
        case "month":
            return _months(today.year, today.month - back)
        case "quarter":
            return _months(today.year, today.month - (today.month - 1) % 3 - 3 * back, 3)
    return _months(today.year - back, 1, 12)


def _weekday(found: dict[str, str], now: datetime) -> Days:
    back = (now.weekday() - WEEKDAYS.index(found["weekday"])) % 7
    if "week" in found:
        back = now.weekday() + 7 - WEEKDAYS.index(found["weekday"])
    return _day(now.date() - timedelta(back or 7))


def _back(first: int, last: int) -> Callable[[dict[str, str], datetime], Days]:
    return lambda _, now: (now.date() - timedelta(first), now.date() - timedelta(last - 1))


# The first pattern to claim some words keeps them, so longer phrases come before their parts.
_PHRASES: list[tuple[str, Callable[[dict[str, str], datetime], Days]]] = [
    (rf"{_YEAR}[-/年](?P<month>\d\d?)(?:[-/月](?P<day>\d\d?)日?|月)?", _calendar),
    (rf"{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?", _calendar),
    (rf"{_MONTH} (?:the )?{_DAY}(?:,? ?{_YEAR})?", _calendar),
    (rf"{_MONTH},? (?:of )?(?:{_YEAR}|(?P<past>last year))", _calendar),
    (rf"{_SEASON},? (?:of )?{_YEAR}", _season),
    (rf"{_WHICH} {_MONTH}", _calendar),
    (
        rf"(?:(?<=\bin )|(?<=during )|(?<=since )|(?<=from )|(?<=early )|(?<=late )){_MONTH}",
        _calendar,
    ),
    (rf"(?:(?<=\bin )|(?<=during )|(?<=since )|(?<=from )|(?<=\bof )){_YEAR}", _calendar),
    (rf"{_COUNT} {_SEASON}s? ago", _season),
    (rf"{_WHICH} {_SEASON}", _season),
    (rf"{_COUNT} {_UNIT} (?:ago|back)", _ago),
    (rf"(?:last|past|previous) {_COUNT} {_UNIT}", _trailing),
    (rf"(?:past|the last) {_UNIT}(?! of)", _trailing),
    (rf"(?P<weekday>{'|'.join(WEEKDAYS)}) (?:of )?(?P<week>last week)", _weekday),
    (r"(?P<unit>week|weekend|month|year) (?P<twice>before last)", _named_unit),
    (rf"{_WHICH} (?P<unit>weekend|week|month|quarter|year)(?! of)", _named_unit),
    (rf"(?:last |this past |(?<=\bon )|(?<=since ))(?P<weekday>{'|'.join(WEEKDAYS)})", _weekday),
    ("day before yesterday", _back(2, 2)),
    ("yesterday", _back(1, 1)),
    ("last night", _back(1, 0)),
    ("today|this (?:morning|afternoon|evening)", _back(0, 0)),
    ("the other day", _back(7, 1)),
]
_PATTERNS = [(re.compile(rf"(?<![a-z\d])(?:{p})(?![a-z\d])"), read) for p, read in _PHRASES]
# Where a number, a unit or a bound stands next to a phrase, it is only part of a longer one.
_PART_BEFORE = re.compile(
    r"(?:\d[.,/–]|\w-|\0,? |(?:\d|\b(?:(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred(?: and)?|half|"
    rf"before|after|until|till|prior to|than|not|except|{_UNIT}(?: and| from)?|or)) )(?:(?:the|in|on) )?$"
)
_PART_AFTER = re.compile(rf",? \0|[-/–]\d| (?:{'|'.join(WEEKDAYS)}|week|month|year|night|before last)\b")
_RANGE = re.compile(
    r"\b(?:between|from) (?P<first>(?:\S+ ){0,3}?\S+?)(?: (?:and|to|until|till|through|-) | ?– ?)"
    r"(?=(?P<rest>[^?!;]{1,40}))"
)
_ANY_WEEK = re.compile("|".join(WEEKDAYS))
_ANY_YEAR = re.compile(rf"(?:the )?(?:\d\d?\w* (?:of )?)?{_MONTH}(?: (?:the )?{_DAY})?")


def _found(text: str, now: datetime) -> Iterator[Period]:
    claimed, masked = [], text
    for pattern, read in _PATTERNS:
        for match in pattern.finditer(masked):
            masked = masked[: match.start()] + "\0" * len(match[0]) + masked[match.end() :]
            claimed.append((match, read))
    for match, read in claimed:
        before = masked[max(0, match.start() - 40) : match.start()]
        if _PART_BEFORE.search(before) or _PART_AFTER.match(masked, match.end()):
            continue
        parts = {name: value for name, value in match.groupdict().items() if value}
        with suppress(ValueError, OverflowError):
            start, end = (datetime.combine(day, time(), now.tzinfo) for day in read(parts, now))
            phrase = match[0]
            if since := re.search(r"\b(?:ever )?since (?:the )?$", before):
                end, phrase = max(end, now), since[0] + phrase
            relative = "year" not in parts and ("month" not in parts or "which" in parts)
            yield Period(start, end, phrase, relative)


def _whole(text: str, now: datetime) -> Period | None:
    """The time that all of the text names."""
    for period in (*_found(f"in {text}", now), *_found(f"on {text}", now)):
        if period.phrase.removeprefix("the ") == text.removeprefix("the "):
            return period
    return None


def _span(first: str, last: str, now: datetime) -> Period | None:
    """An end that comes round again, as "June" and "Friday" do, is the one nearest to the other end."""
    if re.fullmatch(rf"(?:the )?{_DAY}", first) and (month := re.search(rf" (?:of )?{_MONTH}.*", last)):
        first += month[0]
    start, end = _whole(first, now), _whole(last, now)
    if not start or not end:
        return None
    if _ANY_WEEK.fullmatch(last):
        end = _whole(last, start.start + timedelta(7))
    elif _ANY_YEAR.fullmatch(last):
        end = _whole(last, start.start + timedelta(364))
    elif _ANY_YEAR.fullmatch(first):
        start = _whole(first, end.end - timedelta(1))
    if not start or not end or start.start >= end.end:
        return None
    return Period(start.start, end.end, "", start.relative and end.relative)


def _ranges(text: str, now: datetime) -> Iterator[Period]:
    for match in _RANGE.finditer(text):
        ends = [word.end() for word in re.finditer(r"\w+", match["rest"])]
        for last in (match["rest"][:end] for end in reversed(ends)):
            if span := _span(match["first"], last, now):
                yield Period(span.start, span.end, match[0] + last, span.relative)
                break


def periods_in(question: str, now: datetime) -> tuple[Period, ...]:
    """`now` is in the owner's zone, and the question's words are parted by single spaces."""
    text = question.lower()
    ranges = list(_ranges(text, now))
    for period in ranges:
        text = text.replace(period.phrase, "\0")
    return (*ranges, *_found(text, now))[:4]


def bound(option: str, text: str, now: datetime, prefix: str = "--") -> datetime:
    """Reads `since` or `until`. Each takes in the whole of the day or month that it names."""
    text = " ".join(text.split())
    with suppress(ValueError, OverflowError):
        if ":" in text:
            moment = datetime.fromisoformat(text)
            return moment.replace(tzinfo=moment.tzinfo or now.tzinfo) + timedelta(
                microseconds=option == "until"
            )
    if short := re.fullmatch(r"(\d{1,4}) ?(h|d|w)", text):
        return now - int(short[1]) * timedelta(hours={"h": 1, "d": 24, "w": 168}[short[2]])
    match periods_in(f"in {text}", now) or periods_in(f"on {text}", now):
        case [period] if period.phrase.removeprefix("the ") == text.lower().removeprefix("the "):
            if ago := re.fullmatch(rf"{_COUNT} {_UNIT} ago", period.phrase):
                day = now.date() - timedelta(int(_counts(ago["count"])[1] * _LENGTHS[ago["unit"]]))
                return datetime.combine(_day(day)[option == "until"], time(), now.tzinfo)
            return period.end if option == "until" else period.start
    raise Refused(
        f"{prefix}{option} {text!r} is not a time. Write it as 2027-03-15, 2027-03-15T09:00, 7d or 'last month'."
    )
