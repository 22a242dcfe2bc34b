"""What people type, and when it fires. The times were worked out from a calendar, not from the code."""

import json
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from hestia.lib.errors import Refused
from hestia.schedules.grammar import NotUnderstood, firings, parse

ZONE = ZoneInfo("America/New_York")
NOW = datetime(2027, 3, 10, 12, tzinfo=ZONE)  # A Wednesday. The clocks go forward on Sunday the 14th.
SAMPLES = json.loads((Path(__file__).parent / "schedules.json").read_text())["cases"]

# Phrases that mean the same, and their first firings (in 2027 unless a year is given). "end" ends a schedule.
MEANINGS = """
Everyday 8a.m.|daily 8 o'clock|every day at 0800|each morning at eight|8h daily|daily at 8am local time
on a daily basis at 8|７ days a week at ８am
    03-11 08:00, 03-12 08:00, 03-13 08:00, 03-14 08:00
8.30pm every weds|Wednesdays 20h30|every wed evening at eight thirty|weekly, Wed: half past 8 pm
    03-10 20:30, 03-17 20:30
week days at ten to nine|Mon–Fri 8:50|M-F at 8:50am|daily at 8:50 except weekends|from mon thru fri at 850am
    03-11 08:50, 03-12 08:50, 03-15 08:50
fri to mon at quarter to 1 pm|every day but tues, weds & thurs at 12:45
    03-12 12:45, 03-13 12:45, 03-14 12:45, 03-15 12:45, 03-19 12:45
mon/wed/fri 6am|MWF 6am|Mon-Wed-Fri at 06:00|three times a week on mon, wed and fri at 6 in the morning
    03-12 06:00, 03-15 06:00, 03-17 06:00
daily at 9, 12 and 3|3 times a day at 9am, noon and 3pm
    03-10 15:00, 03-11 09:00, 03-11 12:00
weekdays at 7 and weekends at 9|7am on weekdays, 9am on weekends|weekdays 7am weekends 9am
    03-11 07:00, 03-12 07:00, 03-13 09:00, 03-14 09:00, 03-15 07:00
every Friday night at 1|Saturdays at 1am
    03-13 01:00, 03-20 01:00
every 90 minutes|every 1h30m|every hour and a half|every 1.5 hrs|@every 90m
    03-10 13:30, 03-10 15:00
hourly at :15|quarter past every hour|every hour at 15 minutes past the hour|15 * * * *
    03-10 12:15, 03-10 13:15
every 4 hours from 9 to 5 on weekdays|mon-fri 9am-5pm every 4h|weekdays between 9 and 17 every four hours
    03-10 13:00, 03-10 17:00, 03-11 09:00
every 2 hours between 10pm and 2am on Fridays
    03-12 22:00, 03-13 00:00, 03-13 02:00, 03-19 22:00
every 3 days at 9|every third day at 9am
    03-11 09:00, 03-14 09:00, 03-17 09:00
every 3 days|every 3d
    03-13 12:00, 03-16 12:00
every other Friday at 5pm|fortnightly on fri at 17:00|alternate Fridays 5pm|every 2 weeks from Friday at 5pm
    03-12 17:00, 03-26 17:00, 04-09 17:00
every other week on Monday at 9 and Thursday at 5pm
    03-11 17:00, 03-22 09:00, 03-25 17:00
every 2 months on the 5th at noon|the fifth of every other month at midday
    04-05 12:00, 06-05 12:00
quarterly on the 1st at 9am|first day of every quarter at 9
    04-01 09:00, 07-01 09:00, 10-01 09:00, 2028-01-01 09:00
monthly on the 31st at 9am|the thirty-first of each month at 9
    03-31 09:00, 05-31 09:00, 07-31 09:00, 08-31 09:00
second to last day of the month at 9|the day before the end of each month at 9am
    03-30 09:00, 04-29 09:00
first business day of the month at 9|every 1st weekday of the month, 9am
    04-01 09:00, 05-03 09:00, 06-01 09:00
first Monday and Friday at 9am every month
    04-02 09:00, 04-05 09:00, 05-03 09:00, 05-07 09:00
every Monday in June at 9
    06-07 09:00, 06-14 09:00, 06-21 09:00, 06-28 09:00, 2028-06-05 09:00
monthly on the 1st at 9 from May to July|the 1st of every month at 9 except August to April
    05-01 09:00, 06-01 09:00, 07-01 09:00, 2028-05-01 09:00
every Friday the 13th at 9am
    08-13 09:00, 2028-10-13 09:00
every Feb 29 at 9am|annually on 29/2 at 9
    2028-02-29 09:00, 2032-02-29 09:00
daily at 10 until Friday|daily at 10 until 12 March|10am for 2 days|every day at 10, twice
10am before Saturday
    03-11 10:00, 03-12 10:00, end
daily at 9 from 25 to 26 June|June 25-26 at 9am|every day at 9 for 2 days starting June 25
    06-25 09:00, 06-26 09:00, end
weekdays at 9 starting next Monday|from March 15, every weekday at 9am|weekdays at 9 except this week
    03-15 09:00, 03-16 09:00
every 20 minutes for an hour|every 20 min 3 times|every 20m until 1
    03-10 12:20, 03-10 12:40, 03-10 13:00, end
20 minutes from now|in twenty mins|after 20m|at 12:20|2027-03-10T17:20Z|2027-03-10 18:20:00 +01:00
    03-10 12:20, end
in 2 days at 3pm|next Friday at 3pm|Friday, March 12th, 2027 at 3:00 PM|the 12th at 15h|3 on Friday afternoon
    03-12 15:00, end
at 5pm|today at 5|this evening at five|Wednesday 5pm
    03-10 17:00, end
at ten tomorrow|tomorrow morning at 10|tmrw 10am|at 10:00
    03-11 10:00, end
tonight at midnight|at midnight|today at midnight
    03-11 00:00, end
Wednesday at 9am|next Wednesday at 9|a week from today at 9|9am Wed next week
    03-17 09:00, end
Dec 25th 2027 9am|25/12 at 9am|12/25/2027 9am|25.12.2027 09:00|9am, 25 December|20271225T0900
    12-25 09:00, end
daily 9am Europe/Paris|every day at 9 Paris time|0 9 * * * europe/paris|daily at 8am UTC|9am daily UTC+1
    03-11 03:00, 03-12 03:00
Christmas Day at 9am|remind me on Christmas at 9|Please remind me: xmas day 2027 9am
    12-25 09:00, end
every Christmas Eve at 6pm
    12-24 18:00, 2028-12-24 18:00
New Year’s Eve at midnight|new year's eve at 12 midnight|midnight on new years eve|New Year's Day at 00:00
    2028-01-01 00:00, end
Tuesday week at 9am|this Tuesday week at 9|9am on tues week|remind me a week on Tuesday at 9
    03-23 09:00, end
the end of this month at 5pm
    03-31 17:00, end
the end of this year at 5pm
    12-31 17:00, end
0 9 * * MON#2|second Monday of each month at 9
    04-12 09:00, 05-10 09:00
"""

REFUSALS = {
    "20m|2 hours|1h30": "Once or repeating?",
    "every 0m|in 0 seconds": "no interval",
    "last week|2 hours ago|last Friday at 4pm|March 10 at 9am|today at 9|2020-01-01T09:00Z": "in the past",
    "daily at 9 until yesterday": "ends in the past",
    "04/05 at 9am": "4 May or 5 April",
    "13pm|daily at 9:60|daily at 24:00|2027-06-01T25:00": "no such time",
    "31 April at 9am|2027-02-29 09:00|the 32nd at 9am|13/13 9am": "no such day",
    "twice a day|3 times a day at 9am|twice a week on Monday at 9": "When are the",
    "biweekly|bi-monthly on the 1st at 9": "twice in one period or once in two",
    "every second Tuesday at 9am": "two meanings",
    "Friday March 13 at 9am|tomorrow, Monday at 9": "disagree",
    "every morning|every Monday|daily|tomorrow|2027-06-01": "At what time",
    "weekly at 9am|fortnightly|quarterly|next week at 9am|every June at 9am": "On which day",
    "tomorrow at 3|every day at 6|at 9|daily at 8 and 10pm": "Add am or pm",
    "every evening at 9am": "not in the evening",
    "Mondays at 9 except Mondays|every Feb 29 at 9 until June 1|every 168 hours on Mondays": "never fires",
    "every day at 9am except Sunday at 10am|Dec 25 9am 2027": "which time goes with which day",
    "every day at 9am, but at 10am on weekends|every hour except at noon": "Only days can be left out",
    "daily at 9 until June": "start or the end",
    "every 2 hours at 9am": "no one time of day",
    "Monday or Tuesday at 9": "leaves a choice open",
    "every 5 minutes every 10 minutes|daily at 9 until Friday for 2 weeks": "more than one",
    "9am UTC EST": "one time zone",
    "every second, 10001 times": "10,000 times",
    "in 999 years": "50 years",
    "in -5 minutes|every|at|every Tuesday week at 9": "cannot be read",
    "9am CST": "several zones",
    "9am IST": "such as Asia/Kolkata",
    "9am AEST": "such as Australia/Sydney",
    "0 0 30 2 *|0 0 31 4,6 *": "never fires",
    "tonight|every night": "At what time at night? Add one, such as 'at 9pm'.",
    "tomorrow afternoon": "such as 'at 3pm'.",
    "every 10 minutes tonight": "such as 'from 8pm to 11pm'.",
    "9am Europe/Pariss": "Did you mean Europe/Paris",
    "0 9 * *|0 0 9 * * *|61 * * * *|0 9 L,1/2 * 1#2/2": "five fields",
    "@reboot": "not a schedule",
    "| ": "empty",
}


def meanings():
    phrases = []
    for line in MEANINGS.strip().splitlines():
        if line.startswith(" "):
            yield from ((phrase, line.strip().split(", ")) for phrase in phrases)
            phrases = []
        else:
            phrases += line.split("|")


@pytest.mark.parametrize(("phrase", "expected"), list(meanings()))
def test_a_phrase_and_its_description_fire_when_meant(phrase, expected):
    schedule = parse(phrase, ZONE, NOW)
    for read in (schedule, parse(schedule.description, ZONE, NOW)):
        moments = [moment.astimezone(ZONE) for moment in islice(firings(read, NOW), len(expected))]
        shown = [f"{moment:%Y-%m-%d %H:%M}".removeprefix("2027-") for moment in moments]
        assert [*shown, "end"][: len(expected)] == expected


@pytest.mark.parametrize("case", SAMPLES, ids=lambda case: case["schedule"])
def test_the_sample_schedules(case):
    if "refused" in case:
        with pytest.raises(Refused):
            parse(case["schedule"], ZONE, NOW)
    else:
        schedule = parse(case["schedule"], ZONE, NOW)
        assert [moment.isoformat() for moment in islice(firings(schedule, NOW), 5)] == case["next"]
        assert schedule.repeats == (len(case["next"]) > 1)


@pytest.mark.parametrize(
    ("phrase", "reason"), [(p, r) for all_, r in REFUSALS.items() for p in all_.split("|")]
)
def test_a_refusal_gives_its_reason_and_invites_no_translation(phrase, reason):
    with pytest.raises(Refused) as refusal:
        parse(phrase, ZONE, NOW)
    assert reason in str(refusal.value)
    assert not isinstance(refusal.value, NotUnderstood)


def test_unknown_words_are_named():
    with pytest.raises(NotUnderstood, match="'full', 'moon'"):
        parse("every full moon at 9pm", ZONE, NOW)


def test_a_very_deep_zone_name_is_refused():
    with pytest.raises(Refused):
        parse("9am " + "us/a" * 240, ZONE, NOW)


def test_text_past_the_limit_is_refused():
    with pytest.raises(Refused, match="1,000 characters"):
        parse("every day at 9 " * 100_000, ZONE, NOW)


@pytest.mark.parametrize(
    ("phrase", "description", "note"),
    [
        ("weekdays at 7:30", "every weekday at 07:30", "For the evening, write 19:30."),
        (
            "the 31st of the month at 9am",
            "every month on the 31st at 09:00",
            "Months without a 31st are skipped.",
        ),
        ("end of the month at 5pm", "every month on the last day at 17:00", "This repeats every month."),
        ("next fri 3pm", "once on Friday 12 March 2027 at 15:00", "'Friday next week'"),
        ("sundays at midnight", "every Sunday at 00:00", "start of the day"),
        ("0 9 1 * MON", "cron 0 9 1 * MON", "either the day of the month or the day of the week"),
    ],
)
def test_the_reading_taken_is_stated(phrase, description, note):
    schedule = parse(phrase, ZONE, NOW)
    assert schedule.description == description
    assert note in " ".join(schedule.notes)


def test_a_zone_in_the_phrase_wins_and_tomorrow_is_the_speakers():
    schedule = parse("tomorrow at 9am Asia/Tokyo", ZONE, NOW)
    assert schedule.zone == "Asia/Tokyo"
    assert list(firings(schedule, NOW)) == [datetime(2027, 3, 11, tzinfo=UTC)]


@pytest.mark.parametrize("phrase", ["end of each month at 5pm", "monthly at the end of the month at 5pm"])
def test_a_rhythm_that_was_asked_for_needs_no_note(phrase):
    assert parse(phrase, ZONE, NOW).notes == ()
